"""Keeping `torch.compile` out of code that calls kernels."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import torch
from torch._C._dynamo.eval_frame import get_eval_frame_callback
from torch.compiler import is_dynamo_compiling

Params = ParamSpec("Params")
Result = TypeVar("Result")


def eager(function: Callable[Params, Result]) -> Callable[Params, Result]:
    """`torch.compiler.disable`, without its slow import or its cost in uncompiled code."""
    disabled: list[Callable[Params, Result]] = []

    @wraps(function)
    def call(*args: Params.args, **kwargs: Params.kwargs) -> Result:
        if not is_dynamo_compiling() and get_eval_frame_callback() is None:
            return function(*args, **kwargs)
        if not disabled:
            disabled.append(torch.compiler.disable(function))
        return disabled[0](*args, **kwargs)

    return call

"""Keeping `torch.compile` out of code that calls kernels."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import torch

Params = ParamSpec("Params")
Result = TypeVar("Result")


def eager(function: Callable[Params, Result]) -> Callable[Params, Result]:
    """`torch.compiler.disable`, without its slow import in programs that never compile."""
    disabled: list[Callable[Params, Result]] = []

    @wraps(function)
    def call(*args: Params.args, **kwargs: Params.kwargs) -> Result:
        if not disabled:
            if "torch._dynamo" not in sys.modules:
                return function(*args, **kwargs)
            disabled.append(torch.compiler.disable(function))
        return disabled[0](*args, **kwargs)

    return call

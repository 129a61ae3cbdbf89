"""Keeping `torch.compile` out of code that calls kernels."""

from collections.abc import Callable
from functools import wraps

import torch
from torch.compiler import is_dynamo_compiling

from gcnlab.jit.torch_private import in_compiled_call


def eager[**Params, Result](function: Callable[Params, Result]) -> Callable[Params, Result]:
    """`torch.compiler.disable`, without its slow import or its cost in uncompiled code."""
    disabled: list[Callable[Params, Result]] = []

    @wraps(function)
    def call(*args: Params.args, **kwargs: Params.kwargs) -> Result:
        if not is_dynamo_compiling() and not in_compiled_call():
            return function(*args, **kwargs)
        if not disabled:
            disabled.append(torch.compiler.disable(function))
        return disabled[0](*args, **kwargs)

    return call

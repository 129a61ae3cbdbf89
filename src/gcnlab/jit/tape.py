"""Recording a computation once and replaying it without Python's and autograd's overhead.

This is what a CUDA graph is to a GPU. A replay repeats each kernel call and each torch operation
on the very buffers that the recording used, so it gives bit for bit what running the code again
would. That holds for code whose path does not depend on the values it computes, and which does
all its other work on arrays through `do`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, Generic, TypeVar

import torch
from torch.utils._python_dispatch import TorchDispatchMode

Result = TypeVar("Result")
Steps = list[Callable[[], object]]

_recording: ContextVar[Steps | None] = ContextVar("recording", default=None)
_repeating = ContextVar("repeating", default=False)
is_repeating = _repeating.get


@contextmanager
def repeating() -> Iterator[None]:
    """Marks code that may be replayed, where a faster loop is worth any time spent in Python."""
    token = _repeating.set(True)
    try:
        yield
    finally:
        _repeating.reset(token)


def do(function: Callable[..., Result], *args: Any) -> Result:
    """Calls a function that works in place on arrays, and has any recording repeat it."""
    steps = _recording.get()
    if steps is not None:
        steps.append(partial(function, *args))
    return function(*args)


@cache
def _writing_overload(operation: Any) -> tuple[Any, list[str]] | None:
    """The form of an operation that takes its outputs as arguments, and their names."""
    inputs = [(argument.name, str(argument.type)) for argument in operation._schema.arguments]
    for name in operation.overloadpacket.overloads():
        overload = getattr(operation.overloadpacket, name)
        arguments = overload._schema.arguments
        outputs = [argument.name for argument in arguments if argument.is_out]
        if outputs and inputs == [(a.name, str(a.type)) for a in arguments if not a.is_out]:
            return overload, outputs
    return None


def _copy_results(compute: Callable[[], Any], outputs: Any) -> None:
    results = compute()
    for output, result in zip(
        outputs, results if isinstance(results, tuple | list) else [results], strict=True
    ):
        if output is not None:
            output.copy_(result)


class _Recorder(TorchDispatchMode):
    def __init__(self, steps: Steps) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._steps = steps

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would spend seconds importing its compiler

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        outputs = tuple(result) if isinstance(result, tuple | list) else (result,)
        tensors = [output for output in outputs if isinstance(output, torch.Tensor)]
        step = partial(func._op, *args, **kwargs)
        if func._schema.is_mutable:
            self._steps.append(step)
        elif tensors and not (func.is_view or "empty" in func.__name__ or "view" in func.__name__):
            # Some reductions use a scalar output as scratch space, and resize it.
            plain = len(tensors) == len(outputs) and all(tensor.dim() for tensor in tensors)
            if plain and not isinstance(result, list) and (writing := _writing_overload(func)):
                named = dict(zip(writing[1], outputs, strict=True))
                self._steps.append(partial(writing[0]._op, *args, **kwargs, **named))
            else:
                self._steps.append(partial(_copy_results, step, outputs))
        return result


class Replayed(Generic[Result]):
    """A function of no arguments: run once to fill caches, recorded once, and then replayed.

    From the recording on, each call returns the same tensors, with new contents.
    """

    def __init__(self, function: Callable[[], Result]) -> None:
        self._function, self._calls = function, 0
        self._steps: Steps = []

    def __call__(self) -> Result:
        self._calls += 1
        if self._calls == 1:
            return self._function()
        if self._calls == 2:
            token = _recording.set(self._steps)
            try:
                with _Recorder(self._steps):
                    self._result = self._function()
            finally:
                _recording.reset(token)
            return self._result
        with torch._C._AutoDispatchBelowADInplaceOrView():  # as no_grad, and cheaper
            for step in self._steps:
                step()
        return self._result

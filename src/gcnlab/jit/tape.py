"""Recording a computation once and replaying it without Python's and autograd's overhead.

This is what a CUDA graph is to a GPU. A replay repeats each kernel call and each torch operation
on the very buffers that the recording used, so it gives bit for bit what running the code again
would. That holds for code whose path does not depend on the values it computes, and which does
all its other work on arrays through `do`.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gcnlab.jit import torch_private

Steps = list[Callable[[], object]]

_recording: ContextVar[Steps | None] = ContextVar("recording", default=None)
_repeating = ContextVar("repeating", default=False)
is_repeating = _repeating.get


@contextmanager
def repeating() -> Iterator[None]:
    """Mark code that may be replayed. Ops there choose the fastest kernel, whatever its set-up."""
    token = _repeating.set(True)
    try:
        yield
    finally:
        _repeating.reset(token)


def do[Result](function: Callable[..., Result], *args: Any) -> Result:
    """Call a function that writes into arrays, and add it to any recording in progress."""
    steps = _recording.get()
    if steps is not None:
        steps.append(partial(function, *args))
    return function(*args)


def _copy_results(compute: Callable[[], Any], outputs: Any) -> None:
    results = compute()
    for output, result in zip(
        outputs, results if isinstance(results, tuple | list) else [results], strict=True
    ):
        if output is not None:
            output.copy_(result)


def _record(steps: Steps, func: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
    """Add a step that repeats a torch operation, writing into the tensors that it returned."""
    operation = torch_private.describe(func)
    outputs = tuple(result) if isinstance(result, tuple | list) else (result,)
    tensors = [output for output in outputs if isinstance(output, Tensor)]
    step = partial(operation.call, *args, **kwargs)
    if operation.is_in_place:
        steps.append(step)
    elif tensors and operation.computes:
        # Some reductions use a scalar output as scratch space, and resize it.
        plain = len(tensors) == len(outputs) and all(tensor.dim() for tensor in tensors)
        if plain and not isinstance(result, list) and operation.call_with_outputs:
            named = dict(zip(operation.output_names, outputs, strict=True))
            steps.append(partial(operation.call_with_outputs, *args, **kwargs, **named))
        else:
            steps.append(partial(_copy_results, step, outputs))


class Replayed[Result: Sequence[Tensor]]:
    """Wraps a function of no arguments, so that repeated calls replay a recording of it.

    The first call fills caches, and the second records. From then on each call returns the same
    tensors, with new contents. `state` lists every tensor that the function changes.

    A torch release could make the recording wrong. So the first replay is compared with the
    function itself, and if they differ in any bit, the function runs from then on.
    """

    def __init__(self, function: Callable[[], Result], state: Callable[[], list[Tensor]]) -> None:
        self._function = function
        self._state = state
        self._calls = 0
        self._steps: Steps = []
        self.replays = torch_private.CAN_REPLAY

    def __call__(self) -> Result:
        self._calls += 1
        if self._calls == 1 or not self.replays:
            return self._function()
        if self._calls == 2:
            return self._record()
        return self._checked_replay() if self._calls == 3 else self._replay()

    def _record(self) -> Result:
        token = _recording.set(self._steps)
        try:
            with torch_private.observing(partial(_record, self._steps)):
                self._result = self._function()
        finally:
            _recording.reset(token)
        return self._result

    def _replay(self) -> Result:
        with torch_private.without_autograd():
            for step in self._steps:
                step()
        return self._result

    def _checked_replay(self) -> Result:
        before = [tensor.clone() for tensor in self._state()]
        random_state = torch.get_rng_state()
        replayed = None
        with suppress(Exception):  # a fault of the function's own is raised again below
            replayed = self._outcome(self._replay())
        torch_private.copy_each(self._state(), before)
        torch.set_rng_state(random_state)
        result = self._function()
        if self._outcome(result) != replayed:
            self.replays = False
            self._steps = []
        return result

    def _outcome(self, result: Result) -> list[bytes]:
        tensors = (*result, *self._state(), torch.get_rng_state())
        return [tensor.numpy(force=True).tobytes("A") for tensor in tensors]

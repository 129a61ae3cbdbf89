"""What a model costs: memory in training, and time in scoring."""

import time
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcnlab.diagnostics.probes.layers import encoder_of
from gcnlab.diagnostics.probes.preserve import preserve_state
from gcnlab.jit.torch_private import CAN_OBSERVE, observing

_SECONDS = 0.5
_FEWEST_CALLS, _MOST_CALLS = 5, 200


def latency(call: Callable[[], object]) -> list[float]:
    """Time `call` after one warm-up, and return the median and 99th percentile in seconds."""
    times: list[float] = []
    with torch.no_grad():
        call()
        while len(times) < _FEWEST_CALLS or (len(times) < _MOST_CALLS and sum(times) < _SECONDS):
            started = time.perf_counter()
            call()
            times.append(time.perf_counter() - started)
    percentiles: list[float] = np.percentile(times, (50, 99)).tolist()
    return percentiles


def encoder_latency(model: nn.Module, validate: Callable[[], object]) -> list[float]:
    """Time the encoder on validation's input. The list is empty if the model has no encoder."""
    encoder, calls = encoder_of(model), []
    with encoder.register_forward_pre_hook(lambda _, args: calls.append(args)), torch.no_grad():
        validate()
    return [] if encoder is model else latency(lambda: encoder(*calls[0]))


class _LiveBytes:
    """Counts the bytes of live tensors that torch operations have made.

    The process's memory use would hide whatever the allocator had kept from earlier work.
    """

    def __init__(self) -> None:
        self.peak, self._bytes = 0, 0
        self._known: set[int] = set()

    def add(self, op: Any, args: Any, _: Any, out: Any) -> None:
        # A kernel's result reaches torch as `lift_fresh` of itself; any other view is not new.
        is_fresh = op is torch.ops.aten.lift_fresh.default
        given = {x.untyped_storage().data_ptr() for x in _strided(args) if not is_fresh}
        for tensor in _strided(out if isinstance(out, tuple | list) else [out]):
            storage = tensor.untyped_storage()
            if (address := storage.data_ptr()) not in given and address not in self._known:
                self._known.add(address)
                self._bytes += storage.nbytes()
                weakref.finalize(storage, self._forget, address, storage.nbytes())
        self.peak = max(self.peak, self._bytes)

    def _forget(self, address: int, size: int) -> None:
        self._known.remove(address)
        self._bytes -= size


def _strided(values: Any) -> list[Tensor]:
    return [x for x in values if isinstance(x, Tensor) and x.layout is torch.strided]


def peak_memory(model: nn.Module, loss: Callable[[], Tensor]) -> int | None:
    """Measure a training step's peak in bytes, including the weights and Adam's moments."""
    if not CAN_OBSERVE:
        return None
    live = _LiveBytes()
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    with preserve_state(model), torch.enable_grad():
        model.train()
        torch.autograd.grad(loss(), trained, allow_unused=True)  # so that caches are not counted
        with observing(live.add):
            torch.autograd.grad(loss(), trained, allow_unused=True)
    return int(live.peak) + sum(p.nbytes * (1 + 2 * p.requires_grad) for p in model.parameters())

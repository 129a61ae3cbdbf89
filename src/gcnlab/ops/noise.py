"""Dropout masks that are a function of (seed, position), and so are never stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph.pattern import Array
from gcnlab.ops import dispatch

# Odd, and below 2**63 so that torch and Triton both take them as int64.
CALL_STEP, MIXER, _STATE_STEP = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 0x61C8864680B583EB


class DeviceSeed(NamedTuple):
    """A seed that stays on the GPU. Kernels derive it from `state` and the call's number."""

    state: Tensor
    call: int

    def value(self) -> Tensor:
        bits = self.state.view(()) + ((self.call * CALL_STEP + 2**63) % 2**64 - 2**63)
        for _ in range(2):
            bits = (bits ^ (bits >> 32)) * MIXER
        return (bits ^ (bits >> 32)) & (2**63 - 1)


# (seed, threshold, scale): a position whose 32-bit hash is below the threshold is dropped, and the
# others are scaled. On the CPU the seed is a one-element array, so that a replay can redraw it.
Noise = tuple[Array | DeviceSeed, int, float]

NO_NOISE: Noise = (np.zeros(1, np.int64), 0, 1.0)

_stream: ContextVar[tuple[Tensor, Iterator[int]] | None] = ContextVar("stream", default=None)


@contextmanager
def stream(state: Tensor) -> Iterator[None]:
    """Advance `state`, one int64 on a GPU, and derive the block's dropout masks from it.

    A CUDA graph recorded around the block draws new masks at each replay, the same as the block
    itself would. Run the backward pass before entering again.
    """
    if state.dtype is not torch.int64 or state.numel() != 1:
        raise InputError("the state of a noise stream must be a tensor of one int64")
    token = _stream.set((state.add_(_STATE_STEP), count()))
    try:
        yield
    finally:
        _stream.reset(token)


def draw_noise(probability: float, like: Tensor) -> Noise:
    """Draw a dropout mask's seed. Outside a `stream`, `torch.manual_seed` governs it."""
    if not 0 <= probability <= 1:
        raise InputError(f"a dropout probability must lie from 0 to 1, not {probability}")
    if probability == 0:
        return NO_NOISE
    scale = 1 / (1 - probability) if probability < 1 else 0.0
    return _draw_seed(like), min(max(round(probability * 2**32), 1), 2**32 - 1), scale


def _draw_seed(like: Tensor) -> Array | DeviceSeed:
    if not dispatch.on_gpu(like):
        return torch.empty(1, dtype=torch.int64, device="cpu").random_().numpy()
    current = _stream.get()
    if current is None:
        return DeviceSeed(torch.empty(1, dtype=torch.int64, device=like.device).random_(), 0)
    if current[0].device != like.device:
        raise InputError(f"the noise stream is on {current[0].device}, and x on {like.device}")
    return DeviceSeed(current[0], next(current[1]))

"""The Triton kernel of dropout, which hashes each position and can apply a ReLU first."""

from typing import Any

import torch
import triton.language as tl
from torch import Tensor

from gcnlab.jit.tiles import HASH_ROUNDS
from gcnlab.ops.cuda.language import Pointer, Scalar, Tile, given, helper, kernel, read
from gcnlab.ops.cuda.launch import ceil_div, launch, optional
from gcnlab.ops.noise import CALL_STEP, MIXER, DeviceSeed, Noise

_CALL_STEP, _MIXER, _BLOCK = tl.constexpr(CALL_STEP), tl.constexpr(MIXER), tl.constexpr(1024)
(_SHIFT_1, _FACTOR_1), (_SHIFT_2, _FACTOR_2) = (map(tl.constexpr, pair) for pair in HASH_ROUNDS)


def unpacked(noise: Noise, like: Tensor) -> tuple[Tensor, tuple[int, int, float]]:
    """Split the noise into its state tensor and its scalars."""
    seed, threshold, scale = noise
    state, call = seed if isinstance(seed, DeviceSeed) else (None, 0)
    return optional(state, like, torch.int64), (call, threshold, scale)


@helper
def seeded(state: Pointer, call: Scalar) -> Any:
    """Compute `DeviceSeed.value` inside a kernel."""
    bits = tl.load(state, mask=given(state), other=0) + call.to(tl.int64) * _CALL_STEP
    for _ in tl.static_range(2):
        bits = (bits ^ (bits >> 32)) * _MIXER
    return (bits ^ (bits >> 32)) & 0x7FFFFFFFFFFFFFFF


@helper
def mask_at(position: Tile, seed: Scalar, threshold: Scalar, scale: float) -> Tile:
    """0 where a position is dropped, and `scale` where it is kept."""
    bits, high = position.to(tl.uint32) + seed.to(tl.uint32), (seed >> 32).to(tl.uint32)
    bits = ((bits ^ (bits >> _SHIFT_1)) * _FACTOR_1) ^ high
    bits = ((bits ^ (bits >> _SHIFT_2)) * _FACTOR_2) ^ high
    return tl.where((bits ^ (bits >> 16)) >= threshold.to(tl.uint32), scale, 0.0)


@kernel
def _masked(
    x: Pointer,
    passed: Pointer,
    out: Pointer,
    size: tl.int64,
    relu: int,
    state: Pointer,
    call: int,
    threshold: tl.int64,
    scale: float,
) -> None:
    """The mask comes from the noise, or from where `passed` is positive if that is given."""
    position = tl.program_id(0).to(tl.int64) * _BLOCK + tl.arange(0, _BLOCK)
    value = read(x + position, position < size)
    if given(passed):
        value = tl.where(read(passed + position, position < size) > 0, value * scale, 0.0)
    else:
        value = tl.where((value < 0) & (relu != 0), 0.0, value)
        value *= mask_at(position, seeded(state, call), threshold, scale)
    tl.store(out + position, value, mask=position < size)


def dropout(x: Tensor, noise: Noise, relu: bool, passed: Tensor | None = None) -> Tensor:
    state, scalars = unpacked(noise, x)
    out, size = torch.empty_like(x), x.numel()
    operands = x, optional(passed, x, x.dtype), out, size, int(relu), state, *scalars
    launch(_masked, (ceil_div(size, _BLOCK.value),), x, *operands)
    return out

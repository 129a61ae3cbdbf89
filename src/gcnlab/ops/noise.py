"""Dropout masks that are a function of (seed, position), and so are never stored."""

from typing import NamedTuple

import torch

from gcnlab.errors import InputError


class Noise(NamedTuple):
    seed: int = 0
    threshold: int = 0  # a position is dropped if its 32-bit hash is below this
    scale: float = 1.0


NO_NOISE = Noise()


def draw_noise(probability: float) -> Noise:
    """A new mask, seeded from torch's generator so that `torch.manual_seed` governs it."""
    if not 0 <= probability <= 1:
        raise InputError(f"a dropout probability must lie from 0 to 1, not {probability}")
    if probability == 0:
        return NO_NOISE
    seed = int(torch.randint(2**62, (), device="cpu").item())
    scale = 1 / (1 - probability) if probability < 1 else 0.0
    return Noise(seed, min(max(round(probability * 2**32), 1), 2**32 - 1), scale)

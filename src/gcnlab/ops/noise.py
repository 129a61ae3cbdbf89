"""Dropout masks that are a function of (seed, position), and so are never stored."""

import numpy as np
import torch

from gcnlab.errors import InputError
from gcnlab.graph.pattern import Array

# A seed; the threshold below which a position's 32-bit hash drops it; the scale of what is kept.
# The seed is an array of one number, so that a replay can draw it again.
Noise = tuple[Array, int, float]

NO_NOISE: Noise = (np.zeros(1, np.int64), 0, 1.0)


def draw_noise(probability: float) -> Noise:
    """A new mask, seeded from torch's generator so that `torch.manual_seed` governs it."""
    if not 0 <= probability <= 1:
        raise InputError(f"a dropout probability must lie from 0 to 1, not {probability}")
    if probability == 0:
        return NO_NOISE
    seed = torch.empty(1, dtype=torch.int64, device="cpu").random_().numpy()
    scale = 1 / (1 - probability) if probability < 1 else 0.0
    return seed, min(max(round(probability * 2**32), 1), 2**32 - 1), scale

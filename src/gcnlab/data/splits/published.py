"""Redrawing a paper's random split from its seed."""

import numpy as np
import torch

from gcnlab.data.raw import Split
from gcnlab.data.target import Target
from gcnlab.spec.claims import SeededSplit


def draw_split(target: Target, draw: SeededSplit) -> Split:
    random = torch.Generator().manual_seed(draw.seed)
    # PyG gives class 0 to nodes without a label, and so they took part in the paper's draw.
    classes = np.maximum(target.values, 0)
    members = [np.flatnonzero(classes == number) for number in range(len(target.names))]
    shuffled = [own[torch.randperm(len(own), generator=random).numpy()] for own in members]
    rest = np.concatenate([own[draw.per_class :] for own in shuffled])
    rest = rest[torch.randperm(len(rest), generator=random).numpy()]
    train = np.concatenate([own[: draw.per_class] for own in shuffled])
    return Split(train, rest[: draw.valid], rest[draw.valid : draw.valid + draw.test])

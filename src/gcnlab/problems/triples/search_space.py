"""What `tune` searches for triples, and the settings that it starts from."""

from collections.abc import Sequence
from typing import Any

from gcnlab.spec.search_space import Families, Space

_TRAINING: dict[str, Sequence[Any]] = {
    "lr": (0.002, 0.005, 0.01, 0.02, 0.04),
    "dropout": (0.0, 0.1, 0.2, 0.3, 0.4),
    "penalty": (0.0, 0.001, 0.003, 0.01, 0.03, 0.1),
}
_FAMILIES: Families = {
    "encoded": (
        {"aggregate": "rgcn"},
        {
            "layers": (1, 2),
            "residual": ("add", "none"),
            "norm": ("none", "neighborhood", "batch"),
            "edge_dropout": (0.0, 0.2, 0.5, 0.8),
        },
    ),
    "plain": ({"layers": 0}, {}),
}
SPACE = Space(
    _TRAINING,
    {"hidden": (32, 64, 128, 256), "decoder": ("distmult", "complex")},
    _FAMILIES,
    [
        ("encoded", {}),
        ("plain", {"decoder": "complex", "penalty": 0.03, "dropout": 0.1}),
        ("plain", {}),
        ("encoded", {"decoder": "complex", "norm": "neighborhood", "edge_dropout": 0.5}),
    ],
)

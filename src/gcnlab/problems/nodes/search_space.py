"""What `tune` searches for node labels, and the settings that it starts from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gcnlab.spec.search_space import OPTIONS, Families, Space

_TRAINING: dict[str, Sequence[Any]] = {
    "lr": (0.001, 0.002, 0.005, 0.01, 0.02, 0.04),
    "weight_decay": (0.0, 1e-5, 1e-4, 5e-4, 1e-3, 3e-3, 1e-2),
    "dropout": (0.0, 0.1, 0.2, 0.35, 0.5, 0.6, 0.7, 0.8),
    "input_dropout": (0.0, 0.2, 0.5, 0.6, 0.7, 0.8),
}

_SHARED: dict[str, Sequence[Any]] = {
    "hidden": (16, 32, 64, 128, 256),
    "row_normalize": (False, True),
    "stop": ("metric", "loss"),
}
_FAMILIES: Families = {
    "stack": (
        {},
        {
            "layers": (1, 2, 3, 4, 6, 8, 12, 16),
            "aggregate": ("gcn", "sage", "gat", "cosine"),
            "residual": ("none", "add", "linear"),
            "norm": ("none", "batch", "layer", "neighborhood"),
            "input_linear": (False, True),
            "output_linear": (False, True),
        },
    ),
    "spread": (
        {"transform": False, "input_linear": True, "residual": "initial"},
        {"layers": (2, 4, 6, 10, 16), "alpha": OPTIONS["alpha"]},
    ),
    "mapped": (
        {"input_linear": True, "output_linear": True, "residual": "initial", "lambda_": 0.5},
        {
            "layers": (2, 4, 8, 16, 32),
            "alpha": OPTIONS["alpha"],
            # Identity mapping wants its own weights decayed far more than the dense layers'.
            "weight_decay": (0.0, 1e-4, 1e-3, 1e-2, 1e-1),
            "dense_weight_decay": _TRAINING["weight_decay"],
        },
    ),
}
# Where few labels call for strong regularisation, and where many allow little.
_FEW_LABELS = {"row_normalize": True, "input_dropout": 0.5, "stop": "loss"}
_MANY_LABELS = {"dropout": 0.2, "weight_decay": 0.0, "output_linear": True, "norm": "batch"}
_OWN_AND_OTHERS = {"aggregate": "sage", "residual": "add"}
_NEAR_IDENTITY = {"weight_decay": 1e-2, "dense_weight_decay": 5e-4}
_STARTS: list[tuple[str, dict[str, Any]]] = [
    ("stack", {}),
    ("stack", _MANY_LABELS | {"layers": 4, "hidden": 32, "residual": "linear"}),
    ("spread", _FEW_LABELS | {"layers": 10}),
    ("stack", _MANY_LABELS | _OWN_AND_OTHERS | {"layers": 12, "hidden": 16, "lr": 0.02}),
    ("mapped", _FEW_LABELS | _NEAR_IDENTITY | {"layers": 8}),
    ("mapped", _FEW_LABELS | _NEAR_IDENTITY | {"layers": 32, "hidden": 32, "lr": 0.02}),
    ("stack", _FEW_LABELS | {"hidden": 128}),
    ("spread", {"layers": 10, "input_dropout": 0.7, "dropout": 0.7, "weight_decay": 1e-2}),
    ("stack", _OWN_AND_OTHERS | {"norm": "layer", "output_linear": True}),
]
SPACE = Space(_TRAINING, _SHARED, _FAMILIES, _STARTS)
TYPED_SPACE = replace(
    SPACE,
    families=_FAMILIES
    | {
        "stack": (
            {},
            _FAMILIES["stack"][1] | {"aggregate": ("rgcn", "gcn", "sage"), "bases": (0, 2, 8, 30)},
        )
    },
)

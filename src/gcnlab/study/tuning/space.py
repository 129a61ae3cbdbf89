"""The search space of each kind of problem, and the general-purpose settings it starts from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gcnlab.spec import Spec

# Takes a name and its values, and picks one. Numbers are in order, which a sampler can use.
Pick = Callable[[str, Sequence[Any]], Any]
# Each family of models: what it fixes, and what it searches.
Families = dict[str, tuple[dict[str, Any], dict[str, Sequence[Any]]]]

TRAINING: dict[str, Sequence[Any]] = {
    "lr": (0.001, 0.002, 0.005, 0.01, 0.02, 0.04),
    "weight_decay": (0.0, 1e-5, 1e-4, 5e-4, 1e-3, 3e-3, 1e-2),
    "dropout": (0.0, 0.1, 0.2, 0.35, 0.5, 0.6, 0.7, 0.8),
    "input_dropout": (0.0, 0.2, 0.5, 0.6, 0.7, 0.8),
}
OPTIONS: dict[str, Sequence[Any]] = {
    "temperature": (0.1, 0.2, 0.5, 1.0, 2.0),
    "beta": (0.1, 0.4, 0.8, 1.5),
    "alpha": (0.05, 0.1, 0.15, 0.2, 0.3, 0.5),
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
            "dense_weight_decay": TRAINING["weight_decay"],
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


_TRIPLE_TRAINING: dict[str, Sequence[Any]] = {
    "lr": (0.002, 0.005, 0.01, 0.02, 0.04),
    "dropout": (0.0, 0.1, 0.2, 0.3, 0.4),
    "penalty": (0.0, 0.001, 0.003, 0.01, 0.03, 0.1),
}
_TRIPLE_FAMILIES: Families = {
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


@dataclass(frozen=True)
class Space:
    training: Mapping[str, Sequence[Any]]  # what `compare --tune` tries for every variant
    shared: Mapping[str, Sequence[Any]]  # what `tune` searches besides, in every family
    families: Families
    starts: Sequence[tuple[str, dict[str, Any]]]  # a family, and changes to the baseline

    def searched(self, family: str) -> dict[str, Sequence[Any]]:
        return {**self.training, **self.shared, **self.families[family][1]}


_NODES = Space(TRAINING, _SHARED, _FAMILIES, _STARTS)
_TYPED_NODES = replace(
    _NODES,
    families=_FAMILIES
    | {
        "stack": (
            {},
            _FAMILIES["stack"][1] | {"aggregate": ("rgcn", "gcn", "sage"), "bases": (0, 2, 8, 30)},
        )
    },
)
_TRIPLES = Space(
    _TRIPLE_TRAINING,
    {"hidden": (32, 64, 128, 256), "decoder": ("distmult", "complex")},
    _TRIPLE_FAMILIES,
    [
        ("encoded", {}),
        ("plain", {"decoder": "complex", "penalty": 0.03, "dropout": 0.1}),
        ("plain", {}),
        ("encoded", {"decoder": "complex", "norm": "neighborhood", "edge_dropout": 0.5}),
    ],
)


_LINKS = Space(
    {
        "lr": (0.001, 0.002, 0.005, 0.01, 0.02),
        "weight_decay": (0.0, 1e-5, 1e-4, 1e-3),
        "dropout": (0.0, 0.1, 0.2, 0.35, 0.5),
    },
    {"hidden": (16, 32, 64, 128)},
    {
        "encoded": (
            {},
            {
                "layers": (1, 2, 3),
                "aggregate": ("gcn", "sage"),
                "residual": ("none", "add"),
                "norm": ("none", "layer", "neighborhood"),
                "input_dropout": (0.0, 0.2, 0.5),
                "row_normalize": (False, True),
            },
        ),
        "plain": ({"layers": 0, "heuristics": True}, {}),
    },
    [
        ("encoded", {}),
        ("plain", {"hidden": 64}),
        ("encoded", {"aggregate": "sage", "norm": "layer", "lr": 0.005}),
        ("encoded", {"layers": 1, "input_dropout": 0.5, "weight_decay": 1e-4}),
    ],
)


def space_for(base: Spec) -> Space:
    """The baseline's decoder and aggregator show the kind of problem."""
    if base.decoder == "pair":
        return _LINKS
    if base.scores_triples:
        return _TRIPLES
    return _TYPED_NODES if base.aggregate == "rgcn" else _NODES


def suitable_families(base: Spec, held: Mapping[str, Any]) -> list[str]:
    return [
        name
        for name, (fixed, _) in space_for(base).families.items()
        if all(getattr(base, key) == fixed[key] for key in fixed.keys() & held.keys())
    ]


def draw(family: str, pick: Pick, base: Spec, held: Mapping[str, Any]) -> Spec:
    """A point of the space, as changes to `base`. Keys that the user holds stay as they are."""
    space = space_for(base)
    drawn = {
        key: pick(key, values) for key, values in space.searched(family).items() if key not in held
    }
    spec = base.where_acting(**space.families[family][0] | drawn)
    spec.require_acting(held)
    return spec


def starting_points(base: Spec) -> list[tuple[str, dict[str, Any]]]:
    """For each, its family and the value of every key that `draw` will ask for."""
    space = space_for(base)
    return [
        (family, {key: changes.get(key, getattr(base, key)) for key in space.searched(family)})
        for family, changes in space.starts
    ]

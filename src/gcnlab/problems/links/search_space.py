"""What `tune` searches for links, and the settings that it starts from."""

from gcnlab.spec.search_space import Space

SPACE = Space(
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

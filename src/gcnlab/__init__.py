"""Which change to a GCN helps on your graph, is that noise, and can you have the model?

Names are imported on first use, so that `import gcnlab` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gcnlab import nn, ops
    from gcnlab.api.comparing import compare
    from gcnlab.api.diagnosing import diagnose
    from gcnlab.api.inspecting import check
    from gcnlab.api.reproducing import reproduce
    from gcnlab.api.smoke import smoke
    from gcnlab.api.study import Study, open_study
    from gcnlab.api.tuning import tune
    from gcnlab.data import Dataset, generate
    from gcnlab.errors import InputError
    from gcnlab.graph import Graph
    from gcnlab.models import Factory, Model
    from gcnlab.predictor import Predictor, load_model
    from gcnlab.problems.loading import load
    from gcnlab.spec import Spec, preset, register_aggregator, register_norm

_MODULES = {
    "api.comparing": ["compare"],
    "api.diagnosing": ["diagnose"],
    "api.inspecting": ["check"],
    "api.reproducing": ["reproduce"],
    "api.smoke": ["smoke"],
    "api.study": ["Study", "open_study"],
    "api.tuning": ["tune"],
    "data": ["Dataset", "generate", "load"],
    "errors": ["InputError"],
    "graph": ["Graph"],
    "models": ["Factory", "Model"],
    "predictor": ["Predictor", "load_model"],
    "spec": ["Spec", "preset", "register_aggregator", "register_norm"],
}

__all__ = [
    "Dataset",
    "Factory",
    "Graph",
    "InputError",
    "Model",
    "Predictor",
    "Spec",
    "Study",
    "check",
    "compare",
    "diagnose",
    "generate",
    "load",
    "load_model",
    "nn",
    "open_study",
    "ops",
    "preset",
    "register_aggregator",
    "register_norm",
    "reproduce",
    "smoke",
    "tune",
]


def __getattr__(name: str) -> object:
    if name in ("nn", "ops"):
        return import_module(f"gcnlab.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("gcnlab")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"gcnlab.{module}"), name)
    raise AttributeError(f"module 'gcnlab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""Find out which change to a GCN helps on your graph, and export the best model.

Names are imported on first use, so that `import gcnlab` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gcnlab import nn as nn
    from gcnlab import ops as ops
    from gcnlab.api.comparing import compare as compare
    from gcnlab.api.diagnosing import diagnose as diagnose
    from gcnlab.api.inspecting import check as check
    from gcnlab.api.multi_study import MultiStudy as MultiStudy
    from gcnlab.api.reproducing import reproduce as reproduce
    from gcnlab.api.smoke import smoke as smoke
    from gcnlab.api.study import Study as Study
    from gcnlab.api.study import open_study as open_study
    from gcnlab.api.tuning import tune as tune
    from gcnlab.data import Dataset as Dataset
    from gcnlab.data import generate as generate
    from gcnlab.errors import InputError as InputError
    from gcnlab.graph import Graph as Graph
    from gcnlab.methods.method import Method as Method
    from gcnlab.methods.method import register_method as register_method
    from gcnlab.metrics import register_metric as register_metric
    from gcnlab.models import Factory as Factory
    from gcnlab.models import Model as Model
    from gcnlab.predictor import Predictor as Predictor
    from gcnlab.predictor import load_model as load_model
    from gcnlab.problems.loading import load as load
    from gcnlab.problems.nodes.baselines import NodeMethod as NodeMethod
    from gcnlab.spec import Spec as Spec
    from gcnlab.spec import preset as preset
    from gcnlab.spec import register_aggregator as register_aggregator
    from gcnlab.spec import register_norm as register_norm

_MODULES = {
    "api.comparing": ["compare"],
    "api.diagnosing": ["diagnose"],
    "api.inspecting": ["check"],
    "api.multi_study": ["MultiStudy"],
    "api.reproducing": ["reproduce"],
    "api.smoke": ["smoke"],
    "api.study": ["Study", "open_study"],
    "api.tuning": ["tune"],
    "data": ["Dataset", "generate"],
    "errors": ["InputError"],
    "graph": ["Graph"],
    "methods.method": ["Method", "register_method"],
    "metrics": ["register_metric"],
    "models": ["Factory", "Model"],
    "predictor": ["Predictor", "load_model"],
    "problems.loading": ["load"],
    "problems.nodes.baselines": ["NodeMethod"],
    "spec": ["Spec", "preset", "register_aggregator", "register_norm"],
}


def __getattr__(name: str) -> object:
    if name in ("data", "nn", "ops"):
        return import_module(f"gcnlab.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("gcnlab")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"gcnlab.{module}"), name)
    raise AttributeError(f"module 'gcnlab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(["nn", "ops", *(name for names in _MODULES.values() for name in names)])


if not TYPE_CHECKING:  # type checkers read only a literal __all__, so they use the imports above
    __all__ = __dir__()

"""Readers, encoders, splits, and named and generated data sets.

Names are imported on first use, so that reading `LoadOptions` costs no NumPy import.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gcnlab.data.checking import check
    from gcnlab.data.data_check import DataCheck
    from gcnlab.data.dataset import Dataset
    from gcnlab.data.generated import block_model_edges, generate
    from gcnlab.data.loading import load, load_with
    from gcnlab.data.named import NAMES
    from gcnlab.data.options import LoadOptions
    from gcnlab.data.raw import Note, Split
    from gcnlab.data.recipe import Recipe
    from gcnlab.data.targets import Target

_MODULES = {
    "NAMES": "named",
    "DataCheck": "data_check",
    "Dataset": "dataset",
    "LoadOptions": "options",
    "Note": "raw",
    "Recipe": "recipe",
    "Split": "raw",
    "Target": "targets",
    "block_model_edges": "generated",
    "check": "checking",
    "generate": "generated",
    "load": "loading",
    "load_with": "loading",
}

__all__ = [
    "NAMES",
    "DataCheck",
    "Dataset",
    "LoadOptions",
    "Note",
    "Recipe",
    "Split",
    "Target",
    "block_model_edges",
    "check",
    "generate",
    "load",
    "load_with",
]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

"""Readers, encoders, splits, and named and generated data sets.

Names are imported on first use, so that reading `LoadOptions` costs no NumPy import.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gcnlab.data.dataset import Dataset as Dataset
    from gcnlab.data.inspection.checking import check as check
    from gcnlab.data.inspection.data_check import DataCheck as DataCheck
    from gcnlab.data.options import LoadOptions as LoadOptions
    from gcnlab.data.raw import Note as Note
    from gcnlab.data.raw import Split as Split
    from gcnlab.data.recipe import Recipe as Recipe
    from gcnlab.data.sources.generated import block_model_edges as block_model_edges
    from gcnlab.data.sources.named import NAMES as NAMES
    from gcnlab.data.target import Target as Target
    from gcnlab.problems.loading import generate as generate
    from gcnlab.problems.loading import load as load
    from gcnlab.problems.loading import load_with as load_with

_MODULES = {
    "data.dataset": ["Dataset"],
    "data.inspection.checking": ["check"],
    "data.inspection.data_check": ["DataCheck"],
    "data.target": ["Target"],
    "data.options": ["LoadOptions"],
    "data.raw": ["Note", "Split"],
    "data.recipe": ["Recipe"],
    "data.sources.generated": ["block_model_edges"],
    "data.sources.named": ["NAMES"],
    "problems.loading": ["generate", "load", "load_with"],
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"gcnlab.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

from pathlib import Path
from typing import Any

from gcnlab import data as graph_data
from gcnlab.data import DataCheck, Dataset
from gcnlab.data.features.given_roles import overridden
from gcnlab.problems.loading import load
from gcnlab.spec.plan import is_plan, read_plan


def load_data(data: Any, options: dict[str, Any]) -> Dataset:
    """As `gcnlab.load`, where `data` may also be a study.toml, whose options these override."""
    if is_plan(data):
        stored = read_plan(Path(data).expanduser()).data or {}
        return load(**overridden(stored, options))
    return load(data, **options)


def check(data: Any = None, **options: Any) -> DataCheck:
    """What `gcnlab.load` reads from this input, what it repairs, and what it decides."""
    return graph_data.check(load_data(data, options))

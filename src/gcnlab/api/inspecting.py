from pathlib import Path
from typing import Any

from gcnlab import data as graph_data
from gcnlab.data import DataCheck, Dataset
from gcnlab.data.features.given_roles import overridden
from gcnlab.problems.loading import load
from gcnlab.spec.plan import is_plan, read_plan


def load_data(data: Any, options: dict[str, Any]) -> Dataset:
    """Like `gcnlab.load`, but `data` may also be a study.toml, which `options` override."""
    if is_plan(data):
        stored = read_plan(Path(data).expanduser()).data or {}
        return load(**overridden(stored, options))
    return load(data, **options)


def check(data: Any = None, **options: Any) -> DataCheck:
    """Report how the data is read: its columns, labels, split and repairs. Nothing is trained.

    It takes the arguments of `gcnlab.load`, or a study.toml.

    Example:
        >>> print(gcnlab.check(nodes="users.csv", edges="follows.csv", label="churned"))
    """
    return graph_data.check(load_data(data, options))

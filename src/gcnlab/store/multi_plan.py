"""The study.toml of several data sets: shared settings, and a table for each data set."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gcnlab.errors import InputError
from gcnlab.spec.plan import Plan

KEY = "data_sets"

type Settings = dict[str, Any]


def multi_plan_text(plans: Mapping[str, Plan]) -> str:
    """Join the data sets' plans. What they all share is written once, so that one edit does."""
    import tomli_w

    tables = {name: tomllib.loads(plan.to_toml()) for name, plan in plans.items()}
    first, *others = tables.values()
    shared = {
        key: value
        for key, value in first.items()
        if key != "data" and all(other.get(key) == value for other in others)
    }
    own = {
        name: {key: value for key, value in table.items() if key not in shared}
        for name, table in tables.items()
    }
    return tomli_w.dumps(shared | {KEY: own})


def is_multi_plan(path: Path) -> bool:
    return KEY in _read(path)


def read_multi_plan(path: Path) -> dict[str, Settings]:
    """Return what each data set's own study.toml would hold."""
    shared = _read(path)
    tables = shared.pop(KEY)
    if not isinstance(tables, dict) or not tables:
        raise InputError(f'{path}: [{KEY}] must name each data set, as in cora = "cora"')
    found = {}
    for name, given in tables.items():
        own = given if isinstance(given, dict) else {"data": given}
        if not isinstance(own.get("data", {}), dict):
            own["data"] = {"data": own["data"]}
        if not own.get("data"):
            raise InputError(
                f"{path} does not say where {name!r} is, as it came from memory or was left out; "
                "add its data table, or repeat the study from Python"
            )
        found[name] = _merged(shared, own)
    return found


def _merged(shared: Settings, own: Settings) -> Settings:
    """Let a data set's settings override the shared ones, and add to their tables."""
    merged = shared | own
    for key, value in own.items():
        if isinstance(value, dict) and isinstance(shared.get(key), dict):
            merged[key] = shared[key] | value
    return merged


def _read(path: Path) -> Settings:
    """A file that cannot be read counts as empty, since `read_plan` goes on to say why."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}

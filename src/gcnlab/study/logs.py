"""The plain tables that a study leaves for other programs to read."""

from collections.abc import Mapping
from typing import Any

from gcnlab.formulas import escape_formula
from gcnlab.problems.learner import Columns, Learner
from gcnlab.store import Run

_RUN_FIELDS = ("valid_score", "test_score", "best_epoch", "parameters", "seconds")


def prediction_log(learner: Learner[Any], run: Run) -> Columns:
    if "test_outputs" not in run.items:
        return {}
    return learner.test_log(*(run.items[f"test_{a}"] for a in ("items", "labels", "outputs")))


def run_log(runs: Mapping[str, list[Run]]) -> Columns:
    """One row for each run of each variant."""
    rows = [
        {
            "variant": escape_formula(name),
            "run": number,
            "key": run.info.key,
            "seed": run.info.identity["seed"],
            "split": run.info.identity["split"],
            **{field: getattr(run.info, field) for field in _RUN_FIELDS},
            "last_epoch": run.info.epochs,  # `epochs` is the spec's limit
            "failure": escape_formula(run.info.failure or ""),
            **run.info.identity.get("spec", {}),
        }
        for name, own in runs.items()
        for number, run in enumerate(own)
    ]
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}

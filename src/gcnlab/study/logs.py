"""The plain tables that a study leaves for other programs to read."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gcnlab.data import Dataset
from gcnlab.formulas import escape_formula
from gcnlab.store import Run
from gcnlab.tasks.objective import join_labels

Columns = dict[str, list[Any]]

_RUN_FIELDS = ("valid_score", "test_score", "epochs", "best_epoch", "parameters", "seconds")


def _texts(texts: Iterable[str]) -> Any:
    return np.array([escape_formula(text) for text in texts], object)


class TestLog:
    """A run's test predictions, under the user's ids and label names."""

    def __init__(self, data: Dataset) -> None:
        assert data.target is not None
        self._data, self._kind, self._names = data, data.target.kind, data.target.names

    def columns(self, run: Run) -> Columns:
        if "test_outputs" not in run.items:
            return {}
        nodes, labels, outputs = (run.items[f"test_{a}"] for a in ("nodes", "labels", "outputs"))
        if self._kind == "numeric":
            predictions = outputs[:, 0]
        elif self._kind == "multilabel":
            labels, predictions = (
                _texts(join_labels(self._names, on > 0)) for on in (labels, outputs)
            )
        else:
            names = _texts(self._names)
            labels, predictions = names[labels], names[outputs.argmax(1)]
        ids = nodes if self._data.stored_ids is None else _texts(self._data.ids[nodes])
        return {"id": ids.tolist(), "label": labels.tolist(), "prediction": predictions.tolist()}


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
            "failure": escape_formula(run.info.failure or ""),
            **run.info.identity.get("spec", {}),
        }
        for name, own in runs.items()
        for number, run in enumerate(own)
    ]
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}

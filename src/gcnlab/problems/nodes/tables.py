"""Predicted labels as tables, under the user's names."""

import numpy as np

from gcnlab.data import Target
from gcnlab.data.raw import Array
from gcnlab.problems.learner import Columns, safe_texts
from gcnlab.training.objective import join_labels


class LabelTables:
    def __init__(self, target: Target) -> None:
        self._kind, self._names = target.kind, target.names

    def predictions(self, ids: Array, labels: Array, outputs: Array) -> Columns:
        if self._kind == "numeric":
            predictions = outputs[:, 0]
        elif self._kind == "multilabel":
            labels, predictions = (
                safe_texts(join_labels(self._names, on > 0)) for on in (labels, outputs)
            )
        else:
            names = safe_texts(self._names)
            labels, predictions = names[labels], names[outputs.argmax(1)]
        ids = safe_texts(ids) if ids.dtype == object else ids
        return {"id": ids.tolist(), "label": labels.tolist(), "prediction": predictions.tolist()}

    def by_class(self, labels: Array, outputs: Array) -> dict[str, Columns]:
        """Recall and precision for each class. Either is None where its denominator is zero."""
        if self._kind == "numeric":
            return {}
        if self._kind == "multilabel":
            true, predicted = labels > 0, outputs > 0
            sizes, claims, hits = true.sum(0), predicted.sum(0), (true & predicted).sum(0)
        else:
            chosen = outputs.argmax(1)
            sizes, claims, hits = (
                np.bincount(classes, minlength=len(self._names))
                for classes in (labels, chosen, labels[labels == chosen])
            )

        def shares(wholes: Array) -> list[float | None]:
            pairs = zip(hits.tolist(), wholes.tolist(), strict=True)
            return [hit / whole if whole else None for hit, whole in pairs]

        columns: Columns = {"class": list(self._names), "items": sizes.tolist()}
        return {"by class": columns | {"recall": shares(sizes), "precision": shares(claims)}}

"""Measuring a data set, and whether a study on it can tell variants apart."""

from typing import Any

import numpy as np

from gcnlab.data.dataset import Dataset
from gcnlab.data.edges.cleaning import clean_edges
from gcnlab.data.inspection.data_check import USEFUL_RESOLUTION, DataCheck, Degrees
from gcnlab.data.raw import Array, Note
from gcnlab.data.target import Target

_DISAGREEMENT = 0.1  # of two similar models, as a share of test nodes: a rule of thumb
_FEW_IN_CLASS = 5


def check(dataset: Dataset) -> DataCheck:
    """Measure a data set's size, degrees, labels, homophily and split. Training is unaffected."""
    pairs = dataset.edge_index
    if dataset.one_way:
        pairs = clean_edges(pairs[0], pairs[1]).index
    degree = np.sort(np.bincount(pairs[1], minlength=dataset.num_nodes))
    top = degree[-max(len(degree) // 100, 1) :].sum() / max(int(degree.sum()), 1)
    structural = dataset.recipe.features.structural
    structural_width = structural.width if structural else 0
    degrees = Degrees(float(degree.mean()), float(np.median(degree)), int(degree[-1]), float(top))
    facts = _label_facts(dataset, dataset.target) if dataset.target else {}
    return DataCheck(
        kind=dataset.kind,
        name=dataset.name,
        nodes=dataset.num_nodes,
        edges=dataset.num_pairs,
        edge_rows=dataset.edge_rows,
        directed=dataset.directed,
        weighted=dataset.edge_weight is not None,
        features=dataset.num_features - structural_width,
        structural_features=structural_width,
        degrees=degrees,
        isolated=int(np.count_nonzero(degree == 0)),
        columns=dataset.columns,
        notes=dataset.notes + _small_classes(None if dataset.question else dataset.target),
        leaks=tuple(note.examples[0] for note in dataset.notes if note.kind == "leak"),
        items=dataset.items,
        question=dataset.question,
        **facts | dataset.facts(),
    )


def _label_facts(dataset: Dataset, target: Target) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "label": target.column,
        "task": target.kind,
        "labelled": int(target.labelled.sum()),
        "split": dataset.describe_split(),
    }
    if dataset.question is None:
        facts["homophily"], facts["chance_homophily"] = _homophily(dataset.edge_index, target)
        if target.kind != "numeric":
            sizes = dict(zip(target.names, target.sizes().tolist(), strict=True))
            facts |= {"classes": len(sizes), "class_sizes": sizes}
    if dataset.splits:
        split = dataset.splits.draw(0, 0)
        facts["split_sizes"] = tuple(map(len, split.parts))
        if min(facts["split_sizes"]):
            tested = np.flatnonzero(target.labelled) if dataset.is_folded else split.test
            facts["tested"] = int(target.labelled[tested].sum())
            effective = float(facts["tested"])
            if target.kind == "binary":  # a rare class is what limits ROC AUC
                positive = float(target.values[tested].mean())
                effective = max(4 * positive * (1 - positive) * effective, 1)
            facts["resolution"] = 1.96 * (_DISAGREEMENT / effective) ** 0.5
            facts["enough_labels"] = facts["resolution"] <= USEFUL_RESOLUTION
    return facts


def _homophily(edge_index: Array, target: Target) -> tuple[float | None, float | None]:
    edges = edge_index[:, target.labelled[edge_index].all(axis=0)]
    if not edges.size:
        return None, None
    if target.has_classes:
        ends = target.values[edges]
        senders, receivers = (np.bincount(e, minlength=len(target.names)) / len(e) for e in ends)
        return float(np.mean(ends[0] == ends[1])), float(senders @ receivers)
    products = np.zeros((2, 2))
    for values in target.values.reshape(len(target.values), -1).T:
        products += np.cov(values[edges], bias=True)
    spread = np.sqrt(products[0, 0] * products[1, 1])
    return (float(products[0, 1] / spread), 0.0) if spread else (None, None)


def _small_classes(target: Target | None) -> tuple[Note, ...]:
    if target is None or target.kind == "numeric":
        return ()
    small = [target.names[code] for code in np.flatnonzero(target.sizes() < _FEW_IN_CLASS)]
    message = f"classes with fewer than {_FEW_IN_CLASS} nodes, too few to learn or to score"
    return (Note("small_classes", message, len(small), tuple(small[:3])),) if small else ()

"""The controls for node labels, and `NodeMethod`, the base of a user's own."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from gcnlab.data import Dataset, Split, Target
from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.methods.method import Method, RunContext, register_method
from gcnlab.methods.network import NetworkMethod
from gcnlab.metrics import Metric
from gcnlab.store.run import Arrays

if TYPE_CHECKING:
    import pandas as pd

_SPREADS = (0.5, 0.9, 0.99)  # how much of a label is left after each hop
_HOPS = 30
_PRIOR = 1e-9  # the weight of the training mean: just enough to break ties
# A metric of probabilities punishes certainty, so there a few distant labels must not decide.
_PRIORS = (_PRIOR, 1e-4, 1e-3, 1e-2, 0.1, 1.0)


class NodeMethod(Method):
    """A method for node labels that is written as two functions of a `Dataset`.

    Example:
        >>> @gcnlab.register_method
        ... class Centroids(gcnlab.NodeMethod):
        ...     name = "centroids"
        ...     by_default = False
        ...
        ...     def fit_nodes(self, data, split, seed):
        ...         x, y = data.features[split.train], data.labels.values[split.train]
        ...         return {"means": [x[y == c].mean(0) for c in range(y.max() + 1)]}
        ...
        ...     def predict_nodes(self, model, data, nodes):
        ...         return data.features[nodes] @ np.transpose(model["means"])
    """

    problems = ("nodes", "typed-nodes", "growing-nodes")

    @abstractmethod
    def fit_nodes(self, data: Dataset, split: Split, seed: int) -> Any:
        """Return a model fitted to the labels of `split.train`. `split.test` is empty."""

    @abstractmethod
    def predict_nodes(self, model: Any, data: Dataset, nodes: Array) -> Array:
        """Return logits [nodes, classes], or numbers [nodes, 1], for the nodes at these positions.

        `data` may be another graph than the one that was fitted, and has no labels.
        """

    def fit(self, context: RunContext) -> tuple[Any, Array]:
        data, split = context.learner.before_test(context.split)
        model = self.fit_nodes(_without_test_labels(data, split), split, context.seed)
        return model, self._outputs(model, data, split.valid)

    def test(self, model: Any, context: RunContext) -> Array:
        outputs: Array = context.learner.at_test(
            context.split, lambda data, split: self._outputs(model, data, split.test)
        )
        return outputs

    def predict(self, model: Any, scorer: Any, data: Dataset, wanted: Any) -> pd.DataFrame:
        return scorer.table(data, wanted, partial(self._outputs, model, data))

    def _outputs(self, model: Any, data: Dataset, nodes: Array) -> Array:
        outputs = np.asarray(self.predict_nodes(model, replace(data, target=None), nodes))
        shape = [len(nodes), len(data.recipe.target_names) or 1]
        if list(outputs.shape) != shape:
            raise InputError(f"{self.name} must return the shape {shape}, not {[*outputs.shape]}")
        return outputs


@register_method
class Majority(NodeMethod):
    """Gives every node the class shares of the training labels, or their mean or median."""

    name = "majority"
    description = "ignores both features and edges"
    is_random = False

    def fit(self, context: RunContext) -> tuple[Any, Array]:
        if not context.metric.prefers_median:
            return super().fit(context)
        data, split = context.learner.before_test(context.split)
        model = {"outputs": np.median(data.labels.values[split.train]).reshape(1, 1)}
        return model, self._outputs(model, data, split.valid)

    def fit_nodes(self, data: Dataset, split: Split, seed: int) -> Arrays:
        known = data.labels.restricted(split.train)
        return {"outputs": _as_outputs(known, _as_rows(known).mean(0, keepdims=True))}

    def predict_nodes(self, model: Arrays, data: Dataset, nodes: Array) -> Array:
        return model["outputs"].repeat(len(nodes), 0)


@register_method
class LabelPropagation(Method):
    """Averages the training labels that diffuse to each node (Zhou et al., 2004).

    How far they spread is chosen on validation, anew in each snapshot of a growing graph.
    The model holds that choice, and the training labels by node id.
    """

    name = "label-propagation"
    description = "uses no features"
    problems = NodeMethod.problems
    is_random = False

    def fit(self, context: RunContext) -> tuple[dict[str, Any], Array]:
        data, train = context.learner.data, context.split.train
        seen, split = data, context.split
        if not data.inductive:  # there the test nodes stay, as nothing is learned from them
            seen, split = context.learner.before_test(split)
        (spread, prior), outputs = _best_spread(seen, split, context.metric)
        ids = train if data.stored_ids is None else data.stored_ids[train]
        model = {
            "spread": spread,
            "prior": prior,
            "labels": data.labels.values[train],
            "ids": np.frombuffer(json.dumps(ids.tolist()).encode(), np.uint8),
            "computed": (seen, outputs),
        }
        return model, outputs[split.valid]

    def test(self, model: dict[str, Any], context: RunContext) -> Array:
        def score(data: Dataset, split: Split) -> Array:
            seen, outputs = model["computed"]
            if data is not seen:
                outputs = _best_spread(data, split, context.metric)[1]
            return np.asarray(outputs[split.test])

        return np.asarray(context.learner.at_test(context.split, score))

    def save(self, model: dict[str, Any]) -> Arrays:
        return super().save({name: model[name] for name in ("spread", "prior", "labels", "ids")})

    def predict(self, model: Arrays, scorer: Any, data: Dataset, wanted: Any) -> pd.DataFrame:
        import pandas as pd

        ids = [str(one) for one in json.loads(model["ids"].tobytes())]
        sources = pd.Index(data.ids, dtype=object).get_indexer(ids)
        if (sources < 0).all():
            raise InputError(
                f"{self.name} spreads the labels of its training nodes, such as {ids[0]!r}, "
                "and none of them is in this graph"
            )
        kind, names = str(data.recipe.target_kind), data.recipe.target_names
        known = Target(kind, model["labels"], np.ones(len(ids), bool), names, "")
        prior = float(model.get("prior", _PRIOR))  # which older model files lack
        (outputs,) = _propagate(data, known, sources, [float(model["spread"])], [prior])
        return scorer.table(data, wanted, lambda nodes: outputs[nodes])


@register_method
class ShuffledEdges(NetworkMethod):
    """The baseline on the same graph, with the nodes' features and labels permuted at random."""

    name = "shuffled-edges"
    description = "uses a shuffled graph"
    problems = ("nodes",)
    by_default = is_exportable = False

    def identity(self, unversioned: str) -> dict[str, Any]:
        return super().identity(unversioned) | {"shuffled_edges": True}

    def training_data(self, data: Dataset, seed: int) -> Dataset:
        from gcnlab.models.network import derive_seed

        order = np.random.default_rng(derive_seed(seed, "shuffle")).permutation(data.num_nodes)
        return replace(data, edge_index=order.astype(np.int32)[data.edge_index])


def _without_test_labels(data: Dataset, split: Split) -> Dataset:
    """Return the data with every label blanked but those of training and validation."""
    target, known = data.labels, np.concatenate([split.train, split.valid])
    values = np.full_like(target.values, -1 if target.has_classes else 0)
    labelled = np.zeros_like(target.labelled)
    values[known], labelled[known] = target.values[known], True
    return replace(data, target=replace(target, values=values, labelled=labelled))


def _as_rows(known: Target) -> Array:
    """Return the labels as rows that can be averaged: one-hot classes, or standardised numbers."""
    from gcnlab.training.objective import Objective

    if known.has_classes:
        return np.equal.outer(known.values, np.arange(len(known.names))).astype(np.float32)
    return Objective.fit(known, known.labelled).wanted(known.values).numpy()


def _as_outputs(known: Target, averages: Array) -> Array:
    from gcnlab.training.objective import Objective

    if known.kind == "numeric":
        return Objective.fit(known, known.labelled).in_units(averages)
    shares = averages.astype(np.float64).clip(1e-30, 1 - 1e-12)
    logits: Array = np.log(shares) - (0 if known.has_classes else np.log1p(-shares))
    return logits.astype(np.float32)


def _best_spread(data: Dataset, split: Split, metric: Metric) -> tuple[tuple[float, float], Array]:
    """Return the spread and prior that do best on validation, and every node's outputs."""
    priors = _PRIORS if metric.reads_probabilities else (_PRIOR,)
    known, labels = data.labels.restricted(split.train), data.labels.values[split.valid]
    candidates = _propagate(data, known, split.train, _SPREADS, priors)
    pairs = zip(product(_SPREADS, priors), candidates, strict=True)
    return max(pairs, key=lambda pair: metric.sign * metric.score(pair[1][split.valid], labels))


def _propagate(
    data: Dataset, known: Target, sources: Array, spreads: Sequence[float], priors: Sequence[float]
) -> Iterator[Array]:
    """Yield all outputs for each spread and prior. `sources` has each label's node, or -1."""
    import torch

    from gcnlab import ops

    rows, present = _as_rows(known), sources >= 0
    # The last column sums the weight that reaches a node, to divide the others by.
    seeds = np.zeros((data.num_nodes, rows.shape[1] + 1), np.float32)
    seeds[sources[present]] = np.column_stack([rows, np.ones(len(rows))])[present]
    adjacency, step = data.graph.adjacency("symmetric"), torch.from_numpy(seeds)
    arrived = [step.clone() for _ in spreads]
    for distance in range(1, _HOPS + 1):
        step = ops.propagate(adjacency, step)
        for sums, spread in zip(arrived, spreads, strict=True):
            sums.add_(step, alpha=spread**distance)
    mean = rows.mean(0)
    for total, prior in product([sums.numpy() for sums in arrived], priors):
        yield _as_outputs(known, (total[:, :-1] + prior * mean) / (total[:, -1:] + prior))

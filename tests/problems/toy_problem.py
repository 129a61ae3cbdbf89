"""A whole kind of problem in one file: predicting the `sign` column of an edge table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from gcnlab.data import Dataset, Recipe
from gcnlab.data.edges.reading import read_edges
from gcnlab.data.features.encoding import fit_features
from gcnlab.data.splits.splitters import DEFAULT_SHARES, stratified
from gcnlab.data.target import Target
from gcnlab.models import Model
from gcnlab.problems.inputs import Inputs
from gcnlab.problems.learner import Learner
from gcnlab.problems.problem import Problem
from gcnlab.problems.registry import register_problem
from gcnlab.problems.scorer import Scorer
from gcnlab.problems.source import dataset_fields, reading_like, recipe_fields, scoring_fields
from gcnlab.spec.search_space import Space
from gcnlab.training.task import Task


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SignDataset(Dataset):
    ends: np.ndarray

    items = "edges"
    question = "tell each edge's sign"


def edge_logits(model, spec, inputs, edges):
    """An edge's logits are the sum of its two ends'."""
    scores = inputs.whole(model, spec).scores(model)
    return scores[torch.from_numpy(inputs.data.ends[:, edges]).long()].sum(0)


class SignTask(Task):
    def __init__(self, inputs, spec, split, metric):
        self.nodes = inputs.data.num_nodes
        self._inputs, self._spec, self._split, self._metric = inputs, spec, split, metric
        self._labels = inputs.data.labels.values

    def _loss(self, model, edges):
        logits = edge_logits(model, self._spec, self._inputs, edges)
        return functional.cross_entropy(logits, torch.from_numpy(self._labels[edges])), logits

    def losses(self, model):
        yield self._loss(model, self._split.train)[0]

    def validation(self, model):
        return self._loss(model, self._split.valid)

    def outputs(self, scores):
        return scores.numpy()

    def score(self, scores):
        return self._metric.score(scores.numpy(), self._labels[self._split.valid])


class SignLearner(Learner):
    def task(self, model, spec, split, metric):
        return SignTask(Inputs(self.data), spec, split, metric)

    def test_outputs(self, model, spec, split):
        return edge_logits(model, spec, Inputs(self.data), split.test).numpy()

    def test_log(self, items, labels, outputs):
        return {"edge": items.tolist(), "prediction": outputs.argmax(1).tolist()}


class SignScorer(Scorer):
    def check(self, wanted):
        pass

    def score(self, module, data, wanted):
        logits = edge_logits(module, self.spec, Inputs(data), slice(None))
        source, target = data.ids[data.ends]
        sign = np.array(self.recipe.target_names)[logits.argmax(1)]
        return pd.DataFrame({"source": source, "target": target, "sign": sign})


class Signs(Problem):
    name = "signs"
    title = "sign prediction"
    tasks = ("signs",)
    modifications = ("residual=add",)

    def claims(self, source):
        return source.options.task == "signs"

    def load(self, source):
        reading, raw = source.reading, source.raw
        edges, _ = read_edges(reading)
        signs = (raw.edge_columns["sign"].to_numpy() > 0).astype(np.int64)
        target = Target("binary", signs, np.ones(len(signs), bool), ("minus", "plus"), "sign")
        features, encoding = fit_features(reading, edges.index, None)
        recipe = Recipe(kind=self.name, **recipe_fields(reading, encoding, target, edges, None))
        return SignDataset(
            **dataset_fields(reading, edges, features, recipe),
            target=target,
            splits=stratified(target, DEFAULT_SHARES, seed=0),
            ends=np.stack([raw.source, raw.target]),
        )

    def load_with(self, recipe, options):
        with reading_like(recipe, options) as reading:
            edges, _ = read_edges(reading)
        ends = np.stack([reading.raw.source, reading.raw.target])
        return SignDataset(**scoring_fields(reading, edges, recipe), ends=ends)

    def build_model(self, recipe, in_channels, spec, seed, factory):
        return Model(spec, in_channels, 2, seed)

    def learner(self, data):
        return SignLearner(self, data)

    def scorer(self, description, recipe, spec):
        return SignScorer(description, recipe, spec)

    def search_space(self, base):
        return Space({"lr": (0.01, 0.03)}, {}, {"plain": ({}, {})}, [("plain", {})])


register_problem(Signs())

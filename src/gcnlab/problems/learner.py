"""What a study asks of a data set: a model, a task to train it on, and test scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from gcnlab.data import Dataset, Split
from gcnlab.data.raw import Array
from gcnlab.formulas import escape_formula
from gcnlab.metrics import Metric
from gcnlab.models import Factory, Network
from gcnlab.problems.problem import Problem
from gcnlab.spec import Spec
from gcnlab.training.task import Task

Columns = dict[str, list[Any]]


class Learner[Data: Dataset](ABC):
    """Trains and tests models on one data set, and keeps what their runs can share.

    A model's *outputs* have a row for each item of a split's part.
    """

    def __init__(self, problem: Problem, data: Data) -> None:
        self.problem, self.data, self.target = problem, data, data.labels

    def build(self, spec: Spec, seed: int, factory: Factory | None = None) -> Network:
        """A fresh model: the spec's, or a user's own."""
        data = self.data
        return self.problem.build_model(data.recipe, data.num_features, spec, seed, factory)

    @abstractmethod
    def task(self, model: Network, spec: Spec, split: Split, metric: Metric) -> Task: ...

    @abstractmethod
    def test_outputs(self, model: Network, spec: Spec, split: Split) -> Array: ...

    @abstractmethod
    def test_log(self, items: Array, labels: Array, outputs: Array) -> Columns:
        """A run's test predictions, under the user's names and safe in a spreadsheet."""

    def breakdown(self, items: Array, outputs: Array, metric: Metric) -> dict[str, Columns]:
        """Further tables of one run's test scores, by title.

        The first column names the rows. A study averages the others over runs.
        """
        return {}


def safe_texts(texts: Iterable[str]) -> Array:
    """As a spreadsheet may be given them."""
    return np.array([escape_formula(text) for text in texts], object)

"""Which `Problem` a data set poses, and how a plan scores it."""

from collections.abc import Callable

import numpy as np

from gcnlab.data import Dataset, Split
from gcnlab.spec.plan import Plan
from gcnlab.tasks.future_link import FutureLinkProblem
from gcnlab.tasks.growing import GrowingProblem
from gcnlab.tasks.metrics import Metric, choose_metric
from gcnlab.tasks.node import NodeProblem
from gcnlab.tasks.problem import Problem
from gcnlab.tasks.static_link import StaticLinkProblem
from gcnlab.tasks.triple import TripleProblem
from gcnlab.tasks.typed_node import TypedNodeProblem

_PROBLEMS: dict[str, Callable[[Dataset], Problem]] = {
    "nodes": NodeProblem,
    "typed-nodes": TypedNodeProblem,
    "growing-nodes": GrowingProblem,
    "links": StaticLinkProblem,
    "events": FutureLinkProblem,
    "triples": TripleProblem,
}


def problem_of(data: Dataset) -> Problem:
    return _PROBLEMS[data.kind](data)


def first_split_and_metric(data: Dataset, plan: Plan) -> tuple[Split, Metric]:
    """The metric suits that split's training and validation labels."""
    data.require_split(plan.only_split)
    split = data.split(plan.split_number(0), plan.seed)
    assert data.target is not None
    known = data.target.values[np.concatenate([split.train, split.valid])]
    return split, choose_metric(plan.metric, data.target.kind, known)

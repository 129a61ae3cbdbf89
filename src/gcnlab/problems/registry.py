"""The kinds of problem, by name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gcnlab.data import Dataset, Split
from gcnlab.errors import InputError
from gcnlab.metrics import Metric, choose_metric
from gcnlab.problems.events.kind import Events
from gcnlab.problems.growing.kind import GrowingNodes
from gcnlab.problems.links.kind import Links
from gcnlab.problems.nodes.kind import Nodes, TypedNodes
from gcnlab.problems.problem import Problem
from gcnlab.problems.triples.kind import Triples
from gcnlab.spec.plan import Plan

if TYPE_CHECKING:
    from gcnlab.problems.learner import Learner

PROBLEMS: dict[str, Problem] = {}


def register_problem(problem: Problem) -> None:
    """Makes a kind of problem known to every command. It gets to claim data before earlier ones."""
    PROBLEMS[problem.name] = problem


for _kind in (Nodes, TypedNodes, GrowingNodes, Links, Events, Triples):
    register_problem(_kind())


def problem_named(name: str) -> Problem:
    if name not in PROBLEMS:
        raise InputError(f"this is a problem of the kind {name!r}; name its file with --plugin")
    return PROBLEMS[name]


def problem_of(data: Dataset) -> Problem:
    return problem_named(data.kind)


def learner_for(data: Dataset) -> Learner[Any]:
    return problem_of(data).learner(data)


def first_split_and_metric(data: Dataset, plan: Plan) -> tuple[Split, Metric]:
    """A plan's first split, and the metric that suits its training and validation labels."""
    data.require_split(plan.only_split)
    split = data.split(plan.split_number(0, data.test_parts), plan.seed)
    known = data.labels.values[np.concatenate([split.train, split.valid])]
    scored = min(len(split.valid), len(split.test))
    return split, choose_metric(plan.metric, data.labels.kind, known, scored=scored)

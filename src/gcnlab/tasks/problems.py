"""Which `Problem` a data set poses."""

from collections.abc import Callable

from gcnlab.data import Dataset
from gcnlab.tasks.future_link import FutureLinkProblem
from gcnlab.tasks.growing import GrowingProblem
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

"""Which `Problem` a data set poses."""

from gcnlab.data import Dataset
from gcnlab.tasks.node import NodeProblem
from gcnlab.tasks.problem import Problem


def problem_of(data: Dataset) -> Problem:
    return NodeProblem(data)

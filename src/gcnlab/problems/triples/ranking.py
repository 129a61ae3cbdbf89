"""Filtered ranks: where a true answer falls among the candidates that are not also true."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gcnlab.data.edges.typed import TypedEdges
from gcnlab.data.raw import Array

# Scores made at once: few enough to stay in a processor's cache, or enough to fill a GPU.
_SCORES_AT_ONCE = {True: 1 << 21, False: 1 << 26}
_FEWEST_ROWS = 64  # below which a product waits for memory

# From a slice of the queries to a fresh [queries, candidates] tensor, which the caller may edit.
ScoreChunk = Callable[[slice], Tensor]


class Answers:
    """An index from a question, such as (head, relation) as one number, to its known answers."""

    def __init__(self, questions: Array, answers: Array) -> None:
        order = np.argsort(questions, kind="stable")
        self._questions, self._answers = questions[order], answers[order]

    def of(self, questions: Array) -> tuple[Array, Array]:
        """All known answers to these questions, as arrays of question positions and of answers."""
        starts = self._questions.searchsorted(questions, "left")
        counts = self._questions.searchsorted(questions, "right") - starts
        offsets = np.repeat(starts - counts.cumsum() + counts, counts)
        rows = np.arange(len(questions)).repeat(counts)
        return rows, self._answers[offsets + np.arange(len(rows))]


@dataclass(frozen=True)
class Queries:
    """The queries of some triples: all (head, relation, ?), then all (tail, inverse, ?)."""

    given: Array
    relations: Array
    answers: Array

    @staticmethod
    def of(triples: TypedEdges) -> "Queries":
        ends, types = triples.index.astype(np.int64), triples.types.astype(np.int64)
        inverse = types + triples.num_relations
        return Queries(ends.ravel(), np.append(types, inverse), ends[::-1].ravel())

    def taking(self, positions: Array) -> "Queries":
        return Queries(*(array.take(positions) for array in vars(self).values()))

    def tensors(self, device: torch.device) -> list[Tensor]:
        return [torch.as_tensor(array, device=device) for array in vars(self).values()]

    def questions(self) -> Array:
        questions: Array = self.relations << 32 | self.given
        return questions

    def known(self) -> Answers:
        return Answers(self.questions(), self.answers)


def chunks(count: int, candidates: int, on_cpu: bool = True) -> Iterator[slice]:
    rows = max(_SCORES_AT_ONCE[on_cpu] // candidates, _FEWEST_ROWS)
    return (slice(start, min(start + rows, count)) for start in range(0, count, rows))


def filtered_ranks(
    score: ScoreChunk, candidates: int, truth: Tensor, known: Answers, questions: Array
) -> Tensor:
    """The filtered rank of each true answer: a mean for ties, and NaN for a non-finite score.

    Each query's true answer must be among its `known` ones.
    """
    ranks = torch.empty(len(truth), device=truth.device)
    for part in chunks(len(truth), candidates, truth.is_cpu):
        scores, (rows, answers) = score(part), known.of(questions[part])
        at_known = torch.as_tensor(np.stack([rows, answers]), device=truth.device)
        broken = 0 * scores.sum(1)
        # Above minus below, in passes that stay in floats and in place: 5x comparing and counting.
        scores.sub_(scores.gather(1, truth[part, None])).sign_()
        scores[at_known[0], at_known[1]] = -1
        ranks[part] = 1 + (scores.sum(1) + candidates) / 2 + broken
    return ranks

"""Losses over many candidates, estimated from samples of them."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# So many queries share a sample, which makes its scores one matrix product. With one sample for
# a whole batch, most candidates would get a rare and huge gradient.
_SHARING = 256
_SCORES_AT_ONCE = {True: 1 << 18, False: 1 << 26}  # on a CPU, and on a GPU
_WRONG_PER_TRUE = 10  # as in the code of R-GCN's authors


class Negatives:
    """Draws `count` distinct candidates, with chances that follow `weights` as far as they can."""

    def __init__(self, weights: Tensor, count: int) -> None:
        weights = weights.double()
        ordered, self._possible = weights.sort(descending=True).values, weights.nonzero()[:, 0]
        self.count = min(count, len(self._possible))
        self.chances = (weights > 0).double()
        if count < len(self._possible):
            # Were the first i certain, the rest would share the remaining places.
            scales = (count - torch.arange(count)) / ordered.flip(0).cumsum(0).flip(0)[:count]
            scale = scales[(scales * ordered[:count] <= 1).int().argmax()]
            self.chances = (weights * scale).clamp(max=1)

    def draw(self, queries: int, generator: torch.Generator | None = None) -> Tensor:
        """Draws [samples, count] candidates by systematic sampling."""
        if self.count == len(self._possible):
            return self._possible[None]
        order = self._possible[torch.randperm(len(self._possible), generator=generator)]
        shifts = torch.rand(math.ceil(queries / _SHARING), 1, generator=generator).double()
        places = torch.searchsorted(
            self.chances[order].cumsum(0), shifts + torch.arange(self.count), right=True
        )
        return order[places.clamp(max=len(order) - 1)]

    def cross_entropy(
        self, queries: Tensor, answers: Tensor, table: Tensor, drawn: Tensor
    ) -> Tensor:
        """The sampled softmax loss of the scores `queries @ table.T`.

        Each drawn candidate stands for 1 / its chance, so with all drawn it is exact.
        """
        offsets = -self.chances[drawn].log().to(queries)
        drawn, samples = drawn.to(queries.device), len(drawn)
        wanted, candidates = (
            functional.embedding(answers, table),
            functional.embedding(drawn, table),
        )

        # The true answer has a column of its own, so it is left out of a sample that holds it.
        ordered, places = drawn.sort()
        asked = _by_sample(answers, samples)
        nearest = torch.searchsorted(ordered, asked).clamp(max=self.count - 1)
        own = torch.where(ordered.gather(1, nearest) == asked, places.gather(1, nearest), -1)
        operands = (
            _by_sample(queries, samples),
            _by_sample((queries * wanted).sum(1), samples),
            candidates,
            offsets,
            own,
        )
        loss: Tensor = _MeanLoss.apply(*operands, len(queries))
        return loss


def logistic_loss(queries: Tensor, answers: Tensor, table: Tensor, drawn: Tensor) -> Tensor:
    """Binary cross entropy, in which a query's wrong answers together weigh as ten true ones."""
    true = (queries * functional.embedding(answers, table)).sum(1)
    candidates = functional.embedding(drawn.to(queries.device), table)
    wrong = (_by_sample(queries, len(drawn)) @ candidates.mT).flatten(0, 1)[: len(queries)]
    missed, believed = functional.softplus(-true).mean(), functional.softplus(wrong).mean()
    return (missed + _WRONG_PER_TRUE * believed) / (1 + _WRONG_PER_TRUE)


def _by_sample(rows: Tensor, samples: int) -> Tensor:
    spare = -len(rows) % samples
    padded = torch.cat([rows, rows[:spare]]) if spare else rows
    return padded.view(samples, -1, *rows.shape[1:])


class _MeanLoss(torch.autograd.Function):
    """Cross entropy that takes each chunk's gradient at once, and so stores no scores."""

    @staticmethod
    def forward(
        ctx: Any,
        queries: Tensor,
        true: Tensor,
        candidates: Tensor,
        offsets: Tensor,
        own: Tensor,
        count: int,
    ) -> Tensor:
        samples, rows = true.shape
        # Column 0 is for the true answer, and also takes the mask of a query that needs none.
        table, offsets = functional.pad(candidates, (0, 0, 1, 0)), functional.pad(offsets, (1, 0))
        counted = (torch.arange(true.numel(), device=true.device) < count).view_as(true)
        true, own = true.masked_fill(~counted, 1e30), own[:, :, None] + 1
        losses, d_queries, d_table = (
            torch.empty_like(true),
            torch.empty_like(queries),
            torch.zeros_like(table),
        )
        most = max(_SCORES_AT_ONCE[queries.is_cpu] // table.shape[1], _SHARING)
        together = max(most // rows, 1)
        for first in range(0, samples, together):
            for start in range(0, rows, most):
                some = slice(first, first + together)
                part = some, slice(start, start + most)
                scores = torch.baddbmm(offsets[some, None], queries[part], table[some].mT)
                scores.scatter_(2, own[part], -math.inf)[:, :, 0] = true[part]
                logs = scores.log_softmax(2)
                losses[part] = -logs[:, :, 0]
                if any(ctx.needs_input_grad):
                    shares = logs.clamp_(min=-40).exp_()  # subnormals would slow the products
                    d_queries[part] = shares @ table[some]
                    d_table[some].baddbmm_(shares.mT, queries[part])
        ctx.gradients, ctx.count = (d_queries, torch.expm1(-losses), d_table[:, 1:]), count
        return losses.sum() / count

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        scale = gradients[0] / ctx.count
        return *(gradient * scale for gradient in ctx.gradients), None, None, None

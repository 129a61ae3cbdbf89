"""Ranking the missing head or tail of a triple.

A triple's outputs are three filtered ranks: of its tail, of its head and of its relation.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding

from gcnlab import ops
from gcnlab.data import Split
from gcnlab.data.raw import Array
from gcnlab.data.splits.splitters import GroupedSplits
from gcnlab.errors import InputError
from gcnlab.graph import TypedGraph
from gcnlab.metrics import RANKING, Metric
from gcnlab.models import Network
from gcnlab.models.user_modules import pin_mean_degree
from gcnlab.problems.learner import Columns, Learner, safe_texts
from gcnlab.problems.problem import Problem
from gcnlab.problems.triples.averaging import Averaging
from gcnlab.problems.triples.data import TripleDataset
from gcnlab.problems.triples.facts import Facts, HeldOut
from gcnlab.problems.triples.losses import Negatives, logistic_loss
from gcnlab.problems.triples.model import TripleModel
from gcnlab.problems.triples.ranking import Queries
from gcnlab.problems.triples.splits import mirrors, twins
from gcnlab.spec import Spec
from gcnlab.training.task import Task

_USUAL_STEPS, _LARGEST_USUAL_BATCH = 8, 8192
_SHOWN = ("mrr", "hits@1", "hits@3", "hits@10")


class TripleTask(Task):
    """Each step asks for a batch of triples' heads and tails, on the graph without them."""

    def __init__(
        self,
        facts: Facts,
        valid: HeldOut,
        model: TripleModel,
        spec: Spec,
        metric: Metric,
        is_drawn: bool,
    ) -> None:
        self.facts, self._valid, self._spec, self._metric = facts, valid, spec, metric
        self.nodes, count = facts.entities, len(facts)
        batch = spec.batch_size or min(math.ceil(count / _USUAL_STEPS), _LARGEST_USUAL_BATCH)
        if model.encoder is not None and batch > math.ceil(count / 2):
            raise InputError(
                f"batch_size={batch} leaves too few of the {count:,} training triples to send "
                "messages; it can be half of them at most"
            )
        self._steps = math.ceil(count / batch)
        (heads, tails), types = facts.triples.index, facts.triples.types
        rows = np.stack([heads, types, tails])
        # A drawn split leaves no test triple a mirror, so training must not lean on those either.
        self._twins = mirrors(rows) if is_drawn else twins(rows, facts.entities)
        # Popular entities are the likely mistakes, so the softmax's estimate draws them more often.
        degrees, softmax = torch.from_numpy(facts.degrees), spec.loss == "softmax"
        self._negatives = Negatives(degrees.sqrt() if softmax else degrees > 0, spec.negatives)
        self._fit = self._negatives.cross_entropy if softmax else logistic_loss
        if any(map(torch.nn.parameter.is_lazy, model.parameters())):
            model.eval()(facts.graph)
        self._averaging = Averaging(model)

    def losses(self, model: Network) -> Iterator[Tensor]:
        return self._averaging.over(self._losses(cast(TripleModel, model)))

    def _losses(self, model: TripleModel) -> Iterator[Tensor]:
        count = len(self.facts)
        for batch in torch.randperm(count, device="cpu").tensor_split(self._steps):
            graph = self.facts.graph if model.encoder is None else self.messages(batch.numpy())
            asked = np.append(batch.numpy(), batch.numpy() + count)
            z = ops.dropout(model(graph), self._spec.dropout)
            yield self._loss(model, z, self.facts.queries.taking(asked))

    def messages(self, batch: Array) -> TypedGraph:
        """The graph without these triples, their reverses, and any pairs that dropout takes."""
        graph, hidden = self.facts.graph, np.zeros(len(self.facts), bool)
        hidden[self._twins[batch]] = True
        kept = np.tile(~hidden[self._twins], 2).take(graph.relations.origin)
        if self._spec.edge_dropout:
            _, pair, pairs = graph.pair_numbers()
            kept &= (torch.rand(pairs, device="cpu") >= self._spec.edge_dropout).numpy().take(pair)
        return graph.edge_subgraph(kept)

    def _loss(
        self, model: TripleModel, z: Tensor, queries: Queries, random: torch.Generator | None = None
    ) -> Tensor:
        given, relations, answers = queries.tensors(z.device)
        wanted = model.queries(embedding(given, z), relations)
        drawn = self._negatives.draw(len(given), random)
        loss = self._fit(wanted, answers, z, drawn)
        if not (model.training and self._spec.penalty):
            return loss
        sizes = 2 * self._mean_size(z, given) + self._mean_size(model.relation_vectors(), relations)
        return loss + self._spec.penalty * sizes

    def _mean_size(self, table: Tensor, rows: Tensor) -> Tensor:
        shares = torch.bincount(rows, minlength=len(table)) / len(rows)
        is_cubed = self._spec.loss == "softmax"
        sizes = table.abs().pow(3).sum(1) if is_cubed else table.square().mean(1)
        return shares.to(table.dtype) @ sizes

    def validation(self, model: Network) -> tuple[Tensor, Tensor]:
        model = cast(TripleModel, model)
        z, same_each_time = model(self.facts.graph), torch.Generator().manual_seed(0)
        loss = self._loss(model, z, self._valid.queries, same_each_time)
        return loss, self._valid.ranks(model, z)

    def outputs(self, scores: Tensor) -> Array:
        return scores.numpy(force=True)

    def score(self, scores: Tensor) -> float:
        return self._metric.score(self.outputs(scores), self._valid.triples.types)

    def freeze(self, model: Network) -> None:
        model = cast(TripleModel, model)
        if model.encoder is not None and model.whole_graph_norms():
            model.encoder.freeze(model.inputs(self.nodes), self.facts.graph)


class TripleLearner(Learner[TripleDataset]):
    def __init__(self, problem: Problem, data: TripleDataset) -> None:
        super().__init__(problem, data)
        self._triples, self._facts = data.typed, lru_cache(maxsize=2)(self._make_facts)

    def _make_facts(self, items: bytes) -> Facts:
        return Facts(self._triples.taking(np.frombuffer(items, np.int64)), self.data.num_nodes)

    def facts(self, split: Split) -> Facts:
        """The training triples, which alone carry messages."""
        return self._facts(split.train.astype(np.int64).tobytes())

    def valid_triples(self, split: Split) -> HeldOut:
        """The validation triples. They choose the model, so their filter knows no test triple."""
        known = self._triples.taking(np.append(split.train, split.valid))
        return HeldOut(self._triples.taking(split.valid), known)

    def test_triples(self, split: Split) -> HeldOut:
        return HeldOut(self._triples.taking(split.test), self._triples)

    def task(self, model: Network, spec: Spec, split: Split, metric: Metric) -> Task:
        model, facts = cast(TripleModel, model), self.facts(split)
        model.seen.copy_(torch.from_numpy(facts.degrees > 0))
        pin_mean_degree(model, facts.graph)
        splits = self.data.splits
        is_drawn = isinstance(splits, GroupedSplits) and splits.of_groups.test_is_drawn
        return TripleTask(facts, self.valid_triples(split), model, spec, metric, is_drawn)

    def test_outputs(self, model: Network, spec: Spec, split: Split) -> Array:
        z = model(self.facts(split).graph)
        return self.test_triples(split).ranks(cast(TripleModel, model), z).numpy(force=True)

    def test_log(self, items: Array, labels: Array, outputs: Array) -> Columns:
        heads, tails = (safe_texts(self.data.ids[end]) for end in self._triples.index[:, items])
        named = {"head": heads, "relation": safe_texts(self.target.names)[labels], "tail": tails}
        ranks = dict(zip(("tail_rank", "head_rank", "relation_rank"), outputs.T, strict=True))
        return {name: column.tolist() for name, column in (named | ranks).items()}

    def breakdown(self, items: Array, outputs: Array, metric: Metric) -> dict[str, Columns]:
        labels = self.target.values[items]
        figures = {name: RANKING[name].by_item(outputs) for name in _SHOWN}
        figures["relation confusion"] = 1 - RANKING["relation_accuracy"].by_item(outputs)

        def table(title: str, names: list[str], rows: Array) -> Columns:
            sizes = np.bincount(rows, minlength=len(names)).tolist()
            columns: Columns = {title: names, "items": sizes}
            for name, values in figures.items():
                sums = zip(np.bincount(rows, values, len(names)).tolist(), sizes, strict=True)
                columns[name] = [total / size if size else None for total, size in sums]
            return columns

        return {
            "overall": table("triples", ["all"], np.zeros_like(labels)),
            "by relation": table("relation", list(self.target.names), labels),
        }

"""Scores of pairs, and each source's likeliest targets, by name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch

from gcnlab.data.edges.keys import pair_keys, places_among
from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.models import Network
from gcnlab.problems.inputs import Inputs
from gcnlab.problems.links.data import PairDataset
from gcnlab.problems.links.heuristics import of_pairs
from gcnlab.problems.links.model import LinkModel
from gcnlab.problems.scorer import Scorer, Wanted, embedding_columns, positions
from gcnlab.spec import Spec

if TYPE_CHECKING:
    import pandas as pd

MOST_PAIRS = 200_000_000
_PAIRS_AT_ONCE = 1 << 15


class PairScores:
    """Scores any pairs of a graph's nodes, and ranks each source's `targets`.

    `position` is each node's place in `inputs`.
    """

    def __init__(
        self,
        model: LinkModel,
        spec: Spec,
        data: PairDataset,
        inputs: Inputs,
        position: Array,
        candidates: tuple[Array, Array],
    ) -> None:
        self._model, self._spec, self._directed = model, spec, data.directed
        self._known = np.sort(pair_keys(data.edge_index, data.directed))
        self._position, self._sides = position, data.sides
        self.sources, self.targets = candidates
        self._graph, self._z = inputs.data.graph, inputs.whole(model, spec).scores(model)

    def history(self, pairs: Array) -> Array | None:
        """The numbers that describe each pair's past, if links have times."""
        return None

    def embeddings(self, nodes: Array) -> Array:
        return self._z.numpy()[self._position[nodes]]

    def on_the_far_side(self, nodes: Array) -> Array:
        """The given nodes that are targets in a bipartite graph, and so have no targets to rank."""
        is_bipartite = not np.isin(self.sources, self.targets).any()
        far: Array = nodes[np.isin(nodes, self.targets) & is_bipartite]
        return far

    def known(self, pairs: Array) -> Array:
        return places_among(pair_keys(pairs, self._directed), self._known) >= 0

    def scores(self, pairs: Array) -> Array:
        parts = np.array_split(pairs, pairs.shape[1] // _PAIRS_AT_ONCE + 1, axis=1)
        scores = np.concatenate([self._scores(part) for part in parts])
        if not np.isfinite(scores).all():
            raise InputError("the model's scores are not finite on this graph")
        return scores

    def _scores(self, pairs: Array) -> Array:
        placed, heuristics = self._position[pairs], None
        if self._spec.heuristics:
            heuristics = of_pairs(self._graph, placed, self.history(pairs))
        return self._model.score(self._z, placed, heuristics).numpy()

    def best(self, sources: Array, top: int, keep_known: bool) -> tuple[Array, Array, Array]:
        """Ranks each source's top targets, and gives each answer's source, target and rank."""
        step, found = _PAIRS_AT_ONCE // len(self.targets) + 1, []
        for start in range(0, len(sources), step):
            own = sources[start : start + step]
            pairs = np.stack([own.repeat(len(self.targets)), np.tile(self.targets, len(own))])
            barred = (pairs[0] == pairs[1]) | (not keep_known and self.known(pairs))
            if self._sides:
                barred |= np.equal(*self._sides.of_node[pairs])
            scores = np.where(barred, -np.inf, self.scores(pairs)).reshape(len(own), -1)
            best = torch.from_numpy(scores).topk(min(top, len(self.targets)))
            rows, places = best.values.isfinite().nonzero().numpy().T
            found.append(
                [start + rows, self.targets[best.indices.numpy()[rows, places]], places + 1]
            )
        rows, targets, ranks = map(np.concatenate, zip(*found, strict=True))
        return rows, targets, ranks


class LinkScorer(Scorer[PairDataset]):
    lists_known = False  # whether pairs that are linked already are always among the answers

    def pair_scores(self, model: LinkModel, data: Any) -> PairScores:
        candidates = data.links.sources, data.links.targets
        if data.sides and not data.sides.one_way:  # either side may ask
            candidates = (np.flatnonzero(data.sides.of_node >= 0),) * 2
        position = np.arange(data.num_nodes)
        return PairScores(model, self.spec, data, Inputs(data), position, candidates)

    def check(self, wanted: Wanted) -> None:
        if wanted.embeddings:
            wanted.refuse("queries", "top", "keep_known", because="--embeddings lists nodes")
            if not self.spec.layers:
                raise InputError("embeddings need a model with layers=1 or more")
        if wanted.queries is not None:
            wanted.refuse("only", because="the queries name their sources")
        if self.lists_known:
            wanted.refuse("keep_known", because="a pair can meet again, so known ones are listed")
        wanted.require_valid_top()

    def score(self, module: Network, data: PairDataset, wanted: Wanted) -> pd.DataFrame:
        import pandas as pd

        from gcnlab.problems.links.queries import read_pairs

        nodes = None if wanted.only is None else positions(data, wanted.only, data.prefixes[0])
        asked = None if wanted.queries is None else read_pairs(wanted.queries, data)
        if not data.edge_index.size:
            raise InputError(f"{data.name} has no edges to predict links from")
        present = self.pair_scores(cast(LinkModel, module), data)
        if wanted.embeddings:
            nodes = np.arange(data.num_nodes) if nodes is None else nodes
            columns = embedding_columns(present.embeddings(nodes))
            return pd.DataFrame({data.id_column: data.ids[nodes], **columns})
        if asked is None:
            nodes = present.sources if nodes is None else nodes
            asked = np.stack([nodes, np.full(len(nodes), -1)])
        for node in present.on_the_far_side(asked[0, asked[1] < 0])[:1]:
            raise InputError(
                f"the id {data.ids[node]!r} is a target, and no target is a source in this graph; "
                "ask for a source's targets, or for whole pairs"
            )
        query, targets, ranks = self._answers(present, asked, wanted)
        pairs = np.stack([asked[0, query], targets])
        sources, targets = data.pair_ids(pairs)
        named = {"query": query + 1, "source": sources, "target": targets}
        ranked = {"rank": pd.Series(ranks, dtype="Int64").mask(ranks == 0)} if ranks.any() else {}
        return pd.DataFrame(
            named | ranked | {"score": present.scores(pairs), "known": present.known(pairs)}
        )

    def _answers(self, present: PairScores, asked: Array, wanted: Wanted) -> list[Array]:
        """Each answer's query, target and rank, which is 0 for a target that was stated."""
        stated, open_ended = np.flatnonzero(asked[1] >= 0), np.flatnonzero(asked[1] < 0)
        found = [stated, asked[1, stated], np.zeros_like(stated)]
        if not len(open_ended):
            wanted.refuse("top", "keep_known", because="every query is a whole pair")
            return found
        if (count := len(open_ended) * len(present.targets)) > MOST_PAIRS:
            raise InputError(
                f"ranking every target for {len(open_ended):,} sources means {count:,} pairs, and "
                f"the limit is {MOST_PAIRS:,}; choose sources with --only, or pairs with --queries"
            )
        keep_known = wanted.keep_known or self.lists_known
        rows, *rest = present.best(asked[0, open_ended], wanted.answers_per_query, keep_known)
        found = list(map(np.append, found, [open_ended[rows], *rest]))
        return [column[np.argsort(found[0], kind="stable")] for column in found]

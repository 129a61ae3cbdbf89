"""Scores of pairs, and each source's likeliest targets, by name."""

from __future__ import annotations

from collections.abc import Callable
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

if TYPE_CHECKING:
    import pandas as pd

MOST_PAIRS = 200_000_000
_PAIRS_AT_ONCE = 1 << 15


class PairRanker:
    """Ranks each source's `targets` by `score`, a function of pairs [2, count]."""

    def __init__(
        self, data: PairDataset, candidates: tuple[Array, Array], score: Callable[[Array], Array]
    ) -> None:
        self._directed, self._sides, self._score = data.directed, data.sides, score
        self._known = np.sort(pair_keys(data.edge_index, data.directed))
        self.sources, self.targets = candidates

    def on_the_far_side(self, nodes: Array) -> Array:
        """The given nodes that are targets in a bipartite graph, and so have no targets to rank."""
        is_bipartite = not np.isin(self.sources, self.targets).any()
        far: Array = nodes[np.isin(nodes, self.targets) & is_bipartite]
        return far

    def known(self, pairs: Array) -> Array:
        return places_among(pair_keys(pairs, self._directed), self._known) >= 0

    def scores(self, pairs: Array) -> Array:
        parts = np.array_split(pairs, pairs.shape[1] // _PAIRS_AT_ONCE + 1, axis=1)
        scores = np.concatenate([self._score(part) for part in parts])
        if not np.isfinite(scores).all():
            raise InputError("the model's scores are not finite on this graph")
        return scores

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

    def candidates(self, data: Any) -> tuple[Array, Array]:
        """Return the nodes that can be sources, and those that can be targets."""
        if data.sides and not data.sides.one_way:  # either side may ask
            return (np.flatnonzero(data.sides.of_node >= 0),) * 2
        return data.links.sources, data.links.targets

    def present(self, model: Network, data: Any) -> tuple[Inputs, Array]:
        """Return the graph that the model scores from, and each node's position in it."""
        return Inputs(data), np.arange(data.num_nodes)

    def history(self, data: Any) -> Callable[[Array], Array | None]:
        """Return a function that describes the past of pairs, if links have times."""
        return lambda pairs: None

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

        _require_edges(data)
        inputs, position = self.present(module, data)
        z, history = inputs.whole(module, self.spec).scores(module), self.history(data)
        if wanted.embeddings:
            nodes = _chosen(data, wanted, np.arange(data.num_nodes))
            columns = embedding_columns(z.numpy()[position[nodes]])
            return pd.DataFrame({data.id_column: data.ids[nodes], **columns})

        def score(pairs: Array) -> Array:
            placed, heuristics = position[pairs], None
            if self.spec.heuristics:
                heuristics = of_pairs(inputs.data.graph, placed, history(pairs))
            return cast(LinkModel, module).score(z, placed, heuristics).numpy()

        return self.table(data, wanted, score)

    def table(
        self, data: PairDataset, wanted: Wanted, score: Callable[[Array], Array]
    ) -> pd.DataFrame:
        """Answer the queries by `score`, a function of pairs [2, count]."""
        import pandas as pd

        from gcnlab.problems.links.queries import read_pairs

        _require_edges(data)
        ranker = PairRanker(data, self.candidates(data), score)
        asked = None if wanted.queries is None else read_pairs(wanted.queries, data)
        if asked is None:
            nodes = _chosen(data, wanted, ranker.sources)
            asked = np.stack([nodes, np.full(len(nodes), -1)])
        for node in ranker.on_the_far_side(asked[0, asked[1] < 0])[:1]:
            raise InputError(
                f"the id {data.ids[node]!r} is a target, and no target is a source in this graph; "
                "ask for a source's targets, or for whole pairs"
            )
        query, targets, ranks = self._answers(ranker, asked, wanted)
        pairs = np.stack([asked[0, query], targets])
        sources, targets = data.pair_ids(pairs)
        named = {"query": query + 1, "source": sources, "target": targets}
        ranked = {"rank": pd.Series(ranks, dtype="Int64").mask(ranks == 0)} if ranks.any() else {}
        return pd.DataFrame(
            named | ranked | {"score": ranker.scores(pairs), "known": ranker.known(pairs)}
        )

    def _answers(self, ranker: PairRanker, asked: Array, wanted: Wanted) -> list[Array]:
        """Each answer's query, target and rank, which is 0 for a target that was stated."""
        stated, open_ended = np.flatnonzero(asked[1] >= 0), np.flatnonzero(asked[1] < 0)
        found = [stated, asked[1, stated], np.zeros_like(stated)]
        if not len(open_ended):
            wanted.refuse("top", "keep_known", because="every query is a whole pair")
            return found
        if (count := len(open_ended) * len(ranker.targets)) > MOST_PAIRS:
            raise InputError(
                f"ranking every target for {len(open_ended):,} sources means {count:,} pairs, and "
                f"the limit is {MOST_PAIRS:,}; choose sources with --only, or pairs with --queries"
            )
        keep_known = wanted.keep_known or self.lists_known
        rows, *rest = ranker.best(asked[0, open_ended], wanted.answers_per_query, keep_known)
        found = list(map(np.append, found, [open_ended[rows], *rest]))
        return [column[np.argsort(found[0], kind="stable")] for column in found]


def _require_edges(data: PairDataset) -> None:
    if not data.edge_index.size:
        raise InputError(f"{data.name} has no edges to predict links from")


def _chosen(data: PairDataset, wanted: Wanted, default: Array) -> Array:
    return default if wanted.only is None else positions(data, wanted.only, data.prefixes[0])

"""The likeliest heads and tails of incomplete triples, by name."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from torch import Tensor

from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.models import Network
from gcnlab.problems.scorer import Scorer, Wanted, embedding_columns, positions
from gcnlab.problems.triples.data import TripleDataset
from gcnlab.problems.triples.facts import Facts
from gcnlab.problems.triples.model import TripleModel
from gcnlab.problems.triples.queries import read_queries
from gcnlab.problems.triples.ranking import Queries, chunks

if TYPE_CHECKING:
    import pandas as pd

_MOST_ANSWERS = 100_000_000


class TripleScorer(Scorer[TripleDataset]):
    def check(self, wanted: Wanted) -> None:
        if wanted.embeddings:
            wanted.refuse("queries", "top", "keep_known", because="--embeddings lists entities")
            return
        wanted.refuse("only", because="it picks entities for --embeddings; ask with --query")
        if wanted.queries is None:
            raise InputError(
                "this model completes triples: ask with --query 'HEAD,RELATION,?', "
                "--query '?,RELATION,TAIL' or --queries FILE"
            )
        wanted.require_valid_top()

    def score(self, module: Network, data: TripleDataset, wanted: Wanted) -> pd.DataFrame:
        import pandas as pd

        z: Tensor = module(Facts(data.typed, data.num_nodes).graph)
        if wanted.embeddings:
            rows = np.arange(len(z)) if wanted.only is None else positions(data, wanted.only)
            return pd.DataFrame({"entity": data.ids[rows], **embedding_columns(z.numpy()[rows])})

        def score(queries: Queries) -> Tensor:
            relations = torch.from_numpy(queries.relations)
            return cast(TripleModel, module).queries(z[queries.given], relations) @ z.T

        return self.table(data, wanted, score)

    def table(
        self, data: TripleDataset, wanted: Wanted, score: Callable[[Queries], Tensor]
    ) -> pd.DataFrame:
        """Answer the queries by `score`, which gives [queries, entities]."""
        import pandas as pd

        heads, relations, tails = read_queries(wanted.queries, data)
        backwards, count = heads < 0, data.typed.num_relations
        given, stated = np.where(backwards, tails, heads), np.where(backwards, -1, tails)
        if (stated >= 0).all():
            wanted.refuse("top", because="every query is a whole triple, which gets one row")
        queries = Queries(given, relations + count * backwards, stated)
        found = _answer(score, data, queries, wanted)
        query, answers = found.pop("query"), found.pop("answer")
        named = {
            "query": query + 1,
            "head": data.ids[np.where(backwards[query], answers, heads[query])],
            "relation": np.array(data.typed.names, object)[relations[query]],
            "tail": data.ids[np.where(backwards[query], tails[query], answers)],
        }
        return pd.DataFrame(named | found)


def _answer(
    score: Callable[[Queries], Tensor], data: TripleDataset, queries: Queries, wanted: Wanted
) -> dict[str, Array]:
    """Each open query's best answers, and each stated answer's place, in the queries' order."""
    known = Queries.of(data.typed).known()
    top = min(wanted.answers_per_query, data.num_nodes)
    if top * len(queries.given) > _MOST_ANSWERS:
        raise InputError(f"that asks for more than {_MOST_ANSWERS:,} answers; lower --top")
    parts: list[dict[str, Any]] = []
    for part in chunks(len(queries.given), data.num_nodes):
        own = queries.taking(np.arange(part.start, part.stop))
        scores = score(own)
        if not scores.isfinite().all():
            raise InputError("the model's scores are not finite on this graph")
        is_known = torch.zeros_like(scores, dtype=torch.bool)
        is_known[tuple(map(torch.from_numpy, known.of(own.questions())))] = True
        competing = scores if wanted.keep_known else scores.masked_fill(is_known, -math.inf)

        whole, open_ended = np.flatnonzero(own.answers >= 0), np.flatnonzero(own.answers < 0)
        best = competing[open_ended].topk(top)
        rows, places = (where.numpy() for where in best.values.isfinite().nonzero().T)
        ranks = np.append(places + 1, _ranks(scores[whole], competing[whole], own.answers[whole]))
        answers = np.append(best.indices.numpy()[rows, places], own.answers[whole])
        rows = np.append(open_ended[rows], whole)
        found = {"score": scores.numpy()[rows, answers], "known": is_known.numpy()[rows, answers]}
        parts.append({"query": part.start + rows, "answer": answers, "rank": ranks} | found)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if not (queries.answers >= 0).any():
        columns["rank"] = columns["rank"].astype(np.int64)
    order = np.argsort(columns["query"], kind="stable")
    return {name: column[order] for name, column in columns.items()}


def _ranks(scores: Tensor, competing: Tensor, answers: Array) -> Array:
    """The rank of each answer among its competitors. Ties count half."""
    own = torch.from_numpy(answers)[:, None]
    others, true = competing.scatter(1, own, -math.inf), scores.gather(1, own)
    return (1 + (others > true).sum(1) + (others == true).sum(1) / 2).numpy()

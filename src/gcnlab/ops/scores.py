"""The attention scores that `attend` can compute for the edge from source u to target v.

`query` and `key` have shape [nodes, heads, channels]; v reads `query` and u reads `key`.
Learned vectors have shape [heads, channels].
"""

from typing import NamedTuple

from torch import Tensor


class Dot(NamedTuple):
    """scale * <query_v, key_u>"""

    query: Tensor
    key: Tensor
    scale: float = 1.0


class Cosine(NamedTuple):
    """scale * cos(query_v, key_u). A zero row scores 0 and gets no gradient from its score."""

    query: Tensor
    key: Tensor
    scale: float = 1.0


class Additive(NamedTuple):
    """leaky_relu(<query_vector, query_v> + <key_vector, key_u>), as in GAT."""

    query: Tensor
    key: Tensor
    query_vector: Tensor
    key_vector: Tensor
    slope: float = 0.2


class GATv2(NamedTuple):
    """<vector, leaky_relu(query_v + key_u)>"""

    query: Tensor
    key: Tensor
    vector: Tensor
    slope: float = 0.2


Score = Dot | Cosine | Additive | GATv2
SCORE_TYPES = (Dot, Cosine, Additive, GATv2)  # kernels know a type by its position here


def vectors_of(score: Score) -> tuple[Tensor | None, Tensor | None]:
    """The learned vectors that go with the key and with the query."""
    if isinstance(score, Additive):
        return score.key_vector, score.query_vector
    return (score.vector, score.vector) if isinstance(score, GATv2) else (None, None)


# A row shorter than this counts as zero: the square of its inverse must stay finite.
SHORTEST_ROW = 1e-15
# An entry of weight 0 may score above its row's maximum; its exponential must stay finite.
LARGEST_EXPONENT = 50.0

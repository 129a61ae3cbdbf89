"""A seeded degree-corrected block model with features."""

from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from gcnlab.data import limits
from gcnlab.data.edges.cleaning import clean_edges
from gcnlab.data.matrices import from_blocks
from gcnlab.data.raw import Array, RawGraph
from gcnlab.data.sources.arrays import positional_graph
from gcnlab.errors import InputError
from gcnlab.validation import validated

NAME = "generated"
_CLASS_DISTANCE = 1.15  # of a class's centre from the origin, in standard deviations of the noise


class BlockModel(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    nodes: int = Field(3000, ge=10, le=limits.MAX_NODES)
    degree: float = Field(8, ge=0)
    classes: int = Field(5, ge=2)
    features: int = Field(32, ge=1, le=limits.MAX_FEATURES)
    homophily: float = Field(0.7, ge=0, le=1)
    skew: float = Field(1, ge=0, le=4)
    seed: int = Field(0, ge=0)

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        model = validated(cls, values, "generator option")
        if model.classes > model.nodes or model.degree >= model.nodes:
            raise InputError(f"{NAME}: classes and degree must be below the {model.nodes} nodes")
        limits.refuse_above(int(model.nodes * model.degree / 2), limits.MAX_EDGES, "edges", NAME)
        size = 4 * model.nodes * model.features
        limits.refuse_above(size, limits.MAX_ARRAY_BYTES, "bytes of features", NAME)
        return model

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a name such as `generated` or `generated:nodes=5000,skew=2`."""
        values = {}
        for item in filter(str.strip, text.partition(":")[2].split(",")):
            key, equals, value = item.partition("=")
            if not equals:
                raise InputError(f"{item!r} is not KEY=VALUE, as in {NAME}:nodes=5000,skew=2")
            values[key.strip()] = value.strip()
        return cls.checked(values)

    def text(self) -> str:
        changed = self.model_dump(exclude_defaults=True)
        settings = ",".join(f"{key}={str(v).removesuffix('.0')}" for key, v in changed.items())
        return f"{NAME}:{settings}" if settings else NAME


def block_model_edges(nodes: int, degree: float = 8, **options: float) -> Array:
    """Generate the edges of `generate`'s graph, without the cost of features and splits.

    Args:
        nodes: The number of nodes.
        degree: The mean degree, before repeated edges are merged.
        **options: `classes`, `homophily`, `skew` and `seed`, as for `generate`.

    Example:
        from gcnlab.data import block_model_edges
        edge_index = block_model_edges(1000, degree=10)  # int32 [2, E], both ways
    """
    model = BlockModel.checked({"nodes": nodes, "degree": degree, "features": 1, **options})
    return _draw_graph(model)[0]


def read_generated(model: BlockModel) -> RawGraph:
    edge_index, labels = _draw_graph(model)
    rng = np.random.default_rng([1, model.seed])
    centres = rng.standard_normal((model.classes, model.features), np.float32)
    centres *= _CLASS_DISTANCE / np.linalg.norm(centres, axis=1, keepdims=True)

    def rows(block: slice) -> Array:
        means: Array = centres[labels[block]]
        return means + rng.standard_normal(means.shape, np.float32)

    features = from_blocks((model.nodes, model.features), rows)
    once = edge_index.compress(edge_index[0] < edge_index[1], axis=1)
    names = tuple(map(str, range(model.classes)))
    fields = {"class_names": names, "directed": False, "published": True}
    return positional_graph(model.text(), once, model.nodes, features, labels, **fields)


def _draw_graph(model: BlockModel) -> tuple[Array, Array]:
    """Draw edges and labels. Repeats merge, so a very skewed graph falls short of `degree`."""
    rng = np.random.default_rng([0, model.seed])
    count = round(model.nodes * model.degree / 2)
    blocks = np.arange(model.nodes) * model.classes // model.nodes
    propensity = rng.lognormal(0, model.skew, model.nodes)
    # `urn` repeats each node in proportion to its propensity, so that a draw is one look-up.
    copies = np.maximum(np.rint(propensity * (16 / propensity.mean())), 1).astype(np.int64)
    position = rng.permutation(model.nodes).astype(np.int32)  # so that order gives no locality
    urn = np.repeat(position, copies)
    sizes = np.bincount(blocks, copies).astype(np.int64)
    starts = np.cumsum(sizes) - sizes

    home = np.repeat(np.arange(model.classes), rng.multinomial(count, sizes / sizes.sum()))
    step = rng.integers(1, model.classes, count) * (rng.random(count) >= model.homophily)
    source, target = (
        urn[starts[block] + (rng.random(count) * sizes[block]).astype(np.int64)]
        for block in (home, (home + step) % model.classes)
    )
    labels = np.empty(model.nodes, np.int64)
    labels[position] = blocks
    return clean_edges(source, target).index, labels

"""Everything about reading data that an exported model freezes."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from gcnlab.data.links import Clock
from gcnlab.data.options import Kind
from gcnlab.data.structural import Structural
from gcnlab.errors import InputError


@dataclass(frozen=True)
class Layout:
    """The columns of a feature matrix, or of a JSON file that lists each node's feature ids."""

    kind: Literal["numbers", "ids"]
    width: int
    vocabulary: tuple[str, ...] | None = None  # None where a feature id is its column's number
    means: tuple[float, ...] = ()  # what stands in for NaN in each column; zero if empty
    rescaled: tuple[tuple[int, float, float], ...] = ()  # column, centre and scale
    names: tuple[str, ...] = ()  # the columns of the frame that the matrix came as
    centred: tuple[tuple[int, float, float], ...] = ()  # as `rescaled`, before the cast to float32
    ignored: tuple[int, ...] = ()  # the columns that are left out


@dataclass(frozen=True)
class FeatureRecipe:
    """Up to three blocks of columns, side by side in this order."""

    layout: Layout | None = None
    encoders: dict[str, Any] | None = None
    structural: Structural | None = None
    sparse: bool = False  # frozen too: dense and sparse products round differently
    unnamed_columns: int = 0  # how many a table without a header had, less any labels at its end


@dataclass(frozen=True)
class Recipe:
    features: FeatureRecipe
    directed: bool = False
    weight: bool | str | None = None  # a column, or True for a format's own weights
    weight_scale: float | None = None  # weights are divided by it
    id: str | None = None
    source: str | None = None
    target: str | None = None
    target_kind: Kind | None = None
    target_names: tuple[str, ...] = ()
    target_column: str | None = None
    kind: str = "nodes"  # of problem: a key of `spec.kinds.KINDS`
    relation: bool | str | None = None  # a column, or True for a format's own edge types
    relation_names: tuple[str, ...] = ()
    entity_names: tuple[str, ...] = ()  # where the model learns a vector for each
    clock: Clock | None = None
    numbered_apart: bool = False  # source 1 and target 1 are two nodes
    bipartite: bool | None = None  # for links; None means only if no node is both ends

    @property
    def forward_only(self) -> bool:
        """Whether each node is scored at its own time, with no message from a later one."""
        return self.clock is not None and self.clock.forward_only

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        plain: dict[str, Any] = json.loads(json.dumps(asdict(self)))
        return plain

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> Recipe:
        try:
            return TypeAdapter(cls).validate_python(plain)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "its top"
            raise InputError(f"the data recipe is damaged at {where}: {first['msg']}") from None

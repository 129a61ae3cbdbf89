"""What an exported model stores about how its data was read."""

import json
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

from pydantic import TypeAdapter, ValidationError

from gcnlab.data.features.recipe import FeatureRecipe
from gcnlab.errors import InputError
from gcnlab.validation import explained


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How the training data was read, for `load_with`. Each kind of problem may add fields."""

    features: FeatureRecipe
    directed: bool = False
    weight: bool | str | None = None  # a column, or True for a file's own weights
    weight_scale: float | None = None  # weights are divided by it
    id: str | None = None
    source: str | None = None
    target: str | None = None
    target_kind: str | None = None
    target_names: tuple[str, ...] = ()
    target_column: str | None = None
    kind: str = "nodes"  # the kind of prediction problem, such as `nodes` or `links`
    numbered_apart: bool = False  # source 1 and target 1 are two nodes

    # Which of the options `relation` and `time` the model reads when it scores.
    reads: ClassVar[tuple[str, ...]] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as plain JSON values."""
        return dict(json.loads(json.dumps(asdict(self))))

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> Self:
        try:
            return TypeAdapter(cls).validate_python(plain)
        except ValidationError as error:
            raise InputError(f"the data recipe is damaged: {explained(error, 'recipe')}") from None


@dataclass(frozen=True, kw_only=True)
class TypedRecipe(Recipe):
    """The recipe of a graph whose edges have types."""

    relation: bool | str | None = None  # a column, or True for a file's own edge types
    relation_names: tuple[str, ...] = ()

    reads = ("relation",)

"""The interface through which a `Predictor` scores any kind of problem."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

from gcnlab.data import Dataset, Recipe
from gcnlab.data.raw import Array
from gcnlab.errors import InputError, refuse
from gcnlab.models import Network
from gcnlab.spec import Spec
from gcnlab.store.model_file import Description

if TYPE_CHECKING:
    import pandas as pd

_USUAL_TOP = 10


@dataclass(frozen=True)
class Wanted:
    """The arguments of `Predictor.predict` that say what to score."""

    only: Iterable[Any] | None = None
    embeddings: bool = False
    queries: Any = None
    top: int | None = None
    keep_known: bool = False

    @property
    def answers_per_query(self) -> int:
        return int(self.top or _USUAL_TOP)

    def refuse(self, *names: str, because: str) -> None:
        given = {name: getattr(self, name) for name in names if getattr(self, name) is not False}
        refuse(given, because, as_flags=True)

    def require_valid_top(self) -> None:
        if self.top is not None and (not isinstance(self.top, Integral) or self.top < 1):
            raise InputError(f"--top must be a whole number from 1, not {self.top!r}")


class Scorer[Data: Dataset](ABC):
    """Turns a trained model's outputs on new data into a table under the user's names."""

    def __init__(self, description: Description, recipe: Recipe, spec: Spec) -> None:
        self.description, self.recipe, self.spec = description, recipe, spec

    @abstractmethod
    def check(self, wanted: Wanted) -> None:
        """Refuses what cannot act, before any data is read."""

    @abstractmethod
    def score(self, module: Network, data: Data, wanted: Wanted) -> pd.DataFrame: ...


def embedding_columns(embedding: Array) -> dict[str, Array]:
    return {f"embedding_{number}": column for number, column in enumerate(embedding.T)}


def positions(data: Dataset, ids: Iterable[Any], prefix: str = "") -> Array:
    """The positions of the nodes with these ids, each once. `prefix` is put before each id."""
    import pandas as pd

    from gcnlab.data.tables.ids import id_text

    if hasattr(ids, "columns"):
        raise InputError("`only` takes a list or a column of ids, not a frame")
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    listed = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    wanted = pd.unique(id_text(listed))
    found: Array = pd.Index(data.ids, dtype=object).get_indexer(prefix + wanted)
    if len(missing := wanted[found < 0]):
        others = f" (nor are {len(missing) - 1:,} more)" if len(missing) > 1 else ""
        raise InputError(f"the id {missing[0]!r} is not in this graph{others}")
    return found

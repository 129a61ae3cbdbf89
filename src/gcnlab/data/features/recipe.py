"""What is stored about the features, so that new data is encoded as in training."""

from dataclasses import dataclass
from typing import Any, Literal

from gcnlab.data.features.structural import Structural


@dataclass(frozen=True)
class MatrixLayout:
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
    """How the features were built: up to three blocks of columns, side by side in this order."""

    layout: MatrixLayout | None = None
    encoders: dict[str, Any] | None = None
    structural: Structural | None = None
    sparse: bool = False  # stored because dense and sparse products round differently
    unnamed_columns: int = 0  # the width of a table without a header, less any labels at its end

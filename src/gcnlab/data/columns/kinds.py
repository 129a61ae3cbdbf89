"""One encoder for each kind of column. An empty cell always encodes as zeros."""

import math
import unicodedata
from collections import Counter
from dataclasses import astuple, dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from gcnlab.data.columns.column import Column
from gcnlab.data.columns.numbers import numbers_of
from gcnlab.data.columns.times import dates_of
from gcnlab.data.raw import Array

MAX_CATEGORIES = 1000
MAX_TERMS = 5000
_ALL_LEVELS_UP_TO = 50  # with more levels than this, those seen only once get no feature
_MOSTLY_ZERO = 0.8
_HEAVY_KURTOSIS = 10  # a normal has 3 and an exponential 9
_CLIP = 100.0  # scaled values are clipped here, so that an outlier stays finite
_LARGEST = 1e150  # its square is still finite
_ADVICE = ", or set the column's role to category or ignore"


class Entries(NamedTuple):
    """The non-zero features of a column's distinct values, sorted by value."""

    value: Array
    feature: Array
    weight: Array
    unknown: Array  # marks the values that were imputed or not seen in fitting


@dataclass(frozen=True)
class Number:
    """A numeric column, encoded as (x - center) / scale.

    If the tail is heavy, x is first replaced by asinh((x - median) / spread).
    """

    role: ClassVar[str] = "number"
    width: ClassVar[int] = 1
    center: float = 0.0
    scale: float = 1.0
    median: float = 0.0
    spread: float | None = None

    @staticmethod
    def read(column: Column) -> Array:
        numbers = numbers_of(column, _ADVICE)
        column.refuse(np.abs(numbers) > _LARGEST, "is infinite or too large; leave the cell empty")
        return numbers

    @classmethod
    def fit(cls, column: Column) -> Self | None:
        return cls.fit_numbers(cls.read(column), column.counts)

    @classmethod
    def fit_numbers(cls, numbers: Array, counts: Array) -> Self | None:
        """Fit to distinct numbers and their row counts. Return None if nothing varies."""
        present = ~np.isnan(numbers)
        # Sorted, so that sums do not depend on the order of rows.
        x = np.sort(np.repeat(numbers[present], counts[present])) + 0.0
        if len(x) == 0 or x[0] == x[-1] != 0:
            return None
        if ((x == 0) | (x == 1)).all():
            return cls()
        # Centring would make counts of words dense, and their rare entries huge.
        sparse = np.mean(x == 0) >= _MOSTLY_ZERO
        judged = x[x != 0] if sparse else x
        median, spread = float(np.median(x)), None
        mean, std = judged.mean(), judged.std()
        if std > 0 and np.mean(((judged - mean) / std) ** 4) > _HEAVY_KURTOSIS:
            spread = float(np.median(np.abs(x[x != median] - median)))
            judged = np.arcsinh((judged - median) / spread)
        center = 0.0 if sparse else float(judged.mean())
        scale = float(np.sqrt(np.mean((judged - center) ** 2)))
        return cls(center, scale, median if spread else 0.0, spread) if scale > 0 else None

    def describe(self) -> str:
        if (self.center, self.scale, self.spread) == (0, 1, None):
            return "kept as it is"
        scaling = "standardised" if self.center else "scaled, with zeros kept"
        return f"heavy tail compressed, {scaling}" if self.spread else scaling

    def scaled(self, x: Array) -> Array:
        if self.spread:
            x = np.arcsinh((x - self.median) / self.spread)
        return np.clip((x - self.center) / self.scale, -_CLIP, _CLIP)

    def encode(self, column: Column) -> Entries:
        x = self.read(column)
        scaled = self.scaled(x)
        value = np.flatnonzero(np.abs(scaled) > 0)
        return Entries(value, np.zeros_like(value), scaled[value], np.isnan(x))


@dataclass(frozen=True)
class Date(Number):
    role: ClassVar[str] = "date"

    @staticmethod
    def read(column: Column) -> Array:
        return dates_of(column, _ADVICE)

    def describe(self) -> str:
        return f"as seconds, {super().describe()}"


@dataclass(frozen=True)
class Vector:
    """A column with several numbers in each cell. Each component is scaled as a `Number`."""

    role: ClassVar[str] = "vector"
    center: tuple[float, ...]
    scale: tuple[float, ...]
    median: tuple[float, ...]
    spread: tuple[float | None, ...]

    @staticmethod
    def read(column: Column, width: int | None = None) -> Array:
        """Parse to [distinct values, width], with NaN if missing. Default: the commonest width."""
        advice = "correct it or leave the cell empty, or set the column's role to text or ignore"
        lengths = np.array([-1 if v is None else len(v) for v in column.vectors], dtype=np.int64)
        column.refuse((lengths < 0) & ~column.missing, f"is not a vector of numbers; {advice}")
        filled = lengths > 0
        if width is None:
            width = int(np.bincount(lengths[filled], column.counts[filled], minlength=1).argmax())
        column.refuse(filled & (lengths != width), f"should have {width:,} numbers; {advice}")
        numbers = np.full((len(lengths), width), np.nan)
        for value in np.flatnonzero(filled):
            numbers[value] = column.vectors[value]
        column.refuse((np.abs(numbers) > _LARGEST).any(axis=1), "holds an infinite or huge number")
        return numbers

    @classmethod
    def fit(cls, column: Column) -> Self | None:
        components = cls.read(column).T
        fitted = [Number.fit_numbers(numbers, column.counts) for numbers in components]
        if not any(number and x.any() for number, x in zip(fitted, components, strict=True)):
            return None
        # A component that never varies stays, as zeros, so that the vector keeps its length.
        constants = np.nan_to_num(np.fmax.reduce(components, axis=1)).tolist()
        numbers = [number or Number(x) for number, x in zip(fitted, constants, strict=True)]
        return cls(*zip(*map(astuple, numbers), strict=True))

    @property
    def width(self) -> int:
        return len(self.center)

    def describe(self) -> str:
        return f"{self.width:,} numbers, each scaled as a column"

    def scaled(self, column: Column) -> tuple[Array, Array]:
        """Return float32 features for each distinct value, and a mask of the imputed ones."""
        x = self.read(column, self.width)
        imputed = np.isnan(x).any(axis=1)
        for component, fields in enumerate(zip(*astuple(self), strict=True)):
            x[:, component] = np.nan_to_num(Number(*fields).scaled(x[:, component]))
        return x.astype(np.float32), imputed

    def encode(self, column: Column) -> Entries:
        x, imputed = self.scaled(column)
        value, feature = np.nonzero(x)
        return Entries(value, feature, x[value, feature], imputed)


@dataclass(frozen=True)
class Category:
    """A categorical column, one-hot encoded. A rare or unseen value encodes as zeros."""

    role: ClassVar[str] = "category"
    levels: tuple[str, ...]
    rare: int = 0  # the number of values that were seen but have no feature

    @staticmethod
    def read(column: Column) -> list[str]:
        # Spellings that look alike, such as with a no-break space, are one category.
        return [" ".join(unicodedata.normalize("NFC", text).split()) for text in column.texts]

    @classmethod
    def fit(cls, column: Column) -> Self | None:
        counts = column.tally(cls.read(column))
        levels = _most_frequent(counts, MAX_CATEGORIES, 1 + (len(counts) > _ALL_LEVELS_UP_TO))
        varies = len(counts) > 1 or column.is_partly_filled
        return cls(levels, len(counts) - len(levels)) if levels and varies else None

    @property
    def width(self) -> int:
        return len(self.levels)

    def describe(self) -> str:
        if self.width == 1 and not self.rare:
            return "filled in or not"
        return f"{self.width:,} values, one-hot" + (f"; {self.rare:,} rare" if self.rare else "")

    def similar_levels(self) -> list[str]:
        """List the levels that differ from another only in case, width or a final full stop."""
        keys = [unicodedata.normalize("NFKC", text).casefold().rstrip(".") for text in self.levels]
        counts = Counter(keys)
        by_key = sorted(zip(keys, self.levels, strict=True))
        return [text for key, text in by_key if counts[key] > 1]

    def encode(self, column: Column) -> Entries:
        position = {level: feature for feature, level in enumerate(self.levels)}
        features = np.array([position.get(text, -1) for text in self.read(column)], dtype=np.int64)
        value = np.flatnonzero(features >= 0)
        unknown = (features < 0) & (column.texts != "")
        return Entries(value, features[value], np.ones(len(value)), unknown)


@dataclass(frozen=True)
class Text:
    """A free-text column, as TF-IDF with scikit-learn's smoothing and rows of unit length."""

    role: ClassVar[str] = "text"
    terms: tuple[str, ...]
    idf: tuple[float, ...]

    @classmethod
    def fit(cls, column: Column) -> Self | None:
        words = _vectorizer().build_analyzer()
        documents: Counter[str] = Counter()
        for text, count in zip(column.texts, column.counts.tolist(), strict=True):
            documents.update(dict.fromkeys(words(text), count))
        total = int(column.counts[column.texts != ""].sum())
        terms = _most_frequent(documents, MAX_TERMS, least=2)
        idf = tuple(1 + math.log((1 + total) / (1 + documents[term])) for term in terms)
        return cls(terms, idf) if terms else None

    @property
    def width(self) -> int:
        return len(self.terms)

    def describe(self) -> str:
        return f"TF-IDF of {self.width:,} words"

    def encode(self, column: Column) -> Entries:
        from sklearn.preprocessing import normalize

        # The extra text is for scikit-learn, which refuses a matrix with no rows.
        counts = _vectorizer(self.terms).transform([*column.texts, ""])
        counts.data *= np.array(self.idf)[counts.indices]
        found = normalize(counts).tocoo()
        return Entries(found.row, found.col, found.data, np.zeros(len(column.values), bool))


def _vectorizer(terms: tuple[str, ...] | None = None) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    words = r"\b(?:\w\w+|\d)\b"  # a lone digit may be a tag's id
    return CountVectorizer(
        vocabulary=terms, token_pattern=words, strip_accents="unicode", dtype=np.float64
    )


def _most_frequent(counts: Counter[str], most: int, least: int) -> tuple[str, ...]:
    """Return up to `most` keys seen at least `least` times. Ties and order are alphabetical."""
    ranked = sorted((-count, key) for key, count in counts.items() if count >= least)
    return tuple(sorted(key for _, key in ranked[:most]))


Encoder = Number | Vector | Category | Text
ENCODERS: dict[str, type[Encoder]] = {
    kind.role: kind for kind in (Number, Vector, Category, Date, Text)
}

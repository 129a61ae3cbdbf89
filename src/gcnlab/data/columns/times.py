"""Reading dates and times as seconds since 1970, in UTC where they name no zone."""

import re

import numpy as np

from gcnlab.data.columns.column import Column
from gcnlab.data.columns.numbers import numbers_of, read_numbers
from gcnlab.data.raw import Array, Series
from gcnlab.data.tables.cells import DATE

_CENTURY_PIVOT = 69  # as in POSIX: 68 is 2068, and 69 is 1969


def read_times(column: Series, *, origin: str) -> Array:
    """Read dates as float64 seconds and numbers as they are, with NaN where missing."""
    if column.dtype.kind in "iufb":
        return read_numbers(column, origin=origin)
    if column.dtype.kind in "Mm":
        return _seconds(column)
    values = Column.of(column, origin)
    if values.plain_numbers is None:
        is_date = np.array([part is not None for part in date_parts(values)], dtype=bool)
        if 2 * values.counts[is_date].sum() >= values.counts[~values.missing].sum():
            return values.by_row(dates_of(values))
    return values.by_row(numbers_of(values, ", or write every time as a date like 2024-12-31"))


def date_parts(column: Column) -> list[re.Match[str] | None]:
    return [DATE.fullmatch(" ".join(text.split())) for text in column.texts]


def dates_of(column: Column, advice: str = "") -> Array:
    import pandas as pd

    parts = date_parts(column)
    day_first = _is_day_first(column, parts)
    spelled = pd.Series([part and _year_first(part, day_first) for part in parts], dtype=object)
    seconds = _seconds(pd.to_datetime(spelled, format="ISO8601", utc=True, errors="coerce"))
    # Month names and `PM` take the slow parser, which would also swap a 13th month for the day.
    worded = np.isnan(seconds) & spelled.str.contains(r"(?i)[a-z]{2}", na=False).to_numpy(bool)
    if worded.any():
        parsed = pd.to_datetime(spelled[worded], format="mixed", utc=True, errors="coerce")
        seconds[worded] = _seconds(parsed)
    column.refuse(
        np.isnan(seconds) & ~column.missing,
        f"is not a date; write it like 2024-12-31 or leave the cell empty{advice}",
    )
    return seconds


def _seconds(times: Series) -> Array:
    import pandas as pd

    if times.dtype.kind == "M":
        times = pd.to_datetime(times, utc=True).dt.tz_localize(None)
    # One unit for all, so that the same instant always rounds to the same float.
    ticks = times.dt.as_unit("us").to_numpy()
    return np.where(np.isnat(ticks), np.nan, ticks.view(np.int64) / 1e6)


def _is_day_first(column: Column, parts: list[re.Match[str] | None]) -> bool:
    """Whether 01/02/2024 is the first of February, going by the column's other dates."""
    pairs = [(int(p["first"]), int(p["second"])) if p and p["first"] else (0, 0) for p in parts]
    first, second = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    if (first > 12).any():
        column.refuse(second > 12, "has its month first, and other rows their day; use one order")
        return True
    if (second > 12).any():
        return False
    dotted = np.array([bool(p and p["mark"] == ".") for p in parts], dtype=bool)  # always day first
    column.refuse(
        (first != second) & ~dotted,
        "could have its day or its month first; write the dates like 2024-12-31",
    )
    return True


def _year_first(parts: re.Match[str], day_first: bool) -> str:
    if parts["year"]:
        year, month, day = int(parts["year"]), parts["month"], parts["day"] or "1"
    elif parts["last"]:
        year = int(parts["last"])
        if year < 100:
            year += 2000 if year < _CENTURY_PIVOT else 1900
        month, day = parts.group("second", "first") if day_first else parts.group("first", "second")
    else:
        return parts[0]
    clock = (parts["clock"] or "").lstrip("Tt, ")
    return f"{year:04}-{month:0>2}-{day:0>2} {clock}".strip()

"""Reading numbers as people write them."""

import numpy as np

from gcnlab.data.columns.column import Column
from gcnlab.data.raw import Array, Series
from gcnlab.data.tables.cells import CURRENCY, decimal_marks, parse_number


def read_numbers(column: Series, *, origin: str) -> Array:
    """Read a column as float64, with NaN where a cell is empty or says `n/a`."""
    if column.dtype.kind in "iufb":
        return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan, copy=True))
    values = Column.of(column, origin)
    return values.by_row(numbers_of(values))


def numbers_of(column: Column, advice: str = "") -> Array:
    """Parse each distinct value as a number. `advice` is appended to the error for a word."""
    if (plain := column.plain_numbers) is not None:
        return plain.copy()
    with_point, with_comma = _parse_both_ways(column)
    column.refuse(
        np.isnan(with_point) & np.isnan(with_comma) & ~column.missing,
        f"is not a number; correct it or leave the cell empty{advice}",
    )
    texts = [value if isinstance(value, str) else "" for value in column.values]
    currencies = [CURRENCY.search(text) for text in texts]
    units = np.array([found[0] if found else "" for found in currencies], dtype=object)
    unit = next(filter(None, units), "")
    is_foreign = (units != "") & (units != unit)
    column.refuse(is_foreign, f"is not in {unit} as other rows are; convert it")

    proofs = decimal_marks(texts)
    if len(proofs) == 2:
        column.refuse(
            np.isnan(with_point) & ~column.missing,
            f"has a decimal comma, but {proofs['.']!r} has a decimal point; use one throughout",
        )
    mark = next(iter(proofs), column.decimal_mark)
    if mark not in (".", ","):
        doubtful = (with_point != with_comma) & ~column.missing
        if mark is None:  # outside files with semicolons, 1.234 is a decimal
            doubtful &= np.array(["," in text for text in texts], dtype=bool)
        column.refuse(
            doubtful,
            "could have a thousands separator or a decimal mark; save the numbers without "
            "thousands separators, and with more or fewer than three decimals",
        )
    return with_comma if mark == "," else with_point


def _parse_both_ways(column: Column) -> tuple[Array, Array]:
    """Parse each value with a decimal point and with a decimal comma; NaN where that fails."""

    def read(value: object, mark: str) -> float | None:
        if isinstance(value, str):
            return parse_number(value, mark)
        return parse_number(str(value), ".")  # a typed cell among text, as workbooks have

    point, comma = ([read(value, mark) for value in column.values] for mark in ".,")
    return np.array(point, dtype=np.float64), np.array(comma, dtype=np.float64)

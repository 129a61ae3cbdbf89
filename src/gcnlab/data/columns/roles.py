"""Deciding from its name and values what kind of feature a column is."""

from __future__ import annotations

import re

import numpy as np

from gcnlab.data.columns.column import Column
from gcnlab.data.columns.times import date_parts
from gcnlab.data.raw import Array
from gcnlab.data.tables.cells import is_number
from gcnlab.data.tables.names import ID_WORDS, is_unnamed, name_words

_FEW_ROWS = 10  # too few to tell an identifier from a category
_FEW_LEVELS = 50
_CODE_WORDS = ID_WORDS | {"zip", "zipcode", "postcode", "phone"}


def infer_role(column: Column, *, wide: bool) -> str:
    if len(column.values) < 2:
        if column.is_ticked and not column.missing[0] and column.texts[0] != "0":
            return "category"
        # A bag of words keeps the words that no node uses, and so the width it was published with.
        return "number" if wide and column.texts.tolist() == ["0"] else "constant"
    words = name_words(column.name)
    if words in (["index"], ["index", "level", "0"]) or _CODE_WORDS & set(words[:1] + words[-1:]):
        numbers = column.plain_numbers
        if numbers is None or not (numbers % 1 > 0).any():
            return _role_of_codes(column)

    if (numbers := column.plain_numbers) is not None:
        if len(numbers) > _FEW_ROWS and is_unnamed(column.name) and _counts_rows(column, numbers):
            return "identifier"
        return _role_of_codes(column) if _is_zero_padded(column) else "number"
    if _is_mostly(column, np.array([part is not None for part in date_parts(column)])):
        return "date"
    numerals = [any(map(str.isdigit, text)) and is_number(text) for text in column.texts]
    if _is_mostly(column, np.array(numerals)):
        return _role_of_codes(column) if _is_zero_padded(column) else "number"

    levels = column.tally(column.texts)
    wordy = sum(len(text.split()) > 1 for text in levels) / max(len(levels), 1)
    length = sum(len(text.split()) for text in levels) / max(len(levels), 1)
    role = _role_of_codes(column)
    if (role == "identifier" and wordy > 0.3) or (len(levels) > _FEW_LEVELS and length > 4):
        return "text"
    return role


def _role_of_codes(column: Column) -> str:
    """Codes are a category if enough rows share theirs with another row."""
    levels = column.tally(column.texts)
    alone = sum(count == 1 for count in levels.values())
    return "identifier" if alone > 0.6 * levels.total() >= 0.6 * _FEW_ROWS else "category"


def _is_mostly(column: Column, fits: Array) -> bool:
    """Whether the values that do not fit are strays, to be refused, and not more categories."""
    strays = ~fits & ~column.missing
    fitting, straying = column.counts[fits].sum(), column.counts[strays].sum()
    if not fitting:
        return False
    one_slip = straying == 1 and fitting > 1
    few_words = fits.sum() > 10 * strays.sum()  # as `unknown` in many rows of ages
    return bool(one_slip or few_words or straying <= 0.1 * fitting)


def _is_zero_padded(column: Column) -> bool:
    """As postcodes are. Shorter ones, such as the hour 07, are amounts."""
    return column.values.dtype == object and bool(re.search(r"\0\s*0\d{3,}\s*\0", column.joined))


def _counts_rows(column: Column, numbers: Array) -> bool:
    """An index saved with the table: whole, never repeated, and with few gaps."""
    if column.counts.max() > 1 or not np.isfinite(numbers).all() or (numbers % 1 > 0).any():
        return False
    return bool(numbers.min() >= 0 and numbers.max() <= 5 * len(numbers))

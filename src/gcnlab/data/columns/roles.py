"""Deciding from its values what kind of feature a column is."""

import re

import numpy as np

from gcnlab.data.columns.column import Column
from gcnlab.data.columns.times import date_parts
from gcnlab.data.columns.vectors import LISTS
from gcnlab.data.names import is_unnamed, name_words
from gcnlab.data.raw import Array
from gcnlab.data.tables.cells import is_number

_FEW_ROWS = 10  # too few to tell an identifier from a category
_FEW_LEVELS = 50
_GROUPED_DIGITS = re.compile(r"\+?\d+( \d+){1,4}")  # as a telephone number is
_CODE_NOUNS = frozenset({"id", "uid", "uuid", "guid", "idx", "zip", "zipcode", "postcode"})
_INDEX_NAMES = (["index"], ["level", "0"], ["index", "level", "0"])  # as pandas saves one


def infer_role(column: Column, *, wide: bool) -> str:
    """Guess a column's role. A `wide` table has enough columns to be a bag of words."""
    if column.holds_lists and not all(map(_lists_words, column.values)):
        return "vector"
    if len(column.values) < 2:
        if column.is_partly_filled and not column.missing[0] and column.texts[0] != "0":
            return "category"
        # A bag of words keeps the words that no node uses, and so the width it was published with.
        return "number" if wide and column.texts.tolist() == ["0"] else "constant"
    if (numbers := column.plain_numbers) is not None:
        return _role_of_numbers(column, numbers)
    if _is_mostly(column, np.array([part is not None for part in date_parts(column)])):
        return "date"
    numerals = np.array([any(map(str.isdigit, text)) and is_number(text) for text in column.texts])
    if _holds_vectors(column, numerals):
        return "vector"
    if _is_mostly(column, numerals):
        return _role_of_codes(column) if _is_zero_padded(column) else "number"

    levels = column.tally(column.texts)
    wordy = sum(len(text.split()) > 1 for text in levels) / max(len(levels), 1)
    length = sum(len(text.split()) for text in levels) / max(len(levels), 1)
    role = _role_of_codes(column)
    if (role == "identifier" and wordy > 0.3) or (len(levels) > _FEW_LEVELS and length > 4):
        return "text"
    return role


def _role_of_numbers(column: Column, numbers: Array) -> str:
    """Treat whole numbers as amounts, unless the name calls them codes and the values agree.

    Values cannot tell shop 3 from 3 visits, so `shop_id` is a code and `id_checks` is not.
    """
    if _is_zero_padded(column):
        return _role_of_codes(column)
    words = name_words(column.name)
    if is_unnamed(column.name) or words in _INDEX_NAMES:
        is_index = len(numbers) > _FEW_ROWS and _counts_rows(column, numbers)
        return "identifier" if is_index else "number"
    if not _CODE_NOUNS.intersection(words[-1:]) or (numbers % 1 > 0).any():
        return "number"
    role = _role_of_codes(column)
    repeats_often = len(numbers) < 0.95 * column.counts.sum()
    return "number" if role == "identifier" and repeats_often else role


def _lists_words(cell: object) -> bool:
    return isinstance(cell, LISTS) and all(isinstance(item, str) for item in cell)


def _holds_vectors(column: Column, numerals: Array) -> bool:
    """Whether cells are vectors, and not numbers such as `1,5` or ragged lists of whole ids."""
    lengths = np.array([0 if vector is None else len(vector) for vector in column.vectors])
    fits = lengths > 0
    if not _is_mostly(column, fits) or numerals[fits].mean() > 0.9:
        return False
    if all(map(_GROUPED_DIGITS.fullmatch, column.texts[fits])):
        return False
    usual_length = np.bincount(lengths[fits], column.counts[fits]).argmax()
    if column.counts[lengths == usual_length].sum() >= 0.9 * column.counts[fits].sum():
        return True
    return any((vector % 1 > 0).any() for vector in column.vectors if vector is not None)


def _role_of_codes(column: Column) -> str:
    """Call codes a category if enough rows share theirs, and an identifier otherwise."""
    levels = column.tally(column.texts)
    alone = sum(count == 1 for count in levels.values())
    return "identifier" if alone > 0.6 * levels.total() >= 0.6 * _FEW_ROWS else "category"


def _is_mostly(column: Column, fits: Array) -> bool:
    """Whether so many values fit that the rest are mistakes to refuse, not further categories."""
    strays = ~fits & ~column.missing
    fitting, straying = column.counts[fits].sum(), column.counts[strays].sum()
    if not fitting:
        return False
    one_typo = straying == 1 and fitting > 1
    few_words = fits.sum() > 10 * strays.sum()  # as `unknown` in many rows of ages
    return bool(one_typo or few_words or straying <= 0.1 * fitting)


def _is_zero_padded(column: Column) -> bool:
    """Whether any value has a leading zero and four or more digits, as postcodes do."""
    return column.values.dtype == object and bool(re.search(r"\0\s*0\d{3,}\s*\0", column.joined))


def _counts_rows(column: Column, numbers: Array) -> bool:
    """Whether the numbers are a saved row index: whole, never repeated, and with few gaps."""
    if column.counts.max() > 1 or not np.isfinite(numbers).all() or (numbers % 1 > 0).any():
        return False
    return bool(numbers.min() >= 0 and numbers.max() <= 5 * len(numbers))

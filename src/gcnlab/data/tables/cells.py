"""How one cell may be spelled: numbers, dates, missing values and formulas."""

import re
from collections.abc import Iterable

# Missing only among numbers and dates: as an id, label or category, `NA` is a value.
MISSING_WORDS = frozenset(
    {"", "n/a", "na", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "nil", "missing"}
    | {"-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", ".", "\\n"}
)
# The key in `DataFrame.attrs` for a file's decimal mark: ".", ",", or UNSURE.
DECIMAL_MARK = "decimal_mark"
UNSURE = "?"

CURRENCY = re.compile(r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF)\b")
_PLAIN_SIGNS = str.maketrans("\u2212\uff0d\uff0e\uff0c", "--.,")  # typeset and full-width
_GROUP = r"[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\u2019]"
_NUMBER = {
    mark: re.compile(
        rf"(?P<whole>[1-9]\d{{0,2}}(?:(?:[{other}]|{_GROUP})\d{{3}})+"
        rf"|[1-9]\d?(?:,\d\d)+,\d{{3}}|\d*)"  # the Indian grouping, as in 12,34,567
        rf"(?:[{mark}](?P<fraction>\d*))?(?:[eE](?P<power>[+-]?\d{{1,4}}))?"
    )
    for mark, other in (".,", ",.")
}

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
DATE = re.compile(
    rf"""(?: (?P<year>\d{{4}})(?P<dash>[-/.])(?P<month>\d\d?)(?:(?P=dash)(?P<day>\d\d?)|(?<=-\d\d))
           | (?!\d\.\d\d?\.\d\d\b|\d\d\.\d\.\d\d\b)  # version numbers such as 1.2.10
             (?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<last>\d{{4}}|\d\d)
           | (?:[a-z]{{3,9}},?\ )?
             (?:{_DAY}[-\ ]?{_MONTH}|{_MONTH}\ {_DAY}),?[-\ ]?(?:\d{{4}}|\d\d)
           | {_MONTH}[-\ ]\d{{4}} )
        (?P<clock>(?:T|,?\ +)\d\d?:\d\d[\d:.]*(?:\s?[ap]m)?(?:\ ?(?:Z|UTC|GMT|[+-][\d:]{{2,5}}))?)?
    """,
    re.IGNORECASE | re.VERBOSE,
)


def is_missing(text: str) -> bool:
    return text.strip().casefold() in MISSING_WORDS


def parse_number(text: str, mark: str) -> float | None:
    """Parse `text` as a number whose decimal mark is `mark`, or return None."""
    text = CURRENCY.sub("", text, count=1).strip().translate(_PLAIN_SIGNS)
    sign = ""
    if text.startswith("(") and text.endswith(")"):  # an accountant's negative
        sign, text = "-", text[1:-1]
    elif text.startswith(("-", "+")):
        sign, text = text[0], text[1:]
    elif text.endswith("-"):  # as some ledgers export it
        sign, text = "-", text[:-1]
    percent = text.endswith("%")
    text = text.removesuffix("%").strip()
    if text.casefold() in ("inf", "infinity"):
        return float(sign + text)
    parts = _NUMBER[mark].fullmatch(text)
    if not parts or not (parts["whole"] or parts["fraction"]):
        return None
    whole = re.sub(r"\D", "", parts["whole"])
    power = int(parts["power"] or 0) - 2 * percent  # exact, where dividing by 100 would round
    return float(f"{sign}{whole or 0}.{parts['fraction'] or 0}e{power}")


def is_number(text: str) -> bool:
    """Whether `text` is a number with either decimal mark."""
    return any(parse_number(text, mark) is not None for mark in ".,")


def is_quantity(text: str) -> bool:
    """Whether `text` is a number or a date."""
    return bool(DATE.fullmatch(text)) or is_number(text)


def decimal_marks(texts: Iterable[str]) -> dict[str, str]:
    """Map each decimal mark to a cell that proves it, as `1,5` does and `1,500` does not."""
    proofs: dict[str, str] = {}
    for text in texts:
        if "," in text or text.count(".") > ("." in proofs):  # one point can only prove a point
            marks = [mark for mark in ".," if parse_number(text, mark) is not None]
            if len(marks) == 1:
                proofs.setdefault(marks[0], text)
    return proofs

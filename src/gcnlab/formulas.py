"""Escaping text that a spreadsheet would run as a formula."""

import re

# An apostrophe goes before such text. Text that already has apostrophes there gets one more, so
# that reading can always drop one.
FORMULA = r"'*\s*[=+@-]"
_FORMULA = re.compile(FORMULA)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def escape_formula(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text

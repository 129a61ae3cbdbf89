"""The error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input, with a one-line message that names the cause. The CLI exits with status 2."""


def unknown(what: str, typed: object, known: Iterable[str]) -> InputError:
    """An error for a name that is not among `known`, with the nearest right spelling."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(str(typed).casefold(), by_folded, n=1, cutoff=0.5)
    if nearest:
        return InputError(f"unknown {what} {typed!r}; did you mean {by_folded[nearest[0]]!r}?")
    names = list(by_folded.values())
    listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    return InputError(f"unknown {what} {typed!r}; choose from {listed}")

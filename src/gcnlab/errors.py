"""The error for bad input, and the messages that many modules share."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input, with a one-line message that names the cause. The CLI exits with status 2."""


def unknown(what: str, typed: object, known: Iterable[str]) -> InputError:
    """Build the error for a name that is not in `known`, suggesting the closest one."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(str(typed).casefold(), by_folded, n=1, cutoff=0.5)
    if nearest:
        return InputError(f"unknown {what} {typed!r}; did you mean {by_folded[nearest[0]]!r}?")
    names = listed(list(by_folded.values()), 40)
    return InputError(f"unknown {what} {typed!r}; choose from {names}")


def listed(names: Sequence[str], most: int) -> str:
    """Join the first `most` names with commas, and count the rest."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def flag(name: str) -> str:
    """Spell an option as on the command line: `split_seed` is `--split-seed`."""
    return "--role" if name == "roles" else "--" + name.replace("_", "-")


def refuse(options: Mapping[str, object], because: str, *, as_flags: bool = False) -> None:
    """Raise for the first of `options` that is not None, since it would be silently ignored."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{flag(name) if as_flags else name} cannot act: {because}")

"""Refusing options that would be silently ignored."""

from collections.abc import Mapping
from typing import Any

from gcnlab.data.options import flag
from gcnlab.errors import InputError


def refuse(options: Mapping[str, Any], because: str, *, as_flags: bool = False) -> None:
    """Raises if any is not None. `as_flags` names it as the command line does."""
    for name, value in options.items():
        if value is not None:
            what = f"{flag(name)} cannot act" if as_flags else f"{name} cannot act here"
            raise InputError(f"{what}: {because}")

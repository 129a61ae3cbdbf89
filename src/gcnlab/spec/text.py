"""Changes as people type them: `layers=4,residual=add`."""

from collections.abc import Mapping
from typing import Any

from gcnlab.errors import InputError


def parse_changes(text: str) -> dict[str, str]:
    changes: dict[str, str] = {}
    for part in text.split(","):
        key, _, value = (piece.strip() for piece in part.partition("="))
        if not key or not value or "=" in value:
            hint = "; to try several values of one key, use --sweep" if changes and key else ""
            raise InputError(f"expected KEY=VALUE[,KEY=VALUE], not {text!r}{hint}")
        if key in changes:
            raise InputError(f"{key} is given twice in {text!r}")
        changes[key] = value
    return changes


def parse_sweep(text: str) -> tuple[str, list[str]]:
    key, _, listed = text.partition("=")
    values = [value.strip() for value in listed.split(",")]
    if not key.strip() or not all(values) or "=" in listed:
        raise InputError(f"expected KEY=A,B,C to sweep, not {text!r}")
    return key.strip(), values


def format_value(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def format_changes(changes: Mapping[str, Any]) -> str:
    return ",".join(f"{key}={format_value(value)}" for key, value in changes.items())

"""Checksums that detect damaged files."""

import hashlib
import json
from pathlib import Path
from typing import Any

_KEY = "sha256"


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def with_checksum(record: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON record with a checksum of its content added."""
    return record | {_KEY: _checksum(record)}


def verified(record: dict[str, Any]) -> dict[str, Any]:
    """Return the record without its checksum, or raise ValueError if that does not match."""
    content = {key: value for key, value in record.items() if key != _KEY}
    if _KEY in record and record[_KEY] != _checksum(content):
        raise ValueError("its content does not match its checksum")
    return content


def _checksum(record: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, separators=(",", ":")).encode()).hexdigest()

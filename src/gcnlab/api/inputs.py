"""Telling the files that a command reads, so that it writes over none of them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from gcnlab.spec.plan import is_plan, read_plan


def is_input(file: Path, options: Iterable[object], home: Path = Path()) -> bool:
    """Whether one of these options' values names the file. Relative names start from `home`."""
    return file.exists() and any(map(file.samefile, _files(options, home)))


def _files(options: Iterable[object], home: Path) -> Iterator[Path]:
    """The `os.path` functions do not raise on a text that cannot be a path, as a column's may."""
    for name in _names(options):
        path = home / os.path.expanduser(name)  # noqa: PTH111
        if os.path.isdir(path):  # noqa: PTH112
            from gcnlab.data.sources.arrays import PART_WORDS

            parts = (f for f in path.iterdir() if f.name.lower().partition(".")[0] in PART_WORDS)
            yield from filter(os.path.exists, parts)
        elif os.path.exists(path):  # noqa: PTH110
            yield path


def _names(options: Iterable[object]) -> Iterator[str]:
    for value in options:
        if isinstance(value, list | tuple):
            yield from _names(value)
        elif isinstance(value, str | Path):
            yield from filter(None, [str(value), *str(value).split(",")])


def named_by(data: str | None) -> list[object]:
    """A data argument and, if it is a study.toml, the options in that."""
    if data is None or not is_plan(data):
        return [data]
    return [data, *(read_plan(Path(data).expanduser()).data or {}).values()]

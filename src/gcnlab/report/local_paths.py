"""Keeping the author's folders off a page that is sent to others."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath, PurePosixPath, PureWindowsPath
from typing import Any

_ALWAYS_FILES = ("data", "nodes", "edges", "plugins", "plugin")
# These also take a column's name, which may start with a slash, as Freebase's names do.
_MAYBE_FILES = ("features", "split", "label", "time", "group", "metric")
# The folders of an absolute path, such as a traceback names. The lookbehind spares URLs.
_FOLDERS = re.compile(r"(?<![\w./:\\-])(?:[A-Za-z]:\\+|/)(?:[\w.@+~-]+(?:/|\\+))+(?=[\w.-])")


def _pure(text: str) -> PurePath:
    """Parse a path of either system, since a study may have been made on another one."""
    return PurePosixPath(text) if text.startswith("/") else PureWindowsPath(text)


def _words(command: str) -> list[str]:
    """Split a shell command. Anything else, such as a line of Python, has no words."""
    try:
        return shlex.split(command) if command.startswith("gcnlab ") else []
    except ValueError:
        return []


def _files_in(option: str, value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _files_in(option, item)
    elif isinstance(value, str) and (path := _pure(value)).is_absolute():
        may_be_file = bool(path.suffix) and "./" not in value
        if option in _ALWAYS_FILES or (option in _MAYBE_FILES and may_be_file):
            yield value


def named_files(plan: Mapping[str, Any], commands: Iterable[str]) -> list[str]:
    """List the absolute paths in a study.toml's values, and in `compare` commands."""
    options = [*plan.get("data", {}).items(), *plan.items()]
    for words in map(_words, commands):
        flags = ["data" if word == "compare" else word.removeprefix("--") for word in words]
        options += zip(flags, words[1:], strict=False)
    return list(dict.fromkeys(file for option in options for file in _files_in(*option)))


def _short_names(files: list[str]) -> dict[str, str]:
    """Name each file as if it were in the current folder, or below it if two share a name."""
    parts = {file: _pure(file).parts[1:] for file in files}
    names: dict[str, str] = {}
    for depth in range(1, max(map(len, parts.values()), default=0) + 1):
        tails = Counter(own[-depth:] for own in set(parts.values()))
        for file, own in parts.items():
            if tails[own[-depth:]] == 1:
                # Without "./", a folder called cora would be read as the built-in data set.
                names.setdefault(file, "/".join([".", *own[-depth:]]))
    return names


class LocalPaths:
    """Rewrites the paths of a study's files, and of its folder, as relative ones."""

    def __init__(self, files: list[str], folder: PurePath) -> None:
        self.files = _short_names(files)
        self._short = self.files | {f"{folder}{os.sep}": "./"}
        # In a line of Python, backslashes are doubled.
        self._short |= {repr(path)[1:-1]: short for path, short in self._short.items()}
        longest_first = sorted(self._short, key=len, reverse=True)
        self._pattern = re.compile(rf"(?<![\w./])(?:{'|'.join(map(re.escape, longest_first))})")

    def hidden(self, value: Any) -> Any:
        """Rewrite the known paths in a text, or in all the texts of nested lists and dicts."""
        if isinstance(value, str):
            return self._pattern.sub(lambda found: self._short[found[0]], value)
        if isinstance(value, list):
            return [self.hidden(item) for item in value]
        if isinstance(value, dict):
            return {self.hidden(key): self.hidden(item) for key, item in value.items()}
        return value

    def command(self, command: str) -> str:
        """Rewrite a command word by word, since quoting can split a path."""
        words = _words(command)
        shortened = self.hidden(words)
        return shlex.join(shortened) if shortened != words else str(self.hidden(command))

    def message(self, message: str) -> str:
        """Rewrite an error's text, which may name any file."""
        return _FOLDERS.sub("", self.hidden(message))

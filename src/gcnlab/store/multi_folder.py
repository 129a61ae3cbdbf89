"""The folder of a study of several data sets. Each data set's study is in a subfolder."""

import hashlib
import json
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gcnlab.errors import InputError
from gcnlab.files import atomic_path
from gcnlab.store.checksums import verified, with_checksum
from gcnlab.store.folder import FORMAT, StudyFolder, locked_by
from gcnlab.store.multi_results import MultiResults

# Its presence marks the folder as ours. A single study has another mark, so neither kind can be
# stored over the other.
_LOCK = ".gcnlab-data-sets"
_RESERVED = ("earlier", "runs")
_LONGEST_NAME = 56  # characters, which keeps any name within 255 bytes


class MultiFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.plan_path = self.path / "study.toml"
        self.report_path = self.path / "report.html"
        self._results = self.path / "study.json"

    def is_study(self) -> bool:
        """A copy may have lost its hidden files, so the results count as a mark too."""
        try:
            if (self.path / _LOCK).is_dir():
                return True
            with self._results.open("rb") as file:
                return b'"results": {"data_sets":' in file.read(64)
        except (OSError, ValueError):
            return False

    def part(self, folder: str) -> StudyFolder:
        return StudyFolder(self.path / Path(folder).name)

    def require_usable(self) -> None:
        single = StudyFolder(self.path)
        if self.is_study():
            if self._results.exists():
                self._stored_or_none()  # refuses the format of a newer gcnlab
        elif single.is_study():
            raise InputError(f"{self.path} holds a study of one data set; choose another folder")
        else:
            single.require_usable()

    @contextmanager
    def locked(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Create the folder, and keep any other command from writing to it."""
        self.require_usable()
        with locked_by(self.path / _LOCK, on_wait):
            yield

    def write_plan(self, text: str, fingerprints: Sequence[str]) -> None:
        """Write study.toml. The results of another plan or of other data move to earlier/."""
        if self.plan_path.exists():
            old_text = self.plan_path.read_bytes()
            old = self._stored_or_none()
            trained_on = list(fingerprints)
            if old is not None:
                trained_on = [part.results.data["fingerprint"] for part in old.data_sets]
            if old_text == text.encode() and trained_on == list(fingerprints):
                return
            self._put_away(_digest(old_text + " ".join(trained_on).encode()))
        self._write(self.plan_path, text)

    def write_results(self, results: MultiResults) -> None:
        stored = {"format": FORMAT, "results": results.to_dict()}
        self._write(self._results, json.dumps(with_checksum(stored), allow_nan=False))

    def read_results(self) -> MultiResults:
        command = f"gcnlab compare {self.plan_path}"
        if not self._results.exists():
            raise InputError(f"this study is unfinished; resume it: {command}")
        if (results := self._stored_or_none()) is None:
            raise InputError(f"{self._results} is damaged; rebuild it: {command}")
        return results

    def _stored_or_none(self) -> MultiResults | None:
        try:
            stored = json.loads(self._results.read_text(encoding="utf-8"))
            if stored["format"] <= FORMAT:
                return MultiResults.from_dict(verified(stored)["results"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None
        raise InputError(f"{self.path} was written by a newer gcnlab; upgrade to open it")

    def _put_away(self, name: str) -> None:
        earlier = self.path / "earlier" / name
        earlier.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.plan_path, earlier / self.plan_path.name)
        tables = ("table.md", "table.tex", "table.csv", "table-effects.csv")
        for file in (self._results, self.report_path, *(self.path / table for table in tables)):
            if file.exists():
                file.replace(earlier / file.name)

    @staticmethod
    def _write(path: Path, text: str) -> None:
        with atomic_path(path) as partial:
            partial.write_text(text, encoding="utf-8", newline="")


def subfolder_names(names: Sequence[str]) -> list[str]:
    """Name a folder after each data set. The names differ even where case does not count."""
    plain = [re.sub(r"\W+", "-", name)[:_LONGEST_NAME].strip("-") for name in names]
    counts = Counter(name.casefold() for name in (*plain, *_RESERVED, ""))
    return [
        folder if counts[folder.casefold()] == 1 else f"{folder or 'data'}-{_digest(name.encode())}"
        for name, folder in zip(names, plain, strict=True)
    ]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]

"""The folder of a study."""

import hashlib
import json
import shutil
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from pydantic import TypeAdapter

from gcnlab.errors import InputError
from gcnlab.files import PARTIAL_PREFIX, atomic_path
from gcnlab.store.checksums import verified, with_checksum
from gcnlab.store.diagnosis import Diagnosis
from gcnlab.store.results import Results
from gcnlab.store.run import Run, is_damaged, read_curves, read_run, write_columns, write_run

FORMAT = 2
# Its presence marks the folder as ours, and it is made before anything else is written.
_LOCK = ".gcnlab"
_TABLES = ("table.md", "table.tex", "table.csv", "table-effects.csv", "trials.csv")
# What a file manager leaves in a folder that is otherwise empty.
_CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


@contextmanager
def locked_by(mark: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """Make the folder `mark`, and hold the lock in it. `on_wait` is called if another has it."""
    mark.mkdir(parents=True, exist_ok=True)
    lock = FileLock(mark / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        on_wait()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


class StudyFolder:
    def __init__(self, path: Path, temporary: bool = False) -> None:
        self.path = path.expanduser().absolute()
        self.temporary = temporary  # deleted along with its `Study`
        self.plan_path, self.report_path = self.path / "study.toml", self.path / "report.html"
        self.checkpoints = self.path / "checkpoints"
        self._runs, self._results = self.path / "runs", self.path / "study.json"
        self._diagnoses = self.path / "diagnosis.json"

    def is_study(self) -> bool:
        return (self.path / _LOCK).is_dir() or (self._results.is_file() and self._runs.is_dir())

    def require_usable(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file; a study needs a folder")
        if self.path.is_dir():
            names = {entry.name for entry in self.path.iterdir()} - _CLUTTER
            if names and not self.is_study():
                raise InputError(f"{self.path} holds other files; choose a new or empty folder")
        if self._results.is_file():
            self._stored(damaged_ok=True)

    @contextmanager
    def locked(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Create the folder, and keep any other command from writing to it."""
        self.require_usable()
        with locked_by(self.path / _LOCK, on_wait):
            for folder in (self._runs, self.checkpoints):
                folder.mkdir(exist_ok=True)
            for folder in (self.path, self._runs, self.checkpoints):
                for leftover in folder.glob(f"{PARTIAL_PREFIX}*"):
                    shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
            yield

    def write_plan(self, text: str, fingerprint: str) -> None:
        """Write study.toml. The results of another plan or of other data move to earlier/."""
        if self.plan_path.exists():
            old, trained_on = self.plan_path.read_bytes(), fingerprint
            with suppress(InputError):
                trained_on = self.read_results()[0].data["fingerprint"]
            with suppress(ValueError):
                same_plan = tomllib.loads(old.decode("utf-8-sig")) == tomllib.loads(text)
                if same_plan and trained_on == fingerprint:
                    return
            name = hashlib.sha256(old + trained_on.encode()).hexdigest()[:12]
            earlier = self.path / "earlier" / name
            earlier.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.plan_path, earlier / self.plan_path.name)
            tables = (self.path / name for name in _TABLES)
            for file in (self._results, self._diagnoses, self.report_path, *tables):
                if file.exists():
                    file.replace(earlier / file.name)
        self.write_text(self.plan_path.name, text)

    def write_text(self, name: str, text: str) -> None:
        with atomic_path(self.path / name) as partial:
            partial.write_text(text, encoding="utf-8")

    def write_table(self, name: str, columns: Mapping[str, Sequence[Any]]) -> None:
        with atomic_path(self.path / name) as partial:
            write_columns(partial, columns)

    def write_run(self, run: Run, predictions: Mapping[str, Sequence[Any]]) -> None:
        write_run(self._runs / run.info.key, run, predictions)
        (self.checkpoints / run.info.key).unlink(missing_ok=True)

    def read_run(self, key: str, *, weights: bool = False) -> Run | None:
        return read_run(self._runs / key, weights=weights) if key.isalnum() else None

    def is_damaged(self, key: str) -> bool:
        return key.isalnum() and is_damaged(self._runs / key)

    def read_curves(self, key: str) -> dict[str, NDArray[np.float64]]:
        """Read a run's curves without loading its weights. Unreadable ones count as empty."""
        try:
            curves = read_curves(self._runs / key) if key.isalnum() else {}
        except (OSError, ValueError):
            return {}
        return {name: np.array(curve) for name, curve in curves.items() if curve}

    def write_results(self, results: Results, recipe: dict[str, Any]) -> None:
        stored = {"format": FORMAT, "results": results.to_dict(), "recipe": recipe}
        self.write_text(self._results.name, json.dumps(with_checksum(stored), allow_nan=False))

    def read_results(self) -> tuple[Results, dict[str, Any]]:
        """Return the table, and the recipe with which the data was encoded."""
        stored = self._stored()
        try:
            return Results.from_dict(stored["results"]), stored["recipe"]
        except (KeyError, TypeError):
            raise self._damaged() from None

    def write_diagnoses(self, by_variant: Mapping[str, Diagnosis]) -> None:
        plain = {name: diagnosis.to_dict() for name, diagnosis in by_variant.items()}
        self.write_text(self._diagnoses.name, json.dumps(plain, allow_nan=False))

    def read_diagnoses(self) -> dict[str, Diagnosis]:
        """Return each variant's diagnosis. A missing or damaged file counts as empty."""
        try:
            plain = json.loads(self._diagnoses.read_text(encoding="utf-8"))
            return TypeAdapter(dict[str, Diagnosis]).validate_python(plain)
        except (OSError, ValueError):
            return {}

    def _stored(self, damaged_ok: bool = False) -> dict[str, Any]:
        if not self.is_study():
            raise InputError(f"there is no study in {self.path}")
        if not self._results.exists():
            raise InputError(
                f"this study is unfinished; resume it: gcnlab compare {self.plan_path}"
            )
        try:
            stored: dict[str, Any] = json.loads(self._results.read_text(encoding="utf-8"))
            if stored["format"] <= FORMAT:
                return verified(stored)
        except (ValueError, KeyError, TypeError):
            if damaged_ok:
                return {}
            raise self._damaged() from None
        raise InputError(f"{self.path} was written by a newer gcnlab; upgrade to open it")

    def _damaged(self) -> InputError:
        return InputError(
            f"{self._results} is damaged; rebuild it: gcnlab compare {self.plan_path}"
        )

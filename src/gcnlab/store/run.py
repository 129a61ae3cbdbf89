"""One finished run, and the folder that holds it."""

import csv
import json
import shutil
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from gcnlab.files import PARTIAL_PREFIX
from gcnlab.store.checksums import file_checksum, verified, with_checksum
from gcnlab.store.diagnosis import Cause

Arrays = dict[str, NDArray[Any]]

_DAMAGE = OSError, ValueError, TypeError, AttributeError, SafetensorError


@dataclass
class RunInfo:
    key: str
    identity: dict[str, Any]  # everything that the result depends on; the key is its hash
    failure: str | None = None
    valid_score: float | None = None
    test_score: float | None = None
    parameters: int = 0
    epochs: int = 0
    best_epoch: int = 0
    seconds: float = 0.0  # not counting compilation
    threads: int = 1
    ignores_weights: bool = False  # a user's module that takes the edges without their weights
    probe: list[float] | None = None  # scores on a fixed graph, if the model uses a plugin
    label_centre: float = 0.0  # a numeric label is centre + scale * the model's score
    label_scale: float = 1.0
    # Where each fold has its own encoders: their `recipe`, and the number of `features`.
    encoding: dict[str, Any] | None = None

    @property
    def factory(self) -> str | None:
        """The name of the user's own model, if the run is of one."""
        name: str | None = self.identity.get("factory", [None])[0]
        return name

    def hit_the_cap(self, most_epochs: int) -> bool:
        """Whether it was still improving in the last tenth of the epochs that it was allowed."""
        return self.epochs == most_epochs and self.best_epoch > 0.9 * most_epochs


@dataclass
class Run:
    info: RunInfo
    curves: dict[str, list[float]] = field(default_factory=dict)
    # train_items, and for valid and test: _items (positions), _labels and _outputs
    items: Arrays = field(default_factory=dict)
    weights: Arrays = field(default_factory=dict)
    # False for a failure that may not happen again, such as a lack of memory. It is not stored.
    storable: bool = True
    # Why it diverged, if that was found as it ran. Only the evidence is stored, in its failure.
    cause: Cause | None = None


def serialized(arrays: Arrays, metadata: dict[str, str] | None = None) -> bytes:
    return save({name: np.require(a, requirements="C") for name, a in arrays.items()}, metadata)


def write_run(folder: Path, run: Run, predictions: Mapping[str, Sequence[Any]]) -> None:
    """Write a run atomically: its folder appears whole or not at all."""
    partial = folder.with_name(PARTIAL_PREFIX + uuid.uuid4().hex)
    try:
        partial.mkdir()
        for name, arrays in (("items", run.items), ("weights", run.weights)):
            (partial / f"{name}.safetensors").write_bytes(serialized(arrays))
        epochs = range(1, run.info.epochs + 1)
        write_columns(partial / "curves.csv", {"epoch": epochs, **run.curves})
        if predictions:
            write_columns(partial / "test.csv", predictions)
        files = {file.name: file_checksum(file) for file in sorted(partial.iterdir())}
        record = with_checksum(asdict(run.info) | {"files": files})
        (partial / "run.json").write_text(json.dumps(record, indent=1), encoding="utf-8")
        shutil.rmtree(folder, ignore_errors=True)  # only ever a damaged copy of this same run
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def read_run(folder: Path, *, weights: bool = False) -> Run | None:
    """Return the run, or None if it is missing or damaged."""
    try:
        info = _checked_info(folder)
        curves, stored = read_curves(folder), load_file(folder / "weights.safetensors")
        return Run(info, curves, load_file(folder / "items.safetensors"), stored if weights else {})
    except _DAMAGE:
        return None


def is_damaged(folder: Path) -> bool:
    """Whether the run is there, but no longer as it was written."""
    try:
        _checked_info(folder)
    except _DAMAGE:
        return (folder / "run.json").exists()
    return False


def _checked_info(folder: Path) -> RunInfo:
    """Read run.json, and raise if any file has changed. The first release wrote no checksums."""
    record = verified(json.loads((folder / "run.json").read_text(encoding="utf-8")))
    for name, checksum in record.pop("files", {}).items():
        if file_checksum(folder / Path(name).name) != checksum:
            raise ValueError(f"{name} does not match its checksum")
    info = RunInfo(**record)
    if info.key != folder.name:
        raise ValueError("it is another run")
    return info


def read_curves(folder: Path) -> dict[str, list[float]]:
    with (folder / "curves.csv").open(encoding="utf-8", newline="") as file:
        columns = list(zip(*csv.reader(file), strict=True))[1:]
    return {name: [float(value) for value in values] for name, *values in columns}


def write_columns(path: Path, columns: Mapping[str, Iterable[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))

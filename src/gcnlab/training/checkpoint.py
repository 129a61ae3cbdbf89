"""Saving a long run periodically, so that resuming it gives exactly the same result."""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import load, save
from torch import Tensor

from gcnlab.files import atomic_path
from gcnlab.training.progress import Progress

SECONDS_BETWEEN = 30.0
_CHECKSUM_BYTES = 32


class Checkpoint:
    """Saves and restores, in place, the tensors that `state` lists and the random generators.

    The file holds a SHA-256 checksum, followed by the tensors in safetensors format.
    """

    def __init__(
        self, path: Path | None, state: Callable[[], list[Tensor]], device: torch.device
    ) -> None:
        self._path, self._state = path, state
        self._generators = {"random": torch.default_generator}
        if device.type == "cuda":
            self._generators["random_cuda"] = torch.cuda.default_generators[device.index]
        self._due = time.monotonic() + SECONDS_BETWEEN

    def restore(self) -> Progress:
        if self._path is None or not self._path.exists():
            return Progress()
        with self._path.open("rb") as file:
            checksum, content = file.read(_CHECKSUM_BYTES), file.read()
        if hashlib.sha256(content).digest() != checksum:  # starting again gives the same result
            return Progress()
        saved = load(content)
        for number, tensor in enumerate(self._state()):
            tensor.copy_(saved[str(number)])
        for name, generator in self._generators.items():
            generator.set_state(saved[name])
        return Progress(**json.loads(saved["progress"].numpy().tobytes()))

    def save_if_due(self, progress: Progress) -> None:
        if self._path is None or time.monotonic() < self._due:
            return
        tensors = {str(n): tensor.contiguous().clone() for n, tensor in enumerate(self._state())}
        tensors |= {name: generator.get_state() for name, generator in self._generators.items()}
        text = bytearray(json.dumps(asdict(progress)), "ascii")
        content = save(tensors | {"progress": torch.frombuffer(text, dtype=torch.uint8)})
        # A full disk costs the checkpoint, not the run.
        with suppress(OSError), atomic_path(self._path) as partial, partial.open("wb") as file:
            file.writelines([hashlib.sha256(content).digest(), content])
        self._due = time.monotonic() + SECONDS_BETWEEN

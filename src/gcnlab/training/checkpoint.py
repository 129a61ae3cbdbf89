"""Saving a long run now and then, so that it resumes to the very same result."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from gcnlab.files import atomic_path
from gcnlab.training.progress import Progress

SECONDS_BETWEEN = 30.0


class Checkpoint:
    """`state` lists every tensor that training changes; a restore writes into them."""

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
        try:
            with safe_open(self._path, "pt") as saved:
                progress = Progress(**json.loads(saved.metadata()["progress"]))
                stored = [saved.get_tensor(str(number)) for number in range(len(self._state()))]
                random = {name: saved.get_tensor(name) for name in self._generators}
        except SafetensorError:  # starting again gives the same result
            return Progress()
        for tensor, value in zip(self._state(), stored, strict=True):
            tensor.copy_(value)
        for name, generator in self._generators.items():
            generator.set_state(random[name])
        return progress

    def save_if_due(self, progress: Progress) -> None:
        if self._path is None or time.monotonic() < self._due:
            return
        tensors = {str(n): tensor.contiguous().clone() for n, tensor in enumerate(self._state())}
        tensors |= {name: generator.get_state() for name, generator in self._generators.items()}
        try:
            with atomic_path(self._path) as partial:
                partial.write_bytes(save(tensors, {"progress": json.dumps(asdict(progress))}))
        except OSError:  # a full disk costs the checkpoint, not the run
            pass
        self._due = time.monotonic() + SECONDS_BETWEEN

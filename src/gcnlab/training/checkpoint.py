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

    def __init__(self, path: Path | None, state: Callable[[], list[Tensor]]) -> None:
        self._path, self._state = path, state
        self._due = time.monotonic() + SECONDS_BETWEEN

    def restore(self) -> Progress:
        if self._path is None or not self._path.exists():
            return Progress()
        try:
            with safe_open(self._path, "pt") as saved:
                progress = Progress(**json.loads(saved.metadata()["progress"]))
                stored = [saved.get_tensor(str(number)) for number in range(len(self._state()))]
                random_state = saved.get_tensor("random")
        except SafetensorError:  # starting again gives the same result
            return Progress()
        for tensor, value in zip(self._state(), stored, strict=True):
            tensor.copy_(value)
        torch.set_rng_state(random_state)
        return progress

    def save_if_due(self, progress: Progress) -> None:
        if self._path is None or time.monotonic() < self._due:
            return
        tensors = {str(n): tensor.contiguous().clone() for n, tensor in enumerate(self._state())}
        tensors["random"] = torch.get_rng_state()
        try:
            with atomic_path(self._path) as partial:
                partial.write_bytes(save(tensors, {"progress": json.dumps(asdict(progress))}))
        except OSError:  # a full disk costs the checkpoint, not the run
            pass
        self._due = time.monotonic() + SECONDS_BETWEEN

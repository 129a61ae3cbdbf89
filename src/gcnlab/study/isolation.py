"""Keeping a run and its caller from changing each other's results."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from gcnlab.training.distributed import get_world


def local_device(name: str) -> torch.device:
    """Resolve a job's device in this process, where `cuda` is this rank's or the current GPU."""
    device = torch.device(name)
    if device.type == "cpu" or device.index is not None:
        return device
    torch.cuda.init()
    return torch.device("cuda", get_world().local_rank or torch.cuda.current_device())


@contextmanager
def isolated(seed: int, threads: int, device: torch.device) -> Iterator[None]:
    """Set a run's threads, precision and seed, and restore the caller's afterwards."""
    before = torch.get_num_threads(), torch.get_default_dtype()
    gpus = [device.index] if device.type == "cuda" else []
    no_autocast = torch.autocast(device.type, enabled=False)
    with torch.random.fork_rng(gpus), torch.inference_mode(False), no_autocast, _full_precision():
        torch.default_generator.manual_seed(seed)
        for index in gpus:
            torch.cuda.default_generators[index].manual_seed(seed)
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)
        try:
            yield
        finally:
            torch.set_num_threads(before[0])
            torch.set_default_dtype(before[1])


@contextmanager
def _full_precision() -> Iterator[None]:
    """Keep float32 matrix products from being rounded to TF32 or bfloat16.

    torch has an older and a newer setting for this, and the caller may have used either.
    """
    libraries: list[Any] = [torch.backends.cuda, torch.backends.mkldnn]
    backends = [library.matmul for library in libraries]
    newer = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = "ieee"  # or reading the older setting can raise
    older = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(older)
        for backend, precision in zip(backends, newer, strict=True):
            backend.fp32_precision = precision

"""Keeping a run and its caller from changing each other's results."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def isolated(seed: int, threads: int, device: torch.device) -> Iterator[None]:
    """A run's own threads, precision and random numbers; the caller's come back afterwards."""
    before = torch.get_num_threads(), torch.get_default_dtype()
    gpus = [device.index] if device.type == "cuda" else []
    no_autocast = torch.autocast(device.type, enabled=False)
    with torch.random.fork_rng(gpus), torch.inference_mode(False), no_autocast:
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

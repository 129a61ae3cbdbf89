"""Running jobs side by side on one GPU."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from threading import Event, Lock

import torch

from gcnlab.store import Run
from gcnlab.study.isolation import isolated
from gcnlab.study.jobs import Job
from gcnlab.study.trainer import Trainer
from gcnlab.training.cuda_streams import RunStream


def run_on_streams(
    trainer: Trainer, jobs: Iterator[Job], count: int, device: torch.device
) -> Iterator[Run]:
    """Runs as they finish. A job is taken from `jobs` only when a stream is free for it."""
    turn, over = Lock(), Event()
    free = [RunStream(device, turn) for _ in range(count)]
    busy: dict[Future[Run], RunStream] = {}

    def stop_if_over() -> None:
        if over.is_set():
            raise CancelledError

    # Runs end in any order, so none of them can be the one to restore the caller's settings.
    with isolated(0, 1, device), ThreadPoolExecutor(count) as threads:
        try:
            while True:
                while free and (job := next(jobs, None)) is not None:
                    stream = free.pop()
                    busy[threads.submit(trainer.run, job, stream, stop_if_over)] = stream
                if not busy:
                    return
                finished = wait(busy, return_when=FIRST_COMPLETED).done.pop()
                free.append(busy.pop(finished))
                yield finished.result()
        finally:
            over.set()

"""Running jobs side by side on one GPU."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from threading import Event, Lock

import torch

from gcnlab.store import Run
from gcnlab.study.executors.executor import Executor, Runs
from gcnlab.study.executors.gpu_check import Gpu
from gcnlab.study.isolation import isolated, local_device
from gcnlab.study.jobs import Job
from gcnlab.study.trainer import Trainer
from gcnlab.training.cuda_streams import RunStream

_STREAMS = 6


class CudaExecutor(Executor):
    """Gives each run a thread and a CUDA stream. `streams` is how many go at once."""

    def __init__(self, trainer: Trainer, gpu: Gpu, streams: int | None) -> None:
        super().__init__(trainer, gpu)
        self._streams = streams or _STREAMS

    def concurrency(self, threads: int) -> int:
        return self._streams

    def run(self, jobs: Iterator[Job], samples: Sequence[Job]) -> Runs:
        device = local_device(str(self.device))
        count = self._count_workers(samples, torch.cuda.mem_get_info(device)[0])
        return run_on_streams(self.trainer, jobs, count, device)


def run_on_streams(trainer: Trainer, jobs: Iterator[Job], count: int, device: torch.device) -> Runs:
    """Yield runs as they finish. A job is taken from `jobs` only when a stream is free."""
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

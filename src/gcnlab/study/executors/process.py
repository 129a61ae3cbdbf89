"""Running jobs side by side in processes on this machine."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import cloudpickle
import psutil
import torch

from gcnlab.data import Dataset
from gcnlab.errors import InputError
from gcnlab.hardware import available_memory, usable_cores
from gcnlab.metrics.registry import USER_FUNCTIONS, user_function
from gcnlab.spec.components import COMPONENTS, PLUGIN_PREFIX
from gcnlab.store import Run, RunInfo
from gcnlab.study.executors.executor import Executor, Runs
from gcnlab.study.jobs import Job
from gcnlab.study.trainer import Trainer

# A job is tried again after its worker dies, in case the cause lay elsewhere.
ATTEMPTS = 2


class ProcessExecutor(Executor):
    """Trains on the CPU in worker processes: `workers` of them, or enough for all the cores."""

    def __init__(self, trainer: Trainer, workers: int | None) -> None:
        super().__init__(trainer)
        self._workers = workers

    def concurrency(self, threads: int) -> int:
        return self._workers or usable_cores() // threads

    def run(self, jobs: Iterator[Job], samples: Sequence[Job]) -> Runs:
        count = self._count_workers(samples, available_memory())
        fork = can_fork(max(job.threads for job in samples))
        # A study survives a worker that is killed for its memory, so even one worker is worth
        # having if it needs no copy of the data. jobs=1 stays in this process, for debuggers.
        if self._workers == 1 or (count == 1 and not fork):
            return (self.trainer.run(job) for job in jobs)
        if fork:
            for job in {job.method: job for job in samples}.values():
                self.trainer.warm_up(job)
        return run_in_workers(self.trainer, jobs, count, fork)


def can_fork(threads: int) -> bool:
    """A fork starts at once and shares the data, but neither OpenMP nor CUDA survives one."""
    return sys.platform == "linux" and threads == 1 and not torch.accelerator.is_available()


def pack(trainer: Trainer, checkpoints: Path | None) -> bytes:
    """Pickle a trainer without its data, and what the user has registered, for another process."""
    for name, module in list(sys.modules.items()):
        if name.startswith(PLUGIN_PREFIX):
            cloudpickle.register_pickle_by_value(module)
    settings = trainer.metric, trainer.seed, trainer.factories, checkpoints
    return bytes(cloudpickle.dumps((COMPONENTS, _pack_metric(trainer.metric), settings)))


def _pack_metric(name: str) -> bytes:
    try:
        return bytes(cloudpickle.dumps(user_function(name)))
    except Exception as error:
        raise InputError(
            f"metric {name!r} cannot be sent to another process ({error}); "
            "make it need only what can be pickled, or use jobs=1"
        ) from error


def unpack(packed: bytes, data: Dataset) -> Trainer:
    components, metric, settings = cloudpickle.loads(packed)
    COMPONENTS.update(components)
    if function := cloudpickle.loads(metric):
        USER_FUNCTIONS[function.name] = function
    return Trainer(data, *settings)


def lost(job: Job, reason: str) -> Run:
    return Run(RunInfo(job.key, job.identity, failure=reason), storable=False)


def _serve(connection: Connection, given: Trainer | tuple[bytes, Dataset], parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers itself
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    os.dup2(2, 1)  # what a user's module prints must not get into the results
    torch.set_num_threads(1)
    trainer = unpack(*given) if isinstance(given, tuple) else given
    trainer.tell = connection.send
    try:
        while True:
            connection.send(trainer.run(connection.recv()))
    except (EOFError, OSError):
        return


def _die_with(parent: int) -> None:
    try:
        while psutil.Process().ppid() == parent and psutil.pid_exists(parent):
            time.sleep(0.2)
    finally:
        os._exit(1)


@dataclass
class _Worker:
    process: Any
    connection: Connection
    job: Job | None = None
    attempt: int = 0

    def stop(self) -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(self.process.pid).kill()
        self.process.join()
        self.connection.close()


def run_in_workers(trainer: Trainer, jobs: Iterator[Job], count: int, fork: bool) -> Runs:
    """Yield runs as they finish. A job is taken from `jobs` only when a worker is free."""
    if fork:
        context: Any = multiprocessing.get_context("fork")
    else:  # unlike "spawn", it does not run the user's script again
        from loky.backend import get_context

        context = get_context("loky")
    given = trainer if fork else (pack(trainer, trainer.checkpoints), trainer.data)
    workers: list[_Worker] = []

    def assign(job: Job, attempt: int) -> None:
        worker = next((worker for worker in workers if worker.job is None), None)
        if worker is None:
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, given, os.getpid()), daemon=True)
            with warnings.catch_warnings():  # Python warns of idle threads, which a worker ignores
                warnings.filterwarnings("ignore", ".*multi-threaded.*", DeprecationWarning)
                process.start()
            theirs.close()
            workers.append(worker := _Worker(process, ours))
        worker.job, worker.attempt = job, attempt
        with suppress(OSError):  # it has died, which the next wait will show
            worker.connection.send(job)

    try:
        while True:
            busy = {worker.connection: worker for worker in workers if worker.job is not None}
            if len(busy) < count and (job := next(jobs, None)) is not None:
                assign(job, attempt=1)
                continue
            if not busy:
                return
            ready = wait(list(busy))
            worker = next(worker for connection, worker in busy.items() if connection in ready)
            job = worker.job
            assert job is not None
            try:
                run = worker.connection.recv()
            except (EOFError, OSError):
                worker.stop()
                workers.remove(worker)
                if worker.attempt < ATTEMPTS:
                    assign(job, worker.attempt + 1)
                    continue
                code = worker.process.exitcode
                run = lost(job, f"its worker died (exit code {code}), perhaps for lack of memory")
            if isinstance(run, str):
                trainer.tell(run)
                continue
            worker.job = None
            yield run
    finally:
        for worker in workers:
            worker.stop()

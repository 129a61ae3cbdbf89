"""Running jobs on a Ray cluster. Results come back to this process, so no disk is shared."""

import logging
import os
import site
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gcnlab.errors import InputError
from gcnlab.store import Run
from gcnlab.study.executors.executor import Executor, Runs
from gcnlab.study.executors.gpu_check import Gpu, GpuCheck, check_gpu
from gcnlab.study.executors.process import lost, pack, unpack
from gcnlab.study.jobs import VERSIONS, Job, unique_token
from gcnlab.study.trainer import Trainer

ray = import_module("ray")  # an optional extra, which the type checker may not have

_RETRIES = 3
_MOST_SUBMITTED = 1000
_trainers: dict[str, Trainer] = {}  # in a worker: the trainer of the last study that it served


def _run_remotely(token: str, parts: list[Any], job: Job) -> Run:
    """`parts` are object references, which a worker fetches only for its first job of a study."""
    if job.identity["versions"] != VERSIONS:
        return lost(job, f"a cluster node has {VERSIONS}, not {job.identity['versions']}")
    if token not in _trainers:
        code, data = ray.get(parts)
        _trainers.clear()
        _trainers[token] = unpack(code, data)
    return _trainers[token].run(job)


@contextmanager
def starting_on_loopback(home: str) -> Iterator[None]:
    """Ray processes that start inside this block talk to this machine only.

    `home` is an empty folder that must outlive them. Even with usage reporting off, a head asks
    cloud metadata servers where it is running, unless its home folder has a cluster configuration.
    """
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    changes = {
        "HOME": home,
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every platform: use 127.0.0.1
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    # Ray keeps its token in the home folder, and every process must find the same one.
    tokens = import_module("ray._private.authentication.authentication_token_setup")
    tokens.ensure_token_if_auth_enabled()
    if (token := Path.home() / ".ray" / "auth_token").exists():
        changes["RAY_AUTH_TOKEN_PATH"] = os.environ.get("RAY_AUTH_TOKEN_PATH", str(token))
    # Ray reads the same switch for this process when it is imported, which may be long past.
    constants: Any = import_module("ray._private.ray_constants")
    was_enabled = constants.ENABLE_RAY_CLUSTER
    environment = os.environ.copy()
    try:
        constants.ENABLE_RAY_CLUSTER = False
        os.environ.update(changes)
        yield
    finally:
        constants.ENABLE_RAY_CLUSTER = was_enabled
        os.environ.clear()  # Ray sets variables too, which must not reach the next cluster
        os.environ.update(environment)


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Connect to Ray, unless the caller already has. The address "local" starts a cluster."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    with ExitStack() as closing:
        try:
            if not ray.is_initialized():
                _connect(address, closing)
        except (OSError, ValueError) as error:
            reason = " ".join(str(error).split())
            raise InputError(f"cannot reach Ray at {address}: {reason}") from None
        yield


def _connect(address: str, closing: ExitStack) -> None:
    with ExitStack() as starting:
        options: dict[str, Any] = {}
        if address == "local":
            # Workers get the real home folder back, where their caches are.
            runtime = {"env_vars": {"HOME": str(Path.home())}}
            options = {"include_dashboard": False, "runtime_env": runtime}
            home = closing.enter_context(TemporaryDirectory())
            starting.enter_context(starting_on_loopback(home))
        closing.callback(ray.shutdown)
        ray.init(address, logging_level=logging.ERROR, **options)


def _nodes() -> dict[str, dict[str, float]]:
    """The resources of each live machine, by its id."""
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def count_gpus() -> int:
    return int(sum(node.get("GPU", 0) for node in _nodes().values()))


def check_gpus(device: str) -> list[GpuCheck]:
    """Try one GPU on each machine that has any."""
    task = ray.remote(num_cpus=0, num_gpus=1)(check_gpu)
    machines = [name for name, node in _nodes().items() if node.get("GPU")]
    place = import_module("ray.util.scheduling_strategies").NodeAffinitySchedulingStrategy
    # Soft, so that a machine which has just left the cluster fails nothing.
    tasks = [task.options(scheduling_strategy=place(name, soft=True)) for name in machines]
    return list(ray.get([each.remote(device) for each in tasks]))


class RayExecutor(Executor):
    """Makes each job a Ray task, which Ray repeats if its worker dies. Use it in `connected`."""

    def __init__(self, trainer: Trainer, gpu: Gpu | None) -> None:
        super().__init__(trainer, gpu)
        # Ray copies an object to each machine once, and shares its arrays between workers there.
        self._parts = [ray.put(pack(trainer, checkpoints=None)), ray.put(trainer.data)]
        self._token = unique_token()
        # Declared apart, so that Ray ends a GPU's worker with its job and the next starts afresh.
        self._remote = [ray.remote(num_gpus=gpus)(_run_remotely) for gpus in (0, 1)]

    def concurrency(self, threads: int) -> int:
        on_cpus = sum(int(node.get("CPU", 0)) // threads for node in _nodes().values())
        return max(count_gpus() if self.gpu else on_cpus, 1)

    def run(self, jobs: Iterator[Job], samples: Sequence[Job]) -> Runs:
        threads = max(job.threads for job in samples)
        memory = self._memory_per_run(samples)
        running: dict[Any, Job] = {}
        try:
            while True:
                # An autoscaler adds machines only for waiting tasks. So submit all known jobs at
                # once, and in a search, which chooses jobs as it goes, keep one waiting.
                wanted = max(self.concurrency(threads) + 1, min(len(samples), _MOST_SUBMITTED))
                while len(running) < wanted and (job := next(jobs, None)) is not None:
                    running[self._submit(job, memory)] = job
                if not running:
                    return
                (ready,), _ = ray.wait(list(running))
                finished = running.pop(ready)
                try:
                    run = ray.get(ready)
                except ray.exceptions.RayError as error:
                    reason = str(error).strip().splitlines()[-1]
                    run = lost(finished, f"lost on the cluster: {reason}")
                yield run
        finally:
            for reference in running:
                ray.cancel(reference, force=True)

    def _host_memory(self) -> int:
        return int(max(node.get("memory", 0) for node in _nodes().values()))

    def _submit(self, job: Job, memory: int) -> Any:
        """Ask for no more than the largest machine has, or Ray would wait for ever."""
        gpus = int(job.device != "cpu")
        largest = max(_nodes().values(), key=lambda n: (n.get("GPU", 0) >= gpus, n.get("CPU", 0)))
        task = self._remote[gpus].options(
            max_retries=_RETRIES,
            num_cpus=min(job.threads, max(int(largest.get("CPU", 0)), 1)),
            memory=min(memory, int(largest.get("memory", 0))),
        )
        return task.remote(self._token, self._parts, job)

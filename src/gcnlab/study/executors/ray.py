"""Running jobs on a Ray cluster. Results come back to this process, so no disk is shared."""

import logging
import os
import site
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from gcnlab.errors import InputError
from gcnlab.store import Run
from gcnlab.study.executors.gpu_check import GpuCheck, check_gpu
from gcnlab.study.executors.process import lost, pack, unpack
from gcnlab.study.jobs import VERSIONS, Job, unique_token
from gcnlab.study.trainer import Trainer

_RETRIES = 3
_MOST_SUBMITTED = 1000
_trainers: dict[str, Trainer] = {}  # in a worker: the one that it last served


def _run_remotely(token: str, parts: list[Any], job: Job) -> Run:
    """`parts` are references, which a worker follows only for its first job of a study."""
    if job.identity["versions"] != VERSIONS:
        return lost(job, f"a cluster node has {VERSIONS}, not {job.identity['versions']}")
    if token not in _trainers:
        code, data = import_module("ray").get(parts)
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
    constants = import_module("ray._private.ray_constants")
    with patch.dict(os.environ, changes), patch.object(constants, "ENABLE_RAY_CLUSTER", False):
        yield


class Cluster:
    """A connection, which must be closed. An address of "local" starts a cluster here."""

    def __init__(self, address: str, trainer: Trainer) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            ray = self._ray = import_module("ray")
        except ImportError:
            raise InputError(
                "--ray needs Ray: install gcnlab with its `ray` extra, on Python 3.14"
            ) from None
        self._closing = ExitStack()
        try:
            if not ray.is_initialized():
                self._connect(address)
        except (OSError, ValueError) as error:
            self.close()
            reason = " ".join(str(error).split())
            raise InputError(f"cannot reach Ray at {address}: {reason}") from None
        # Ray copies an object to each machine once, and shares its arrays between workers there.
        self._parts = [ray.put(pack(trainer, checkpoints=None)), ray.put(trainer.data)]
        self._token = unique_token()
        # Declared apart, so that Ray ends a GPU's worker with its job and the next starts afresh.
        self._remote = [ray.remote(num_gpus=gpus)(_run_remotely) for gpus in (0, 1)]

    def _connect(self, address: str) -> None:
        with ExitStack() as starting:
            options: dict[str, Any] = {}
            if address == "local":
                # Workers get the real home folder back, where their caches are.
                runtime = {"env_vars": {"HOME": str(Path.home())}}
                options = {"include_dashboard": False, "runtime_env": runtime}
                home = self._closing.enter_context(TemporaryDirectory())
                starting.enter_context(starting_on_loopback(home))
            self._closing.callback(self._ray.shutdown)
            self._ray.init(address, logging_level=logging.ERROR, **options)

    def close(self) -> None:
        self._closing.close()

    def _nodes(self) -> list[dict[str, float]]:
        return [node["Resources"] for node in self._ray.nodes() if node["Alive"]]

    def gpus(self) -> int:
        return int(sum(node.get("GPU", 0) for node in self._nodes()))

    def check_gpus(self) -> list[GpuCheck]:
        """Tries one GPU on each machine that has any."""
        ray = self._ray
        task = ray.remote(num_cpus=0, num_gpus=1)(check_gpu)
        machines = [n["NodeID"] for n in ray.nodes() if n["Alive"] and n["Resources"].get("GPU")]
        place = import_module("ray.util.scheduling_strategies").NodeAffinitySchedulingStrategy
        # Soft, so that a machine which has just left the cluster fails nothing.
        tasks = [task.options(scheduling_strategy=place(name, soft=True)) for name in machines]
        checks: list[GpuCheck] = ray.get([each.remote() for each in tasks])
        return checks

    def room(self) -> int:
        """The host memory of the largest machine, in bytes."""
        return int(max(node.get("memory", 0) for node in self._nodes()))

    def width(self, threads: int, gpu: bool) -> int:
        """How many jobs fit at once, as the cluster is now."""
        cpus = sum(int(node.get("CPU", 0)) // threads for node in self._nodes())
        return max(self.gpus() if gpu else cpus, 1)

    def _submit(self, job: Job, memory: int) -> Any:
        """Asks for no more than the largest node has, or Ray would wait for ever."""
        gpus = int(job.device != "cpu")
        largest = max(self._nodes(), key=lambda n: (n.get("GPU", 0) >= gpus, n.get("CPU", 0)))
        options = {
            "num_cpus": min(job.threads, max(int(largest.get("CPU", 0)), 1)),
            "memory": min(memory, int(largest.get("memory", 0))),
        }
        task = self._remote[gpus].options(max_retries=_RETRIES, **options)
        return task.remote(self._token, self._parts, job)

    def run(
        self, jobs: Iterator[Job], known: int, threads: int, memory: int, gpu: bool
    ) -> Iterator[Run]:
        """Runs as they finish. Ray repeats a job whose worker or node dies.

        An autoscaler adds machines for waiting tasks. So the first `known` jobs are submitted at
        once, and a search, which draws each job from the results so far, keeps one waiting.
        """
        ray = self._ray
        running: dict[Any, Job] = {}
        try:
            while True:
                wanted = max(self.width(threads, gpu) + 1, min(known, _MOST_SUBMITTED))
                while len(running) < wanted and (job := next(jobs, None)) is not None:
                    running[self._submit(job, memory)] = job
                if not running:
                    return
                (ready,), _ = ray.wait(list(running))
                finished = running.pop(ready)
                try:
                    run = ray.get(ready)
                except ray.exceptions.RayError as error:
                    run = lost(
                        finished, f"lost on the cluster: {str(error).strip().splitlines()[-1]}"
                    )
                yield run
        finally:
            for reference in running:
                ray.cancel(reference, force=True)

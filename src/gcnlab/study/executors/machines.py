"""Choosing an executor and a device from the options `jobs`, `ray` and `device`."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec

import torch

from gcnlab.errors import InputError
from gcnlab.study.executors.cuda import CudaExecutor
from gcnlab.study.executors.executor import Executor
from gcnlab.study.executors.gpu_check import Gpu, GpuCheck, check_gpu
from gcnlab.study.executors.process import ProcessExecutor
from gcnlab.study.executors.torchrun import TorchrunExecutor
from gcnlab.study.trainer import Trainer
from gcnlab.training.distributed import get_world


@dataclass(frozen=True)
class Machines:
    """Where a study runs. Only the device type and torchrun's world size can change a result."""

    jobs: int | None = None
    ray: str | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs must be 1 or more, not {self.jobs}")
        if self.jobs is not None and self.ray is not None:
            raise InputError("jobs cannot act with ray: the cluster's size sets how many runs go")
        if (self.jobs or self.ray) and get_world().size > 1:
            raise InputError("neither jobs nor ray can act under torchrun, which shares each run")
        if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", self.device):
            raise InputError(f"the device must be auto, cpu, cuda or cuda:N, not {self.device!r}")
        if ":" in self.device and (self.ray or get_world().size > 1):
            raise InputError("Ray and torchrun deal out the GPUs themselves; use the device cuda")

    @contextmanager
    def start(self, trainer: Trainer, note: Callable[[str], None]) -> Iterator[Executor]:
        """Start the executor that the options ask for. `note` is told of a fallback to the CPU."""
        if self.ray is not None:
            if find_spec("ray") is None:
                raise InputError(
                    "--ray needs Ray: install gcnlab with its `ray` extra, on Python 3.14"
                )
            from gcnlab.study.executors import ray

            with ray.connected(self.ray):
                gpu = self._choose_gpu(ray.count_gpus, ray.check_gpus, note)
                yield ray.RayExecutor(trainer, gpu)
            return
        gpu = self._choose_gpu(_count_local_gpus, _check_local_gpus, note)
        if get_world().size > 1:
            yield TorchrunExecutor(trainer, gpu)
        elif gpu:
            yield CudaExecutor(trainer, gpu, self.jobs)
        else:
            yield ProcessExecutor(trainer, self.jobs)

    def _choose_gpu(
        self,
        count_gpus: Callable[[], int],
        check_gpus: Callable[[str], list[GpuCheck]],
        note: Callable[[str], None],
    ) -> Gpu | None:
        """The GPU to train on, once it has passed a check, or None for the CPU."""
        if self.device == "cpu":  # without initialising CUDA
            return None
        count = count_gpus()
        if self.device == "auto" and not count:
            return None
        device = torch.device("cuda" if self.device == "auto" else self.device)
        if max(device.index or 0, get_world().local_size - 1) >= count:
            found = f"{count} GPU{'s' * (count != 1)}"
            why = "" if self.ray or torch.version.cuda else ", as this is a CPU build of torch"
            each = " for each process" if get_world().size > 1 else ""
            raise InputError(f"there is no {device}{each}: found {found}{why}")
        checks = check_gpus(str(device))
        problem = next((check.problem for check in checks if check.problem), None)
        if problem is None:
            return Gpu(device, min(check.memory for check in checks))
        if self.device != "auto":
            raise InputError(f"{problem}; --device cpu trains without it")
        note(f"training on the CPU, because {problem}")
        return None


def _count_local_gpus() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _check_local_gpus(device: str) -> list[GpuCheck]:
    return get_world().all_gather(check_gpu(device))

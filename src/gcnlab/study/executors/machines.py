"""Where a study's runs go."""

import re
from dataclasses import dataclass

import torch

from gcnlab.errors import InputError
from gcnlab.training.distributed import get_world


@dataclass(frozen=True)
class Machines:
    """Only the kind of device, and the size of a `torchrun` world, can change a result."""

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

    def choose_device(self, gpus: int) -> torch.device:
        """For a device other than the CPU. `gpus` is how many there are where the runs go."""
        if self.device == "auto" and not gpus:
            return torch.device("cpu")
        device = torch.device("cuda" if self.device == "auto" else self.device)
        if max(device.index or 0, get_world().local_size - 1) >= gpus:
            found = f"{gpus} GPU{'s' * (gpus != 1)}"
            why = "" if self.ray or torch.version.cuda else ", as this is a CPU build of torch"
            each = " for each process" if get_world().size > 1 else ""
            raise InputError(f"there is no {device}{each}: found {found}{why}")
        return device

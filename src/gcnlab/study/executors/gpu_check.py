"""Trying a GPU before a study depends on it."""

from typing import NamedTuple

import torch

from gcnlab import ops
from gcnlab.study.isolation import isolated, local_device


class Gpu(NamedTuple):
    device: torch.device
    memory: int  # in bytes, of the smallest GPU that runs may go to


class GpuCheck(NamedTuple):
    problem: str | None  # why runs cannot use the GPU
    memory: int = 0  # in bytes


def check_gpu(name: str = "cuda") -> GpuCheck:
    """Run a torch kernel and a Triton kernel on a GPU of this machine.

    A listed GPU may be unusable: torch may have no code for it, and Triton needs a C compiler.
    """
    library = f"torch {torch.__version__}"
    try:
        device = local_device(name)
        with isolated(0, 1, device):
            ones = torch.ones(8, 8, device=device)
            (ones @ ones).sum().item()
            library = "Triton"
            ops.dropout(ones, 0.5).sum().item()
        return GpuCheck(None, torch.cuda.mem_get_info(device)[1])
    except Exception as error:  # drivers, compilers and their subprocesses raise all kinds
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        return GpuCheck(f"{library} cannot run on the GPU: {reason}")

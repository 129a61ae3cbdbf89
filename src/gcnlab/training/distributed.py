"""The processes that `torchrun` started to share one run. Without it, a world of one."""

import atexit
import os
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

import torch
from torch import distributed


@dataclass(frozen=True)
class World:
    rank: int = 0
    size: int = 1
    local_rank: int = 0  # among those on this machine
    local_size: int = 1

    @property
    def is_main(self) -> bool:
        """Whether this process makes the decisions, and stores and prints the results."""
        return self.rank == 0

    def broadcast[Value](self, value: Value, rank: int = 0) -> Value:
        """Return one rank's value on every rank. All must call this at the same point."""
        if self.size == 1:
            return value
        box = [value]
        distributed.broadcast_object_list(box, src=rank, device=torch.device("cpu"))
        return box[0]

    def all_gather[Value](self, value: Value) -> list[Value]:
        """Return every rank's value, in order. All must call this at the same point."""
        return [self.broadcast(value, rank) for rank in range(self.size)]


SINGLE_PROCESS = World()


@cache
def get_world() -> World:
    """Join `torchrun`'s process group. A script that made its own group gets a world of one."""
    launched = distributed.is_available() and distributed.is_torchelastic_launched()
    if not launched or os.environ["WORLD_SIZE"] == "1" or distributed.is_initialized():
        return SINGLE_PROCESS
    backends = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
    # The other ranks wait while rank 0 works alone; torchrun ends them all if one dies.
    distributed.init_process_group(backends, timeout=timedelta(days=7))
    atexit.register(distributed.destroy_process_group)
    names = "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"
    return World(*(int(os.environ[name]) for name in names))

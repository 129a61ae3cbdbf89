"""How much memory there is to be had."""

from functools import cache
from pathlib import Path

import psutil


def _container_limit() -> int:
    """psutil does not see it."""
    try:
        return int(Path("/sys/fs/cgroup/memory.max").read_text())
    except (OSError, ValueError):
        return 1 << 62


@cache
def total_memory() -> int:
    """In bytes. Unlike what is available, it is the same each time that a command is repeated."""
    return min(int(psutil.virtual_memory().total), _container_limit())


def available_memory() -> int:
    """In bytes."""
    unused = max(_container_limit() - int(psutil.Process().memory_info().rss), 0)
    return min(int(psutil.virtual_memory().available), unused)

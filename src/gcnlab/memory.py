"""How much memory there is to be had."""

from pathlib import Path

import psutil


def available_memory() -> int:
    """In bytes."""
    available = int(psutil.virtual_memory().available)
    try:  # a container's limit, which psutil does not see
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
    except (OSError, ValueError):
        return available
    return min(available, max(limit - int(psutil.Process().memory_info().rss), 0))

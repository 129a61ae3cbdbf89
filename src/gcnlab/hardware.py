"""How much memory and how many cores this process may use.

Containers and SLURM set their limits on a cgroup: the process's own, or any above it.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")
# Each limit's file, with the file of the usage that counts against it: cgroup v2, and then v1.
_MEMORY_FILES = {
    "memory.max": "memory.current",
    "memory.high": "memory.current",
    "memory.limit_in_bytes": "memory.usage_in_bytes",
}


@cache
def total_memory() -> int:
    """The machine's memory or the tightest limit on it, in bytes.

    Unlike what is available, it is the same each time that a command is repeated.
    """
    import psutil

    limits = [limit for limit, _ in _memory_limits()]
    return min([int(psutil.virtual_memory().total), *limits])


def available_memory() -> int:
    """The memory that this process could still allocate, in bytes."""
    import psutil

    unused = [max(limit - used, 0) for limit, used in _memory_limits()]
    return min([int(psutil.virtual_memory().available), *unused])


def granted_cores() -> int:
    """The cores that the affinity mask and any CPU quota leave to this process."""
    is_masked = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if is_masked else os.cpu_count() or 1
    return min([cores, *cpu_quotas()])


def usable_cores() -> int:
    """The granted cores, or fewer if `OMP_NUM_THREADS` says so."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # a list if nested
    if asked.isdecimal() and int(asked) > 0:
        return min(int(asked), granted_cores())
    return granted_cores()


def cpu_quotas() -> Iterator[int]:
    """Each CPU quota that applies to this process, rounded up to whole cores."""
    for folder in _cgroups("cpu"):
        version_1 = _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        match _words(folder / "cpu.max") or version_1:
            case [quota, period] if quota.isdecimal():  # no quota is "max", or -1
                yield math.ceil(int(quota) / int(period))


def _memory_limits() -> Iterator[tuple[int, int]]:
    """Each limit that applies to this process, and how much of it is in use."""
    for folder in _cgroups("memory"):
        for limit_file, usage_file in _MEMORY_FILES.items():
            match _words(folder / limit_file):
                case [limit] if limit.isdecimal():
                    used = sum(map(int, _words(folder / usage_file)))
                    yield int(limit), max(used - _page_cache(folder), 0)


def _page_cache(folder: Path) -> int:
    """Cached files count as usage, but the kernel gives them up before it kills a process."""
    words = _words(folder / "memory.stat")
    sizes = dict(zip(words[::2], words[1::2], strict=True))
    prefix = "total_" if "total_active_file" in sizes else ""  # v1 counts child groups apart
    return sum(int(sizes.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of all above it, in cgroup v1 and v2."""
    own = {}  # the group's path, by the type of file system that shows it
    for line in _lines(_PROCESS / "cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers:
            own["cgroup2"] = PurePosixPath(path)
        elif controller in controllers.split(","):
            own["cgroup"] = PurePosixPath(path)

    for line in _lines(_PROCESS / "mountinfo"):
        fields = line.split()
        root, mount_point, system, options = fields[3], Path(fields[4]), fields[-3], fields[-1]
        if system not in own or (system == "cgroup" and controller not in options.split(",")):
            continue
        yield mount_point
        # A container mounts its own group as the top, so the path up to `root` is not there.
        if own[system].is_relative_to(root):
            folder = mount_point
            for name in own[system].relative_to(root).parts:
                folder /= name
                yield folder


def _lines(path: Path) -> list[str]:
    with suppress(OSError):  # not Linux, or no such limit
        return os.fsdecode(path.read_bytes()).splitlines()
    return []


def _words(path: Path) -> list[str]:
    return " ".join(_lines(path)).split()

"""Limits, read from cgroup trees laid out as the kernel shows them."""

from types import SimpleNamespace

import psutil
import pytest

from gcnlab import hardware

GB = 10**9


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Lays out cgroups on a machine with 64 cores, and 400 of its 500 GB free."""
    memory = SimpleNamespace(total=500 * GB, available=400 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(hardware.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(hardware, "_PROCESS", tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def lay_out(groups, mounts, files):
        lines = [
            f"30 20 0:26 {root} {tmp_path / folder} rw shared:4 - {system} cgroup rw,{options}"
            for folder, root, system, options in mounts
        ]
        for name, text in (files | {"cgroup": groups, "mountinfo": "\n".join(lines)}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    hardware.total_memory.cache_clear()
    yield lay_out
    hardware.total_memory.cache_clear()


def limits():
    return hardware.total_memory() / GB, hardware.available_memory() / GB, hardware.usable_cores()


def test_a_slurm_job_under_cgroup_v2_is_limited_above_its_own_group(machine):
    files = {
        "fs/slurm/memory.max": 300 * GB,
        "fs/slurm/other/memory.max": GB,
        "fs/slurm/job/memory.max": 16 * GB,
        "fs/slurm/job/memory.current": 10 * GB,
        "fs/slurm/job/memory.stat": f"anon {4 * GB}\nactive_file {GB}\ninactive_file {5 * GB}",
        "fs/slurm/job/cpu.max": "250000 100000",
        "fs/slurm/job/step/memory.max": "max",
        "fs/slurm/job/step/cpu.max": "max 100000",
    }
    machine("0::/slurm/job/step", [("fs", "/", "cgroup2", "nsdelegate")], files)
    assert limits() == (16, 12, 3)


def test_cgroup_v1_has_a_tree_for_each_controller(machine):
    files = {
        "m/memory.limit_in_bytes": 2**63 - 4096,
        "m/job/memory.limit_in_bytes": 8 * GB,
        "m/job/memory.usage_in_bytes": 5 * GB,
        "m/job/memory.stat": f"active_file 0\ntotal_active_file {GB}\ntotal_inactive_file {GB}",
        "c/cpu.cfs_quota_us": -1,
        "c/cpu.cfs_period_us": 100000,
        "c/batch/cpu.cfs_quota_us": 400000,
        "c/batch/cpu.cfs_period_us": 100000,
    }
    mounts = [("m", "/", "cgroup", "memory"), ("c", "/", "cgroup", "cpu,cpuacct")]
    machine("4:memory:/job/task\n3:cpuset:/x\n2:cpu,cpuacct:/batch\n0::/", mounts, files)
    assert limits() == (8, 5, 4)


def test_a_container_sees_its_own_group_as_the_top(machine):
    files = {"m/memory.limit_in_bytes": 2 * GB, "m/docker/abc/memory.limit_in_bytes": GB}
    machine("4:memory:/docker/abc", [("m", "/docker/abc", "cgroup", "memory")], files)
    assert limits() == (2, 2, 64)


def test_without_cgroups_the_machine_is_the_limit(machine):
    assert limits() == (500, 400, 64)


@pytest.mark.parametrize(
    ("asked", "cores"), [("3", 3), ("4,2", 4), ("900", 64), ("0", 64), ("", 64)]
)
def test_omp_num_threads_only_lowers_the_cores(machine, monkeypatch, asked, cores):
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert (hardware.usable_cores(), hardware.granted_cores()) == (cores, 64)

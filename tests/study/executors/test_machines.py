"""What the machine and the caller's settings may, and may not, do to a study."""

import sys

import pytest
import torch
from helpers import quick_study, scores

from gcnlab import InputError
from gcnlab.study.executors import cuda, executor, gpu_check, machines
from gcnlab.study.executors.gpu_check import GpuCheck, check_gpu


@pytest.fixture
def unusable_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(machines, "check_gpu", lambda _: GpuCheck("the card is too old"))


def test_auto_falls_back_to_the_cpu_and_says_why(unusable_gpu):
    study = quick_study()
    assert "training on the CPU, because the card is too old" in study.results.data["notes"]
    assert scores(study) == scores(quick_study(device="cpu"))


def test_a_gpu_that_was_asked_for_is_not_replaced(unusable_gpu):
    with pytest.raises(InputError, match="the card is too old; --device cpu"):
        quick_study(device="cuda")


def test_the_check_names_the_library_that_failed(monkeypatch):
    def no_compiler(*_):
        raise RuntimeError("Failed to find C compiler.\nmore")

    monkeypatch.setattr(gpu_check, "local_device", lambda _: torch.device("cpu"))
    monkeypatch.setattr(gpu_check.ops, "dropout", no_compiler)
    assert check_gpu().problem == "Triton cannot run on the GPU: Failed to find C compiler."


def test_gpu_runs_are_sized_by_the_smallest_gpu(monkeypatch):
    checks = [GpuCheck(None, 80 << 30), GpuCheck(None, 16 << 30)]
    monkeypatch.setattr(machines, "_count_local_gpus", lambda: 2)
    monkeypatch.setattr(machines, "_check_local_gpus", lambda _: checks)
    monkeypatch.setattr(executor, "total_memory", lambda: 500 << 30)
    with machines.Machines().start(None, print) as started:
        assert started.device.type == "cuda"
        assert started.memory_limit() == 16 << 30


def test_the_cuda_executor_starts_as_many_streams_as_fit_in_free_memory(monkeypatch):
    def on_streams(trainer, jobs, count, device):
        raise SystemExit(f"{count} streams on {device}")

    monkeypatch.setattr(machines, "_count_local_gpus", lambda: 2)
    monkeypatch.setattr(machines, "check_gpu", lambda _: GpuCheck(None, 16 << 30))
    monkeypatch.setattr(executor, "memory_for", lambda *_: 1 << 30)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (7 << 29, 16 << 30))
    monkeypatch.setattr(cuda, "run_on_streams", on_streams)
    with pytest.raises(SystemExit, match="3 streams on cuda:1"):
        quick_study(device="cuda:1", jobs=None, runs=8)


def test_a_missing_ray_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match="--ray needs Ray"):
        quick_study(ray="local", jobs=None)


def precisions():
    return [
        library.matmul.fp32_precision for library in (torch.backends.cuda, torch.backends.mkldnn)
    ]


@pytest.mark.parametrize("form", ["older", "newer"])
def test_a_callers_matmul_precision_stays_out_of_runs_and_comes_back(form):
    seen = []

    def model(features, classes):
        seen.append([torch.get_float32_matmul_precision(), *precisions()])
        return torch.nn.Linear(features, classes)

    usual = precisions()
    try:
        if form == "older":
            torch.set_float32_matmul_precision("medium")
        else:
            torch.backends.cuda.matmul.fp32_precision = "tf32"
            torch.backends.mkldnn.matmul.fp32_precision = "bf16"
        quick_study({"mine": model})
        assert seen and all(found == ["highest", "ieee", "ieee"] for found in seen)
        assert precisions() == ["tf32", "bf16"]
        assert form == "newer" or torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
        torch.backends.cuda.matmul.fp32_precision, torch.backends.mkldnn.matmul.fp32_precision = (
            usual
        )

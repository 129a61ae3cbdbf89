"""What the machine and the caller's settings may, and may not, do to a study."""

import pytest
import torch
from helpers import quick_study, scores

from gcnlab import InputError
from gcnlab.study import experiment
from gcnlab.study.executors import gpu_check
from gcnlab.study.executors.gpu_check import GpuCheck, check_gpu


@pytest.fixture
def unusable_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(experiment, "check_gpu", lambda _: GpuCheck("the card is too old"))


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
    class Cluster:
        def gpus(self):
            return 2

        def room(self):
            return 500 << 30

        def check_gpus(self):
            return [GpuCheck(None, 80 << 30), GpuCheck(None, 16 << 30)]

    def stop_with_room(own):
        raise SystemExit(room(own))

    room = experiment.Experiment.room
    monkeypatch.setattr(experiment.Experiment, "_cluster", Cluster())
    monkeypatch.setattr(experiment.Experiment, "room", stop_with_room)
    with pytest.raises(SystemExit, match=str(16 << 30)):
        quick_study(ray="auto", jobs=None)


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

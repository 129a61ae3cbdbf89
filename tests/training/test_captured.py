"""The logic around CUDA graphs, on the CPU. tests/gpu checks the capture itself."""

import time
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from helpers import TINY, quick_study

from gcnlab.study import trainer
from gcnlab.study.executors import cuda, process
from gcnlab.training import checkpoint


class CpuStream:
    replays = 0

    def __init__(self, device, turn):
        self.device, self.turn = device, turn

    @contextmanager
    def entered(self):
        with self.turn:
            yield

    def capture(self, work):
        self.work = work

    def replay(self, times):
        for _ in range(times):
            self.work()
        CpuStream.replays += times
        self.turn.release()
        time.sleep(0.001)
        self.turn.acquire()


@pytest.fixture
def use_streams(monkeypatch):
    def run(self, jobs, samples):
        return cuda.run_on_streams(self.trainer, jobs, 3, torch.device("cpu"))

    def begin():
        monkeypatch.setattr(cuda, "RunStream", CpuStream)
        monkeypatch.setattr(CpuStream, "replays", 0)
        monkeypatch.setattr(process.ProcessExecutor, "run", run)

    return begin


BASE = {"dropout": 0, "epochs": 70, "patience": 8, "lr": 0.1}


def outcome(study):
    return {
        row.name: (
            row.scores,
            study.curves(row.name).to_numpy(),
            study.best(row.name).predict(TINY).to_numpy(),
        )
        for row in study.results.variants
    }


def test_stretches_of_epochs_on_streams_give_the_plain_result(use_streams):
    variants = ["norm=batch", "stop=window", "stop=loss", "norm=neighborhood", "patience=0"]
    plain = outcome(quick_study(variants, base=BASE))
    use_streams()
    random = torch.get_rng_state()
    concurrent = quick_study(variants, base=BASE)
    assert CpuStream.replays > 300 and torch.equal(random, torch.get_rng_state())
    np.testing.assert_equal(outcome(concurrent), plain)


def test_an_interrupted_run_resumes_from_the_end_of_a_stretch(use_streams, tmp_path, monkeypatch):
    options = {"base": BASE | {"patience": 0}, "runs": 1}
    whole, seen = outcome(quick_study(**options)), []

    def interrupt(progress):
        seen.append(progress.epochs)
        if len(seen) == 40:
            raise KeyboardInterrupt

    use_streams()
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    monkeypatch.setattr(trainer, "_is_pruned", lambda job, progress, *_: interrupt(progress))
    with pytest.raises(KeyboardInterrupt):
        quick_study(out=tmp_path / "s", **options)
    np.testing.assert_equal(outcome(quick_study(out=tmp_path / "s", **options)), whole)
    assert seen[40] == 27

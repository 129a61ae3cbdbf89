import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TINY, pyg, quick_study, scores

import gcnlab
from gcnlab.study import trainer
from gcnlab.study.executors.gpu_check import check_gpu
from gcnlab.training import checkpoint, cuda_streams, loop

pytestmark = pytest.mark.usefixtures("cuda")

VARIANTS = [
    "residual=add",
    "aggregate=cosine",
    "aggregate=gat,heads=2,attention_dropout=0.2",
    "aggregate=gatv2",
    "aggregate=sage,input_dropout=0.2",
    "norm=batch",
    "norm=neighborhood",
    "norm=graph,clip=0.5",
    "layers=3,input_linear=true,output_linear=true,residual=initial,lambda=0.5",
    "stop=window,patience=3",
    "stop=loss,patience=2,lr=0.2",
]
LONG = {"epochs": 60, "patience": 20}


def curves(study):
    return {row.name: study.curves(row.name).to_numpy() for row in study.results.variants}


@pytest.mark.parametrize("variant", [*VARIANTS, "batch_size=64", "edge_dropout=0.0001"])
def test_training_without_dropout_follows_the_cpu(variant):
    base = gcnlab.Spec(hidden=8, dropout=0, epochs=6).but(**parsed(variant))
    base = base.where_acting(attention_dropout=0, input_dropout=0)
    options = {"runs": 1, "controls": False, "progress": False}
    gpu, cpu = (gcnlab.compare(TINY, base, [], device=d, **options) for d in ("auto", "cpu"))
    assert (gpu.results.data["device"], cpu.results.data["device"]) == ("cuda", "cpu")
    assert gpu["baseline"].mean is not None, gpu["baseline"].flags
    for name in ("train_loss", "valid_loss", "gradient_norm"):
        np.testing.assert_allclose(gpu.curves()[name], cpu.curves()[name], rtol=2e-2)
    assert gpu["baseline"].runs != cpu["baseline"].runs


def parsed(text):
    from gcnlab.spec.text import parse_changes

    return parse_changes(text)


@pytest.mark.parametrize("variants", [VARIANTS[0::3], VARIANTS[1::3], VARIANTS[2::3]])
def test_captured_epochs_on_streams_equal_plain_ones_bit_for_bit(variants, monkeypatch):
    random = torch.get_rng_state(), torch.cuda.get_rng_state()
    concurrent = quick_study(variants, base=LONG, runs=3, jobs=4)
    assert all(map(torch.equal, random, (torch.get_rng_state(), torch.cuda.get_rng_state())))
    assert all(row.mean is not None for row in concurrent.results.variants), concurrent

    def replay(stream, times):
        for _ in range(times):
            stream.work()

    monkeypatch.setattr(
        cuda_streams.RunStream, "capture", lambda stream, work: setattr(stream, "work", work)
    )
    monkeypatch.setattr(cuda_streams.RunStream, "replay", replay)
    plain = quick_study(variants, base=LONG, runs=3, jobs=1)
    assert scores(concurrent) == scores(plain)
    np.testing.assert_equal(curves(concurrent), curves(plain))


def test_the_best_epochs_weights_are_kept_and_score_on_the_cpu():
    study = quick_study(["norm=batch"], base=LONG | {"lr": 0.1}, runs=1, controls=True)
    data = gcnlab.load(TINY)
    split = data.split(0, 0)
    for name in ("baseline", "norm=batch"):
        assert study[name].valid_mean == study.curves(name)["valid_score"].max()
        predicted = study.best(name).predict(TINY)["prediction"].astype(int).to_numpy()
        right = predicted[split.test] == data.target.values[split.test]
        assert right.mean() == pytest.approx(study[name].mean)


@pytest.mark.parametrize("captured", [True, False])
def test_a_run_resumes_from_its_checkpoint(captured, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CAPTURE_BELOW", loop.CAPTURE_BELOW * captured)
    options = {"base": {"epochs": 70, "patience": 0}, "runs": 1}
    whole, seen = quick_study(**options), []
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)

    def interrupt(progress):
        seen.append(progress.epochs)
        if len(seen) == 40:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "_is_pruned", lambda job, progress, *_: interrupt(progress))
    with pytest.raises(KeyboardInterrupt):
        quick_study(out=tmp_path / "s", **options)
    resumed = quick_study(out=tmp_path / "s", **options)
    assert seen[40] > 20
    np.testing.assert_equal(curves(resumed), curves(whole))


def test_a_users_model_trains_there_and_a_divergence_fails_alone():
    variants = {"mine": lambda inputs, outputs: pyg.GCN(inputs, 8, 2, outputs), "wild": "lr=1e30"}
    study = quick_study(variants, base=LONG, jobs=3)
    assert min(study["mine"].mean, study["baseline"].mean) > 0.6
    assert study["wild"].mean is None and "diverged" in " ".join(study["wild"].flags)


def test_sparse_features_reach_the_published_accuracy(real_data):
    real_data("planetoid/Cora")
    study = gcnlab.compare(
        "cora", variants=[], preset="kipf2017", runs=10, controls=False, progress=False
    )
    assert study["baseline"].mean > 0.805


def test_a_working_gpu_passes_its_check(cuda):
    assert check_gpu() == (None, torch.cuda.mem_get_info(cuda)[1])


def test_without_a_c_compiler_a_study_trains_on_the_cpu(cuda, tmp_path):
    code = "import helpers; helpers.quick_study(progress=True)"
    no_compiler = {"CC": str(tmp_path / "absent"), "TRITON_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[1],
        env=os.environ | no_compiler,
        stderr=subprocess.STDOUT,
    )
    assert b"training on the CPU, because Triton cannot run on the GPU" in printed


def test_a_callers_tf32_changes_no_run(cuda):
    usual = quick_study(base={"hidden": 64}).curves("baseline")
    torch.set_float32_matmul_precision("high")
    try:
        assert quick_study(base={"hidden": 64}).curves("baseline").equals(usual)
    finally:
        torch.set_float32_matmul_precision("highest")

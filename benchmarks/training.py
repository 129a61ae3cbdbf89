"""Whole studies of a small GCN, and training steps of wide ones, against PyG.

python benchmarks/training.py [study] [examples] [steps]

`examples` is the study with PyG as in its examples too, which takes five minutes more.
"""

import argparse
import multiprocessing
import statistics
import time
from functools import partial

import torch
from harness import print_machine, race, report, require_same, warmed
from peers import CACHED_GRAPHS, Training

import gcnlab
from gcnlab.hardware import usable_cores
from gcnlab.metrics import METRICS
from gcnlab.problems.inputs import Inputs
from gcnlab.problems.nodes.task import NodeTask
from gcnlab.training.loop import stepper_for

RUNS = 20
SMALL = gcnlab.Spec(hidden=16, row_normalize=True, input_dropout=0.5, epochs=200, patience=0)


def our_stepper(data, spec):
    model = gcnlab.Model(spec, data.num_features, len(data.target.names))
    if hasattr(data.features, "indptr"):
        model.expect_sparse_features()
    task = NodeTask(Inputs(data), data.split(0, 0), model, spec, METRICS["accuracy"])
    return model, stepper_for(model, task, spec)


def require_same_training(data, spec, **peer_options):
    """Without dropout and from the same weights, both sides must have the same losses."""
    spec = spec.but(dropout=0, input_dropout=0)
    model, stepper = our_stepper(data, spec)
    peer = Training(data, spec, **peer_options).start()
    peer.model.copy_weights(model)
    require_same(
        [torch.tensor([stepper.step()[0] for _ in range(3)])],
        [torch.tensor([peer.step() for _ in range(3)])],
        5e-3,
    )


_in_worker = {}


def _start_worker():
    torch.set_num_threads(1)
    data = gcnlab.load("cora")
    for form in CACHED_GRAPHS:
        _in_worker[form] = Training(data, SMALL, sparse=True, cached_as=form)


def _run_in_worker(form, seed):
    return _in_worker[form].run(seed)


def study(with_examples=False):
    data, scores = gcnlab.load("cora"), {}
    print(f"\nCora, 2 x 16, 200 epochs with validation, {RUNS} runs")
    require_same_training(data, SMALL)
    for form in CACHED_GRAPHS:
        require_same_training(data, SMALL, sparse=True, cached_as=form)

    def ours():
        options = {"runs": RUNS, "controls": False, "progress": False}
        scores["gcnlab"] = gcnlab.compare(data, SMALL, [], **options)["baseline"].scores

    with multiprocessing.get_context("spawn").Pool(usable_cores(), _start_worker) as pool:

        def best(form, runs=RUNS):
            jobs = [(form, seed) for seed in range(runs)]
            scores["PyG at its best"] = pool.starmap(_run_in_worker, jobs, chunksize=1)

        forms = race(warmed({form: partial(best, form, 2) for form in CACHED_GRAPHS}), rounds=1)
        form = min(forms, key=forms.get)
        ours()
        times = race({"gcnlab": ours, f"PyG at its best ({form})": lambda: best(form)}, rounds=3)

    if with_examples:
        example = Training(data, SMALL)
        example.start().step()
        started = time.perf_counter()
        scores["PyG as in its examples"] = [example.run(seed) for seed in range(RUNS)]
        times["PyG as in its examples"] = time.perf_counter() - started
    report("the study", times)
    means = {name: statistics.fmean(values) for name, values in scores.items()}
    print("  test accuracy:", ", ".join(f"{name} {100 * mean:.1f}" for name, mean in means.items()))
    if max(means.values()) - min(means.values()) > 0.01:
        raise SystemExit("the accuracies differ by more than a point")


def steps():
    for name in ("cora", "minesweeper"):
        data, spec = gcnlab.load(name), gcnlab.preset("luo2024", name)
        sparse = data.num_features > 100
        setups = {f"PyG, {form}": {"sparse": sparse, "cached_as": form} for form in CACHED_GRAPHS}
        setups["PyG, compiled"] = {"cached_as": "edge_index", "compiled": True}
        for options in setups.values():
            require_same_training(data, spec, **options)
        torch.compiler.reset()
        calls = {label: Training(data, spec, **setups[label]).start().step for label in setups}
        print(f"\n{name}, {spec.layers} x {spec.hidden}, norm={spec.norm}")
        report(
            "a training step",
            race(warmed({"gcnlab": our_stepper(data, spec)[1].step} | calls), 7, 5),
        )


if __name__ == "__main__":
    benchmarks = {"study": study, "examples": partial(study, True), "steps": steps}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["study", "steps"])
    parts = parser.parse_args().parts
    print_machine()
    for part in parts:
        benchmarks[part]()

"""A large generated graph through compare, export and predict: time and peak memory.

python benchmarks/scale.py [NODES ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time

import gcnlab
from gcnlab.metrics import METRICS
from gcnlab.problems.registry import learner_for
from gcnlab.training.stepper import Stepper

# What the largest graph switches to on a machine of up to 24 GB, and smaller ones are told.
BATCHES = {"batch_size": 1024, "epochs": 10, "patience": 2}


def command(*arguments):
    """One job at a time, so that the process's memory is all there is."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "gcnlab", *arguments], stdout=-1) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments[0]} failed")
    seconds, gigabytes = time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9
    print(f"  {arguments[0]:<10}{seconds:>8.0f} s{gigabytes:>8.1f} GB", flush=True)
    return printed


def sampling_share(name):
    """Of an epoch's training: choosing neighbours, and that with gathering their features."""
    data, spec = gcnlab.load(name), gcnlab.Spec(**BATCHES)
    problem, spent = learner_for(data), {}
    model = problem.build(spec, 0)
    task = problem.task(model, spec, data.split(0, 0), METRICS["accuracy"])

    def timed(owner, method):
        call, spent[method] = getattr(owner, method), 0.0

        def wrapper(*given):
            started = time.perf_counter()
            result = call(*given)
            spent[method] += time.perf_counter() - started
            return result

        setattr(owner, method, wrapper)

    stepper = Stepper(model, task, spec)
    timed(task.batches._sampler, "field"), timed(task.batches, "sample"), timed(stepper, "step")
    stepper.step()
    shares = spent["field"] / spent["step"], spent["sample"] / spent["step"]
    print(
        "  an epoch  {:>8.1f} s: sampling {:.0%}, with the features {:.0%}".format(
            spent["step"], *shares
        )
    )


for nodes in sys.argv[1:] or ["250000", "2500000"]:
    name = f"generated:nodes={nodes},degree=48,features=100"
    print(name, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        settings = [f"--set={key}={value}" for key, value in BATCHES.items()]
        settings *= int(nodes) < 2_500_000
        study = ["--try=layers=1", "--runs=1", "--jobs=1", "--device=cpu", f"--out={folder}/s"]
        for row in json.loads(command("compare", name, *settings, *study, "--json"))["variants"]:
            print(f"    {row['name']:<20}{100 * row['mean']:>6.1f}{row['seconds']:>8.0f} s")
        command("export", f"{folder}/s", f"--out={folder}/model.gcnlab")
        command("predict", f"{folder}/model.gcnlab", name, f"--out={folder}/scores.csv")
    sampling_share(name)

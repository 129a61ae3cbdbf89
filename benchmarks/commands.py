"""Every command and every public call on a user's tables, each beside a floor.

python benchmarks/commands.py [NODES ...]

A floor is work that no program could avoid. A cold command has no compiled kernels yet.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import gcnlab
from gcnlab.hardware import usable_cores

TABLES = {"nodes": "users.csv", "edges": "follows.csv"}
BASE, VARIANTS = "hidden=100,epochs=30", ["residual=add", "norm=neighborhood", "layers=5"]
READ = "import pandas as pd; users = pd.read_csv('users.csv'); pd.read_csv('follows.csv')"
WRITE = "; users.iloc[:, :4].to_csv('floor.csv')"


def seconds(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    options = {"env": os.environ | environment, "check": True, "capture_output": True}
    return seconds(partial(subprocess.run, command, **options))


def write_tables(nodes):
    data = gcnlab.load(f"generated:nodes={nodes},features=7,classes=3")
    ids = np.char.add("u", np.arange(nodes).astype(str))
    users = pd.DataFrame(data.features.round(3)).add_prefix("x")
    users = users.assign(city=np.array(["Oslo", "Lima", "Pune"])[data.features[:, :3].argmax(1)])
    users.assign(user=ids, plan=data.target.values).to_csv(TABLES["nodes"], index=False)
    ends = ids[data.edge_index[:, data.edge_index[0] < data.edge_index[1]]]
    pd.DataFrame({"source": ends[0], "target": ends[1]}).to_csv(TABLES["edges"], index=False)
    print(f"\n{nodes:,} nodes, {ends.shape[1]:,} edges")


def training_seconds(folder):
    runs = [json.loads(file.read_text()) for file in Path(folder).glob("runs/*/run.json")]
    return sum(run["seconds"] * run["threads"] for run in runs) / usable_cores()


def commands(cold):
    tables = [f"--{name}={file}" for name, file in TABLES.items()]
    study = [
        *tables,
        "--label=plan",
        f"--set={BASE}",
        *(f"--try={v}" for v in VARIANTS),
        "--runs=2",
    ]
    floors = {
        "Python": python("-c", "pass"),
        "torch": python("-c", "import torch"),
        "read": python("-c", READ),
        "torch, read, write": python("-c", f"import torch; {READ}{WRITE}"),
    }
    lines = [
        ("--help", [], "Python"),
        ("keys", [], "Python"),
        ("reproduce", [], "Python"),
        ("check", [*tables, "--label=plan"], "read"),
        ("compare", [*study, "--out=study"], "torch, read, runs"),
        ("compare", ["study/study.toml"], "torch, read, write"),
        ("show", ["study"], "Python"),
        ("report", ["study"], "Python"),
        ("diagnose", ["study"], "torch, read, write"),
        ("export", ["study"], "torch"),
        ("predict", ["model.gcnlab", *tables, "--out=scores.csv"], "torch, read, write"),
    ]
    print(f"  {'command':<28}{'seconds':>8}{'floor':>8}")
    for name, arguments, floor in lines:
        spent = python("-m", "gcnlab", name, *arguments)
        if floor not in floors:
            floors[floor] = floors["torch, read, write"] + training_seconds("study")
        title = name + ", all runs stored" * (arguments == ["study/study.toml"])
        print(f"  {title:<28}{spent:>8.2f}{floors[floor]:>8.2f}  {floor}", flush=True)
    if cold:
        for name, arguments, _ in (lines[4], lines[-1]):
            fresh = [argument.replace("=study", "=cold") for argument in arguments]
            spent = python("-m", "gcnlab", name, *fresh, NUMBA_CACHE_DIR=f"kernels-{name}")
            print(f"  {name + ', cold':<28}{spent:>8.2f}", flush=True)


def calls():
    data, study = gcnlab.load(**TABLES, label="plan"), gcnlab.open_study("study")
    model = study.best()
    options = {"runs": 2, "progress": False}
    timed = {
        "pandas.read_csv, the floor": lambda: [*map(pd.read_csv, TABLES.values())],
        "load": lambda: gcnlab.load(**TABLES, label="plan"),
        "check": lambda: gcnlab.check(data),
        "Graph, with its adjacency": lambda: gcnlab.Graph(data.edge_index).adjacency(
            "symmetric", 1
        ),
        "compare, all runs stored": lambda: gcnlab.compare(
            data, BASE, VARIANTS, out="study", **options
        ),
        "smoke": lambda: gcnlab.smoke(data, BASE, VARIANTS),
        "open_study, table, curves": lambda: (gcnlab.open_study("study").table(), study.curves()),
        "Study.report": lambda: study.report("report.html"),
        "Study.best, save": lambda: study.best().save("model.gcnlab"),
        "load_model": lambda: gcnlab.load_model("model.gcnlab"),
        "predict, loaded data": lambda: model.predict(data),
        "predict, 10 nodes": lambda: model.predict(data, only=data.ids[:10]),
        "diagnose, a module": lambda: gcnlab.diagnose(model.module, data),
    }
    print(f"  {'call':<28}{'first':>8}{'again':>8}")
    for name, call in timed.items():
        print(f"  {name:<28}{seconds(call):>8.3f}{seconds(call):>8.3f}", flush=True)


def demo():
    """With an empty cache each time, so that no stored run is reused."""
    for number, title in enumerate(("the demo, cold", "the demo")):
        spent = python(
            "-m", "gcnlab", "compare", NUMBA_CACHE_DIR="kernels", GCNLAB_CACHE=f"{number}"
        )
        print(f"  {title:<28}{spent:>8.2f}", flush=True)


if __name__ == "__main__":
    for place, nodes in enumerate(map(int, sys.argv[1:] or ["2000", "100000"])):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            if place == 0:
                demo()
            write_tables(nodes)
            commands(cold=place == 0)
            calls()

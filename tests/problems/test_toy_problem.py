"""A new kind of problem needs one file and one registration."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gcnlab.cli.app import app
from gcnlab.errors import InputError
from gcnlab.problems.registry import PROBLEMS

TOY = Path(__file__).with_name("toy_problem.py")


def test_it_works_from_compare_to_predict(tmp_path, monkeypatch, capsys):
    random = np.random.default_rng(0)
    mood, ends = random.normal(size=100), random.integers(100, size=(2, 400))
    edges = pd.DataFrame({"source": ends[0], "target": ends[1], "sign": np.sign(mood[ends].sum(0))})
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"id": range(100), "mood": mood}).to_csv("n.csv", index=False)
    edges.to_csv("e.csv", index=False)

    def run(line):
        assert not app(line.split(), standalone_mode=False)
        return capsys.readouterr().out

    tables = "--nodes n.csv --edges e.csv"
    try:
        options = f"--task signs --plugin {TOY} --runs 2 --jobs 1 --set epochs=60 --out s --json"
        rows = json.loads(run(f"compare {tables} {options}"))["variants"]
        assert {row["name"]: row["mean"] for row in rows}["residual=add"] > 0.9
        run(f"export s --plugin {TOY} --out m.gcnlab")
        run(f"predict m.gcnlab {tables} --plugin {TOY} --out signs.csv")
    finally:
        PROBLEMS.pop("signs", None)
    predicted = pd.read_csv("signs.csv")["sign"] == "plus"
    assert np.mean(predicted == (edges["sign"] > 0)) > 0.9
    with pytest.raises(InputError, match="kind 'signs'; name its file with --plugin"):
        run(f"predict m.gcnlab {tables}")

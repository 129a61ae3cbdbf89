from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

import gcnlab
from gcnlab.metrics import choose_metric
from gcnlab.problems.registry import PROBLEMS, learner_for
from gcnlab.training import train


@pytest.fixture
def tables():
    """120 users who join over time, and 1,500 calls, mostly to friends on the same plan."""
    random, count = np.random.default_rng(0), 120
    plan, joined = random.integers(2, size=count), np.arange(count) * 4
    ids = np.array([f"u{number}" for number in random.permutation(count)], object)
    calls = []
    for time in np.sort(random.integers(20, 500, 1500)):
        present = np.flatnonzero(joined <= time)
        caller = present[-1] if random.random() < 0.15 else random.choice(present)
        near = present[(plan[present] == plan[caller]) & (abs(present - caller) < 10)]
        pool = near if len(near) > 1 and random.random() < 0.9 else present
        calls.append((ids[caller], ids[random.choice(pool[pool != caller])], time))
    nodes = {
        "user": ids,
        "spend": (plan + random.normal(size=count)).round(2),
        "city": random.choice(["Oslo", "Lima"], count),
        "plan": np.array(["basic", "pro"])[plan],
    }
    edges = pd.DataFrame(calls, columns=["from", "to", "at"])
    edges["minutes"] = random.integers(1, 9, len(edges))
    return pd.DataFrame(nodes), edges


@pytest.fixture
def fit():
    """Trains briefly, and gives the model with its test items and outputs."""

    def run(data, metric=None, **changes):
        spec = PROBLEMS[data.kind].baseline().but(**{"hidden": 8, "epochs": 2} | changes)
        problem, split = learner_for(data), data.split(0, 0)
        chosen = choose_metric(metric, data.target.kind, data.target.values[split.train])
        torch.manual_seed(0)
        model = problem.build(spec, seed=0)
        task = problem.task(model, spec, split, chosen)
        train(model, task, spec)
        with torch.no_grad():
            task.freeze(model)
            outputs = problem.test_outputs(model, spec, split)
        labels = data.target.values[split.test]
        log = pd.DataFrame(problem.test_log(split.test, labels, outputs))
        return SimpleNamespace(**locals())

    return run


@pytest.fixture
def study():
    def run(base, variants=(), **options):
        options = {"runs": 1, "controls": False, "progress": False, "jobs": 1} | options
        return gcnlab.compare(None, {"hidden": 8, "epochs": 3} | base, variants, **options)

    return run

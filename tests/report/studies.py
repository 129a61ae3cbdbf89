"""Stored studies made by hand, so that any case can be had without training."""

import numpy as np

import gcnlab.problems.registry  # noqa: F401 - registers the controls
from gcnlab.methods.method import METHODS
from gcnlab.spec.plan import Plan
from gcnlab.store import Effect, Results, Row, StudyFolder
from gcnlab.store.diagnosis import (
    DegreeBucket,
    DegreeReadings,
    Diagnosis,
    Finding,
    LayerReadings,
    Profile,
)
from gcnlab.store.results import CHOSEN

AWKWARD = [
    "<script>alert(1)</script>",
    "a_b%$x$",
    "a|b",
    "=cmd",
    "残差连接 图卷积",
    "\"'&amp;\\{#}~^",
]
COMMAND = "gcnlab compare cora --set layers=8 --try"
INTERVALS = {
    "better": [0.01, 0.05],
    "worse": [-0.06, -0.02],
    "equivalent": [-0.004, 0.006],
    "cannot tell": [-0.02, 0.03],
    "no gain": [-0.03, 0.005],
}


def row(name, verdict=None, role="variant", **fields):
    """A row whose figures agree with its verdict."""
    interval = INTERVALS.get(verdict)
    difference = interval and sum(interval) / 2
    mean = None if verdict == "failed" else 0.8 + (difference or 0)
    plain = {
        "spec": None if name in ("majority", "label-propagation") else {},
        "description": METHODS[name].description if name in METHODS else "",
        "runs": [],
        "scores": [],
        "parameters": 23_063,
        "seconds": 0.2,
        "mean": mean,
        "std": mean and 0.01,
        "valid_mean": mean,
        "baseline": None if role == "baseline" else "baseline",
        "difference": difference,
        "interval": interval,
        "verdict": verdict,
        "advice": "more runs" if verdict == "cannot tell" else "",
        "flags": ["1 of 3 runs failed: the loss became nan"] if verdict == "failed" else [],
    }
    return Row(name, role, **plain | fields)


def results(*rows, metric="accuracy", **data):
    """With a plain baseline, unless the rows have one."""
    if not any(one.role == "baseline" for one in rows):
        rows = (row("baseline", role="baseline"), *rows)
    facts = {"name": "toy", "nodes": 300, "split": "own split", "fingerprint": "f" * 24}
    return Results(metric, list(rows), 3, 0.01, facts | {"check": ["toy"], "leaks": []} | data)


def diagnosis(seed=0, layers=4, findings=()):
    random = np.random.default_rng(seed)

    def layer(number):
        shares = np.clip(number / layers + random.normal(0, 0.1, 10), 0.01, 1).tolist()
        counts, edges = np.histogram(random.normal(size=500).clip(0), 20)
        degrees = [DegreeReadings(*random.random(4).tolist()) for _ in range(3)]
        return LayerReadings(
            f"layer {number}", 16, *shares[:9], counts.tolist(), edges.tolist(), None, 0.1, degrees
        )

    buckets = [
        DegreeBucket(name, 100, 0.7 + random.random() / 5, 20) for name in ("<3", "3-9", ">=10")
    ]
    norms = np.sort(random.random(5)).tolist()
    profile = Profile(0.02, norms, 40.0, 3_000_000, [0.001, 0.002], [0.0002, 0.0003])
    found = [Finding(text, f"Seen in {text}.", {}, f"{COMMAND} {text}") for text in findings]
    return Diagnosis(found, [layer(n + 1) for n in range(layers)], buckets, profile)


def store(path, table, diagnoses=None, epochs=30, runs=3, **plan):
    folder = StudyFolder(path)
    variants = {one.name: {"hidden": 8} for one in table.variants if one.role == "variant"}
    with folder.locked(on_wait=print):
        folder.write_plan(
            Plan(**{"data": {"data": "cora"}, "variants": variants} | plan).to_toml(), ""
        )
        for number, one in enumerate(table.variants):
            one.runs = [f"v{number}r{run}" for run in range(len(one.runs) or runs)]
            one.scores = [one.mean] * len(one.runs)
            for key in one.runs:
                _write_curves(path / "runs" / key, number, epochs, failed=one.mean is None)
        folder.write_results(table, {})
        if diagnoses:
            folder.write_diagnoses(diagnoses)
    return folder


def _write_curves(path, number, epochs, failed):
    epoch = np.arange(1, epochs + 1)
    noise = np.random.default_rng(list(path.name.encode())).normal(1, 0.02, (4, epochs))
    loss = 10.0 ** (30 * epoch / epochs) if failed else 2 / (1 + epoch / (5 + number))
    columns = noise * [loss, loss + 0.4, 0.8 - loss / 3, loss / 2]
    if failed:
        columns[:, -2:] = [np.inf, np.nan]
    path.mkdir()
    header = "epoch,train_loss,valid_loss,valid_score,gradient_norm"
    np.savetxt(
        path / "curves.csv", np.c_[epoch, columns.T], "%.17g", ",", header=header, comments=""
    )


def crowded(path, variants=20, classes=30, **sizes):
    """Has every kind of row, table and reading, and awkward text wherever a user's text can go."""
    random = np.random.default_rng(0)
    names = [*AWKWARD, "x" * 150, *(f"norm=batch,layers={n}" for n in range(variants))][:variants]
    verdicts = [*INTERVALS, "failed"]
    rows = [row(name, verdicts[n % len(verdicts)]) for n, name in enumerate(names)]
    table = results(
        *rows, row("mlp", "worse", "control"), name=AWKWARD[0], check=AWKWARD, leaks=AWKWARD[:1]
    )
    groups = [*AWKWARD, *map(str, range(classes))][:classes]
    items = [500] * len(AWKWARD) + random.integers(1, 99, classes).tolist()
    days = [f"to {day}" for day in np.arange("2020-01", "2020-03", dtype="datetime64[D]")]
    finished = [one for one in table.variants if one.mean is not None]
    for one in finished:
        recall, precision = random.uniform(0.4, 0.9, (2, classes)).tolist()
        by_class = {"class": groups, "items": items[:classes], "recall": recall}
        drift = (0.8 + random.normal(0, 0.01, len(days)).cumsum()).tolist()
        one.breakdown = {
            "by class": by_class | {"precision": [None, *precision[1:]]},
            "by period": {"period": days, "items": [9] * len(days), "accuracy": drift},
            "other metrics": {"items of": ["all"], "hits@10": [0.414], "mean rank": [212.25]},
        }
    diagnoses = {
        one.name: diagnosis(n, 2 + n % 7, AWKWARD[n : n + 2]) for n, one in enumerate(finished)
    }
    return store(path, table, diagnoses, **sizes)


def grid_of_errors(path):
    """A grid scored by RMSE, whose rows ran until decided, and are compared with a variant."""

    def scored(name, verdict, interval, runs, role="variant", **fields):
        difference = interval and sum(interval) / 2
        mean = 41_250 + (difference or 0)
        figures = {"mean": mean, "valid_mean": mean + 300, "std": 820.0, "difference": difference}
        own = {"interval": interval, "runs": [""] * runs, "baseline": "norm=batch"}
        return row(name, verdict, role, **figures | own | fields)

    table = results(
        scored("baseline", "worse", [900, 2900], 5, "baseline"),
        scored("norm=batch", None, None, 30, baseline=None),
        scored("residual=add", "no gain", [-300, 1500], 10),
        scored("residual=add,norm=batch", "better", [-2600, -700], 5),
        scored("jump=concat", "cannot tell", [-900, 700], 30, needs=40),
        scored(CHOSEN, None, [-2300, -200], 5, "chosen", spec=None),
        scored("mlp", "worse", [28_000, 32_000], 5, "control"),
        metric="rmse",
        date="2027-01-10",
        version="0.2.0",
    )
    table.lower_is_better, table.in_percent, table.margin = True, False, 500.0
    table.runs, table.max_runs, table.against = 30, 30, "norm=batch"
    table.effects = [
        Effect("norm=batch", "main effect", 5, -2075.0, [-2900, -1250], "better"),
        Effect("residual=add", "main effect", 5, -150.0, [-400, 100], "equivalent"),
        Effect(f"norm=batch x {AWKWARD[0]}", "interaction", 5, -350.0, [-1500, 800], "cannot tell"),
    ]
    table.effects[2].advice, table.effects[2].needs = "more runs", 25
    months = [f"to 2020-{month:02}-01 12:30:00" for month in range(1, 6)]
    for one in table.variants:
        errors = [one.mean + 900 * month for month in range(5)]
        one.breakdown = {"by period": {"period": months, "items": [9] * 5, "rmse": errors}}
    return store(path, table, {"baseline": diagnosis(), "norm=batch": diagnosis(1)})


def swept(path, names=("baseline", "skip", "norm"), depths=(2, 4, 8, 16)):
    """A sweep with more rows than there are styles. Later variants do better."""
    rows = []
    for depth in depths:
        for number, name in enumerate(names):
            mean = 0.8 + number / 50 - depth / 200
            own = {"sweep": {"layers": depth}, "mean": mean, "valid_mean": mean}
            if name == "baseline":
                own["role"] = "baseline"
            else:
                own |= {"verdict": "better", "baseline": f"baseline,layers={depth}"}
            rows.append(row(f"{name},layers={depth}", **own))
    diagnoses = {one.name: diagnosis(number) for number, one in enumerate(rows)}
    return store(path, results(*rows), diagnoses)

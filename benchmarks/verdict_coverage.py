"""How often the intervals of real studies contain the truth.

    python benchmarks/verdict_coverage.py [--draws N] [--graph-seed N] [--out FOLDER]

Each draw keeps the labels of a few random nodes of one generated graph, and runs default studies
on them. The truth is how its models differ on all the other nodes, over 30 runs of each.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import gcnlab
from gcnlab.data.splits.folds import Folds
from gcnlab.methods.network import NetworkMethod
from gcnlab.metrics import metric_named
from gcnlab.problems.inputs import Inputs
from gcnlab.problems.registry import learner_for
from gcnlab.study.diagnosis import stored_runs

NODES, LABELLED, RUNS = 10_000, 300, 30
BASELINE = gcnlab.Spec(hidden=16, lr=0.03, patience=20)
ACCURACY = metric_named("accuracy")
VARIANTS = ["aggregate=sage", "propagation=random_walk"]
STUDIES = {
    "twin": ([], ["twin"]),
    **{variant: ([variant], []) for variant in VARIANTS},
    "all three": (VARIANTS, ["twin"]),
}


@gcnlab.register_method
class Twin(NetworkMethod):
    """The baseline with other initial weights and dropout masks."""

    name = "twin"

    def fit(self, context):
        seed = context.seed + 1
        torch.manual_seed(seed)
        return super().fit(replace(context, build=lambda: context.learner.build(self.spec, seed)))


def with_few_labels(graph, draw):
    labelled = np.random.default_rng(draw).permutation(NODES) < LABELLED
    values = np.where(labelled, graph.target.values, -1)
    target = replace(graph.target, values=values, labelled=labelled)
    return replace(graph, target=target, splits=Folds.of(target, 5, draw), options=None)


def true_score(study, name, inputs, others):
    """A row's mean accuracy on the nodes that the study had no label for."""
    scores, learner = [], learner_for(inputs.data)
    for key in study[name].runs:
        run = study.folder.read_run(key, weights=True)
        spec = gcnlab.Spec(**run.info.identity["spec"])
        model = NetworkMethod(spec).load(run.weights, lambda spec=spec: learner.build(spec, 0))
        with torch.no_grad():
            outputs = inputs.whole(model, spec).scores(model).numpy()
        scores.append(ACCURACY.score(outputs[others], learner.target.values[others]))
    return np.mean(scores)


def one_draw(graph, inputs, draw, folder, jobs):
    """Each study's judged rows, and the true difference of each row."""
    data = with_few_labels(graph, draw)
    options = {"seed": draw, "out": folder, "progress": False, "jobs": jobs}
    full = gcnlab.compare(data, BASELINE, VARIANTS, controls=["twin"], runs=RUNS, **options)
    others = ~data.target.labelled
    scores = {name: true_score(full, name, inputs, others) for name in ("baseline", *VARIANTS)}
    truths = {name: scores[name] - scores["baseline"] for name in VARIANTS} | {"twin": 0.0}
    studies = {f"all three, {RUNS} runs": full}
    for title, (variants, controls) in STUDIES.items():
        studies[title] = gcnlab.compare(data, BASELINE, variants, controls=controls, **options)
    judged = {
        title: [row for row in study.results.variants if row.verdict]
        for title, study in studies.items()
    }
    return judged, truths


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--graph-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--out", type=Path, help="keep the runs here, to resume")
    arguments = parser.parse_args()
    graph = gcnlab.load(f"generated:nodes={NODES},degree=4,features=16,seed={arguments.graph_seed}")
    stored_runs.update_diagnoses = lambda *_: None  # they take time, and change no score
    inputs, draws = Inputs(graph), []
    for draw in range(arguments.draws):
        with tempfile.TemporaryDirectory() as scratch:
            folder = (arguments.out or Path(scratch)) / f"draw-{draw}"
            draws.append(one_draw(graph, inputs, draw, folder, arguments.jobs))

    overall = {name: np.mean([truths[name] for _, truths in draws]) for name in draws[0][1]}
    counts = defaultdict(Counter)
    for judged, truths in draws:
        for title, rows in judged.items():
            for kind, truth in (("own", truths), ("overall", overall)):
                covered = (row.interval[0] <= truth[row.name] <= row.interval[1] for row in rows)
                counts[title][kind] += all(covered)
            twins = [row.verdict for row in rows if row.name == "twin"]
            counts[title]["twin"] += any(verdict in ("better", "worse") for verdict in twins)
            counts[title]["runs"] += np.mean([len(row.runs) for row in rows])

    print(
        f"{len(draws)} draws; mean true differences:", {k: f"{v:+.2%}" for k, v in overall.items()}
    )
    print("| study | runs of a row | covers its own truth | covers the mean of all draws |", end="")
    print(" twin better or worse |\n|---|--:|--:|--:|--:|")
    for title, own in counts.items():
        shares = [f"{own[key] / len(draws):.1%}" for key in ("own", "overall", "twin")]
        print(f"| {title} | {own['runs'] / len(draws):.0f} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()

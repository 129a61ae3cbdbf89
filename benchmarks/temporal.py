"""The sliding window's speed and memory, and the scores of the temporal tasks.

python benchmarks/temporal.py [window] [published] [links] [periods]

With no argument it runs the first two, which take about a minute; the others take ten in all.
"""

import resource
import sys
import time

import numpy as np
import torch
from harness import print_machine
from sklearn.metrics import roc_auc_score

import gcnlab
from gcnlab.nn import WindowedNeighborhoodNorm
from gcnlab.problems.events.history import History
from gcnlab.problems.links.heuristics import of_pairs
from gcnlab.problems.temporal.snapshots import Snapshots

NODES, EVENTS, WIDTH = 1_000_000, 10_000_000, 16
RUNS = 5
NORMS = ["norm=frozen", "norm=neighborhood", "norm=window"]


def window():
    """Ends are drawn evenly, so nothing is evicted and no cache helps. Times come in threes."""
    print(f"\nwindow of 100: {NODES:,} nodes, {EVENTS:,} events, width {WIDTH}")
    x, random = torch.randn(NODES, WIDTH), np.random.default_rng(0)
    norm = WindowedNeighborhoodNorm(WIDTH)
    norm.gamma.data.fill_(0.5)
    norm.update(x, [[0, 1], [1, 2]], [0, 1])
    norm(x[:3])
    for batch, events in ((10_000, EVENTS), (200, EVENTS // 50)):
        seconds, now = 0.0, norm.time
        for start in range(0, events, batch):
            ends, times = random.integers(NODES, size=(2, batch)), (start + np.arange(batch)) // 3
            started = time.perf_counter()
            norm.update(x, ends, now + times)
            seconds += time.perf_counter() - started
        print(f"  update, {batch:>6,} events a call: {events / seconds / 1e6:.2f}M events a second")
    started = time.perf_counter()
    with torch.no_grad():
        norm(x)
    print(f"  normalising every node: {time.perf_counter() - started:.1f} s")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"  peak memory of the whole process: {peak / 1e9:.2f} GB")


def published():
    """As DyGLib evaluates: every test event, a negative target drawn from all the data's targets,
    and the mean AUC of batches of 200. Here a batch is also hidden from its own history."""
    for name in ("collegemsg", "bitcoin_otc"):
        data = gcnlab.load(name)
        model = gcnlab.compare(data, variants=[], runs=3, controls=False, progress=False).best()
        timeline, clock = data.timeline, data.recipe.clock
        history, snapshots = History(timeline, directed=True), Snapshots(data)
        random, targets = np.random.default_rng(0), np.unique(timeline.ends[1])
        first, aucs = timeline.count_until(clock.cuts[clock.validated]), []
        for start in range(first, len(timeline.time), 200):
            true = timeline.ends[:, start : start + 200]
            pairs = np.hstack([true, [true[0], random.choice(targets, true.shape[1])]])
            now = np.full(pairs.shape[1], history.moments[start])
            stage = snapshots.at(int(np.searchsorted(clock.cuts, timeline.time[start])) - 1)
            placed = snapshots.position[pairs]
            heuristics = of_pairs(stage.data.graph, placed, history.describe(pairs, now))
            with torch.no_grad():
                embeddings = stage.whole(model.module, model.spec).scores(model.module)
                scores = model.module.score(embeddings, placed, heuristics)
            banks = [np.isfinite(history.ages(pairs, now, way)) for way in (False, True)]
            labels = np.repeat([1, 0], true.shape[1])
            aucs.append([100 * roc_auc_score(labels, own) for own in (*banks, scores)])
        line = "\n{}: EdgeBank {:.1f}, or {:.1f} if it remembers both ways; baseline {:.1f}"
        print(line.format(name, *np.mean(aucs, 0)))


def show(study, measure):
    print(f"\n{study}\n\n{measure} by period; then its mean, standard deviation and worst")
    for row in study.results.variants:
        cells = row.breakdown["by period"][measure] + row.breakdown["over time"][measure]
        print(f"  {row.name:<26}" + "".join(f"{100 * cell:>6.1f}" for cell in cells), flush=True)
    print("  periods:", *zip(*list(row.breakdown["by period"].values())[:2], strict=True))


def links():
    for name in ("collegemsg", "bitcoin_otc"):
        study = gcnlab.compare(name, variants=NORMS, runs=3, progress=False)
        show(study, "historical_auc")
        print(gcnlab.compare(name, variants=[], runs=3, metric="historical_auc", progress=False))
    print(gcnlab.compare("cora", variants=[], task="link", runs=RUNS, progress=False))


def periods():
    for name in ("highschool2013", "pubmed_temporal"):
        options = {"runs": RUNS, "metric": "macro_f1", "progress": False}
        show(gcnlab.compare(name, {"patience": 30}, NORMS, **options), "macro_f1")


if __name__ == "__main__":
    print_machine()
    parts = {part.__name__: part for part in (window, published, links, periods)}
    for wanted in sys.argv[1:] or ["window", "published"]:
        parts[wanted]()

"""What `tune` reaches on test, over three tuning seeds.

python benchmarks/tuning.py [DATA ...] [--budget 10m] [--jobs 2] [--seeds 0 1 2] [--winner-only]
"""

import argparse
import statistics
import time

import gcnlab
from gcnlab.study.tuning import search

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "data", nargs="*", default=["cora", "citeseer", "pubmed", "minesweeper", "tolokers"]
)
parser.add_argument("--budget", default="10m")
parser.add_argument("--jobs", type=int, default=2)
parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
parser.add_argument(
    "--winner-only",
    action="store_true",
    help="search as usual, but then train no row in which a change is taken back",
)
asked = parser.parse_args()


def compare_the_winner(self, winner):
    plan = self._experiment.plan
    changes = gcnlab.Spec(**winner.spec).changes_from(gcnlab.Spec(**plan.baseline))
    runs = self._final_runs(winner)
    self._experiment.plan = plan.but(variants={"tuned": changes}, controls=(), runs=runs)
    search.compare_variants(self._experiment)


if asked.winner_only:
    search.Search._compare = compare_the_winner
for name in asked.data:
    means = []
    for seed in asked.seeds:
        started, options = time.perf_counter(), {"budget": asked.budget, "jobs": asked.jobs}
        tuned = gcnlab.tune(name, seed=seed, device="cpu", progress=False, **options)["tuned"]
        means.append(100 * tuned.mean)
        print(
            f"{name}, seed {seed}: test {means[-1]:.2f}, validation {100 * tuned.valid_mean:.2f}, "
            f"{time.perf_counter() - started:.0f} s, {gcnlab.Spec(**tuned.spec)}",
            flush=True,
        )
    print(f"{name}: {statistics.fmean(means):.2f}", flush=True)

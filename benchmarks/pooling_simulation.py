"""How often a pooled interval misses the true mean difference, on seeded studies.

    python benchmarks/pooling_simulation.py [--studies N]

Each data set's study is judged as a real one is: 5-fold cross-validation, in rounds until each
row stops. Stopping biases a row's difference a little, and a mean over many data sets keeps that
bias while its interval shrinks. This measures whether that matters. See docs/papers.md.
"""

import argparse
import itertools
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from gcnlab.metrics import metric_named
from gcnlab.spec.plan import Plan
from gcnlab.study.planning.looks import plan_looks
from gcnlab.study.pooling import pooled_interval
from gcnlab.study.verdicts import Judge, difference, verdict_of

MARGIN, ACCURACY, FOLDS = 0.01, 0.8, 5
DRAWS = 2000  # of pooled studies, for each rate


class Noise(NamedTuple):
    lasting: float  # share of variance in an item's ease for one model, the same in every run
    chance: float  # share of variance drawn anew for each model, run and item
    luck: float  # deviation of a model's skill between runs


NOISES = {
    "items": Noise(0.1, 0.002, 0.0),
    "runs": Noise(0.0, 0.01, 0.05),
    "both": Noise(0.02, 0.08, 0.02),
}


class Cell(NamedTuple):
    noise: str
    variants: int
    runs: int | None  # None to run until decided
    items: int = 2000


CELLS = [Cell("runs", 1, None), Cell("items", 1, None), Cell("both", 4, None), Cell("runs", 1, 5)]
TRUTHS = {"all 0": [0.0], "all +1": [0.01], "+1 and -1": [0.01, -0.01]}
SIZES = (2, 4, 12, 30)


def judged_study(cell, gap, rng):
    """Return (low, difference, high) for each variant, whose true difference is `gap`."""
    lasting, chance, luck = NOISES[cell.noise]
    looks = plan_looks(Plan(runs=cell.runs), FOLDS)
    models = 1 + cell.variants
    orders = (rng.permutation(cell.items) for _ in range(looks[-1] // FOLDS))
    items = [fold for order in orders for fold in np.array_split(order, FOLDS)]

    # A model is right on an item if its lead there is positive.
    skills = ndtri(ACCURACY + gap * (np.arange(models) > 0)) * np.hypot(1, luck)
    ease = np.sqrt(1 - lasting - chance) * rng.standard_normal(cell.items)
    ease = ease + np.sqrt(lasting) * rng.standard_normal((models, cell.items))
    labels = np.arange(cell.items) % 2
    outputs = [[] for _ in range(models)]
    for tested, model in itertools.product(items, range(models)):
        lead = skills[model] + luck * rng.standard_normal() + ease[model, tested]
        lead += np.sqrt(chance) * rng.standard_normal(len(tested))
        outputs[model].append(lead[:, None] * np.eye(2)[labels[tested]])

    judge = Judge(metric_named("accuracy"), labels, looks, MARGIN)
    last, waiting = {}, list(range(1, models))
    for runs in looks:
        baseline = outputs[0][:runs]
        contrasts = {model: difference(baseline, outputs[model][:runs]) for model in waiting}
        last |= judge.look(items[:runs], contrasts)
        waiting = [model for model in waiting if last[model].goes_on]
    return [(one.interval[0], one.difference, one.interval[1]) for one in last.values()]


def bank(cell, gap, studies, seed=0):
    """Simulate single studies, from which the pooled ones draw their data sets."""
    rng = np.random.default_rng([seed, round(1000 * abs(gap)), gap < 0])
    return np.array([judged_study(cell, gap, rng) for _ in range(studies)])


def error_rates(banks, gaps, stops_early, draws=DRAWS, seed=0):
    """Return the shares of pooled studies with any interval that misses, and any false verdict.

    `gaps` has each data set's true difference, and `banks` the single studies for each of them.
    """
    rng = np.random.default_rng(seed)
    truth = round(float(np.mean(gaps)), 9)
    false_verdicts = {"better"} if truth <= 0 else set()
    false_verdicts |= {"worse"} if truth >= 0 else set()
    false_verdicts |= {"equivalent", "no gain"} if truth >= MARGIN else set()
    missed = false = 0
    for _ in range(draws):
        drawn = np.array([banks[gap][rng.integers(len(banks[gap]))] for gap in gaps])
        by_variant = drawn.swapaxes(0, 1)[:, :, None].tolist()
        ends = [pooled_interval(groups, stops_early) for groups in by_variant]
        missed += any(not low <= truth <= high for low, high in ends)
        false += any(verdict_of(low, high, MARGIN) in false_verdicts for low, high in ends)
    return missed / draws, false / draws


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=600, help="single studies for each gap")
    studies = parser.parse_args().studies
    print("| noise | variants | runs | true differences |", *(f"{n} sets |" for n in SIZES), end="")
    print(f" {SIZES[-1]} sets, no allowance |")
    print("|---" * (5 + len(SIZES)) + "|")
    for cell in CELLS:
        banks = {gap: bank(cell, gap, studies) for gap in (0.0, 0.01, -0.01)}
        for name, gaps in TRUTHS.items():
            by_size = [gaps * (size // len(gaps)) for size in SIZES]
            rates = [error_rates(banks, truths, cell.runs is None) for truths in by_size]
            rates.append(error_rates(banks, by_size[-1], stops_early=False))
            cells = [cell.noise, cell.variants, cell.runs or "until decided", name]
            cells += [f"{missed:.1%} / {false:.1%}" for missed, false in rates]
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()

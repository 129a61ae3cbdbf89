"""How often verdicts are wrong, on seeded studies whose true differences are known.

    python benchmarks/verdict_simulation.py [--studies N]

A model is right on an item when a normal number is positive: the sum of the model's skill, its luck
in this run, the item's ease for all models, its ease for this model, and chance. Each metric is a
known function of skill, so a variant can be given any true difference. See docs/verdicts.md.
"""

import argparse
import itertools
import zlib
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from gcnlab.metrics import METRICS
from gcnlab.study.verdicts import judge

MARGIN = 0.01
BASELINE_SKILL = ndtri(0.8)
CLASS_SHARES = {"accuracy": [0.5, 0.5], "macro_f1": [0.6, 0.3, 0.1], "roc_auc": [0.8, 0.2]}


class Noise(NamedTuple):
    lasting: float  # share of variance in an item's ease for one model, the same in every run
    chance: float  # share of variance drawn anew for each model, run and item
    luck: float  # deviation of a variant's skill between runs; the baseline's is half of it


NOISES = {
    "items": Noise(0.1, 0.002, 0.0),
    "runs": Noise(0.0, 0.01, 0.1),
    "both": Noise(0.03, 0.03, 0.03),
    "rare": Noise(0.001, 0.0, 0.0),
}
FACTORS = {
    "metric": list(CLASS_SHARES),
    "runs": [3, 5, 10],
    "variants": [1, 8],
    "items": [20, 200, 1000],
    "splits": [1, 4],
    "noise": list(NOISES.values()),
}


class Cell(NamedTuple):
    metric: str
    runs: int
    variants: int
    items: int
    splits: int
    noise: Noise


def expected_score(metric, skill, luck):
    """The score on unlimited items, averaged over the luck of runs by quadrature."""
    points, weights = np.polynomial.hermite_e.hermegauss(21)
    skills = skill + luck * points
    scores = ndtr(skills * np.sqrt(2) if metric == "roc_auc" else skills)
    if metric == "macro_f1":
        share, right = np.array(CLASS_SHARES[metric]), scores[:, None]
        predicted = share * right + (1 - share) * (1 - right) / (len(share) - 1)
        scores = (2 * share * right / (share + predicted)).mean(1)
    return scores @ weights / weights.sum()


@cache
def skill_for(metric, gap, luck):
    target = expected_score(metric, BASELINE_SKILL, luck / 2) + gap
    return brentq(lambda skill: expected_score(metric, skill, luck) - target, 0, 3)


def draw_study(cell, gaps, rng):
    """Labels, each run's test items, and each model's outputs by run, the baseline's first."""
    lasting, chance, luck = cell.noise
    shares, models = CLASS_SHARES[cell.metric], 1 + len(gaps)
    pool = cell.items if cell.splits == 1 else 2 * cell.items
    labels = rng.choice(len(shares), pool, p=shares)
    mistaken_for = (labels + rng.integers(1, len(shares), pool)) % len(shares)
    splits = [rng.permutation(pool)[: cell.items] for _ in range(cell.splits)]
    items = np.array([splits[run % cell.splits] for run in range(cell.runs)])

    ease = np.sqrt(1 - lasting - chance) * rng.standard_normal(pool)
    ease = ease + np.sqrt(lasting) * rng.standard_normal((models, pool))
    skills = np.array([BASELINE_SKILL, *(skill_for(cell.metric, gap, luck) for gap in gaps)])
    lucks = np.array([luck / 2] + [luck] * len(gaps))
    form = skills[:, None] + lucks[:, None] * rng.standard_normal((models, cell.runs))
    lead = (ease[:, items] + form[..., None]).astype(np.float32)
    lead += chance**0.5 * rng.standard_normal(lead.shape, np.float32)

    # The true class leads the one it may be mistaken for by `lead`; any third is far behind.
    true = np.eye(len(shares), dtype=np.float32)[labels[items]]
    third = 1 - true - np.eye(len(shares), dtype=np.float32)[mistaken_for[items]]
    return labels, list(items), [list(model[..., None] * true - 99 * third) for model in lead]


def judged_studies(cell, gap, studies, seed):
    """True differences and judgements. Variants lie above and below the baseline in turn."""
    rng = np.random.default_rng([seed, zlib.crc32(repr((cell, gap)).encode())])
    gaps = [gap * (-1) ** variant for variant in range(cell.variants)]
    for _ in range(studies):
        labels, items, (baseline, *variants) = draw_study(cell, gaps, rng)
        comparisons = [(baseline, variant, False) for variant in variants]
        yield gaps, judge(METRICS[cell.metric], labels, items, comparisons, margin=MARGIN)


def error_rates(cell, gap, studies, seed=0):
    """The shares of studies with any false verdict, and with any interval that misses the truth."""
    false_verdicts = ("equivalent",) if gap else ("better", "worse")
    false = missed = 0
    for gaps, judgements in judged_studies(cell, gap, studies, seed):
        false += any(judged.verdict in false_verdicts for judged in judgements)
        missed += any(
            judged.interval is not None and not judged.interval[0] <= truth <= judged.interval[1]
            for truth, judged in zip(gaps, judgements, strict=True)
        )
    return false / studies, missed / studies


def power(metric, luck, studies, gap=0.03, disagreement=0.08):
    """The share judged better, and the share that a z-test told the true variance would find.

    Disputed items stay the same from run to run, so that runs cannot average them away.
    """

    def excess_disagreement(lasting):
        cell = Cell(metric, 200, 1, 2000, 1, Noise(lasting, 0.0, luck))
        rng = np.random.default_rng(0)
        draws = (np.argmax(draw_study(cell, [gap], rng)[2], -1) for _ in range(10))
        return np.mean([baseline != variant for baseline, variant in draws]) - disagreement

    lasting = round(brentq(excess_disagreement, 0, 0.3, xtol=1e-3), 4)
    cell = Cell(metric, 10, 1, 1000, 1, Noise(lasting, 0.0, luck))
    judgements = [judged for _, (judged,) in judged_studies(cell, gap, studies, 0)]
    differences = np.array([judged.difference for judged in judgements])
    found = np.mean([judged.verdict == "better" for judged in judgements])
    return found, np.mean(differences > ndtri(0.975) * differences.std())


def print_table(header, rows):
    names = {noise: name for name, noise in NOISES.items()}
    print()
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{x:.1%}" if isinstance(x, float) else str(names.get(x, x)) for x in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--studies", type=int, default=30, help="per cell and true difference")
    studies = parser.parse_args().studies
    cells = [Cell(*levels) for levels in itertools.product(*FACTORS.values())]
    gaps = (0.0, MARGIN)
    rates = np.array([[error_rates(cell, gap, studies) for gap in gaps] for cell in cells])

    def pooled(chosen):
        (false_difference, missed_null), (false_equal, missed_margin) = rates[chosen].mean(0)
        return false_difference, false_equal, 1 - missed_null, 1 - missed_margin

    print(f"{len(cells)} cells, {studies} studies each with no difference and at the margin")
    figures = ["false better or worse", "false equivalent", "coverage, null", "coverage, margin"]
    by_level = [
        (factor, level, *pooled([getattr(cell, factor) == level for cell in cells]))
        for factor, levels in FACTORS.items()
        for level in levels
    ]
    print_table(["factor", "level", *figures], [*by_level, ("all", "", *pooled(slice(None)))])

    # The worst of many small samples is mostly bad luck, so the worst cells are drawn afresh.
    retested = []
    for figure, (side, kind) in zip(figures, [(0, 0), (1, 0), (0, 1), (1, 1)], strict=True):
        worst = rates[:, side, kind].argmax()
        afresh = error_rates(cells[worst], gaps[side], 40 * studies, seed=1)[kind]
        both = np.array([rates[worst, side, kind], afresh])
        retested.append((figure, *cells[worst], *(1 - both if kind else both)))
    print_table(["worst cell for", *FACTORS, "in the grid", f"{40 * studies} afresh"], retested)

    # With many items and one source of noise, nothing makes an interval wider than it must be.
    lone_noises = (NOISES["items"], NOISES["runs"])
    tight = itertools.product(["accuracy"], [3, 10], [1, 8], [1000], [1], lone_noises)
    rows = [(*cell, error_rates(Cell(*cell), 0.0, 60 * studies, seed=2)[0]) for cell in tight]
    print_table([*FACTORS, f"{figures[0]}, of {60 * studies}"], rows)

    powers = [
        (metric, "vary" if luck else "alike", *power(metric, luck, 40 * studies))
        for metric in CLASS_SHARES
        for luck in (0.0, NOISES["both"].luck)
    ]
    print_table(["metric", "runs", f"power, of {40 * studies}", "z-test told the variance"], powers)


if __name__ == "__main__":
    main()

"""How often verdicts are wrong, on seeded studies whose true differences are known.

    python benchmarks/verdict_simulation.py [--studies N] [grid|tight|stopping|dependence|power]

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
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri

from gcnlab.data.splits.dependence import by_time
from gcnlab.data.splits.folds import Folds
from gcnlab.metrics import metric_named
from gcnlab.spec.plan import Plan
from gcnlab.study.planning.looks import plan_looks
from gcnlab.study.verdicts import Judge, difference

MARGIN = 0.01
BASELINE_SKILL = ndtri(0.8)
CLASS_SHARES = {"accuracy": [0.5, 0.5], "macro_f1": [0.6, 0.3, 0.1], "roc_auc": [0.8, 0.2]}
UNTIL_DECIDED = "until decided"
TEST_PARTS = {"hold-out": 1, "4 splits": 4, "5 folds": 5, "time": 1, "groups": 5}
GROUPS = 25
DRIFT = 0.02  # the share of the test period over which an item's ease for a model is alike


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
    "runs": [3, 10, UNTIL_DECIDED],
    "variants": [1, 8],
    "items": [20, 200, 1000],
    "split": ["hold-out", "4 splits", "5 folds"],
    "noise": list(NOISES.values()),
}


class Cell(NamedTuple):
    metric: str
    runs: int | str
    variants: int
    items: int  # tested in each run
    split: str
    noise: Noise

    @property
    def looks(self):
        plan = Plan(runs=None if self.runs == UNTIL_DECIDED else self.runs)
        return plan_looks(plan, TEST_PARTS[self.split])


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


def draw_tests(cell, labels, rng):
    """Each run's test items, and the clusters that a study would be told of."""
    runs, every = range(cell.looks[-1]), np.arange(len(labels))
    if TEST_PARTS[cell.split] == 5:
        groups = every % GROUPS if cell.split == "groups" else None
        folds = Folds(5, every, labels, int(rng.integers(2**32)), groups)
        return [folds.draw(run, 0).test for run in runs], groups
    splits = [np.sort(rng.permutation(every)[: cell.items]) for _ in range(TEST_PARTS[cell.split])]
    clusters = by_time(every, every).clusters if cell.split == "time" else None
    return [splits[run % len(splits)] for run in runs], clusters


def ease_by_model(cell, models, pool, rng):
    """Standard normal numbers. Over time or within groups, half of their variance is shared."""
    own = rng.standard_normal((models, pool))
    if cell.split == "groups":
        shared = rng.standard_normal((models, GROUPS))[:, np.arange(pool) % GROUPS]
    elif cell.split == "time":
        kept = np.exp(-1 / (DRIFT * pool))
        steps = np.sqrt(1 - kept**2) * rng.standard_normal((models, 2 * pool))
        shared = lfilter([1], [1, -kept], steps)[:, pool:]
    else:
        return own
    return (own + shared) / np.sqrt(2)


def draw_study(cell, gaps, rng):
    """Labels, each run's test items, each model's outputs by run (baseline first), and clusters."""
    lasting, chance, luck = cell.noise
    shares, models = CLASS_SHARES[cell.metric], 1 + len(gaps)
    pool = cell.items * {1: 1, 4: 2, 5: 5}[TEST_PARTS[cell.split]]
    labels = rng.choice(len(shares), pool, p=shares)
    mistaken_for = (labels + rng.integers(1, len(shares), pool)) % len(shares)
    tests, clusters = draw_tests(cell, labels, rng)
    items = np.array(tests)

    ease = np.sqrt(1 - lasting - chance) * rng.standard_normal(pool)
    ease = ease + np.sqrt(lasting) * ease_by_model(cell, models, pool, rng)
    skills = np.array([BASELINE_SKILL, *(skill_for(cell.metric, gap, luck) for gap in gaps)])
    lucks = np.array([luck / 2] + [luck] * len(gaps))
    form = skills[:, None] + lucks[:, None] * rng.standard_normal((models, len(items)))
    lead = (ease[:, items] + form[..., None]).astype(np.float32)
    lead += chance**0.5 * rng.standard_normal(lead.shape, np.float32)

    # The true class leads the one it may be mistaken for by `lead`; any third is far behind.
    true = np.eye(len(shares), dtype=np.float32)[labels[items]]
    third = 1 - true - np.eye(len(shares), dtype=np.float32)[mistaken_for[items]]
    return labels, tests, [list(model[..., None] * true - 99 * third) for model in lead], clusters


def judged_studies(cell, gap, studies, seed, allowing=True):
    """True differences and final judgements. Variants lie above and below the baseline in turn."""
    rng = np.random.default_rng([seed, zlib.crc32(repr((cell, gap)).encode())])
    gaps = [gap * (-1) ** variant for variant in range(cell.variants)]
    for _ in range(studies):
        labels, items, (baseline, *variants), clusters = draw_study(cell, gaps, rng)
        clusters = clusters if allowing else None
        judge = Judge(metric_named(cell.metric), labels, cell.looks, MARGIN, clusters=clusters)
        judged, waiting = {}, range(cell.variants)
        for runs in cell.looks:
            so_far = baseline[:runs]
            contrasts = {row: difference(so_far, variants[row][:runs]) for row in waiting}
            judged |= judge.look(items[:runs], contrasts)
            waiting = [row for row in waiting if judged[row].goes_on]
        yield gaps, list(judged.values())


def is_false(verdict, truth):
    """A difference at the margin counts as beyond it."""
    return {
        "better": truth <= 0,
        "worse": truth >= 0,
        "equivalent": abs(truth) >= MARGIN,
        "no gain": truth >= MARGIN,
    }.get(verdict, False)


def error_rates(cell, gap, studies, seed=0, allowing=True):
    """The shares of studies with any false verdict, and with any interval that misses the truth."""
    false = missed = 0
    for gaps, judgements in judged_studies(cell, gap, studies, seed, allowing):
        pairs = list(zip(gaps, judgements, strict=True))
        false += any(is_false(judged.verdict, truth) for truth, judged in pairs)
        missed += any(
            judged.interval is not None and not judged.interval[0] <= truth <= judged.interval[1]
            for truth, judged in pairs
        )
    return false / studies, missed / studies


def power(metric, luck, studies, gap=0.03, disagreement=0.08):
    """The share judged better, and the share that a z-test told the true variance would find.

    Disputed items stay the same from run to run, so that runs cannot average them away.
    """

    def excess_disagreement(lasting):
        cell = Cell(metric, 200, 1, 2000, "hold-out", Noise(lasting, 0.0, luck))
        rng = np.random.default_rng(0)
        draws = (np.argmax(draw_study(cell, [gap], rng)[2], -1) for _ in range(10))
        return np.mean([baseline != variant for baseline, variant in draws]) - disagreement

    lasting = round(brentq(excess_disagreement, 0, 0.3, xtol=1e-3), 4)
    cell = Cell(metric, 10, 1, 1000, "hold-out", Noise(lasting, 0.0, luck))
    judgements = [judged for _, (judged,) in judged_studies(cell, gap, studies, 0)]
    differences = np.array([judged.difference for judged in judgements])
    found = np.mean([judged.verdict == "better" for judged in judgements])
    return found, np.mean(differences > ndtri(0.975) * differences.std())


def print_table(header, rows):
    names = {noise: name for name, noise in NOISES.items()}
    print()
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        cells = (f"{x:.1%}" if isinstance(x, float) else str(names.get(x, x)) for x in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def print_grid(studies):
    cells = [Cell(*levels) for levels in itertools.product(*FACTORS.values())]
    gaps = (0.0, MARGIN)
    rates = np.array([[error_rates(cell, gap, studies) for gap in gaps] for cell in cells])

    def pooled(chosen):
        (false_at_zero, missed_zero), (false_at_margin, missed_margin) = rates[chosen].mean(0)
        return false_at_zero, false_at_margin, 1 - missed_zero, 1 - missed_margin

    print(f"{len(cells)} cells, {studies} studies each with no difference and at the margin")
    figures = ["false, at zero", "false, at margin", "coverage, at zero", "coverage, at margin"]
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
        afresh = error_rates(cells[worst], gaps[side], 50 * studies, seed=1)[kind]
        both = np.array([rates[worst, side, kind], afresh])
        retested.append((figure, *cells[worst], *(1 - both if kind else both)))
    print_table(["worst cell for", *FACTORS, "in the grid", f"{50 * studies} afresh"], retested)


def print_tight(studies):
    """With many items and one variant, nothing makes an interval wider than it must be."""
    noises = ("items", "runs", "both")
    designs = itertools.product([3, 10, UNTIL_DECIDED], ["hold-out", "5 folds"])

    def false(runs, split, noise):
        cell = Cell("accuracy", runs, 1, 1000, split, NOISES[noise])
        return error_rates(cell, 0.0, 100 * studies, seed=2)[0]

    rows = ((*design, *(false(*design, noise) for noise in noises)) for design in designs)
    print_table(["runs", "split", *noises], rows)


def print_stopping(studies):
    """Stopping could mislead at any true difference, and most where it comes early by luck."""
    gaps = (0.0, 0.005, 0.01, 0.02, 0.04, 0.08)

    def covered(noise, gap):
        cell = Cell("accuracy", UNTIL_DECIDED, 1, 400, "5 folds", NOISES[noise])
        return 1 - error_rates(cell, gap, 50 * studies, seed=4)[1]

    rows = ((noise, *(covered(noise, gap) for gap in gaps)) for noise in ("items", "runs", "both"))
    print_table(["noise", *(f"{100 * gap:+g}" for gap in gaps)], rows)


def print_dependence(studies):
    def false(split, allowing):
        cell = Cell("accuracy", UNTIL_DECIDED, 1, 1000, split, NOISES["items"])
        return error_rates(cell, 0.0, 100 * studies, 3, allowing)[0]

    rows = ((split, false(split, False), false(split, True)) for split in ("time", "groups"))
    print_table(["split", "false, if taken as independent", "false"], rows)


def print_power(studies):
    rows = (
        (metric, "vary" if luck else "alike", *power(metric, luck, 60 * studies))
        for metric in CLASS_SHARES
        for luck in (0.0, NOISES["both"].luck)
    )
    print_table(["metric", "runs", f"power, of {60 * studies}", "z-test told the variance"], rows)


PARTS = {
    "grid": print_grid,
    "tight": print_tight,
    "stopping": print_stopping,
    "dependence": print_dependence,
    "power": print_power,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--studies", type=int, default=12, help="per cell and true difference")
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        PARTS[part](arguments.studies)

"""Checks each metric's estimate of the noise that comes from the choice of test items.

Two fixed, similar models are scored on many test sets from one population. The variance of their
difference over those sets is the truth, with which the estimates from single sets are compared.
"""

import argparse
import math
from functools import partial

import numpy as np
from sklearn import metrics as sklearn

from gcnlab.metrics import as_metric_name, metric_named
from gcnlab.study.verdicts.sensitivity import sensitivity_of

CLASSES = 7


def draw(kind, items, random):
    """Return the labels, and the outputs of two models that share most of their errors."""
    width = {"binary": 2, "numeric": 1}.get(kind, CLASSES)
    signal = random.normal(size=(items, width))
    if kind == "numeric":
        labels = np.exp(signal[:, 0] / 2) + 0.3 * random.normal(size=items)
        logits = np.exp(signal / 2)
    elif kind == "multilabel":
        logits = 2 * signal - np.linspace(0, 3, width)
        labels = (logits + random.logistic(size=logits.shape) > 0).astype(np.float32)
    else:
        logits = 2 * signal - np.linspace(0, 4 if kind == "binary" else 2, width)
        labels = (logits + random.gumbel(size=logits.shape)).argmax(1)
    blur = 0.2 if kind == "numeric" else 0.6
    return labels, [logits + size * blur * random.normal(size=logits.shape) for size in (1, 1.3)]


def delete_one(metric, outputs, labels):
    """The textbook jackknife of precision at a count, for outputs without ties."""
    count = metric.formula.count(len(labels))
    order = np.argsort(outputs[:, 0] - outputs[:, 1])
    hits = np.full(len(labels), float(labels[order[:count]].sum()))
    hits[order[:count]] += labels[order[count]] - labels[order[:count]]
    return hits / count


def simulate(metric, kind, items, draws, leave_one_out=None):
    """Return the estimated over the true standard error, and the coverage of two 95% intervals.

    The first interval is 1.96 standard errors. The second adds the allowance of `step`.
    """
    random, sensitivity = np.random.default_rng(0), sensitivity_of(metric)
    leave_one_out = leave_one_out or sensitivity.leave_one_out
    differences, variances, steps = [], [], []
    for _ in range(draws):
        labels, (first, second) = draw(kind, items, random)
        differences.append(metric.score(second, labels) - metric.score(first, labels))
        without = leave_one_out(second, labels) - leave_one_out(first, labels)
        variances.append((items - 1) * without.var())
        steps.append(sensitivity.step(labels))
    errors = np.abs(differences - np.mean(differences))
    plain = errors <= 1.96 * np.sqrt(variances)
    widened = errors <= 1.96 * np.sqrt(variances + np.square(1.96 * np.array(steps)))
    return math.sqrt(np.mean(variances) / np.var(differences)), plain.mean(), widened.mean()


def built_in(draws):
    print("| Metric | Items | Estimated / true error | Coverage | With `step` |")
    print("|---|---|---|---|---|")
    cases = [
        ("precision@10", "binary"),
        ("precision@10%", "binary"),
        ("recall@10%", "binary"),
        ("average_precision", "binary"),
        ("balanced_accuracy", "multiclass"),
        ("log_loss", "multiclass"),
        ("rmse", "numeric"),
        ("mae", "numeric"),
    ]
    for name, kind in cases:
        metric = metric_named(name)
        ways = {f"`{name}`": None}
        if name == "precision@10%":
            ways[f"`{name}`, by the delete-one jackknife"] = partial(delete_one, metric)
        for title, way in ways.items():
            for items in (300, 3000):
                ratio, plain, widened = simulate(metric, kind, items, draws, way)
                print(f"| {title} | {items:,} | {ratio:.2f} | {plain:.1%} | {widened:.1%} |")


def precision_in_top_tenth(y_true, y_score):
    return y_true[np.argsort(-y_score)[: math.ceil(len(y_true) / 10)]].mean()


def influences(sensitivity, labels, models, part):
    first, second = (sensitivity.leave_one_out(outputs[part], labels[part]) for outputs in models)
    return second - first - np.mean(second - first)


def own_functions(draws, items=2000):
    """Compare the grouped jackknife of a function with the closed form of the same metric.

    Two test sets share half their items, as folds do. This gives the ratio of the standard errors
    within one set, and that of the roots of the covariance between the two.
    """
    print("| Function | Labels | Within a run | Between runs |")
    print("|---|---|---|---|")
    cases = [
        (sklearn.balanced_accuracy_score, "balanced_accuracy", "multiclass"),
        (sklearn.log_loss, "log_loss", "multiclass"),
        (sklearn.roc_auc_score, "roc_auc", "binary"),
        (sklearn.average_precision_score, "average_precision", "binary"),
        (precision_in_top_tenth, "precision@10%", "binary"),
        (sklearn.root_mean_squared_error, "rmse", "numeric"),
        (sklearn.mean_absolute_error, "mae", "numeric"),
        (partial(sklearn.f1_score, average="micro"), "micro_f1", "multilabel"),
        (sklearn.average_precision_score, "average_precision", "multilabel"),
    ]
    for function, name, kind in cases:
        random = np.random.default_rng(0)
        ways = [sensitivity_of(metric_named(one)) for one in (as_metric_name(function), name)]
        sums = np.zeros((2, 2))
        # Estimates at a cutoff are noisy, and this function is quick.
        for _ in range(40 * draws if function is precision_in_top_tenth else draws):
            pool, half = draw(kind, 3 * items // 2, random), items // 2
            for way, own in zip(ways, sums, strict=True):
                early = influences(way, *pool, slice(0, items))
                late = influences(way, *pool, slice(half, None))
                own += early @ early, early[half:] @ late[:half]
        within, between = np.sqrt(sums[0] / sums[1])
        print(f"| `{as_metric_name(function)}` | {kind} | {within:.2f} | {between:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=2000, help="test sets for each built-in case")
    draws = parser.parse_args().draws
    built_in(draws)
    print()
    own_functions(max(draws // 400, 1))


if __name__ == "__main__":
    main()

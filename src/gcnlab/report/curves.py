"""Learning curves, cut down to what a figure can show."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gcnlab.report.axes import Axis, fitted
from gcnlab.report.crowding import with_peaks
from gcnlab.report.figures import UNSTYLED, Lines, Series, Style, lines
from gcnlab.report.stored import Stored
from gcnlab.report.table import metric_name

MOST_RUNS = 10
_MOST_POINTS = 150
_BAND_POINTS = 75
_TRAINING = replace(UNSTYLED, shape="", dash="4 3")
# One legend serves all the models' figures, though each draws its validation loss in its colour.
LOSS_LEGEND = [
    Series("training loss", _TRAINING, []),
    Series("validation loss, in the model's colour", replace(UNSTYLED, shape=""), []),
]

Runs = list[dict[str, NDArray[np.float64]]]


def read_curves(stored: Stored) -> dict[str, Runs]:
    """Read each variant's curves. For a variant that failed, only its failed runs are read."""
    curves = {}
    for row in stored.detailed:
        failed = [key for key, score in zip(row.runs, row.scores, strict=True) if score is None]
        sound = [key for key in failed or row.runs if key not in stored.damaged_runs]
        runs = map(stored.folder.read_curves, sound[:MOST_RUNS])
        curves[row.name] = list(filter(None, runs))
    return curves


def over_runs(name: str, style: Style, runs: Runs, column: str, scale: float = 1) -> Series:
    """Summarise runs by their median and range, up to the epoch where half of them have ended.

    A long curve is thinned, not averaged, so that its peaks keep their height and epoch.
    """
    curves = [scale * run[column] for run in runs if column in run]
    if not curves:
        return Series(name, style, [])
    epochs = sorted(map(len, curves))[len(curves) // 2]
    table = np.full((len(curves), epochs), np.nan)
    for line, curve in zip(table, curves, strict=True):
        line[: len(curve)] = curve[:epochs]
    table[~np.isfinite(table)] = np.nan
    table.sort(axis=0)  # which puts the missing values last
    last, every = np.maximum(np.isfinite(table).sum(0) - 1, 0), np.arange(epochs)
    middle = (table[last // 2, every] + table[(last + 1) // 2, every]) / 2

    points = with_peaks(list(enumerate(middle.tolist(), 1)), _MOST_POINTS)

    edges = np.linspace(0, epochs, min(epochs, _BAND_POINTS) + 1).round().astype(int)
    starts, sizes = edges[:-1], np.diff(edges)
    x = (starts + (sizes + 1) / 2).tolist()
    low = np.fmin.reduceat(table[0], starts).tolist()
    high = np.fmax.reduceat(table[last, every], starts).tolist()
    return Series(name, style, points, list(zip(x, low, high, strict=True)))


def _epochs(series: list[Series]) -> Axis:
    return replace(fitted([0, *(one.points[-1][0] for one in series if one)], whole=True), low=0)


def shared_curves(stored: Stored, curves: dict[str, Runs]) -> list[Lines]:
    titles = {
        "valid_score": f"Validation {metric_name(stored.results.metric)}",
        "valid_loss": "Validation loss",
        "train_loss": "Training loss",
        "gradient_norm": "Gradient norm",
    }
    figures = []
    for column, title in titles.items():
        is_score = column == "valid_score"
        series = [
            over_runs(name, style, curves[name], column, stored.units.factor if is_score else 1)
            for name, style in stored.styles.items()
        ]
        for one in series:
            one.band = []
        name = f"curves {column}"
        for figure in lines(name, title, "epoch", _epochs(series), series, may_log=not is_score):
            if is_score:
                figure.y = _score_axis(figure.series, stored.results.lower_is_better)
                figure.caption = "Lower is better." * stored.results.lower_is_better
            figures.append(figure)
    return figures


def _score_axis(series: list[Series], lower_is_better: bool) -> Axis:
    """Fit an axis to each curve's best, but not to its first epochs, which squash the rest."""
    heights = []
    for one in series:
        start = one.points[-1][0] // 12
        finite = [y for _, y in one.points if math.isfinite(y)]
        heights += [y for x, y in one.points if x > start]
        heights.append(min(finite) if lower_is_better else max(finite))
    return fitted(heights)


def own_curves(stored: Stored, curves: dict[str, Runs]) -> list[Lines]:
    """Plot the training and validation loss of each model in a figure of its own."""
    figures = []
    for number, row in enumerate(stored.detailed, 1):
        solid = Style(stored.style_of(row).colour, shape="")
        series = [
            over_runs("training loss", _TRAINING, curves[row.name], "train_loss"),
            over_runs("validation loss", solid, curves[row.name], "valid_loss"),
        ]
        title = f"{row.name} (failed runs)" if row.mean is None else row.name
        figures += lines(f"losses {number}", title, "epoch", _epochs(series), series, may_log=True)
    for figure in figures:
        figure.height = 110
    return figures

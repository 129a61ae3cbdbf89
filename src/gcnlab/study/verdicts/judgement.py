"""Judging a study's differences, once or after each of several rounds of runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gcnlab.metrics import Array, Metric
from gcnlab.study.verdicts.intervals import Verdict, interval_around, verdict_of
from gcnlab.study.verdicts.max_t import error_per_interval, error_per_look
from gcnlab.study.verdicts.noise import Contrast, Noise, measure_noise
from gcnlab.study.verdicts.outlook import Advice, Outlook
from gcnlab.study.verdicts.sensitivity import sensitivity_of

ERROR_RATE = 0.05
_WORTH_A_ROUND = 0.1  # the least chance of a verdict by the last look for which runs go on


@dataclass(frozen=True)
class Judgement:
    """A variant's score minus its baseline's. With too little data, the interval is None."""

    difference: float
    interval: tuple[float, float] | None
    verdict: Verdict
    advice: Advice = ""
    needs: int | None = None  # about how many more of what is advised
    goes_on: bool = False  # whether the runs that are left could still decide it


IDENTICAL = Judgement(0.0, (0.0, 0.0), "equivalent")


class Judge:
    """Gives intervals that all hold 95% of the time, for every contrast and at every look.

    So a study may stop each row at whichever look it likes.

    Args:
        looks: The numbers of runs after which the study looks at its results.
        subjects: Items with the same number, such as one node at several times, count as one.
        clusters: Items with the same number may err together.
    """

    def __init__(
        self,
        metric: Metric,
        labels: Array,
        looks: Sequence[int],
        margin: float = 0.01,
        subjects: Array | None = None,
        clusters: Array | None = None,
    ) -> None:
        self._metric, self._labels, self._looks, self._margin = metric, labels, looks, margin
        self._groupings = subjects, clusters
        self._errors: dict[int, float] = {}

    def look(self, items: Sequence[Array], contrasts: Sequence[Contrast]) -> list[Judgement]:
        """Judge each contrast. The first look must have them all; later ones may have fewer.

        `items[r]` are the distinct positions in the labels that run r was tested on, and each
        model's r-th outputs follow their order. An empty contrast is of two identical specs.
        """
        in_doubt = [contrast for contrast in contrasts if contrast]
        if not in_doubt:
            return [IDENTICAL] * len(contrasts)
        sizes = [len(tested) for tested in items]
        models = (outputs for contrast in in_doubt for _, outputs in contrast)
        if not sizes or any([len(run) for run in outputs] != sizes for outputs in models):
            raise ValueError("each model needs outputs for every test item of every run")

        noise = measure_noise(self._metric, self._labels, items, in_doubt, *self._groupings)
        if not self._errors:
            each = error_per_interval(ERROR_RATE, noise.correlation, seed=0)
            by_look = error_per_look(each, self._looks, seed=0)
            self._errors = dict(zip(self._looks, by_look, strict=True))
        judged = (self._judgement(noise, row) for row in range(len(in_doubt)))
        return [next(judged) if contrast else IDENTICAL for contrast in contrasts]

    def _judgement(self, noise: Noise, row: int) -> Judgement:
        mean, spreads = float(noise.means[row]), noise.spreads[row]
        runs, last = spreads[0].runs, self._looks[-1]
        if math.isinf(spreads[0].step) or min(spread.units for spread in spreads) < 1.5:
            return Judgement(mean, None, "cannot tell", "more labels")
        if runs == 1:
            return Judgement(mean, None, "cannot tell", "more runs")

        low, high = interval_around(mean, spreads, self._errors[runs])
        sign = self._metric.sign
        least_gain, most_gain = sorted((sign * low, sign * high))
        verdict = verdict_of(least_gain, most_gain, self._margin)
        gap = max(sensitivity_of(self._metric).largest_gap, abs(mean))
        interval = max(low, -gap), min(high, gap)
        if verdict != "cannot tell":
            return Judgement(mean, interval, verdict)
        outlook = Outlook(sign * mean, spreads, self._margin, self._errors[last])
        goes_on = runs < last and outlook.chance(last) >= _WORTH_A_ROUND
        advice, needs = outlook.advice(noise.items, round_size=min(self._looks[0], 5))
        return Judgement(mean, interval, verdict, advice, needs, goes_on)

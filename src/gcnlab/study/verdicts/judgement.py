"""Judging a study's differences, once or after each of several rounds of runs."""

import math
from collections.abc import Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from gcnlab.metrics import Array, Metric
from gcnlab.study.verdicts.intervals import Passed, Verdict, interval_around, scatter_of, verdict_of
from gcnlab.study.verdicts.max_t import error_per_interval
from gcnlab.study.verdicts.noise import Contrast, Noise, measure_noise
from gcnlab.study.verdicts.outlook import Advice, Outlook
from gcnlab.study.verdicts.sensitivity import sensitivity_of

ERROR_RATE = 0.05
_EARLY_SHARE = 0.2  # of the error rate, which the looks before the last share equally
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
    """Gives a study's differences simultaneous 95% intervals, and says which need more runs.

    The level holds if the caller stops a contrast as soon as its `goes_on` is false.

    Args:
        looks: The numbers of runs after which the study looks at its results.
        subjects: Items with the same number, such as one node at several times, count as one.
        clusters: Items with the same number may err together.
        controls: The keys of contrasts for which `no gain` is no answer. To know that a model
            needs what a control lacks, the control must be shown to be worse.
        round_size: Advice asks for runs in multiples of this.
    """

    def __init__(
        self,
        metric: Metric,
        labels: Array,
        looks: Sequence[int],
        margin: float = 0.01,
        subjects: Array | None = None,
        clusters: Array | None = None,
        controls: Container[Hashable] = (),
        round_size: int = 5,
    ) -> None:
        self._metric, self._labels, self._looks, self._margin = metric, labels, looks, margin
        self._groupings, self._controls = (subjects, clusters), controls
        self._round_size = round_size
        self._error = 0.0  # of each interval
        self._passed: dict[Hashable, list[Passed]] = {}

    def look[Key: Hashable](
        self, items: Sequence[Array], contrasts: Mapping[Key, Contrast]
    ) -> dict[Key, Judgement]:
        """Judge each contrast. The first look must have them all; later ones may have fewer.

        `items[r]` are the distinct positions in the labels that run r was tested on, and each
        model's r-th outputs follow their order. An empty contrast is of two identical specs.
        """
        judged = dict.fromkeys(contrasts, IDENTICAL)
        in_doubt = {key: contrast for key, contrast in contrasts.items() if contrast}
        if not in_doubt:
            return judged
        sizes = [len(tested) for tested in items]
        models = (outputs for contrast in in_doubt.values() for _, outputs in contrast)
        if not sizes or any([len(run) for run in outputs] != sizes for outputs in models):
            raise ValueError("each model needs outputs for every test item of every run")

        asked = list(in_doubt.values())
        noise = measure_noise(self._metric, self._labels, items, asked, *self._groupings)
        self._error = self._error or error_per_interval(ERROR_RATE, noise.correlation, seed=0)
        for row, key in enumerate(in_doubt):
            judged[key] = self._judgement(noise, row, key)
        return judged

    def _judgement(self, noise: Noise, row: int, key: Hashable) -> Judgement:
        mean, spreads = float(noise.means[row]), noise.spreads[row]
        if math.isinf(spreads[0].step) or min(spread.units for spread in spreads) < 1.5:
            return Judgement(mean, None, "cannot tell", "more labels")
        if spreads[0].runs == 1:
            return Judgement(mean, None, "cannot tell", "more runs")

        sign, passed = self._metric.sign, self._passed.setdefault(key, [])
        low, high = interval_around(sign * mean, spreads, self._error, passed)
        verdict = verdict_of(low, high, self._margin)
        gap = max(sensitivity_of(self._metric).largest_gap, abs(mean))
        ends = sorted((sign * max(low, -gap), sign * min(high, gap)))

        last_error = self._error * (1 - _EARLY_SHARE if self._looks[1:] else 1)
        outlook = Outlook(sign * mean, spreads, self._margin, last_error)
        look = self._passing(outlook, is_control=key in self._controls)
        passed += [look] if look else []
        advice: tuple[Advice, int | None] = "", None
        if verdict == "cannot tell":
            advice = outlook.advice(noise.items, self._round_size)
        return Judgement(mean, (ends[0], ends[1]), verdict, *advice, goes_on=look is not None)

    def _passing(self, outlook: Outlook, is_control: bool) -> Passed | None:
        """Return this look if the row goes on: it is not clear yet, and more runs may help."""
        *early, last = self._looks
        if outlook.spreads[0].runs == last:
            return None
        strict = self._error * _EARLY_SHARE / len(early)
        low, high = interval_around(outlook.gain, outlook.spreads, strict)
        verdict = verdict_of(low, high, self._margin)
        chance = outlook.chance(last) if verdict == "cannot tell" else 0.0
        if is_control and verdict in ("cannot tell", "no gain"):
            outlook = replace(outlook, margin=0.0)
            chance = max(chance, outlook.chance(last))
        if chance < _WORTH_A_ROUND:
            return None
        scatter = scatter_of(outlook.spreads, strict)
        half_width = scatter.half_width(strict)
        return Passed(scatter, min(outlook.margin - half_width, outlook.gain), half_width)

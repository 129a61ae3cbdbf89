"""All that a report is made from, and which of a large study's rows its figures show."""

import tomllib
from functools import cached_property

from gcnlab.report.figures import STYLES, Style
from gcnlab.spec.plan import Plan
from gcnlab.spec.text import format_changes
from gcnlab.store import Row, StudyFolder

MOST_DETAILED = 24


def family(row: Row) -> str:
    """Its name without the swept values."""
    return row.name.removesuffix(f",{format_changes(row.sweep)}") if row.sweep else row.name


def beside_baseline(row: Row) -> str:
    """Its name without the swept values, if its baseline's name gives them all."""
    return family(row) if (row.baseline or "").endswith(format_changes(row.sweep)) else row.name


def on_validation(row: Row) -> float:
    return float("-inf") if row.valid_mean is None else row.valid_mean


def beaten(row: Row) -> bool:
    """A control that lost has done its job, and would only squash a figure's scale."""
    return row.role == "control" and row.verdict == "worse"


class Stored:
    def __init__(self, folder: StudyFolder) -> None:
        self.folder = folder
        self.results, _ = folder.read_results()
        self.rows = {row.name: row for row in self.results.variants}
        diagnoses = folder.read_diagnoses()
        self.diagnoses = {name: diagnoses[name] for name in self.rows if name in diagnoses}
        urgent = sorted(
            self.rows.values(), key=lambda r: (r.mean is not None, r.role != "baseline")
        )
        found = ((row.name, diagnoses.get(row.name)) for row in urgent)
        self.findings = {name: own.findings for name, own in found if own and own.findings}
        try:
            self.plan_text = folder.plan_path.read_text(encoding="utf-8-sig")
            self.plan = Plan.checked(tomllib.loads(self.plan_text))
        except (OSError, ValueError):  # people edit this file, and the results stand without it
            self.plan_text, self.plan = "", Plan()

    @cached_property
    def damaged_runs(self) -> set[str]:
        keys = {key for row in self.rows.values() for key in row.runs}
        return set(filter(self.folder.is_damaged, keys))

    @cached_property
    def _ranked(self) -> list[Row]:
        """Those that a reader will look for first, and then the rest by validation score."""
        rows = sorted(self.rows.values(), key=on_validation, reverse=True)
        models = [row for row in rows if row.role != "control"]
        finished = [row for row in models if row.mean is not None]
        names = [row.name for row in self.rows.values() if row.role == "baseline"][:1]
        names += [row.baseline for row in models if row.baseline == "tuned"]
        winners = [row for row in finished if row.verdict == "better"]
        for row in finished[:1] + finished[-1:] + winners[:1]:
            names += [row.name, row.baseline or row.name]
        names += [row.name for row in models if row.name in self.findings]
        names += [row.name for row in (*models, *rows)]
        return [self.rows[name] for name in dict.fromkeys(names) if name in self.rows]

    def leading(self, count: int, among: list[Row]) -> list[Row]:
        """At most `count` of these rows, in their order."""
        names = {row.name for row in among}
        kept = set([row.name for row in self._ranked if row.name in names][:count])
        return [row for row in among if row.name in kept]

    @cached_property
    def detailed(self) -> list[Row]:
        """The models that get figures of their own."""
        return self.leading(MOST_DETAILED, [r for r in self.rows.values() if r.spec is not None])

    @cached_property
    def styles(self) -> dict[str, Style]:
        """The models that share figures, each with one look throughout."""
        finished = [row for row in self.detailed if row.mean is not None and not beaten(row)]
        rows = sorted(self.leading(len(STYLES), finished), key=lambda row: row.role == "control")
        return dict(zip((row.name for row in rows), STYLES, strict=False))

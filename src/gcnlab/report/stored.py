"""A stored study as the report reads it, and the choice of rows for its figures."""

import tomllib
from functools import cached_property

from gcnlab.report.figures import STYLES, Style
from gcnlab.spec.plan import Plan
from gcnlab.spec.text import format_changes
from gcnlab.store import Row, StudyFolder

MOST_DETAILED = 24


def family(row: Row) -> str:
    """Return the row's name without its swept values."""
    return row.name.removesuffix(f",{format_changes(row.sweep)}") if row.sweep else row.name


def beside_baseline(row: Row) -> str:
    """Return the row's name without its swept values, if its baseline's name shows them."""
    return family(row) if (row.baseline or "").endswith(format_changes(row.sweep)) else row.name


def on_validation(row: Row) -> float:
    return float("-inf") if row.valid_mean is None else row.valid_mean


def beaten(row: Row) -> bool:
    """Tell whether this is a control that lost. It would only stretch a figure's scale."""
    return row.role == "control" and row.verdict == "worse"


class Stored:
    def __init__(self, folder: StudyFolder) -> None:
        self.folder = folder
        self.results, _ = folder.read_results()
        self.rows = {row.name: row for row in self.results.variants}
        diagnoses = folder.read_diagnoses()
        self.diagnoses = {name: diagnoses[name] for name in self.rows if name in diagnoses}
        faulty = [self.rows[name] for name, own in self.diagnoses.items() if own.findings]
        faulty.sort(key=lambda row: (row.mean is not None, row.role != "baseline"))  # failed first
        self.findings = {row.name: diagnoses[row.name].findings for row in faulty}
        try:
            self.plan_text = folder.plan_path.read_text(encoding="utf-8-sig")
            self.plan = Plan.checked(tomllib.loads(self.plan_text))
        except (OSError, ValueError):  # users edit this file, and the report can do without it
            self.plan_text, self.plan = "", Plan()

    @cached_property
    def damaged_runs(self) -> set[str]:
        keys = {key for row in self.rows.values() for key in row.runs}
        return set(filter(self.folder.is_damaged, keys))

    @cached_property
    def _ranked(self) -> list[Row]:
        """Rows by interest: the baseline, best, worst, those with findings, then by validation."""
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
        """Return the `count` most interesting of these rows, in their original order."""
        names = {row.name for row in among}
        kept = set([row.name for row in self._ranked if row.name in names][:count])
        return [row for row in among if row.name in kept]

    @cached_property
    def detailed(self) -> list[Row]:
        """The models that get figures of their own."""
        return self.leading(MOST_DETAILED, [r for r in self.rows.values() if r.spec is not None])

    @cached_property
    def styles(self) -> dict[str, Style]:
        """The models that are drawn in shared figures, each with one style throughout."""
        finished = [row for row in self.detailed if row.mean is not None and not beaten(row)]
        rows = sorted(self.leading(len(STYLES), finished), key=lambda row: row.role == "control")
        return dict(zip((row.name for row in rows), STYLES, strict=False))

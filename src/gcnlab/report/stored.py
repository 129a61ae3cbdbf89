"""A stored study as the report reads it, and the choice of rows for its figures."""

import tomllib
from dataclasses import replace
from functools import cached_property
from typing import Any

import tomli_w

from gcnlab.report.figures import STYLES, UNSTYLED, Style
from gcnlab.report.local_paths import LocalPaths, named_files
from gcnlab.report.units import Units
from gcnlab.spec.plan import Plan
from gcnlab.spec.text import format_changes
from gcnlab.store import Results, Row, StudyFolder
from gcnlab.store.diagnosis import Diagnosis

MOST_DETAILED = 24


def family(row: Row) -> str:
    """Return the row's name without its swept values."""
    return row.name.removesuffix(f",{format_changes(row.sweep)}") if row.sweep else row.name


def beside_baseline(row: Row) -> str:
    """Return the row's name without its swept values, if its baseline's name shows them."""
    return family(row) if (row.baseline or "").endswith(format_changes(row.sweep)) else row.name


def is_model(row: Row) -> bool:
    """Tell whether this is the baseline or a variant, and not a control or validation's choice."""
    return row.role in ("baseline", "variant")


def beaten(row: Row) -> bool:
    """Tell whether this is a control that lost. It would only stretch a figure's scale."""
    return row.role == "control" and row.verdict == "worse"


def _read_plan(folder: StudyFolder) -> tuple[dict[str, Any], Plan]:
    try:
        values = tomllib.loads(folder.plan_path.read_text(encoding="utf-8-sig"))
        return values, Plan.checked(values)
    except (OSError, ValueError):  # users edit this file, and the report can do without it
        return {}, Plan()


def _public_results(results: Results, paths: LocalPaths) -> Results:
    public = Results.from_dict(paths.hidden(results.to_dict()))
    for row in public.variants:
        row.flags = [paths.message(flag) for flag in row.flags]
    return public


def _public_diagnosis(diagnosis: Diagnosis, paths: LocalPaths) -> Diagnosis:
    findings = [
        replace(one, evidence=paths.message(one.evidence), command=paths.command(one.command))
        for one in diagnosis.findings
    ]
    return replace(diagnosis, findings=findings, notes=[*map(paths.message, diagnosis.notes)])


class Stored:
    """A study's results, diagnoses and plan. Only `folder` and `plan` hold absolute paths."""

    def __init__(self, folder: StudyFolder) -> None:
        self.folder = folder
        results, _ = folder.read_results()
        diagnoses = folder.read_diagnoses()
        values, self.plan = _read_plan(folder)
        commands = [finding.command for own in diagnoses.values() for finding in own.findings]
        paths = LocalPaths(named_files(values, commands), folder.path)

        self.files = list(dict.fromkeys(paths.files.values()))
        self.plan_text = tomli_w.dumps(paths.hidden(values))
        self.results = _public_results(results, paths)
        self.units = Units.of(self.results)
        self.rows = {row.name: row for row in self.results.variants}
        self.diagnoses = {
            name: _public_diagnosis(diagnoses[name], paths)
            for name in self.rows
            if name in diagnoses
        }
        faulty = [self.rows[name] for name, own in self.diagnoses.items() if own.findings]
        faulty.sort(key=lambda row: (row.mean is not None, row.role != "baseline"))  # failed first
        self.findings = {row.name: self.diagnoses[row.name].findings for row in faulty}

    @cached_property
    def damaged_runs(self) -> set[str]:
        keys = {key for row in self.rows.values() for key in row.runs}
        return set(filter(self.folder.is_damaged, keys))

    @cached_property
    def _ranked(self) -> list[Row]:
        """Rows by interest: the baseline, best, worst, those with findings, then by validation."""
        rows = sorted(self.rows.values(), key=self.results.on_validation, reverse=True)
        models = list(filter(is_model, rows))
        finished = [row for row in models if row.mean is not None]
        names = [row.name for row in self.rows.values() if row.role == "baseline"][:1]
        names += filter(None, [self.results.against, self.results.best])
        names += [row.baseline for row in models if row.baseline == "tuned"]
        winners = [row for row in finished if row.verdict == "better"]
        for row in finished[:1] + finished[-1:] + winners[:1]:
            names += [row.name, row.baseline or row.name]
        names += [row.name for row in rows if row.role == "chosen"]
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
    def _drawn(self) -> list[Row]:
        finished = [row for row in self.detailed if row.mean is not None and not beaten(row)]
        return sorted(self.leading(len(STYLES), finished), key=lambda row: row.role == "control")

    @cached_property
    def family_styles(self) -> dict[str, Style]:
        """The variants that have a colour, which they keep at each swept value."""
        rows = list(self._drawn)
        if any(row.sweep for row in self.rows.values()):  # a sweep has lines for further variants
            rows += [row for row in self._ranked if row.role != "chosen" and not beaten(row)]
        names = dict.fromkeys(map(family, rows))
        return dict(zip(names, STYLES, strict=False))

    @cached_property
    def styles(self) -> dict[str, Style]:
        """The rows that are drawn in shared figures, each with one style throughout."""
        firsts = {family(row): row.name for row in reversed(self._drawn)}
        taken = {name: self.family_styles[own] for own, name in firsts.items()}
        spare = [style for style in STYLES if style not in taken.values()]
        free_colours = {style.colour for style in STYLES[len(self.family_styles) :]}
        is_alone = len({family(row) for row in self.rows.values() if is_model(row)}) == 1
        styles = {}
        for row in self._drawn:
            style = taken.get(row.name) or spare.pop()
            # If only the baseline is swept, its values are what colour has to tell apart.
            if not (is_alone and is_model(row) and style.colour in free_colours):
                style = replace(style, colour=self.family_styles[family(row)].colour)
            styles[row.name] = style
        return styles

    def style_of(self, row: Row) -> Style:
        """Return the style of any row. It is grey unless some other figure gives it a colour."""
        return self.styles.get(row.name) or self.family_styles.get(family(row), UNSTYLED)

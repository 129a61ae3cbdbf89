"""Rerunning a paper's experiments, and checking its reported figures."""

import hashlib
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gcnlab.api.comparing import compare
from gcnlab.api.diagnosing import diagnose_study
from gcnlab.api.study import Study
from gcnlab.data import Dataset
from gcnlab.data.sources import named
from gcnlab.errors import InputError, unknown
from gcnlab.files import atomic_path
from gcnlab.paths import cache_folder
from gcnlab.problems.loading import load
from gcnlab.report.reproduction import claims_as_text, profiles_as_text
from gcnlab.spec.claims import Paper, SeededSplit, StudySetup, paper
from gcnlab.spec.plan import Plan
from gcnlab.store.outcome import Outcome


@dataclass
class Reproduction:
    """The outcome of each of a paper's claims, and the studies by name. It prints as text."""

    name: str
    paper: Paper
    claims: list[Outcome] = field(default_factory=list)
    studies: dict[str, Study] = field(default_factory=dict)

    def __repr__(self) -> str:
        blocks = []
        for name, study in self.studies.items():
            if len(study.results.variants) > 1:
                blocks.append(f"== {name} ==\n{study}")
            if self.paper.studies[name].profiled:
                blocks.append(profiles_as_text(study.folder.read_diagnoses()))
        claims = f"== {self.paper.about} ==\n{claims_as_text(self.paper, self.claims)}"
        return "\n\n".join([*blocks, claims])

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "name": self.name,
            "claims": [asdict(outcome) for outcome in self.claims],
            "notes": list(self.paper.notes),
            "studies": {name: study.to_dict() for name, study in self.studies.items()},
        }


def reproduce(
    name: str,
    only: str | Sequence[str] = (),
    *,
    runs: int | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    jobs: int | None = None,
    ray: str | None = None,
    progress: bool = True,
) -> Reproduction:
    """Rerun a paper's experiments, and compare each reported figure with the measured one.

    Args:
        name: A name that `gcnlab reproduce` lists.
        only: The studies to run, by their own names or those of their data sets.
        runs: Runs of each row, in place of the paper's number.
        out: A folder for the studies' folders (default: the cache).
        device, jobs, ray, progress: As in `compare`.

    Example:
        >>> print(gcnlab.reproduce("kipf2017", only="cora", runs=10))
    """
    name = name.strip().lower()
    found = Reproduction(name, paper(name))
    setups = _chosen(found.paper, [only] if isinstance(only, str) else only)
    Plan().but(runs=runs)  # refuses a bad number before any download
    home = cache_folder() / "reproductions" / name if out is None else Path(out).expanduser()
    if home.exists() and not home.is_dir():
        raise InputError(f"{home} is a file; the studies need a folder")

    from gcnlab.study.reproduce.claims import StudyOutcome, not_run

    running: dict[str, Any] = {"device": device, "jobs": jobs, "ray": ray, "progress": progress}
    evidence, obstacles = {}, dict.fromkeys(found.paper.studies, "not asked for")
    for title, setup in setups.items():
        try:
            data = _load(setup, home)
        except InputError as error:
            obstacles[title] = str(error)
            continue
        if progress:
            print(f"{name}: {title}", file=sys.stderr, flush=True)
        study = found.studies[title] = compare(
            data,
            setup.base,
            setup.variants,
            preset=name if setup.preset is None else setup.preset,
            sweep=setup.sweep,
            runs=runs or setup.runs,
            metric=setup.metric,
            controls=False,
            out=home / title,
            **running,
        )
        if setup.profiled:
            diagnose_study(study, data=data)
        evidence[title] = StudyOutcome(study.folder, data)
    found.claims = [
        evidence[claim.study].outcome(claim)
        if claim.study in evidence
        else not_run(claim, obstacles[claim.study])
        for claim in found.paper.claims
    ]
    return found


def _chosen(source: Paper, only: Sequence[str]) -> dict[str, StudySetup]:
    wanted = [named.known_name(text) or text.strip().lower() for text in only]
    names = {title: {title, setup.data} for title, setup in source.studies.items()}
    known = sorted(set().union(*names.values()))
    for text in wanted:
        if text not in known:
            raise unknown("study", text, known)
    return {t: setup for t, setup in source.studies.items() if not only or names[t] & {*wanted}}


def _load(setup: StudySetup, home: Path) -> Dataset:
    if not (setup.downloaded or named.find(setup.data)):
        raise InputError(
            f"{setup.data} is not on this machine; `gcnlab check {setup.data}` gets it"
        )
    if not isinstance(setup.split, SeededSplit):
        return load(setup.data, split=setup.split)
    from gcnlab.data.splits.published import draw_split

    target = load(setup.data).target
    assert target is not None
    parts = vars(draw_split(target, setup.split))
    digest = hashlib.sha256(np.concatenate(list(parts.values())).tobytes()).hexdigest()[:12]
    split_file = home / f"split-{digest}.npz"
    home.mkdir(parents=True, exist_ok=True)
    with atomic_path(split_file) as partial:  # a file, so that the study.toml can name it
        np.savez(partial, **parts)
    return load(setup.data, split=str(split_file))

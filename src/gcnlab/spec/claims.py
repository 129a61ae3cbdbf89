"""What a file in papers/ says: the studies of a publication, and the figures that it reports."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from gcnlab.errors import unknown
from gcnlab.spec.presets import PAPERS


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class SeededSplit(_Strict):
    """A split as Luo et al. draw it, with torch's generator."""

    seed: int
    per_class: int
    valid: int
    test: int


class StudySetup(_Strict):
    data: str
    runs: int
    minutes: float = 0  # on one core, where that has been measured
    preset: str | None = None  # None for the paper's own, and "" for the data's default
    base: dict[str, Any] = {}
    variants: tuple[str, ...] = ()
    sweep: dict[str, list[Any]] = {}
    metric: str | None = None
    split: str | SeededSplit | None = None
    profiled: bool = False  # whether stability and latency are shown
    downloaded: bool = True  # if false, it runs only where its data is present


class Claim(_Strict):
    """A figure of one row; with `against`, its difference from other rows.

    `measure` is score, another metric's name, spread (of the score over runs), seconds (an
    epoch's), latency, cosine/LAYER, or a cell of the row's further tables as TABLE/ROW/COLUMN.
    """

    what: str
    study: str
    row: str = "baseline"
    against: tuple[str, ...] = ()  # of several, the one that is hardest on the claim decides
    measure: str = "score"
    relative: bool = False  # the difference is in percent
    test: Literal["near", "above", "rise", "fall"] = "near"
    reported: float | None = None  # a rise or a fall may be claimed without its size
    rerun: float | None = None  # what others found, which counts as much
    tolerance: float = 1.0
    stand_in: bool = False  # the claim was made on private data

    @property
    def is_reading(self) -> bool:
        """Whether it is taken from the diagnosis of one run."""
        return self.measure.startswith(("latency", "cosine/"))


class Paper(_Strict):
    about: str
    notes: tuple[str, ...] = ()  # where the studies depart from the source, or fill a gap in it
    spec: dict[str, Any]
    data: dict[str, dict[str, Any]] = {}
    studies: dict[str, StudySetup]
    claims: tuple[Claim, ...]

    @property
    def minutes(self) -> float:
        return sum(setup.minutes for setup in self.studies.values())


def paper(name: str) -> Paper:
    if name not in PAPERS:
        raise unknown("publication", name, PAPERS)
    return Paper(**PAPERS[name])

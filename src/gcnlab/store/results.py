"""A study's table, as it is stored and as `--json` prints it."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

CHOSEN = "chosen-on-validation"  # the name of the row with the role `chosen`

_FIGURES = ("mean", "std", "valid_mean", "difference", "low", "high", "verdict", "advice")
# Format 1 stored no descriptions.
_FORMAT_1_CONTROLS = {
    "majority": "ignores both features and edges",
    "label-propagation": "uses no features",
    "mlp": "passes no messages",
    "shuffled-edges": "uses a shuffled graph",
    "widened": "is only a wider baseline",
    "frequency": "ranks by how often an entity occurs with the relation",
    "distmult": "passes no messages",
    "edgebank": "only remembers past edges",
    "adamic-adar": "only counts shared neighbours, weighing the rare ones more",
    "heuristics": "has no graph layers, and reads only counts about the pair and its ends",
}


@dataclass
class Row:
    """One variant's results. Scores are unscaled, and summaries are None if any run failed.

    The row with the role `chosen` trains nothing: each of its runs is that of the variant that
    did best on the run's validation items.
    """

    name: str
    role: Literal["baseline", "variant", "control", "chosen"]
    spec: dict[str, Any] | None  # None for a method that is not a network
    runs: list[str]  # keys in the store
    scores: list[float | None]
    parameters: int
    seconds: float
    mean: float | None = None
    std: float | None = None
    valid_mean: float | None = None
    baseline: str | None = None  # the row that it is compared with
    difference: float | None = None
    interval: list[float] | None = None
    verdict: str | None = None
    advice: str = ""  # "more runs" or "more labels", if the verdict is `cannot tell`
    needs: int | None = None  # about how many more of those
    sweep: dict[str, Any] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    exportable: bool = False
    description: str = ""  # of a control, such as "passes no messages"
    # Further tables by title, as columns. The first names the rows; the rest are means over runs.
    breakdown: dict[str, dict[str, list[Any]]] = field(default_factory=dict)

    @property
    def can_be_best(self) -> bool:
        """Whether `export` may take it unasked. Of the controls, only networks such as `mlp`."""
        has_model = self.exportable or self.role == "variant"
        return self.mean is not None and self.spec is not None and has_model


@dataclass
class Effect:
    """A main effect or an interaction in a grid. Its figures mean what a `Row`'s do."""

    name: str  # such as "norm=batch", or "norm=batch x residual=add"
    kind: Literal["main effect", "interaction"]
    runs: int = 0
    difference: float | None = None
    interval: list[float] | None = None
    verdict: str | None = None
    advice: str = ""
    needs: int | None = None


@dataclass
class Results:
    metric: str
    variants: list[Row]
    runs: int  # the most that any row has
    margin: float
    data: dict[str, Any]  # name, size, split, fingerprint and notes
    lower_is_better: bool = False  # differences are still a row's score minus its baseline's
    in_percent: bool = True  # whether scores are fractions, to be shown in percent
    best: str | None = None  # the row that `export` takes
    max_runs: int | None = None  # the cap, if rows ran until they were decided
    against: str | None = None  # the row that the others are compared with, if not the baseline
    effects: list[Effect] = field(default_factory=list)

    @property
    def sign(self) -> int:
        """The factor that makes a higher score the better one."""
        return -1 if self.lower_is_better else 1

    def on_validation(self, row: Row) -> float:
        """Return a key by which better rows sort later. It is -inf for a row that failed."""
        if row.valid_mean is None:
            return -math.inf
        return self.sign * row.valid_mean

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def records(self) -> list[dict[str, Any]]:
        """Return the table as flat records, each with the same columns."""
        swept = dict.fromkeys(key for row in self.variants for key in row.sweep)
        columns = ["variant", *swept, *_FIGURES, "needs", "runs", "parameters", "seconds", "flags"]
        records = []
        for row in self.variants:
            low, high = row.interval or (None, None)
            cells = vars(row) | row.sweep | {"variant": row.name, "low": low, "high": high}
            cells |= {"runs": len(row.runs), "flags": "; ".join(row.flags)}
            records.append({column: cells.get(column) for column in columns})
        return records

    @staticmethod
    def from_dict(plain: dict[str, Any]) -> "Results":
        rows = [Row(**row) for row in plain["variants"]]
        for row in rows:
            if row.role == "control" and not row.description:
                row.description = _FORMAT_1_CONTROLS.get(row.name.split(",")[0], "")
        effects = [Effect(**effect) for effect in plain.get("effects", ())]
        results = replace(Results(**plain), variants=rows, effects=effects)
        if "best" not in plain and (models := [row for row in rows if row.can_be_best]):
            results.best = max(models, key=results.on_validation).name
        return results

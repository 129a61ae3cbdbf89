"""The results of a study of several data sets, as they are stored and as `--json` prints them."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from gcnlab.store.results import Effect, Results, Row


@dataclass
class Part:
    """One data set of the study, which is an ordinary study in a subfolder."""

    name: str
    folder: str
    graph: str  # a hash that is the same wherever the graph and its labels are
    results: Results

    def find(self, name: str, is_effect: bool = False) -> Row | Effect | None:
        entries = self.results.effects if is_effect else self.results.variants
        return next((entry for entry in entries if entry.name == name), None)


@dataclass
class Pooled:
    """A row or a grid's effect over the data sets that have it. Lists name data sets."""

    name: str
    role: str  # a row's role, or an effect's kind
    data_sets: list[str]
    mean_rank: float | None = None  # of a row that every data set has
    difference: float | None = None  # the mean over `data_sets`
    interval: list[float] | None = None
    margin: float = 0.0
    verdict: str | None = None
    # Where its own verdict is that, and where its difference is on the good or the bad side of 0.
    better: list[str] = field(default_factory=list)
    worse: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    ahead: list[str] = field(default_factory=list)
    behind: list[str] = field(default_factory=list)


@dataclass
class MultiResults:
    data_sets: list[Part]
    variants: list[Pooled]
    effects: list[Pooled]
    not_pooled: str = ""  # why no mean difference is given, if so

    def same_graphs(self) -> list[list[str]]:
        """Return the groups of data sets that count once, because they hold the same graph."""
        groups: dict[str, list[str]] = {}
        for part in self.data_sets:
            groups.setdefault(part.graph, []).append(part.name)
        return [names for names in groups.values() if len(names) > 1]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_dict(plain: dict[str, Any]) -> "MultiResults":
        parts = [
            replace(Part(**part), results=Results.from_dict(part["results"]))
            for part in plain["data_sets"]
        ]
        variants = [Pooled(**pooled) for pooled in plain["variants"]]
        effects = [Pooled(**pooled) for pooled in plain["effects"]]
        return MultiResults(parts, variants, effects, plain["not_pooled"])

"""The facts that `check` finds, and their wording."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from gcnlab.data.raw import ColumnRole, Note
from gcnlab.errors import listed

USEFUL_RESOLUTION = 0.03
_MANY_COLUMNS = 30
_CLASSES = ("binary", "multiclass")
_ROUTINE = {"directed"}  # left out of the short form


@dataclass(frozen=True)
class Degrees:
    """Degree statistics, counted in distinct neighbours whatever the direction."""

    mean: float
    median: float
    largest: int
    top_share: float  # of all edge ends, held by the best-connected 1% of nodes


@dataclass(frozen=True)
class DataCheck:
    """What `gcnlab.check` found out about a data set. `lines` gives it as text."""

    name: str
    nodes: int
    edges: int  # distinct pairs, ordered if the graph is directed
    edge_rows: int  # as stored
    directed: bool
    weighted: bool
    features: int  # those that came with the data
    structural_features: int
    degrees: Degrees
    isolated: int
    columns: tuple[ColumnRole, ...]
    notes: tuple[Note, ...]
    leaks: tuple[str, ...]
    label: str | None = None
    task: str | None = None
    classes: int = 0
    labelled: int = 0
    class_sizes: dict[str, int] | None = None
    homophily: float | None = None  # the share of edges within a class, or their correlation
    chance_homophily: float | None = None  # what it would be if edges ignored labels
    split: str | None = None
    split_sizes: tuple[int, int, int] | None = None
    tested: int = 0  # a node that is scored in several periods counts once
    resolution: float | None = None  # roughly the smallest difference that a study can show
    enough_labels: bool = False
    kind: str = "nodes"  # of prediction problem
    items: str = "nodes"  # what is predicted, in the plural
    question: str | None = None  # what is predicted, unless it is a label
    size: str | None = None  # replaces the text that counts nodes and edges
    events: int = 0  # the number of edges that have their own time
    span: tuple[str, str] | None = None  # the first time and the last
    relations: int = 0
    relation_sizes: dict[str, int] | None = None  # in edges, or in triples

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as plain JSON values."""
        return dict(json.loads(json.dumps(asdict(self))))

    def lines(self, short: bool = False) -> list[str]:
        """Return the report as lines of text; with `short`, only what a study's reader needs."""
        rows = [("task", self.question) if self.question else ("label", self._label_text())]
        for key, sizes in (("sizes", self.class_sizes), ("relations", self.relation_sizes)):
            if sizes and not short:
                by_size = sorted(sizes.items(), key=lambda item: -item[1])
                shown = 15 if key == "sizes" else 5
                rows.append((key, listed([f"{name} {size:,}" for name, size in by_size], shown)))
        if self.span:
            events = f"{self.events:,} events " * bool(self.events)
            rows.append(("time", "{}from {} to {}".format(events, *self.span)))
        if self.split_sizes:
            parts = "{:,} train, {:,} validate, {:,} test".format(*self.split_sizes)
            rows.append(("split", f"{self.split}: {parts}"))
        if self.label and not (short and self.enough_labels):
            rows.append(("power", self._power_text()))
        if not short:
            rows += self._graph_rows()
        for note in sorted(self.notes, key=lambda note: note.kind != "leak"):
            if note.kind == "leak":
                rows.append(("LEAK?", note.message))
            elif not (short and note.kind in _ROUTINE):
                rows.append(("note", note.text(short)))
        title = f"{self.name}: {self.size or self._size_text()}"
        lines = [title, *(f"  {key:<10}{text}" for key, text in rows)]
        return lines if short else lines + self._column_lines()

    def _size_text(self) -> str:
        kind = "directed " * self.directed + "weighted " * self.weighted
        types = f" of {self.relations:,} relations" * bool(self.relations)
        counts = ((self.features, "features"), (self.structural_features, "structural features"))
        features = " and ".join(f"{count:,} {what}" for count, what in counts if count)
        return f"{self.nodes:,} nodes, {self.edges:,} {kind}edges{types}, {features}"

    def _label_text(self) -> str:
        if self.label is None:
            return "none; name the column to predict with --label"
        kind = {"multiclass": f"{self.classes} classes", "multilabel": f"{self.classes} labels"}
        if self.task == "binary" and self.class_sizes:
            kind["binary"] = f"binary (positive: {list(self.class_sizes)[1]})"
        return f"{self.label}: {kind.get(self.task or '', self.task)}, {self.labelled:,} labelled"

    def _power_text(self) -> str:
        examples = self.items if self.question else "labels"
        if self.resolution is None or not self.split_sizes:
            return f"too few {examples} to train, validate and test"
        gap = f"differences below about {100 * self.resolution:.1f} points will not show"
        if self.enough_labels:  # whether they are enough for a verdict, only a study can say
            return gap
        needed = self.tested * (self.resolution / USEFUL_RESOLUTION) ** 2
        useful = f"{100 * USEFUL_RESOLUTION:g} points need about {round(needed + 5, -1):,.0f}"
        return f"few {examples}: {gap}; {useful} test {self.items}"

    def _graph_rows(self) -> list[tuple[str, str]]:
        degrees = self.degrees
        spread = f"mean {degrees.mean:.1f}, median {degrees.median:g}, largest {degrees.largest:,}"
        rows = [
            ("edges", f"{self.edges:,} distinct pairs from {self.edge_rows:,} stored"),
            ("degree", f"{spread}; the top 1% of nodes hold {degrees.top_share:.0%} of edge ends"),
            ("isolated", f"{self.isolated:,} of {self.nodes:,} nodes"),
        ]
        if self.homophily is not None:
            what = "share of edges within a class" if self.task in _CLASSES else "label correlation"
            text = f"{self.homophily:.2f} ({what}; {self.chance_homophily:.2f} by chance)"
            rows.append(("homophily", text))
        return rows

    def _column_lines(self) -> list[str]:
        """List the node columns with their roles, grouped by role if the table is wide."""
        groups: dict[str, list[ColumnRole]] = {}
        for column in self.columns:
            key = column.role if len(self.columns) > _MANY_COLUMNS else column.name
            groups.setdefault(key, []).append(column)
        rows = []
        for first, *others in groups.values():
            names = listed([column.name for column in (first, *others)], 3)
            same = all(column.why == first.why for column in others)
            rows.append((names, first.role, first.why if same else f"{len(others) + 1:,} columns"))
        width = max((len(row[0]) for row in rows), default=0)
        table = [f"  {names:<{width}}  {role:<10}  {why}" for names, role, why in rows]
        return ["node columns:", *table] if table else []

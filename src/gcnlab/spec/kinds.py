"""What a study does by default for each kind of problem, and what cannot act in it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gcnlab.errors import InputError
from gcnlab.spec.components import REMEMBERING_NORMS
from gcnlab.spec.plan import USUAL_CONTROLS
from gcnlab.spec.presets import preset
from gcnlab.spec.spec import Spec
from gcnlab.spec.text import format_value


@dataclass(frozen=True)
class ProblemKind:
    title: str  # completes "cannot act in ..."
    items: str  # what is predicted, in the plural
    modifications: tuple[str, ...]  # tried one at a time where no variant is named
    controls: tuple[str, ...]  # the usual ones
    question: str | None = None  # what `check` says is predicted, if not a node's label
    other_controls: tuple[str, ...] = ("widened",)
    preset: str | None = None  # the default baseline; None for `Spec()`
    decoders: tuple[str, ...] = ("none",)  # the first is given to a spec that has none
    # Values that need more than a plain graph, by key: those in `SPECIAL` that it can take.
    special: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    refusal: Callable[[Spec], str | None] = lambda _: None  # of anything else, with the reason

    def baseline(self, data: str | None = None) -> Spec:
        return Spec() if self.preset is None else preset(self.preset, data)

    def completed(self, spec: Spec) -> Spec:
        return spec.where_acting(decoder=self.decoders[0]) if spec.decoder == "none" else spec

    def require_usable(self, spec: Spec) -> None:
        if spec.decoder not in self.decoders:
            takes = " or ".join(self.decoders)
            raise InputError(f"decoder={spec.decoder} cannot act in {self.title}; it takes {takes}")
        for (key, value), need in SPECIAL.items():
            if getattr(spec, key) == value and value not in self.special.get(key, ()):
                raise InputError(
                    f"{key}={format_value(value)} cannot act in {self.title}: it needs {need}"
                )
        if reason := self.refusal(spec):
            raise InputError(reason)

    def chosen_controls(self, asked: Sequence[str]) -> list[str]:
        """With the usual ones spelled out."""
        names = [n for one in asked for n in (self.controls if one == USUAL_CONTROLS else [one])]
        possible = (*self.controls, *self.other_controls)
        for name in names:
            if name not in possible:
                raise InputError(
                    f"the {name} control cannot act in {self.title}; "
                    f"choose from {', '.join(possible)}"
                )
        return list(dict.fromkeys(names))


def _sampled_nodes(spec: Spec) -> str | None:
    if spec.aggregate == "rgcn" and spec.batch_size:
        return "batch_size cannot act with aggregate=rgcn, which classifies on the whole graph"
    if spec.norm == "batch" and spec.batch_size == 1:
        return "norm=batch needs a batch_size of 2 or more"
    if spec.edge_dropout and spec.batch_size:
        return "edge_dropout cannot act with batch_size; a lower fanout leaves out edges too"
    return None


def _sampled_growing_nodes(spec: Spec) -> str | None:
    if spec.norm in REMEMBERING_NORMS and spec.batch_size:
        return f"batch_size cannot act with norm={spec.norm}, which remembers the whole graph"
    return _sampled_nodes(spec)


def _batched_links(spec: Spec) -> str | None:
    if spec.batch_size:
        return "batch_size cannot act in link prediction, where each step has a graph of its own"
    return None


SPECIAL: dict[tuple[str, Any], str] = {
    ("aggregate", "rgcn"): "typed edges; name their column with --relation",
    **{("norm", name): "times; name their column with --time" for name in REMEMBERING_NORMS},
}
_NODE_CONTROLS = ("majority", "label-propagation", "mlp")
_NORMS = ("norm=batch", "norm=neighborhood")
_OVER_TIME = ("norm=frozen", "norm=neighborhood", "norm=window")
_BY_RELATION = (*_NORMS, "norm=neighborhood,pooled=true")

KINDS: dict[str, ProblemKind] = {
    "nodes": ProblemKind(
        "node classification",
        "nodes",
        ("residual=add", "aggregate=cosine", "propagation=random_walk", *_NORMS),
        _NODE_CONTROLS,
        other_controls=("shuffled-edges", "widened"),
        refusal=_sampled_nodes,
    ),
    "typed-nodes": ProblemKind(
        "node classification with typed edges",
        "nodes",
        ("aggregate=gcn", "aggregate=sage", "residual=add", *_BY_RELATION),
        _NODE_CONTROLS,
        preset="rgcn-nodes",
        special={"aggregate": ("rgcn",)},
        refusal=_sampled_nodes,
    ),
    "growing-nodes": ProblemKind(
        "node classification over time",
        "nodes",
        ("residual=add", "norm=batch", *_OVER_TIME),
        _NODE_CONTROLS,
        special={"norm": REMEMBERING_NORMS},
        refusal=_sampled_growing_nodes,
    ),
    "links": ProblemKind(
        "link prediction",
        "pairs",
        ("residual=add", "aggregate=sage", "heuristics=false", *_NORMS),
        ("adamic-adar", "heuristics", "mlp"),
        question="tell held-out links from pairs that are not linked",
        preset="links",
        decoders=("pair",),
        refusal=_batched_links,
    ),
    "events": ProblemKind(
        "future-link prediction",
        "events",
        ("heuristics=false", *_OVER_TIME),
        ("edgebank", "heuristics", "mlp"),
        question="tell each event from a negative, knowing only the events before it",
        preset="events",
        decoders=("pair",),
        special={"norm": REMEMBERING_NORMS},
        refusal=_batched_links,
    ),
    "triples": ProblemKind(
        "a knowledge graph",
        "triples",
        ("decoder=complex", *_BY_RELATION),
        ("frequency", "distmult"),
        question="rank every entity as the missing head or tail of a triple",
        preset="rgcn",
        decoders=("distmult", "complex"),
        special={"aggregate": ("rgcn",)},
    ),
}

"""Applying the rules. One fault brings on others, so each group reports only its first match."""

from collections.abc import Callable

from gcnlab.diagnostics.rules import fit, signal
from gcnlab.diagnostics.rules.evidence import Evidence
from gcnlab.store.diagnosis import Cause

Rule = Callable[[Evidence], Cause | None]

# Raise this with any change to a reading or a rule, so that stored diagnoses are made again.
RULES_VERSION = 3

_BROKEN_SIGNAL: tuple[Rule, ...] = (
    signal.exploding_gradients,
    signal.dead_layer,
    signal.scale_collapse,
    signal.drowning_skip,
    signal.vanishing_gradients,
    signal.over_smoothing,
    signal.dead_units,
)
_POOR_FIT: tuple[Rule, ...] = (
    fit.under_training,
    fit.useless_edges,
    fit.over_fitting,
    fit.weak_low_degree,
)


def causes(case: Evidence) -> list[Cause]:
    def first(*rules: Rule) -> Cause | None:
        return next(filter(None, (rule(case) for rule in rules)), None)

    root = first(*_BROKEN_SIGNAL)
    attention = None if root else signal.degenerate_attention(case)
    explained = root or (attention and attention.name.startswith("one-hot"))
    poor_fit = None if explained else first(*_POOR_FIT)
    return [cause for cause in (root, poor_fit, attention, signal.saturated_gate(case)) if cause]

"""From readings to causes. One fault brings on others, so each family names only its root."""

from collections.abc import Callable

from gcnlab.diagnostics import fit_rules, signal_rules
from gcnlab.diagnostics.case import Case
from gcnlab.store.diagnosis import Cause

Rule = Callable[[Case], Cause | None]

# Raise this with any change to a reading or a rule, so that stored diagnoses are made again.
RULES_VERSION = 3

_BROKEN_SIGNAL: tuple[Rule, ...] = (
    signal_rules.exploding_gradients,
    signal_rules.dead_layer,
    signal_rules.scale_collapse,
    signal_rules.drowning_skip,
    signal_rules.vanishing_gradients,
    signal_rules.over_smoothing,
    signal_rules.dead_units,
)
_POOR_FIT: tuple[Rule, ...] = (
    fit_rules.under_training,
    fit_rules.useless_edges,
    fit_rules.over_fitting,
    fit_rules.weak_low_degree,
)


def causes(case: Case) -> list[Cause]:
    def first(*rules: Rule) -> Cause | None:
        return next(filter(None, (rule(case) for rule in rules)), None)

    root = first(*_BROKEN_SIGNAL)
    attention = None if root else signal_rules.degenerate_attention(case)
    explained = root or (attention and attention.name.startswith("one-hot"))
    fit = None if explained else first(*_POOR_FIT)
    return [cause for cause in (root, fit, attention, signal_rules.saturated_gate(case)) if cause]

"""When a study looks at its results, to see which rows need more runs."""

import math

from gcnlab.spec.plan import Plan

MAX_RUNS = 30
_LEAST_IN_A_ROUND = 5


def round_size(plan: Plan, test_parts: int) -> int:
    """Return the runs in a round, which uses each fold or given split equally often."""
    parts = plan.parts_used(test_parts)
    return parts * math.ceil(_LEAST_IN_A_ROUND / parts)


def plan_looks(plan: Plan, test_parts: int) -> list[int]:
    """Return the numbers of runs at each look: one round, two, four and so on, up to the cap."""
    if plan.runs is not None:
        return [plan.runs]
    parts = plan.parts_used(test_parts)
    cap = plan.max_runs or max(MAX_RUNS, parts)
    if cap >= parts:
        cap -= cap % parts
    runs, looks = round_size(plan, test_parts), []
    while runs < cap:
        looks.append(runs)
        runs *= 2
    return [*looks, cap]

"""When a study looks at its results, to see which rows need more runs."""

from gcnlab.spec.plan import Plan

MAX_RUNS = 30
_LEAST_IN_A_ROUND = 5


def plan_looks(plan: Plan, test_parts: int) -> list[int]:
    """Return the numbers of runs at each look: one round, two, four and so on, up to the cap.

    A round uses each fold or given split equally often.
    """
    if plan.runs is not None:
        return [plan.runs]
    cap = plan.max_runs or MAX_RUNS
    parts = test_parts if plan.only_split is None else 1
    if plan.max_runs is None:
        cap = max(cap, parts)
    if cap >= parts:
        cap -= cap % parts
    runs, looks = parts * -(-_LEAST_IN_A_ROUND // parts), []
    while runs < cap:
        looks.append(runs)
        runs *= 2
    return [*looks, cap]

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gcnlab.api.data_sets import is_several
from gcnlab.api.request import make_request, typed_changes
from gcnlab.api.study import Study
from gcnlab.errors import InputError
from gcnlab.spec import Spec

_SECONDS = {"s": 1, "m": 60, "h": 3600}


def tune(
    data: Any = None,
    held: Mapping[str, Any] | str | None = None,
    *,
    budget: str | float = "10m",
    seed: int | None = None,
    metric: str | Callable[..., Any] | None = None,
    only_split: int | None = None,
    plugins: Sequence[str | Path] = (),
    out: str | Path | None = None,
    keep: bool = False,
    device: str = "auto",
    jobs: int | None = None,
    ray: str | None = None,
    progress: bool = True,
    **data_options: Any,
) -> Study:
    """Search for the `Spec` with the best validation score, and test which of its changes matter.

    The study compares the winner, `tuned`, with the baseline, and with itself with each change
    undone in turn. Arguments that are not listed here are those of `compare`.

    Args:
        held: Keys to fix during the search, such as "layers=2".
        budget: The time for search and comparison, in seconds or as "90s", "10m" or "1h30m".

    Example:
        >>> model = gcnlab.tune("generated", "layers=2", budget="30s").best()
    """
    seconds = _in_seconds(budget)
    if is_several(data):
        raise InputError("tune takes one data set; to tune the rows on each, use compare --tune N")
    settings: dict[str, Any] = {"seed": seed, "metric": metric, "only_split": only_split}
    request = make_request(
        data, data_options, held, [], plugins=plugins, out=out, searching=True, **settings
    )
    from gcnlab.api.running import run_request
    from gcnlab.study.executors.machines import Machines
    from gcnlab.study.tuning.search import Search

    keys = typed_changes(Spec(), held or {})
    return run_request(
        request,
        lambda experiment: Search(experiment, keys, seconds).run(),
        Machines(jobs, ray, str(device)),
        progress=progress,
        keep=keep,
    )


def _in_seconds(budget: str | float) -> float:
    seconds = budget
    if isinstance(seconds, str):
        part = r"\s*(\d+\.?\d*)\s*(s|m|h)(?:ec|in|r)?s?\s*"
        if not re.fullmatch(f"({part})+", seconds.lower()):
            raise InputError(f"expected a budget such as 90s, 10m or 1h30m, not {budget!r}")
        seconds = sum(float(n) * _SECONDS[unit] for n, unit in re.findall(part, seconds.lower()))
    if not 0 < seconds < float("inf"):
        raise InputError(f"the budget must be above zero, not {budget!r}")
    return seconds

"""Writing the `compare` command that tests a fix."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from gcnlab.data import NAMES, Dataset
from gcnlab.errors import InputError, flag
from gcnlab.metrics.registry import user_function
from gcnlab.problems.problem import Problem
from gcnlab.problems.registry import problem_of
from gcnlab.spec import Spec
from gcnlab.spec.plan import Plan
from gcnlab.spec.text import format_changes
from gcnlab.store.diagnosis import Cause, Finding

Changes = dict[str, Any]

_MOST_TRIED = 3
_PLAN_OPTIONS = ("seed", "metric", "only_split")


def as_finding(cause: Cause, spec: Spec, data: Dataset, plan: Plan) -> Finding:
    """Turn a cause into a finding, with a command that tries the fixes that change `spec`."""
    cures = list(_applicable(problem_of(data), spec, cause.cures))[:_MOST_TRIED]
    command = compare_command(data, plan, spec, cures) if cures else ""
    return Finding(cause.name, cause.evidence, next(iter(cures), {}), command)


def _applicable(kind: Problem, spec: Spec, cures: Iterable[Changes]) -> Iterator[Changes]:
    seen = {spec}
    for cure in cures:
        with suppress(InputError):
            if (cured := spec.but(**cure)) not in seen:
                kind.require_usable(cured)
                seen.add(cured)
                needed = cured.changes_from(spec)
                yield {key: value for key, value in cure.items() if key in needed}


def compare_command(data: Dataset, plan: Plan, spec: Spec, cures: list[Changes]) -> str:
    """Write the command for a shell, or as Python if the data or the metric came from memory."""
    kind = problem_of(data)
    changes = spec.changes_from(kind.completed(kind.baseline(data.name)))
    base = format_changes({"batch_size": 0} | changes if plan.whole_graph else changes)
    tried = list(map(format_changes, cures))
    asked = {key: value for key in _PLAN_OPTIONS if (value := getattr(plan, key))}
    is_function = user_function(plan.metric or "") is not None and not plan.plugins
    if data.options is None or is_function:
        given = {} if data.options is None else _without_defaults(data.options, data)
        source = "data" if data.options is None else repr(given.pop("data", None))
        named = "".join(f", {key}={value!r}" for key, value in (given | asked).items())
        named += f", plugins={list(plan.plugins)!r}" * bool(plan.plugins)
        return f"gcnlab.compare({source}, {base or None!r}, {tried!r}{named})"
    words = ["gcnlab", "compare", *_data_words(_without_defaults(data.options, data))]
    pairs = [(flag(key), value) for key, value in asked.items()]
    pairs += [("--plugin", file) for file in plan.plugins]
    pairs += [("--set", base)] * bool(base) + [("--try", text) for text in tried]
    return shlex.join(words + [str(word) for pair in pairs for word in pair])


def _without_defaults(options: Mapping[str, Any], data: Dataset) -> dict[str, Any]:
    defaults: dict[str, Any] = {"split": "own", "split_seed": 0}
    built_in = str(options.get("data")).partition(":")[0] in NAMES and "label" not in options
    if built_in and problem_of(data).scores_in_one_pass:
        defaults["task"] = "binary" if len(data.recipe.target_names) == 2 else "multiclass"
    return {key: value for key, value in options.items() if defaults.get(key) != value}


def _data_words(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if name == "data":
            yield value
        elif name == "weight" and value is True:
            yield from ("--weight", "weight")
        elif value is True:
            yield flag(name)
        elif value is False:
            yield from [f"--no-{name}"] * (name in ("header", "bipartite"))
        elif isinstance(value, Mapping):
            yield from (word for key, own in value.items() for word in (flag(name), f"{key}={own}"))
        else:
            values = value if isinstance(value, list | tuple) else [value]
            yield from (word for one in values for word in (flag(name), str(one)))

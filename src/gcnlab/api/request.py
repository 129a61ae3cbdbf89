"""Turning the arguments of `compare` or `tune` into a checked plan and loaded data.

torch is not imported, so that a typing mistake is reported at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gcnlab.data import Dataset
from gcnlab.data.features.given_roles import overridden
from gcnlab.data.inspection.leaks import refuse_suspects
from gcnlab.data.sources.named import known_name
from gcnlab.errors import InputError, refuse
from gcnlab.methods.controls import chosen_controls, require_known_controls
from gcnlab.metrics import as_metric_name, metric_named
from gcnlab.problems.loading import load
from gcnlab.problems.problem import Problem
from gcnlab.problems.registry import problem_of
from gcnlab.spec import Spec, load_plugin
from gcnlab.spec import preset as load_preset
from gcnlab.spec.plan import DEFAULT_CONTROLS, TUNED, Plan, is_plan, read_plan
from gcnlab.spec.spec import canonical_keys
from gcnlab.spec.text import parse_changes
from gcnlab.store import StudyFolder
from gcnlab.study.planning.grid import first_cell, grid_variants
from gcnlab.study.planning.variants import check_grid, check_variants, standard_variants

if TYPE_CHECKING:
    from gcnlab.models import Factory

type Changes = Spec | Mapping[str, Any] | str
type Variants = Mapping[str, Any] | Sequence[str] | str

# What `compare` runs when it gets no arguments: small enough to finish in seconds.
_DEMO = Plan(baseline={"hidden": 16, "patience": 30})


@dataclass(frozen=True)
class Request:
    plan: Plan
    data: Dataset
    own_models: dict[str, Any]  # the user's model factories, by variant name
    folder: StudyFolder | None

    def factories(self) -> dict[str, "Factory"]:
        from gcnlab.models import Factory

        return {name: Factory.of(given) for name, given in self.own_models.items()}


def make_request(
    data: Any,
    data_options: dict[str, Any],
    base: Changes | None,
    variants: Variants | None,
    *,
    plugins: Sequence[str | Path] = (),
    out: str | Path | None = None,
    preset: str | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    against: str | None = None,
    metric: Any = None,
    controls: bool | Sequence[str] | None = None,
    searching: bool = False,
    **settings: Any,
) -> Request:
    """Check the arguments and load the data. They override a study.toml that is given as `data`."""
    folder = None if out is None else StudyFolder(Path(out))
    if (stored := stored_study(data)) is not None:
        data = stored.plan_path
    if is_plan(data):
        path = Path(data).expanduser()
        data, home = read_plan(path), StudyFolder(path.parent)
        folder = folder or (home if path.name == "study.toml" and home.is_study() else None)
    if isinstance(data, Plan):
        if not searching:
            _keep_tuned_split(data, data_options | settings)
        plan, data_options = data, overridden(data.data or {}, data_options)
        data = data_options.pop("data", None)
    else:
        asked = (data, base, preset, variants, sweep, grid, *data_options.values())
        plan = _DEMO if all(given is None for given in asked) else Plan()
    if searching:
        plan = plan.but(variants={}, against={}, sweep={}, grid={}, tune=0)
        plan = plan.model_copy(update={"reference": None, "max_runs": None})
    plan = _without_replaced_runs(plan, settings)
    if folder is not None:
        folder.require_usable()

    files = [str(Path(plugin).expanduser().resolve()) for plugin in (*plan.plugins, *plugins)]
    plan = plan.but(plugins=list(dict.fromkeys(files)), controls=_controls(controls), **settings)
    for plugin in plan.plugins:
        load_plugin(plugin)
    plan = plan.but(reference=against, metric=None if metric is None else as_metric_name(metric))
    _check_margin(plan)
    require_known_controls(plan.controls)
    if preset and isinstance(base, Spec):
        raise InputError("give a preset or a whole Spec as the baseline, not both")
    name = data.name if isinstance(data, Dataset) else data if isinstance(data, str) else None
    published = load_preset(preset, name) if preset else None
    swept = canonical_keys(plan.sweep) | canonical_keys(_listed(sweep, "sweep"))
    crossed = canonical_keys(plan.grid) | canonical_keys(_listed(grid, "grid"))
    check_grid(crossed, swept)
    named, first = _named(variants) | grid_variants(crossed), first_cell(crossed)
    for given in (plan.baseline, base or {}, first, *named.values()):  # before the data's long wait
        if not callable(given):
            Spec.require_valid(typed_changes(Spec(), given))

    loaded = load(data, **data_options)
    if searching and loaded.is_folded and loaded is not data and data_options.get("split") is None:
        # A search keeps to one test part, and a hold-out can draw its validation part afresh.
        loaded = load(data, **data_options | {"split": "stratified"})
    refuse_suspects(loaded.notes)
    kind = problem_of(loaded)
    start = published or kind.baseline(name).but(**plan.baseline)
    baseline = kind.completed(start)
    typed = _changes(kind, baseline, base or {})
    if both := sorted(typed.keys() & first.keys() if not isinstance(base, Spec) else ()):
        raise InputError(f"{both[0]} is in the grid, so the baseline cannot also set it")
    baseline = baseline.but(**typed | first)
    factories = {name: given for name, given in named.items() if callable(given)}
    changes = {
        n: _changes(kind, baseline, given) for n, given in named.items() if n not in factories
    }
    if variants is None and plan.variants is None and not crossed:
        changes = standard_variants(kind, baseline, swept)
    plan = plan.but(
        baseline=baseline.settings(),
        whole_graph=not baseline.batch_size if "batch_size" in typed else None,
        sweep=swept,
        grid=crossed,
        variants=(plan.variants or {}) | changes,
        controls=chosen_controls(kind, plan.controls),
    )
    check_variants(kind, plan, factories)
    plan = plan.but(only_split=_only_split(plan, loaded, searching))
    return Request(plan.model_copy(update={"data": loaded.options}), loaded, factories, folder)


def stored_study(data: Any) -> StudyFolder | None:
    """Return the study that `data` names, if any. A built-in name wins over a folder's."""
    if not isinstance(data, str | Path) or (isinstance(data, str) and known_name(data)):
        return None
    return folder if (folder := StudyFolder(Path(data))).is_study() else None


def _without_replaced_runs(plan: Plan, settings: Mapping[str, Any]) -> Plan:
    """`runs` and `max_runs` exclude each other, so either replaces a study.toml's other."""
    given = {key: settings.get(key) for key in ("runs", "max_runs")}
    if None not in given.values():
        raise InputError("--runs fixes the number of runs, so --max-runs cannot act")
    if all(value is None for value in given.values()):
        return plan
    return plan.model_copy(update=dict.fromkeys(given))


def _keep_tuned_split(plan: Plan, given: Mapping[str, Any]) -> None:
    """Refuse to test the winner of a search on the labels that chose it."""
    if TUNED not in (plan.variants or {}):
        return
    stored = (plan.data or {}) | {"only_split": plan.only_split}
    splitting = ("split", "split_seed", "group", "only_split")
    changed = {key: given.get(key) for key in splitting if given.get(key) != stored.get(key)}
    because = f"`{TUNED}` was chosen on this study's labels, which another split would test it on"
    refuse(changed, because, as_flags=True)


def _check_margin(plan: Plan) -> None:
    is_fraction = plan.metric is None or metric_named(plan.metric).in_percent
    if is_fraction and plan.margin is not None and plan.margin >= 1:
        raise InputError(f"margin must be below 1, not {plan.margin:g}: 1 point is 0.01")


def _only_split(plan: Plan, data: Dataset, searching: bool) -> int | None:
    """Keep a search to one split: they overlap, so one's validation is another's test."""
    data.require_split(plan.only_split)
    return plan.only_split or (1 if searching and data.test_parts > 1 else None)


def _controls(controls: bool | Sequence[str] | None) -> Sequence[str] | None:
    if isinstance(controls, bool):
        return DEFAULT_CONTROLS if controls else ()
    return [controls] if isinstance(controls, str) else controls


def _listed(given: Mapping[str, Sequence[Any]] | None, what: str) -> dict[str, list[Any]]:
    for key, values in (given or {}).items():
        if isinstance(values, str) or not hasattr(values, "__iter__"):
            raise InputError(f"the {what} of {key} must be a list of values, not {values!r}")
    return {key: [_plain(value) for value in values] for key, values in (given or {}).items()}


def _plain(value: Any) -> Any:
    """Convert a NumPy number to a Python one, which TOML can store."""
    return value.item() if hasattr(value, "item") else value


def typed_changes(start: Spec, given: Changes) -> dict[str, Any]:
    if isinstance(given, Spec):
        return given.changes_from(start)
    if not isinstance(given, str | Mapping):
        raise InputError(f"expected a Spec, a dict of changes or their text, not {given!r}")
    typed = parse_changes(given) if isinstance(given, str) else given
    return canonical_keys({key: _plain(value) for key, value in typed.items()})


def _changes(kind: Problem, start: Spec, given: Changes) -> dict[str, Any]:
    return typed_changes(start, kind.completed(given) if isinstance(given, Spec) else given)


def _named(variants: Variants | None) -> dict[str, Any]:
    """Map each variant's name to its changes, or to the user's model factory."""
    if not isinstance(variants, Mapping):
        texts = [variants] if isinstance(variants, str) else list(variants or ())
        if not all(isinstance(text, str) for text in texts):
            raise InputError("give variants as texts such as 'residual=add', or in a dict by name")
        variants = {text: text for text in texts}
    return {str(name): variant for name, variant in variants.items()}

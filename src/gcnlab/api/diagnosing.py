"""Diagnosing a trained module, a `Spec` or a stored study."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from gcnlab.api.comparing import compare
from gcnlab.api.inspecting import load_data
from gcnlab.api.multi_study import MultiStudy
from gcnlab.api.request import Changes
from gcnlab.api.study import Study, open_study
from gcnlab.data import Dataset
from gcnlab.errors import InputError, refuse
from gcnlab.problems.loading import load
from gcnlab.problems.registry import problem_named
from gcnlab.report.findings import diagnosis_as_text
from gcnlab.report.units import Units
from gcnlab.spec import Spec
from gcnlab.spec.plan import Plan, read_plan
from gcnlab.store.diagnosis import Diagnosis

RUNS = 3


class Diagnosed(Diagnosis):
    """A model's findings and readings. It prints as text."""

    units = Units()

    @classmethod
    def of(cls, found: Diagnosis, units: Units) -> Self:
        diagnosed = cls(**vars(found))
        diagnosed.units = units
        return diagnosed

    def __repr__(self) -> str:
        return diagnosis_as_text(self, self.units)

    @property
    def causes(self) -> list[str]:
        return [finding.cause for finding in self.findings]


def diagnose(
    model: Any,
    data: Any = None,
    *,
    variant: str | None = None,
    forward: Callable[[Any], object] | None = None,
    seed: int | None = None,
    metric: str | Callable[..., Any] | None = None,
    only_split: int | None = None,
    **data_options: Any,
) -> Diagnosed:
    """Find out why a model does badly, with the evidence and a command that tests a fix.

    Args:
        model: A trained `nn.Module`, which is not modified; a `Spec` or changes such as
            "layers=8", which is trained first; or a `Study` or its folder.
        data: Anything that `gcnlab.load` takes with `data_options`. A study needs it only if its
            data came from memory.
        variant: The study's variant to diagnose (default: the baseline).
        forward: A function that takes the module and runs it on the whole graph. It is needed if
            the module takes more than features, edges and edge weights.
        seed, metric, only_split: As in `compare`.

    Example:
        >>> print(gcnlab.diagnose("layers=8,hidden=16", "generated"))
    """
    settings: dict[str, Any] = {"seed": seed, "metric": metric, "only_split": only_split}
    is_module, is_study = hasattr(model, "_parameters"), _is_study(model)
    if not is_module:
        refuse({"forward": forward}, "it is only for an nn.Module")
    if is_study:
        refuse(settings, "a stored study is examined as it was run")
    else:
        refuse({"variant": variant}, "it chooses among a study's rows")
    if is_module:
        if data is None and not data_options:
            raise InputError("give the data that the model was trained on")
        from gcnlab.diagnostics.user_module import examine_module

        found = examine_module(model, data, data_options, forward, Plan().but(**settings))
        return Diagnosed(**vars(found))
    if is_study:
        study = single_study(model)
        given = None if data is None and not data_options else load(data, **data_options)
    elif isinstance(model, Spec | Mapping) or (isinstance(model, str) and "=" in model):
        study, given = trial_study(data, model, data_options, progress=False, **settings)
    else:
        given_as = repr(model) if isinstance(model, str | Path) else f"a {type(model).__name__}"
        raise InputError(f"expected an nn.Module, a Spec, a study or its folder, not {given_as}")
    variant = variant or next(row.name for row in study.results.variants if row.role == "baseline")
    return Diagnosed.of(diagnose_study(study, variant, given)[variant], Units.of(study.results))


def _is_study(given: Any) -> bool:
    if isinstance(given, str | Path):
        with suppress(OSError):  # such as a text too long to be a path
            return Path(given).expanduser().exists()
    return isinstance(given, Study | MultiStudy)


def single_study(
    given: Study | MultiStudy | str | Path, plugins: Iterable[str | Path] = ()
) -> Study:
    """Return a study to diagnose, opening it if need be. One of several data sets is refused."""
    study = open_study(given, plugins) if isinstance(given, str | Path) else given
    if isinstance(study, MultiStudy):
        raise study.choose_one("diagnose")
    return study


def trial_study(
    data: Any, base: Changes | None, data_options: dict[str, Any], **options: Any
) -> tuple[Study, Dataset]:
    """Train a few runs of one model and its controls, to have something to diagnose."""
    loaded = load_data(data, data_options)
    return compare(loaded, base or {}, [], runs=RUNS, **options), loaded


def diagnose_study(
    study: Study, variant: str | None = None, data: Dataset | None = None
) -> dict[str, Diagnosis]:
    """Diagnose one variant or all. Latency and memory are measured once, and then stored."""
    rows = [study[variant]] if variant else study.results.variants
    names = [row.name for row in rows if row.role in ("baseline", "variant")]
    if not names:
        what = "is a control" if rows[0].role == "control" else "has no model of its own"
        raise InputError(f"{variant!r} {what}; only the baseline and variants are examined")
    found = study.folder.read_diagnoses()
    if all(name in found and found[name].profile.peak_memory is not None for name in names):
        return {name: found[name] for name in names}
    try:
        plan, data = _plan_and_data(study, data)
    except InputError as error:
        if data is not None or not all(name in found for name in names):
            raise
        for name in names:
            found[name].notes.append(f"Latency and memory were not measured: {error}")
    else:
        found = _examine(study, plan, data, names)
    return {name: found[name] for name in names}


def _plan_and_data(study: Study, data: Dataset | None) -> tuple[Plan, Dataset]:
    plan = read_plan(study.folder.plan_path, needs_data=data is None)
    for row in study.results.variants:
        try:
            Spec(**row.spec or {})
        except InputError as error:
            raise InputError(f"{error} (if a plugin registers it, name that)") from None
    options = problem_named(study._recipe["kind"]).stored_options(plan.data or {}, study._recipe)
    fingerprint = study.results.data["fingerprint"]
    if data is None and "numbered_apart" not in study._recipe:  # format 1 looked for fewer sides
        with suppress(InputError):
            if (one_sided := load(**options, bipartite=False)).fingerprint == fingerprint:
                return plan, one_sided
    data = data or load(**options)
    if data.fingerprint != fingerprint:
        raise InputError(
            f"{data.name} is not the data that this study was trained on, or this version of "
            "gcnlab reads or splits it otherwise; run the study again"
        )
    return plan, data


def _examine(study: Study, plan: Plan, data: Dataset, names: list[str]) -> dict[str, Diagnosis]:
    from gcnlab.api.reporting import write_report
    from gcnlab.study.diagnosis.stored_runs import update_diagnoses
    from gcnlab.study.trainer import Trainer

    folder = study.folder
    trainer = Trainer(data, study.results.metric, plan.seed, study._factories, None)
    with folder.locked(on_wait=lambda: None):
        if folder.read_results()[0] != study.results:
            raise InputError(f"another study has since been stored in {folder.path}; open it again")
        found = update_diagnoses(trainer, plan, folder, study.results, profiled=names)
        if not folder.temporary:
            write_report(folder)
    return found

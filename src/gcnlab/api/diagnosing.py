"""Why a model does badly, and whether a study's models are wired up rightly."""

from __future__ import annotations

import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gcnlab.api.comparing import compare
from gcnlab.api.request import Changes, Variants, make_request
from gcnlab.api.study import Study, open_study
from gcnlab.data import Dataset, load
from gcnlab.errors import InputError
from gcnlab.report.findings import diagnosis_as_text, smoke_as_text
from gcnlab.spec import Spec
from gcnlab.spec.plan import Plan, read_plan
from gcnlab.store.diagnosis import Checked, Diagnosis

RUNS = 3


class Diagnosed(Diagnosis):
    """A model's findings and readings. It prints as text."""

    def __repr__(self) -> str:
        return diagnosis_as_text(self)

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
    metric: str | None = None,
    only_split: int | None = None,
    **data_options: Any,
) -> Diagnosed:
    """Names what is wrong with a model, with the evidence and a command that tests the cure.

    Args:
        model: A trained `nn.Module`, which is left just as it was; a `Spec` or changes to the
            default one, which is trained first; or a `Study` or its folder.
        data: Whatever `gcnlab.load` takes, with `data_options`. A study needs it only if its
            data came from memory.
        variant: Which of a study's; by default, its baseline.
        forward: A function of the module that runs it on the whole graph, for one that takes more
            than features, edges and weights.
    """
    settings: dict[str, Any] = {"seed": seed, "metric": metric, "only_split": only_split}
    is_module, is_study = hasattr(model, "_parameters"), _is_study(model)
    _refuse({"forward": forward}, unless=is_module, because="it runs an nn.Module")
    _refuse({"variant": variant}, unless=is_study, because="it chooses among a study's rows")
    _refuse(settings, unless=not is_study, because="the study has settled it")
    if is_module:
        if data is None and not data_options:
            raise InputError("give the data that the model was trained on")
        from gcnlab.diagnostics.modules import examine_module

        found = examine_module(model, data, data_options, forward, Plan().but(**settings))
        return Diagnosed(**vars(found))
    if is_study:
        study = model if isinstance(model, Study) else open_study(model)
        given = None if data is None and not data_options else load(data, **data_options)
    elif isinstance(model, Spec | Mapping) or (isinstance(model, str) and "=" in model):
        study, given = trial_study(data, model, data_options, progress=False, **settings)
    else:
        given_as = repr(model) if isinstance(model, str | Path) else f"a {type(model).__name__}"
        raise InputError(f"expected an nn.Module, a Spec, a study or its folder, not {given_as}")
    variant = variant or next(row.name for row in study.results.variants if row.role == "baseline")
    return Diagnosed(**vars(diagnose_study(study, variant, given)[variant]))


def _is_study(given: Any) -> bool:
    if isinstance(given, str | Path):
        with suppress(OSError):  # such as a text too long to be a path
            return Path(given).expanduser().exists()
    return isinstance(given, Study)


def _refuse(options: Mapping[str, Any], unless: bool, because: str) -> None:
    for name, value in options.items():
        if value is not None and not unless:
            raise InputError(f"{name} cannot act here: {because}")


def trial_study(
    data: Any, base: Changes | None, data_options: dict[str, Any], **options: Any
) -> tuple[Study, Dataset]:
    """A few runs of one model and of its controls."""
    from gcnlab.api.inspecting import load_data

    loaded = load_data(data, data_options)
    return compare(loaded, base or {}, [], runs=RUNS, **options), loaded


def diagnose_study(
    study: Study, variant: str | None = None, data: Dataset | None = None
) -> dict[str, Diagnosis]:
    """Of one variant or of all. Latency and memory are measured once, and kept for the report."""
    rows = [study[variant]] if variant else study.results.variants
    names = [row.name for row in rows if row.role != "control"]
    if not names:
        raise InputError(f"{variant!r} is a control; only the baseline and variants are examined")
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
    path = study.folder.plan_path
    if data is None:
        plan = read_plan(path)
    else:  # which `read_plan` would refuse, if the plan names no data
        plan = Plan.checked(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    for row in study.results.variants:
        try:
            Spec(**row.spec or {})
        except InputError as error:
            raise InputError(f"{error} (if a plugin registers it, name that)") from None
    data = data or load(**plan.data or {})
    if data.fingerprint != study.results.data["fingerprint"]:
        raise InputError(f"{data.name} is not the data that this study was trained on")
    return plan, data


def _examine(study: Study, plan: Plan, data: Dataset, names: list[str]) -> dict[str, Diagnosis]:
    from gcnlab.api.reporting import write_report
    from gcnlab.study.examination import examine_study
    from gcnlab.study.trainer import Trainer

    folder = study.folder
    trainer = Trainer(data, study.results.metric, plan.seed, study._factories, None)
    with folder.locked(on_wait=lambda: None):
        if folder.read_results()[0] != study.results:
            raise InputError(f"another study has since been stored in {folder.path}; open it again")
        found = examine_study(trainer, plan, folder, study.results, profiled=names)
        if not folder.temporary:
            write_report(folder)
    return found


@dataclass
class SmokeTest:
    """What `smoke` found. It prints as text."""

    variants: list[Checked]

    @property
    def passed(self) -> bool:
        return not any(one.faults for one in self.variants)

    def __repr__(self) -> str:
        return smoke_as_text(self.variants)


def smoke(
    data: Any = None,
    base: Changes | None = None,
    variants: Variants | None = None,
    *,
    preset: str | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    seed: int | None = None,
    metric: str | None = None,
    controls: bool | Sequence[str] | None = None,
    only_split: int | None = None,
    plugins: Sequence[str | Path] = (),
    **data_options: Any,
) -> SmokeTest:
    """Trains each model of a `compare` for 3 epochs on 100 connected nodes, and checks it."""
    request = make_request(
        data,
        data_options,
        base=base,
        preset_name=preset,
        variants=variants,
        sweep=sweep,
        controls=controls,
        plugins=plugins,
        out=None,
        seed=seed,
        metric=metric,
        only_split=only_split,
    )
    from gcnlab.models import Factory
    from gcnlab.study.smoke import smoke_test

    factories = {name: Factory.of(given) for name, given in request.factories.items()}
    return SmokeTest(smoke_test(request.data, request.plan, factories))

"""The commands that run and show studies."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

import gcnlab
from gcnlab.cli import options
from gcnlab.cli.options import data_options, with_data_options
from gcnlab.errors import InputError

if TYPE_CHECKING:
    from gcnlab.api.study import Study


@with_data_options(learning=True)
def compare(
    data: options.Data = None,
    set_: options.Set = None,
    try_: Annotated[
        list[str] | None,
        Option("--try", metavar="KEY=VALUE[,...]", help="Add one variant of the baseline."),
    ] = None,
    sweep: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="Repeat everything at each value.")
    ] = None,
    preset: options.Preset = None,
    runs: Annotated[int | None, Option(metavar="N", help="Runs of each variant (10).")] = None,
    seed: options.Seed = None,
    metric: options.Metric = None,
    margin: Annotated[
        float | None, Option(metavar="FRACTION", help="Equivalent means within this (0.01).")
    ] = None,
    no_controls: Annotated[
        bool, Option("--no-controls", help="Leave out the usual controls, such as mlp.")
    ] = False,
    shuffled_edges: Annotated[
        bool, Option("--shuffled-edges", help="Add the baseline on a shuffled graph.")
    ] = False,
    widened: Annotated[
        bool, Option("--widened", help="Add the baseline widened to each larger variant's size.")
    ] = False,
    tune: Annotated[
        int | None, Option(metavar="N", help="First give every variant N tuning trials.")
    ] = None,
    smoke: Annotated[
        bool, Option("--smoke", help="Only check each variant's wiring, in 3 epochs on 100 nodes.")
    ] = False,
    only_split: options.OnlySplit = None,
    plugin: options.Plugins = None,
    out: options.Out = None,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
    ray: options.Ray = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Train a baseline and its variants, and say which changes help.

    With no --try, the standard modifications are tried one at a time. With no data, the graph is
    a generated one. `gcnlab keys` lists the keys.
    """
    from gcnlab.spec.plan import DEFAULT_CONTROLS
    from gcnlab.spec.text import parse_sweep

    swept = dict(map(parse_sweep, sweep or ()))
    if len(swept) < len(sweep or ()):
        raise InputError("a key is swept twice; give all its values in one --sweep")
    extra = ["shuffled-edges"] * shuffled_edges + ["widened"] * widened
    controls = [*(() if no_controls else DEFAULT_CONTROLS), *extra]
    asked: dict[str, Any] = {
        "data": data,
        "base": options.joined(set_),
        "variants": try_ or None,
        "preset": preset,
        "sweep": swept or None,
        "seed": seed,
        "metric": metric,
        "controls": controls if no_controls or extra else None,
        "only_split": only_split,
        "plugins": plugin or (),
        **data_options(given),
    }
    running: dict[str, Any] = {"runs": runs, "margin": margin, "tune": tune, "out": out}
    running |= {"jobs": jobs, "ray": ray}
    if smoke:
        elsewhere = None if device in ("auto", "cpu") else device
        _smoke(asked, running | {"device": elsewhere}, as_json)
        return
    with redirect_stdout(sys.stderr):  # whatever a plugin prints is no result
        study = gcnlab.compare(**asked, **running, keep=True, device=device)
    _finish(study, as_json)


def _smoke(asked: dict[str, Any], unused: dict[str, Any], as_json: bool) -> None:
    """Takes the arguments of `compare` that a smoke test has a use for, and the rest."""
    from gcnlab.errors import refuse

    because = "--smoke makes one short run of each variant, on the CPU, and stores nothing"
    refuse(unused, because, as_flags=True)
    with redirect_stdout(sys.stderr):
        tested = gcnlab.smoke(**asked)
    print(json.dumps({"passed": tested.passed} | asdict(tested)) if as_json else tested)
    if not tested.passed:
        raise Exit(1)


@with_data_options(learning=True)
def tune(
    data: options.Data = None,
    budget: Annotated[str, Option(metavar="TIME", help="Such as 90s, 10m or 2h.")] = "10m",
    set_: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Hold a key at this value.")
    ] = None,
    seed: options.Seed = None,
    metric: options.Metric = None,
    only_split: options.OnlySplit = None,
    plugin: options.Plugins = None,
    out: options.Out = None,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
    ray: options.Ray = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Search for a good model on validation, and say which of its changes matter."""
    with redirect_stdout(sys.stderr):
        study = gcnlab.tune(
            data,
            options.joined(set_),
            budget=budget,
            seed=seed,
            metric=metric,
            only_split=only_split,
            plugins=plugin or (),
            out=out,
            keep=True,
            device=device,
            jobs=jobs,
            ray=ray,
            **data_options(given),
        )
    _finish(study, as_json)


def show(folder: options.Folder, as_json: options.Json = False) -> None:
    """Print a stored study."""
    _print(gcnlab.open_study(folder), as_json)


def _print(study: "Study", as_json: bool) -> None:
    print(json.dumps(study.to_dict()) if as_json else study, flush=True)


def _finish(study: "Study", as_json: bool) -> None:
    from gcnlab.training.distributed import get_world

    if not get_world().is_main:
        return
    _print(study, as_json)
    print(f"report in {study.path / 'report.html'}\nstored in {study.path}", file=sys.stderr)
    if all(row.mean is None for row in study.results.variants if row.role != "control"):
        raise Exit(1)

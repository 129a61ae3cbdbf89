"""The commands that run, show and report studies."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import gcnlab
from gcnlab.cli import options
from gcnlab.errors import refuse

if TYPE_CHECKING:
    from gcnlab.api.multi_study import MultiStudy
    from gcnlab.api.study import Study

_COMPARING = ("preset", "runs", "max_runs", "against", "margin", "tune")


@options.shared(*_COMPARING, *options.STUDY, *options.MACHINES, *options.DATA)
def compare(
    data: Annotated[
        list[str] | None,
        Argument(
            help="A built-in data set, a graph file or folder, or a study.toml. "
            "Several give one table with pooled verdicts."
        ),
    ] = None,
    set_: options.Set = None,
    try_: Annotated[
        list[str] | None,
        Option("--try", metavar="KEY=VALUE[,...]", help="Add one variant of the baseline."),
    ] = None,
    sweep: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="Repeat every row at each value.")
    ] = None,
    grid: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=A,B",
            help="Train every combination, and give main effects and interactions. "
            "The first values are the baseline.",
        ),
    ] = None,
    baseline_only: Annotated[
        bool, Option("--baseline-only", help="Train the baseline alone, with no other row.")
    ] = False,
    no_controls: Annotated[
        bool, Option("--no-controls", help="Leave out the default controls, such as mlp.")
    ] = False,
    shuffled_edges: Annotated[
        bool, Option("--shuffled-edges", help="Add a control: the baseline on a shuffled graph.")
    ] = False,
    widened: Annotated[
        bool, Option("--widened", help="Add controls: the baseline at each larger variant's size.")
    ] = False,
    smoke: Annotated[
        bool, Option("--smoke", help="Only test that each variant trains: 3 epochs on 100 nodes.")
    ] = False,
    plugin: options.Plugins = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Train a baseline and its variants, and say which changes help.

    Without --try, the standard modifications are tried one at a time. Without data, a small
    generated graph is used. `gcnlab keys` lists the keys for --set, --try, --sweep and --grid.
    """
    from gcnlab.spec.plan import DEFAULT_CONTROLS

    asked = options.arguments(given)
    asked["data"] = data if data and data[1:] else next(iter(data or ()), None)
    asked.update(base=options.joined(set_), variants=try_ or None)
    asked["sweep"] = options.values_by_key(sweep, "--sweep")
    asked["grid"] = options.values_by_key(grid, "--grid")
    asked.update(baseline_only=baseline_only, plugins=plugin or ())
    extra = ["shuffled-edges"] * shuffled_edges + ["widened"] * widened
    if baseline_only:
        adding = {"try": asked["variants"], **dict.fromkeys(extra, True)}
        adding |= {name: asked.get(name) for name in ("sweep", "grid", "against")}
        refuse(adding, "--baseline-only trains no other row", as_flags=True)
    if no_controls or extra:
        asked["controls"] = extra if no_controls else [*DEFAULT_CONTROLS, *extra]
    if smoke:
        _smoke(asked, as_json)
        return
    with redirect_stdout(sys.stderr):  # keeps a plugin's prints out of the results
        study = gcnlab.compare(**asked, keep=True)
    _finish(study, as_json)


def _smoke(asked: dict[str, Any], as_json: bool) -> None:
    from gcnlab.api.smoke import UNUSED, WHY_UNUSED

    if asked.get("device") in ("auto", "cpu"):
        del asked["device"]
    refuse({name: asked.get(name) for name in UNUSED}, f"--smoke {WHY_UNUSED}", as_flags=True)
    with redirect_stdout(sys.stderr):
        tested = gcnlab.smoke(**asked)
    print(json.dumps({"passed": tested.passed} | asdict(tested)) if as_json else tested)
    if not tested.passed:
        raise Exit(1)


@options.shared(*options.STUDY, *options.MACHINES, *options.DATA)
def tune(
    data: options.Data = None,
    budget: Annotated[str, Option(metavar="TIME", help="Total time: 90s, 10m, 2h.")] = "10m",
    set_: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Fix a key at this value.")
    ] = None,
    plugin: options.Plugins = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Search for the best model, and say which settings matter."""
    asked = options.arguments(given)
    asked.update(budget=budget, plugins=plugin or ())
    with redirect_stdout(sys.stderr):
        study = gcnlab.tune(data, options.joined(set_), keep=True, **asked)
    _finish(study, as_json)


def show(folder: options.Folder, as_json: options.Json = False) -> None:
    """Print the table of a stored study."""
    _print(gcnlab.open_study(folder), as_json)


def report(
    folder: options.Folder,
    out: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="An html, md, tex or csv file, or a folder for all of them."),
    ] = None,
    columns: Annotated[
        list[str] | None,
        Option(
            metavar="A,B,C",
            help="The tables' columns, from score, validation, difference, verdict, runs, params, "
            "seconds and notes; for several data sets, score, rank, difference, verdict and notes.",
        ),
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Also replace files that `report` did not write.")
    ] = False,
) -> None:
    """Write a study's HTML report, tables and figures.

    The table is written as Markdown, LaTeX and CSV, and the figures as SVG. Without --out, they go
    into the study's folder.
    """
    study = gcnlab.open_study(folder)
    pages = [path for path in out or () if path.lower().endswith(".html")]
    for path in out or (None,):
        # A page refuses --columns, unless they are meant for a table that is written with it.
        chosen = None if path in pages and pages != out else options.joined(columns)
        print(*study.report(path, columns=chosen, overwrite=overwrite), sep="\n")


def _print(study: "Study | MultiStudy", as_json: bool) -> None:
    print(json.dumps(study.to_dict()) if as_json else study, flush=True)


def _finish(study: "Study | MultiStudy", as_json: bool) -> None:
    from gcnlab.api.multi_study import MultiStudy
    from gcnlab.training.distributed import get_world

    if not get_world().is_main:
        return
    if path := study.path:  # first, so that the output ends with the conclusion
        print(f"report in {path / 'report.html'}\nstored in {path}\n", file=sys.stderr, flush=True)
    _print(study, as_json)
    if isinstance(study, MultiStudy):
        tables = [part.results for part in study.results.data_sets]
    else:
        tables = [study.results]
    for results in tables:
        if all(row.mean is None for row in results.variants if row.role != "control"):
            raise Exit(1)

"""The command that says why a model does badly."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import gcnlab
from gcnlab.cli import options
from gcnlab.cli.options import data_options, with_data_options
from gcnlab.errors import InputError


@with_data_options(learning=True)
def diagnose(
    data: Annotated[
        str | None,
        Argument(help="A study's folder, or data to train on first.", show_default=False),
    ] = None,
    variant: Annotated[
        str | None, Option(metavar="NAME", help="One of a study's variants; by default, all.")
    ] = None,
    set_: options.Set = None,
    preset: options.Preset = None,
    seed: options.Seed = None,
    metric: options.Metric = None,
    only_split: options.OnlySplit = None,
    plugin: options.Plugins = None,
    out: options.Out = None,
    jobs: options.Jobs = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Name what is wrong with a model, with the evidence and a command that tests the cure."""
    from gcnlab.api.diagnosing import diagnose_study, trial_study
    from gcnlab.api.request import stored_study
    from gcnlab.errors import refuse
    from gcnlab.report.findings import diagnoses_as_text
    from gcnlab.spec.plan import is_plan

    base, reading = options.joined(set_), data_options(given)
    training: dict[str, Any] = {"preset": preset, "seed": seed, "metric": metric}
    training |= {"only_split": only_split, "out": out, "jobs": jobs}
    path = Path(data or "")
    with redirect_stdout(sys.stderr):  # whatever a plugin prints is no result
        if data and stored_study(path.parent if path.name == "study.toml" else data):
            unused = {"set": base} | training | reading
            refuse(unused, "a stored study is examined as it was run", as_flags=True)
            found = diagnose_study(gcnlab.open_study(path, plugin or ()), variant)
        elif is_plan(data):
            raise InputError(f"run this study first, and name its folder: gcnlab compare {data}")
        else:
            because = f"{data or 'the data'} is no stored study; use --set"
            refuse({"variant": variant}, because, as_flags=True)
            settings: dict[str, Any] = {"plugins": plugin or (), "keep": True, **training}
            study, loaded = trial_study(data, base, reading, **settings)
            found = diagnose_study(study, data=loaded)
            print(f"stored in {study.path}")
    plain = {"variants": [{"name": name} | one.to_dict() for name, one in found.items()]}
    print(json.dumps(plain) if as_json else diagnoses_as_text(found))

"""The command that says why a model does badly."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gcnlab.cli import options
from gcnlab.errors import InputError, refuse


@options.shared("preset", *options.STUDY, "jobs", *options.DATA)
def diagnose(
    data: Annotated[
        str | None, Argument(help="A study's folder, or data to train on first.")
    ] = None,
    variant: Annotated[
        str | None, Option(metavar="NAME", help="Diagnose only this variant of the study.")
    ] = None,
    set_: options.Set = None,
    plugin: options.Plugins = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Find out why a model does badly, and how to test a fix."""
    from gcnlab.api.data_sets import multi_plan_path
    from gcnlab.api.diagnosing import diagnose_study, single_study, trial_study
    from gcnlab.api.request import stored_study
    from gcnlab.report.findings import diagnoses_as_text
    from gcnlab.report.units import Units
    from gcnlab.spec.plan import is_plan

    base = options.joined(set_)
    asked = options.arguments(given)
    path = Path(data or "")
    home = path.parent if path.name == "study.toml" else data
    with redirect_stdout(sys.stderr):  # keeps a plugin's prints out of the results
        if home and (stored_study(home) or (not is_plan(home) and multi_plan_path(home))):
            refuse({"set": base} | asked, "a stored study is examined as it was run", as_flags=True)
            study = single_study(path, plugin or ())
            found = diagnose_study(study, variant)
        elif is_plan(data):
            raise InputError(f"run this study first, and name its folder: gcnlab compare {data}")
        else:
            because = f"{data or 'the data'} is not a stored study; use --set"
            refuse({"variant": variant}, because, as_flags=True)
            reading = {name: asked.pop(name) for name in options.DATA if name in asked}
            study, loaded = trial_study(
                data, base, reading, plugins=plugin or (), keep=True, **asked
            )
            found = diagnose_study(study, data=loaded)
            print(f"stored in {study.path}")
    plain = {"variants": [{"name": name} | one.to_dict() for name, one in found.items()]}
    print(json.dumps(plain) if as_json else diagnoses_as_text(found, Units.of(study.results)))

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import gcnlab
from gcnlab.cli import options
from gcnlab.errors import InputError


def reproduce(
    name: Annotated[
        str | None, Argument(help="Leave it out for a list.", show_default=False)
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="NAME", help="Run this study, or those on this data.")
    ] = None,
    runs: Annotated[int | None, Option(metavar="N", help="In place of the stated number.")] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Where to store the studies; by default, the cache."),
    ] = None,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
    ray: options.Ray = None,
    as_json: options.Json = False,
) -> None:
    """Run a publication's setting, and print its figures beside the measured ones."""
    if name is None:
        if only or runs is not None or out or jobs is not None or ray or device != "auto":
            raise InputError("name what to reproduce; `gcnlab reproduce` alone lists the names")
        _list(as_json)
        return
    found = gcnlab.reproduce(
        name, only or (), runs=runs, out=out, device=device, jobs=jobs, ray=ray
    )
    print(json.dumps(found.to_dict()) if as_json else found, flush=True)
    if all(claim.status == "not run" for claim in found.claims):
        raise Exit(1)
    for study in found.studies.values():
        print(f"stored in {study.path}", file=sys.stderr)


def _list(as_json: bool) -> None:
    from gcnlab.report.reproduction import papers_as_text
    from gcnlab.spec.claims import paper
    from gcnlab.spec.presets import PAPERS

    papers = {name: paper(name) for name in PAPERS}
    plain = {
        name: {"about": one.about, "minutes": one.minutes, "studies": list(one.studies)}
        for name, one in papers.items()
    }
    print(json.dumps(plain) if as_json else papers_as_text(papers))

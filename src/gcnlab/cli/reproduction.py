import json
import sys
from typing import Annotated, Any

from typer import Argument, Exit, Option

import gcnlab
from gcnlab.cli import options
from gcnlab.errors import InputError


@options.shared("out", *options.MACHINES)
def reproduce(
    name: Annotated[str | None, Argument(help="A paper's name; leave it out for a list.")] = None,
    only: Annotated[
        list[str] | None, Option(metavar="NAME", help="Run this study, or those on this data.")
    ] = None,
    runs: Annotated[int | None, Option(metavar="N", help="Override the runs per row.")] = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Rerun a paper's experiments, and compare with its figures."""
    asked = options.arguments(given)
    if name is None:
        if only or runs is not None or asked not in ({}, {"device": "auto"}):
            raise InputError("name what to reproduce; `gcnlab reproduce` alone lists the names")
        _list(as_json)
        return
    found = gcnlab.reproduce(name, only or (), runs=runs, **asked)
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

"""The command that writes a study's report."""

from typing import Annotated

from typer import Option

import gcnlab
from gcnlab.cli import options


def report(
    folder: options.Folder,
    out: Annotated[
        list[str] | None,
        Option(
            metavar="PATH",
            help="An html, md, tex or csv file, or a folder for all; by default, the study's.",
        ),
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Also replace files that are no earlier report's.")
    ] = False,
) -> None:
    """Write a study's report, its table as Markdown, LaTeX and CSV, and its figures as SVG."""
    study = gcnlab.open_study(folder)
    paths: list[str | None] = [*out] if out else [None]
    for path in paths:
        print(*study.report(path, overwrite=overwrite), sep="\n")

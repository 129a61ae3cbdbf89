"""The commands that write and use a model file."""

import csv
import os
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import gcnlab
from gcnlab.cli import options
from gcnlab.cli.options import data_options, with_data_options
from gcnlab.errors import InputError
from gcnlab.formulas import unescape_formula


def export(
    folder: options.Folder,
    out: Annotated[Path, Option(metavar="FILE", help="The file to write.")] = Path("model.gcnlab"),
    variant: Annotated[
        str | None, Option(metavar="NAME", help="By default, the best on validation.")
    ] = None,
    plugin: options.Plugins = None,
) -> None:
    """Write a study's best model, with its encoders, as one file."""
    predictor = gcnlab.open_study(folder, plugin or ()).best(variant)
    predictor.save(out)
    origin = predictor.origin
    print(
        f"{out}: {origin['variant']}, run {origin['run']}; {origin['metric']} "
        f"{100 * origin['valid_score']:.1f} on validation, {100 * origin['test_score']:.1f} on test"
    )


@with_data_options(learning=False)
def predict(
    model: Annotated[Path, Argument(help="A file from `gcnlab export`.", show_default=False)],
    data: options.Data = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A csv, tsv, parquet or xlsx file; by default, CSV on stdout."),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="IDS", help="Score just these ids: a,b,c, or @FILE with one to a line."),
    ] = None,
    embeddings: Annotated[
        bool, Option("--embeddings", help="Add each node's last hidden features.")
    ] = False,
    query: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="What to answer: HEAD,RELATION,? or SOURCE,?, or whole."),
    ] = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="A table with a query in each row.")
    ] = None,
    top: Annotated[int | None, Option(metavar="K", help="Answers for each query (10).")] = None,
    keep_known: Annotated[
        bool, Option("--keep-known", help="Also list answers that the data already holds.")
    ] = False,
    plugin: options.Plugins = None,
    **given: Any,
) -> None:
    """Score the nodes of a graph, or answer queries on it, with an exported model."""
    from gcnlab.data.readers.triples import part_files
    from gcnlab.data.tables import write_table

    typed = data_options(given)
    if query and queries:
        raise InputError("give either --query or --queries, not both")
    inputs = [model, data, queries, *(text[1:] for text in only or () if text.startswith("@"))]
    for value in [*typed.values(), plugin]:
        inputs += value if isinstance(value, list) else [value, *str(value).split(",")]
    if out and out.exists() and data and os.path.isdir(data):  # noqa: PTH112
        inputs += part_files(Path(data))
    if out and out.exists() and any(_same_file(out, other) for other in inputs):
        raise InputError(f"--out {out} is one of the inputs, and will not be overwritten")
    predictor = gcnlab.load_model(model, plugin or ())
    header = typed.get("id", predictor.id_column)
    ids = [one for text in only for one in _listed_ids(text, header)] if only else None
    if ids == []:
        raise InputError("--only lists no id")
    asked: dict[str, Any] = {"queries": query or queries, "top": top, "keep_known": keep_known}
    frame = predictor.predict(data, only=ids, embeddings=embeddings, **asked, **typed)
    write_table(frame, sys.stdout if out is None else out)
    if out is not None:
        print(
            f"{out}: {len(frame):,} {'answers' if 'query' in frame else 'nodes'}", file=sys.stderr
        )


def _same_file(path: Path, other: object) -> bool:
    return isinstance(other, str | Path) and os.path.exists(other) and path.samefile(other)  # noqa: PTH110


def _listed_ids(text: str, header: str) -> list[str]:
    """A list is a line of CSV, so an id with a comma in it can be quoted."""
    if text.startswith("@"):
        path = Path(text[1:])
        if os.path.isfile(path) or path.suffix.lower() in (".txt", ".csv", ".tsv"):  # noqa: PTH113
            return _ids_in_file(path, header)
    return [one.strip() for one in next(csv.reader([text]), []) if one.strip()]


def _ids_in_file(path: Path, header: str) -> list[str]:
    """A line is one id, bare or as a one-column CSV file holds it."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    ids = [unescape_formula(",".join(cells).strip()) for cells in csv.reader(lines) if any(cells)]
    ids = [one for one in ids if one]
    return ids[1:] if ids[:1] == [header] else ids

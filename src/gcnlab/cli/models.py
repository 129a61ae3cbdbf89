"""The commands that write and use a model file."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import gcnlab
from gcnlab.cli import options
from gcnlab.errors import InputError


def export(
    folder: options.Folder,
    out: Annotated[Path, Option(metavar="FILE", help="The file to write.")] = Path("model.gcnlab"),
    variant: Annotated[
        str | None, Option(metavar="NAME", help="The row to export (default: best on validation).")
    ] = None,
    plugin: options.Plugins = None,
) -> None:
    """Save a study's best model and its feature encoders as one file."""
    from gcnlab.report.units import Units

    study = gcnlab.open_study(folder, plugin or ())
    if not isinstance(study, gcnlab.Study):
        raise study.choose_one("export a model")
    predictor = study.best(variant)
    predictor.save(out)
    origin, shown = predictor.origin, Units.of(study.results).text
    print(
        f"{out}: {origin['variant']}, run {origin['run']}; {origin['metric']} "
        f"{shown(origin['valid_score'])} on validation, {shown(origin['test_score'])} on test"
    )


@options.shared(*options.READING)
def predict(
    model: Annotated[Path, Argument(help="A file from `gcnlab export`.")],
    data: options.Data = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A csv, tsv, parquet or xlsx file; by default, CSV on stdout."),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="IDS", help="Score only these ids: a,b,c, or @FILE with one per line."),
    ] = None,
    embeddings: Annotated[
        bool, Option("--embeddings", help="Add each node's last hidden features.")
    ] = False,
    query: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="HEAD,RELATION,TAIL or SOURCE,TARGET, with ? to rank."),
    ] = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="A table with a query in each row.")
    ] = None,
    top: Annotated[int | None, Option(metavar="K", help="Answers per query (default 10).")] = None,
    keep_known: Annotated[
        bool, Option("--keep-known", help="Also list answers that the data already holds.")
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace --out even if `predict` did not write it.")
    ] = False,
    plugin: options.Plugins = None,
    **given: Any,
) -> None:
    """Predict nodes, links or triples with an exported model."""
    from gcnlab.api.id_lists import read_id_lists
    from gcnlab.api.overwriting import is_input, is_prediction_table, require_replaceable
    from gcnlab.data.tables.write import write_table
    from gcnlab.spec.plan import is_plan, read_plan

    typed = options.arguments(given)
    if query and queries:
        raise InputError("give either --query or --queries, not both")
    if out and out.exists():
        id_files = [text[1:] for text in only or () if text.startswith("@")]
        inputs = [model, data, queries, id_files, plugin, *typed.values()]
        if data and is_plan(data):
            inputs += (read_plan(Path(data).expanduser()).data or {}).values()
        if is_input(out, inputs):
            raise InputError(f"--out {out} is one of the inputs, and will not be overwritten")
        if not overwrite:
            require_replaceable(out, lambda file: is_prediction_table(file, embeddings), "predict")
    asked: dict[str, Any] = {"queries": query or queries, "top": top, "keep_known": keep_known}
    with redirect_stdout(sys.stderr):  # keeps a plugin's prints out of the results
        predictor = gcnlab.load_model(model, plugin or ())
        ids = read_id_lists(only, typed.get("id", predictor.id_column)) if only else None
        frame = predictor.predict(data, only=ids, embeddings=embeddings, **asked, **typed)
    write_table(frame, sys.stdout if out is None else out)
    if out is not None:
        rows = "answers" if "query" in frame else "nodes"
        print(f"{out}: {len(frame):,} {rows}", file=sys.stderr)

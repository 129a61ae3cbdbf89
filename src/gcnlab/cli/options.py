"""Options that several commands share. Nothing heavy is imported: `--help` must be quick."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gcnlab.errors import InputError


def _option(kind: Any, flag: str, meaning: str, metavar: str | None = None) -> Any:
    """An option with a value collects its repeats, of which typer would keep only the last."""
    kind = kind if kind is bool else list[kind]
    return Annotated[kind | None, Option(flag, help=meaning, metavar=metavar, show_default=False)]


_READING = {
    "nodes": _option(str, "--nodes", "The node table: a row for each node.", "FILE"),
    "edges": _option(str, "--edges", "The edge table: a row for each edge.", "FILE"),
    "id": _option(str, "--id", "The node column that edges refer to.", "COLUMN"),
    "source": _option(str, "--source", "The edge column where an edge starts.", "COLUMN"),
    "target": _option(str, "--target", "The edge column where an edge ends.", "COLUMN"),
    "weight": _option(str, "--weight", "The edge column of weights.", "COLUMN"),
    "relation": _option(str, "--relation", "The edge column of relations.", "COLUMN"),
    "time": _option(str, "--time", "The edge or node column of times, numbers or dates.", "COLUMN"),
    "features": _option(
        str, "--features", "Node columns, an npy, npz or JSON file, or 'structural'.", "WHAT"
    ),
    "row_order": _option(str, "--row-order", "What an array's rows follow: table or id.", "ORDER"),
    "encoding": _option(str, "--encoding", "The tables' text encoding, if not UTF-8.", "NAME"),
    "header": _option(bool, "--header/--no-header", "Whether tables start with column names."),
}
_LEARNING = {
    "label": _option(str, "--label", "The column to predict; repeat for several.", "COLUMN"),
    "unlabelled": _option(
        str, "--unlabelled", "A label that means no label; repeat for several.", "VALUE"
    ),
    "task": _option(
        str, "--task", "binary, multiclass, multilabel, numeric, triples or link.", "KIND"
    ),
    "roles": _option(
        str, "--role", "number, category, date, text, vector, keep or ignore.", "COLUMN=ROLE"
    ),
    "directed": _option(bool, "--directed", "Send messages from source to target only."),
    "bipartite": _option(
        bool,
        "--bipartite/--no-bipartite",
        "Whether sources and targets are different kinds of node.",
    ),
    "scored_later": _option(
        bool, "--scored-later", "With times on the nodes: a node may see later nodes."
    ),
    "split": _option(
        str, "--split", "own, stratified, 80/10/10, per-class:20, a column or a file.", "HOW"
    ),
    "split_seed": _option(int, "--split-seed", "Chooses the test part of a drawn split.", "N"),
    "inductive": _option(bool, "--inductive", "Hide the test nodes during training."),
}
_REPEATABLE = ("features", "label", "unlabelled", "roles")

Data = Annotated[
    str | None,
    Argument(help="A built-in name, a graph file or folder, or a study.toml.", show_default=False),
]
Folder = Annotated[Path, Argument(help="A study's folder.", show_default=False)]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the baseline.")]
Preset = Annotated[str | None, Option(metavar="NAME", help="Start from a published setting.")]
Seed = Annotated[int | None, Option(metavar="N", help="Governs starts, dropout and drawn splits.")]
Metric = Annotated[
    str | None, Option(metavar="NAME", help="Such as accuracy, macro_f1, roc_auc, r2 or mrr.")
]
OnlySplit = Annotated[
    int | None, Option(metavar="N", help="Stay within this one of the data's own splits.")
]
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE", help="A Python file that registers aggregators or norms."),
]
Out = Annotated[
    Path | None, Option(metavar="FOLDER", help="Where to store the study; by default, the cache.")
]
Device = Annotated[
    str, Option(metavar="NAME", help="cpu, cuda or cuda:N; auto takes a GPU if there is one.")
]
Jobs = Annotated[int | None, Option(metavar="N", help="Runs at once; it changes no score.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster, or 'local'.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def with_data_options(learning: bool) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Declares the data options for a command that takes them as `**given`."""

    def declare(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command)
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in (_READING | (_LEARNING if learning else {})).items()
        ]
        parameters = [*list(signature.parameters.values())[:-1], *shared]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return command

    return declare


def joined(changes: list[str] | None) -> str | None:
    """Every --set as one text."""
    return ",".join(changes) if changes else None


def data_options(given: dict[str, Any]) -> dict[str, Any]:
    """The options that were typed, as `gcnlab.load` takes them."""
    options = {name: value for name, value in given.items() if value not in (None, [])}
    for name, values in options.items():
        if isinstance(values, list) and name not in _REPEATABLE:
            options[name] = _only_value(name, values)
    for name in ("label", "features"):
        if len(options.get(name, ())) == 1:
            options[name] = options[name][0]
    if "roles" in options:
        if malformed := [text for text in options["roles"] if "=" not in text]:
            raise InputError(f"expected --role COLUMN=ROLE, not {malformed[0]!r}")
        options["roles"] = dict(text.rsplit("=", 1) for text in options["roles"])
    return options


def _only_value(name: str, values: list[Any]) -> Any:
    first, *others = dict.fromkeys(values)
    if others:
        advice = (
            "join the tables, with a prefix on ids that mean two nodes"
            if name in ("nodes", "edges")
            else "give one"
        )
        raise InputError(
            f"--{name.replace('_', '-')} was given more than once ({first!r} and {others[0]!r}), "
            f"but takes one value; {advice}"
        )
    return first

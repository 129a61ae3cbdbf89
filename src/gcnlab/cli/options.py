"""Options that several commands share. Nothing heavy is imported, so that `--help` is quick."""

import inspect
from collections.abc import Callable
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any

from typer import Argument, Option

from gcnlab.errors import InputError, flag

Command = Callable[..., None]

Data = Annotated[
    str | None, Argument(help="A built-in data set, a graph file or folder, or a study.toml.")
]
Folder = Annotated[Path, Argument(help="A study's folder.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the baseline.")]
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE", help="A Python file that registers layers or controls."),
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]

_SPLITS = (
    "own, 5-fold, stratified, 80/10/10, per-class:20, a column or a file. "
    "Labels with no split of their own get 5-fold."
)
_METRICS = (
    "Such as accuracy, balanced_accuracy, macro_f1, roc_auc, average_precision, precision@K, "
    "recall@K, log_loss, r2, rmse, mae or mrr."
)
_MARGIN = (
    "Differences within this are equivalent: a fraction (default 0.01), "
    "or an amount in the metric's own units for rmse and the like."
)

# By the name of the API's argument: its type, the placeholder in --help, and the help text.
_READING = {
    "nodes": (str, "FILE", "The node table, with a row for each node."),
    "edges": (str, "FILE", "The edge table, with a row for each edge."),
    "id": (str, "COLUMN", "The node table's id column, which the edges refer to."),
    "source": (str, "COLUMN", "The edge table's column of source ids."),
    "target": (str, "COLUMN", "The edge table's column of target ids."),
    "weight": (str, "COLUMN", "The edge table's column of weights."),
    "relation": (str, "COLUMN", "The edge table's column of relations (edge types)."),
    "time": (str, "COLUMN", "The edge or node column of times, as numbers or dates."),
    "features": (str, "WHAT", "Node columns, an npy, npz or JSON file, or 'structural'."),
    "row_order": (str, "ORDER", "The order of an array's rows: table (as the node table) or id."),
    "encoding": (str, "NAME", "The tables' text encoding, if not UTF-8."),
    "header": (bool, None, "Whether the tables start with column names; detected by default."),
}
_LEARNING = {
    "label": (str, "COLUMN", "The column to predict; repeat for several."),
    "unlabelled": (str, "VALUE", "A label value that marks a node as unlabelled; repeatable."),
    "task": (str, "KIND", "binary, multiclass, multilabel, numeric, triples or link."),
    "roles": (str, "COLUMN=ROLE", "number, category, date, text, vector, keep or ignore."),
    "directed": (bool, None, "Send messages from source to target only."),
    "bipartite": (bool, None, "Whether sources and targets are different kinds of node."),
    "scored_later": (bool, None, "With times on the nodes, let a node see later nodes."),
    "split": (str, "HOW", _SPLITS),
    "group": (str, "COLUMN", "Keep the nodes that share a value of this column in one part."),
    "split_seed": (int, "N", "The seed that draws the test set."),
    "inductive": (bool, None, "Hide the test nodes during training."),
}
_STUDY = {
    "preset": (str, "NAME", "Start the baseline from a published setting."),
    "runs": (int, "N", "Run each row exactly N times. By default, rows run until decided."),
    "max_runs": (int, "N", "The most runs that a row gets while it is undecided (default 30)."),
    "against": (str, "ROW", "Judge every row against this one, in place of the baseline."),
    "margin": (float, "AMOUNT", _MARGIN),
    "tune": (int, "N", "First tune each variant's training settings, for N trials."),
    "seed": (int, "N", "The seed for initial weights, dropout and drawn splits."),
    "metric": (str, "NAME", _METRICS),
    "only_split": (int, "N", "Use only this one of the data's own splits, counted from 1."),
    "out": (Path, "FOLDER", "Where to store the results (default: the cache)."),
    "device": (str, "NAME", "cpu, cuda, cuda:N or auto (default), which prefers a GPU."),
    "jobs": (int, "N", "How many runs train at once. Scores do not depend on it."),
    "ray": (str, "ADDRESS", "Run on this Ray cluster; 'local' starts one."),
}
_DATA = _READING | _LEARNING
_SHARED: dict[str, tuple[Any, str | None, str]] = {**_DATA, **_STUDY}
_REPEATABLE = ("features", "label", "unlabelled", "roles")
_NEGATABLE = ("header", "bipartite")

READING, DATA = tuple(_READING), tuple(_DATA)
STUDY = ("seed", "metric", "only_split", "out")
MACHINES = ("device", "jobs", "ray")


def shared(*names: str) -> Callable[[Command], Command]:
    """Declare these shared options on a command, which receives them as `**given`."""

    def declare(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = [*list(signature.parameters.values())[:-1], *map(_parameter, names)]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return command

    return declare


def _parameter(name: str) -> inspect.Parameter:
    kind, placeholder, meaning = _SHARED[name]
    if name in _DATA and kind is not bool:
        kind = GenericAlias(list, kind)  # collects repeats; typer would keep only the last
    spelling = f"--{name}/--no-{name}" if name in _NEGATABLE else flag(name)
    typed: Any = Annotated[kind | None, Option(spelling, help=meaning, metavar=placeholder)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=typed)


def joined(changes: list[str] | None) -> str | None:
    """Join the values of a repeated option, such as --set, into one text."""
    return ",".join(changes) if changes else None


def values_by_key(texts: list[str] | None, option: str) -> dict[str, list[str]] | None:
    """Parse every --sweep, or every --grid."""
    from gcnlab.spec.text import parse_sweep

    found: dict[str, list[str]] = {}
    for text in texts or ():
        try:
            key, values = parse_sweep(text)
        except InputError:
            raise InputError(f"expected {option} KEY=A,B,C, not {text!r}") from None
        if key in found:
            raise InputError(f"{key} is in {option} twice; give all its values in one {option}")
        found[key] = values
    return found or None


def arguments(given: dict[str, Any]) -> dict[str, Any]:
    """Convert the shared options that were typed into keyword arguments of the API."""
    options = {name: value for name, value in given.items() if value not in (None, [])}
    for name, values in options.items():
        if isinstance(values, list) and name not in _REPEATABLE:
            options[name] = _only_value(name, values)
        elif name in ("label", "features") and len(values) == 1:
            options[name] = values[0]
    if "roles" in options:
        if malformed := [text for text in options["roles"] if "=" not in text]:
            raise InputError(f"expected --role COLUMN=ROLE, not {malformed[0]!r}")
        options["roles"] = dict(text.rsplit("=", 1) for text in options["roles"])
    return options


def _only_value(name: str, values: list[Any]) -> Any:
    first, *others = dict.fromkeys(values)
    if others:
        advice = "give one"
        if name in ("nodes", "edges"):
            advice = "join the tables, with a prefix on ids that mean two nodes"
        raise InputError(
            f"{flag(name)} was given more than once ({first!r} and {others[0]!r}), "
            f"but takes one value; {advice}"
        )
    return first

"""Recording what the input holds and the model does not read."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress

from gcnlab.data.raw import DataFrame, Note
from gcnlab.data.reading import Reading
from gcnlab.errors import InputError, listed

_MOST_NAMES = 20
_WEIGHT_NAME = re.compile(r"weight|strength|count|^w$|^value$", re.IGNORECASE)
_TIME_NAME = re.compile(r"start|time(stamp)?|date", re.IGNORECASE)


def left_out_note(what: str, names: Sequence[str], advice: Sequence[str] = ()) -> Note:
    """Note what was left out, naming it in the message since `compare` shows no examples."""
    shown = listed([repr(name) for name in names], _MOST_NAMES)
    return Note("left_out", "; ".join([f"{what} left out: {shown}", *advice]))


def record_unused(reading: Reading) -> None:
    """Note the unread data. Call it after time, relation and weight, and before the features."""
    raw = reading.raw
    raw.notes += [left_out_note(what, names) for what, names in raw.left_out.items() if names]
    _set_aside_non_features(reading)
    _note_edge_data(reading)


def _set_aside_non_features(reading: Reading) -> None:
    """Keep a graph file's names, times and drawing data out of the features, unless asked for."""
    raw = reading.raw
    if not raw.non_features or reading.options.features is not None:
        return
    taken = {*reading.columns, *_asked_for(reading)}
    by_content: dict[str, list[str]] = {}
    for name, content in raw.non_features.items():
        if name not in taken:
            reading.reserve(name, "metadata", f"left out: {content}")
            by_content.setdefault(content, []).append(name)
    for content, names in by_content.items():
        advice = "--role NAME=number or =text makes one a feature"
        raw.notes.append(left_out_note(f"node attributes that hold {content},", names, [advice]))


def _asked_for(reading: Reading) -> set[str]:
    """Return the node columns that the label, the split and the roles name."""
    label, wanted = reading.options.label, [reading.options.split, *(reading.options.roles or ())]
    if isinstance(label, str | int | list | tuple):
        wanted += reading.column_list(label)[: len(reading.column_names)]
    else:  # given labels take the column that has their name
        wanted += list(getattr(label, "columns", [getattr(label, "name", None)]))
    names = set()
    for item in wanted:
        with suppress(InputError):  # it is no column, or its own reader will say what is wrong
            if isinstance(item, str | int):
                names.add(reading.find(item, "an option"))
    return names


def _note_edge_data(reading: Reading) -> None:
    raw = reading.raw
    used = [raw.decisions.get(option) for option in ("weight", "relation")]
    time = raw.decisions.get("time", "")
    used.append(time.rpartition("edges:")[2])
    columns = [] if raw.edge_columns is None else list(raw.edge_columns.columns)
    names = [name for name in columns if name not in used]
    advice = _weight_advice(raw.edge_columns, names) if reading.options.weight is None else []
    times = [name for name in names if _TIME_NAME.fullmatch(name)]
    if times and not time and raw.node_times is None and raw.edge_times is None:
        side = "edges:" if times[0] in reading.column_names else ""
        advice.append(f"--time {side}{times[0]} gives the edges' times")
    if raw.edge_values is not None and used[0] is not True and (raw.edge_values != 1).any():
        names.append(raw.edge_values_name)
        advice.append("--weight weight gives weights")
    if raw.edge_types is not None and used[1] is not True:
        names.append("edge_type")
        advice.append("--relation edge_type gives relations")
    if names:
        raw.notes.append(left_out_note("edge data", names, advice))


def _weight_advice(frame: DataFrame, names: list[str]) -> list[str]:
    """Suggest a column for `--weight`, if one has a fitting name and valid weights."""
    for name in filter(_WEIGHT_NAME.search, names):
        column = frame[name]
        if column.dtype.kind in "iuf" and column.notna().all() and (column >= 0).all():
            return [f"--weight {shlex.quote(name)} gives weights"]
    return []

"""Reading the `time` option, and building a `Timeline` from it."""

import re
from dataclasses import replace

import numpy as np

from gcnlab.data.clock import Clock, Timeline
from gcnlab.data.columns.times import read_times
from gcnlab.data.edges.cleaning import Edges, clean_edges
from gcnlab.data.edges.keys import pair_keys
from gcnlab.data.names import UnknownColumnError, find_column
from gcnlab.data.raw import Array, RawGraph, Series
from gcnlab.data.reading import Reading
from gcnlab.data.sources.arrays import read_npy
from gcnlab.data.tables.cells import DATE, parse_number
from gcnlab.data.times.node_times import drop_late_edges, refuse_late_edges
from gcnlab.errors import InputError

Times = tuple[Array, Clock]

_BOTH_TABLES = re.compile(r"(nodes:.+),\s*edges:(.+)")


def read_clock(reading: Reading, forward_only: bool) -> Times | None:
    """Read the time of each node or of each stored edge, or return None if there are no times.

    `forward_only` says whether times on the nodes are those at which they are scored.
    """
    raw, wanted = reading.raw, reading.options.time
    both = _BOTH_TABLES.fullmatch(str(wanted))
    found = _read(reading, both[1] if both else wanted)
    if forward_only and found and found[1].column and not found[1].of_nodes:
        arrival = _arrival(raw, found[0])
        if _edges_come_with_new_nodes(raw, found[0], arrival):
            return _as_node_times(reading, found, arrival)
    if found is None or not (forward_only and found[1].of_nodes):
        if both:
            raise InputError(
                "--time takes a column of each table only where nodes are labelled at their own "
                "time; name one column"
            )
        return found
    times, clock = found[0], replace(found[1], forward_only=True)
    reading.forward_only = True
    if both:
        clock = replace(clock, edge_column=_find(reading, f"edges:{both[2]}")[1])
        raw.decisions["time"] = f"nodes:{clock.column},edges:{clock.edge_column}"
        drop_late_edges(reading, times, str(clock.edge_column))
    elif str(wanted).startswith("nodes:"):
        raw.decisions["time"] = f"nodes:{clock.column}"
    elif clock.column and clock.dated and raw.edge_columns is not None:
        for name, column in raw.edge_columns.items():
            if _holds_dates(column):
                refuse_late_edges(reading, times, clock.column, name)
    return times, clock


def _arrival(raw: RawGraph, edge_times: Array) -> Array:
    """Return the time of each node's first stored edge, or NaN if it has none."""
    return _first_times(raw.ends, edge_times, np.full(raw.num_nodes, np.nan))


def _edges_come_with_new_nodes(raw: RawGraph, edge_times: Array, arrival: Array) -> bool:
    """Whether nearly every edge appears together with its newer end, as a citation does."""
    with_new_node = edge_times == arrival[raw.ends].max(axis=0)
    return bool(len(edge_times) and with_new_node.mean() >= 0.9)


def _as_node_times(reading: Reading, times: Times, arrival: Array) -> Times:
    """Give each node its `arrival` as its time, and keep the edges that it had by then."""
    raw, (stamps, clock) = reading.raw, times
    ends = raw.ends
    # Where an edge is the first of both its ends, nothing says which of them is the later.
    kept = (stamps == arrival[ends].max(axis=0)) & (stamps > arrival[ends].min(axis=0))
    raw.keep_edges(kept)
    message = (
        "most edges appear together with a new node, so each node is scored at the time of its "
        "first edge; --scored-later lets it see later edges too"
    )
    reading.note("edges_date_nodes", message)
    reading.forward_only = True
    return arrival, Clock(None, True, clock.dated, forward_only=True, edge_column=clock.column)


def _first_times(ends: Array, time: Array, arrival: Array) -> Array:
    """Lower each node's `arrival` to the time of its first event."""
    for end in ends:
        np.fmin.at(arrival, end, time)
    return arrival


def _read(reading: Reading, wanted: str | int | None) -> Times | None:
    raw = reading.raw
    if wanted is None:
        if raw.node_times is not None:
            return raw.node_times, Clock(None, of_nodes=True, dated=False)
        if raw.edge_times is not None:
            return raw.edge_times, Clock(None, of_nodes=False, dated=True)
        return None
    if isinstance(wanted, str) and wanted.lower().endswith(".npy"):
        return _from_file(reading, wanted)
    side, name = _find(reading, wanted)
    frame = reading.frame if side == "nodes" else raw.edge_columns
    assert frame is not None
    column = frame[name]
    origin = raw.node_origin if side == "nodes" else raw.edge_origin
    times = read_times(column, origin=origin)
    if (bad := np.isinf(times) | (np.isnan(times) & (side == "edges"))).any():
        raise InputError(
            f"{origin}, row {column.index[bad.argmax()]}: column {name!r} holds no time "
            f"({np.count_nonzero(bad):,} rows do not); fill it in or delete the row"
        )
    is_shared = name in reading.column_names and name in raw.edge_column_names
    raw.decisions["time"] = f"{side}:{name}" if is_shared else name
    if side == "nodes":
        reading.reserve(name, "time", "given as --time")
    return times, Clock(name, side == "nodes", _holds_dates(column))


def read_clock_like(reading: Reading, trained: Clock) -> Times:
    """Read times for scoring, from the training column unless the options name another."""
    if trained.edge_column and not trained.column:  # the nodes were dated by their first edges
        of_edges = replace(trained, column=trained.edge_column, edge_column=None)
        of_edges = replace(of_edges, of_nodes=False, forward_only=False)
        edge_times = read_clock_like(reading, of_edges)
        return _as_node_times(reading, edge_times, _arrival(reading.raw, edge_times[0]))
    side = "nodes" if trained.of_nodes else "edges"
    names = reading.column_names if trained.of_nodes else reading.raw.edge_column_names
    inherits = reading.options.time is None and trained.column and names
    if inherits:
        wanted = f"{side}:{trained.column}"
        if trained.edge_column:
            wanted += f",edges:{trained.edge_column}"
        reading.options = reading.options.model_copy(update={"time": wanted})
    try:
        times = read_clock(reading, trained.forward_only)
    except UnknownColumnError:
        if not inherits:
            raise
        times = None
    if times is None or times[1].of_nodes != trained.of_nodes:
        column = f" (column {trained.column!r})" if trained.column else ""
        column += f" and of the edges ({trained.edge_column!r})" if trained.edge_column else ""
        raise InputError(
            f"the model was trained with the times of the {side}{column}; name theirs with --time"
        )
    latest, end = np.nanmax(times[0], initial=-np.inf), trained.cuts[-1]
    is_alike = times[1].dated == trained.dated or end / 10 < latest < end * 10  # or Unix seconds
    if not is_alike and np.isfinite(latest):
        forms = ("dates", "numbers") if trained.dated else ("numbers", "dates")
        raise InputError(
            f"the model was trained with {forms[0]} as times, such as "
            f"{trained.text(end)}, and these are {forms[1]}; write them alike"
        )
    return times


def _find(reading: Reading, wanted: str | int) -> tuple[str, str]:
    """Find the time column. Return its table, `nodes` or `edges`, and its name."""
    raw = reading.raw
    tables = {
        "edges": (raw.edge_column_names, raw.edge_origin),
        "nodes": (reading.column_names, raw.node_origin),
    }
    tables = {side: table for side, table in tables.items() if table[0]}
    if not tables:
        raise InputError(f"--time {wanted} cannot act: {raw.name} has no node or edge columns")
    side, colon, rest = str(wanted).partition(":")
    if colon and side in tables:
        tables, wanted = {side: tables[side]}, rest
    found, errors = {}, []
    beside_the_ends = () if raw.edge_columns is None else raw.edge_columns.columns
    for side, (names, origin) in tables.items():
        try:
            name = find_column(names, wanted, origin=origin)
        except InputError as error:
            errors.append(error)
            continue
        if name == raw.id_column if side == "nodes" else name not in beside_the_ends:
            errors.append(InputError(f"{origin}: column {name!r} holds ids, and cannot be --time"))
        else:
            found[side] = name
    if not found:
        errors[0].args = ("; ".join(map(str, errors)),)
        raise errors[0]
    if len(found) > 1:
        raise InputError(
            f"--time {wanted} fits both tables; say --time edges:{wanted} or --time nodes:{wanted}"
            f", or to score each node from the edges of its time, nodes:{wanted},edges:{wanted}"
        )
    return found.popitem()


def _holds_dates(column: Series) -> bool:
    if column.dtype.kind in "iufbmM":
        return bool(column.dtype.kind == "M")
    texts = (" ".join(str(cell).split()) for cell in column.dropna().iloc[:100])
    return any(DATE.fullmatch(text) and parse_number(text, ".") is None for text in texts)


def _from_file(reading: Reading, wanted: str) -> Times:
    path = reading.file("time", wanted)
    stored = read_npy(path).reshape(-1)
    if stored.dtype.kind not in "iufM" or np.isinf(stored).any():
        raise InputError(f"{path.name} holds {stored.dtype.name} values that are not times")
    dated = stored.dtype.kind == "M"
    numbers = stored.astype("M8[us]").astype(np.float64) / 1e6 if dated else stored
    numbers = np.where(np.isnan(stored), np.nan, numbers.astype(np.float64))
    rows = reading.rows_by_position(len(stored), path.name)
    return np.where(rows >= 0, numbers[rows], np.nan), Clock(None, True, dated)


def make_timeline(reading: Reading, times: Times, edges: Edges) -> Timeline:
    raw, (stamps, clock) = reading.raw, times
    if clock.of_nodes:
        one_way = reading.options.directed or clock.forward_only
        events, time = _edges_by_their_nodes(edges, stamps, one_way)
        ends, weight = events.index, events.weight
    else:
        kept = raw.source != raw.target
        ends, time = np.stack([raw.source[kept], raw.target[kept]]), stamps[kept]
        weight = None if reading.weights is None else reading.weights[kept]
        raw.notes = [note for note in raw.notes if note.kind != "repeated_edges"]
    if not (time[1:] > time[:-1]).all():
        keys = (pair_keys(ends, directed=True), time)
        order = np.lexsort(keys if weight is None else (weight, *keys))
        ends, time, weight = ends[:, order], time[order], None if weight is None else weight[order]
    arrival = stamps.copy() if clock.of_nodes else np.full(raw.num_nodes, np.nan)
    arrival = _first_times(ends, time, arrival)
    return Timeline(np.ascontiguousarray(ends, np.int32), time, weight, arrival)


def edges_until(timeline: Timeline, time: float, directed: bool) -> Edges:
    count = timeline.count_until(time)
    weight = None if timeline.weight is None else timeline.weight[:count]
    source, target = timeline.ends[:, :count]
    return clean_edges(source, target, weight, directed=directed)


def _edges_by_their_nodes(edges: Edges, times: Array, directed: bool) -> tuple[Edges, Array]:
    """Date each edge by its newer end, which is the source if undirected. Undated is oldest."""
    earliest = np.nanmin(times, initial=np.inf)
    if np.isinf(earliest):
        raise InputError("--time gives no node a time")
    sent, received = np.where(np.isnan(times), earliest, times)[edges.index]
    kept = np.where(sent == received, edges.index[0] < edges.index[1], sent > received) | directed
    return edges.where(kept), np.maximum(sent, received)[kept]

"""Joining a node table and an edge table into a raw graph."""

import re
from pathlib import Path

import numpy as np

from gcnlab.data.names import find_column, quoted
from gcnlab.data.options import LoadOptions
from gcnlab.data.raw import Array, DataFrame, Note, RawGraph, Series
from gcnlab.data.tables.database import database
from gcnlab.data.tables.ends import find_ends, names_its_ends
from gcnlab.data.tables.id_column import SAMPLE_IDS, find_id, id_candidates, id_set, likely_cause
from gcnlab.data.tables.ids import distinct, id_order, id_text
from gcnlab.data.tables.not_edges import refuse_adjacency, refuse_comment_rows
from gcnlab.data.tables.sources import open_table, require_sure_header
from gcnlab.data.tables.table import NO_IDS, Table
from gcnlab.errors import InputError


def read_graph_tables(options: LoadOptions) -> RawGraph:
    """Read a graph from `options.edges` and `options.nodes`, with its nodes ordered by id.

    The node table is optional. With `options.bipartite`, it need only hold the ids of one end.
    Self loops and repeated edges stay. In `edge_columns`, a text column of plain numbers arrives
    as numbers, which spares a long table one Python string for each cell.
    """
    if options.nodes is None and options.id is not None:
        raise InputError("--id names a column of the node table, but there is no --nodes")
    with database() as db:

        def opened(what: str, header: bool | None = options.header) -> Table:
            source = getattr(options, what)
            return open_table(db, source, what=what, encoding=options.encoding, header=header)

        nodes = None if options.nodes is None else opened("nodes")
        edges = opened("edges")
        if options.source is None and options.target is None:
            refuse_adjacency(edges, named_ends=names_its_ends(edges))
        # Where a file alone cannot tell, a "header" that holds the other table's ids is data.
        if nodes is None:
            require_sure_header(edges)
        else:
            if edges.unsure_header and _holds_any(nodes, edges.names):
                edges = opened("edges", header=False)
            if nodes.unsure_header and _holds_any(edges, nodes.names):
                nodes = opened("nodes", header=False)
        raw = _join(nodes, edges, options)
    named = options.edges if nodes is None else options.nodes
    if isinstance(named, str):
        raw.name = Path(named).name.split(".")[0] or raw.name
    return raw


def _holds_any(table: Table, cells: list[str]) -> bool:
    return any(not set(cells).isdisjoint(table.id_codes(n)[1]) for n in table.names)


def _join(nodes: Table | None, edges: Table, options: LoadOptions) -> RawGraph:
    frame = None if nodes is None else nodes.exact_frame()
    origin = edges.origin if nodes is None else nodes.origin
    if frame is not None and frame.empty:
        raise InputError(f"{origin} has no rows; leave out --nodes to read the edges alone")
    id_column = None
    if frame is not None and options.id is not None:
        id_column = find_column(frame, options.id, origin=origin)

    def node_ids() -> set[str]:
        if frame is None:
            return set()
        names = [id_column] if id_column else id_candidates(frame)
        return set().union(*(id_set(frame[name]) for name in names))

    ends = find_ends(edges, options.source, options.target, node_ids)
    sample = edges.frame(ends, limit=SAMPLE_IDS)
    notes: list[Note] = []
    known = NO_IDS
    for end in ends:
        _require_exact(sample[end], edges.origin)
    if len(sample) and all(re.fullmatch(r"[-=]+", str(cell)) for cell in sample.iloc[0]):
        raise InputError(
            f"{edges.origin}, row {sample.index[0]}: a rule or a row of units is no edge; delete it"
        )
    if frame is not None:
        id_column = id_column or find_id(
            frame,
            id_set(sample[ends[0]]) | id_set(sample[ends[1]]),
            lambda: {text for end in ends for text in edges.id_codes(end)[1]} - {""},
            origin=origin,
        )
        frame, known = _ordered_nodes(frame, id_column, origin, notes)

    codes, added = _edge_codes(edges, ends, known)
    ids = np.concatenate([known, added])
    if not len(ids):
        raise InputError(f"{edges.origin} has no rows, and there is no node table")
    if edges.may_hold_comments and ends[0] == edges.names[0]:
        refuse_comment_rows(edges, codes, ids, len(known))
    if frame is not None:
        _refuse_total_row(frame, known, codes, origin)
    if len(added):
        order = id_order(ids)
        position = np.empty(len(ids), np.int32)
        position[order] = np.arange(len(ids))
        ids, codes = ids[order], [position[end] for end in codes]
        if frame is not None:
            frame = with_empty_rows(frame, np.where(order < len(known), order, -1))

    edge_columns = edges.compact_frame([name for name in edges.names if name not in ends])
    edge_columns.attrs["all_columns"] = list(edges.names)
    decisions = {"source": ends[0], "target": ends[1]}  # by name, since a position may shift
    if id_column and options.id is None:
        decisions["id"] = id_column
    raw = RawGraph(
        name="graph",
        num_nodes=len(ids),
        source=codes[0].astype(np.int32, copy=False),
        target=codes[1].astype(np.int32, copy=False),
        ids=ids,
        id_column=id_column or "id",
        node_columns=frame,
        edge_columns=edge_columns,
        node_origin=origin,
        edge_origin=edges.origin,
        notes=notes,
        numbered_apart=edges.numbered_apart,
        decisions=decisions,
    )
    if frame is not None and len(added):
        _note_added(raw, frame, sorted(added), options.bipartite)
    return raw


def _require_exact(column: Series, origin: str) -> None:
    if column.dtype.kind == "f":
        exact = 2.0 ** (np.finfo(f"f{column.dtype.itemsize}").nmant + 1)
        if len(rounded := column[column.abs() > exact]):
            raise InputError(
                f"{origin}, row {rounded.index[0]}, column {column.name!r}: the id "
                f"{rounded.iloc[0]:g} has lost digits as a float; store ids as text"
            )


def _ordered_nodes(
    frame: DataFrame, id_column: str, origin: str, notes: list[Note]
) -> tuple[DataFrame, Array]:
    """Sort the node table by id and drop exact repeats. Return it with its ids."""
    _require_exact(frame[id_column], origin)
    ids = id_text(frame[id_column])
    if len(empty := np.flatnonzero(ids == "")):
        raise InputError(
            f"{origin}, row {frame.index[empty[0]]}: column {id_column!r} is empty; "
            "give the node an id, or delete the row"
        )
    order = id_order(ids)
    ids = ids[order]
    repeats = np.flatnonzero(ids[1:] == ids[:-1]) + 1
    if len(repeats):
        earlier, later = frame.iloc[order[repeats - 1]], frame.iloc[order[repeats]]
        for name in frame.columns:
            differing = id_text(earlier[name].map(str)) != id_text(later[name].map(str))
            if differing.any():
                at = int(differing.argmax())
                raise InputError(
                    f"{origin}: rows {earlier.index[at]} and {later.index[at]} both have the id "
                    f"{ids[repeats[at]]!r} (column {id_column!r}) but differ in column {name!r}; "
                    "keep one row for each node"
                )
        examples = tuple(f"row {row}" for row in later.index[:3])
        message = f"{origin}: rows that repeat another exactly were dropped"
        notes.append(Note("duplicate_nodes", message, len(repeats), examples))
        order, ids = np.delete(order, repeats), np.delete(ids, repeats)
    return frame.iloc[order], ids


def _edge_codes(edges: Table, ends: tuple[str, str], known: Array) -> tuple[list[Array], Array]:
    """Return both ends as indices into `known` + `added`, and the `added` ids that it lacks."""
    codes, others = [], []
    for end in ends:
        found, texts = edges.id_codes(end, known)
        empty = (found < 0) | np.isin(found, len(known) + np.flatnonzero(texts == ""))
        if empty.any():
            raise InputError(
                f"{edges.origin}, row {edges.rows[empty.argmax()]}: column {end!r} is empty; "
                "an edge needs both ends, so fill it in or delete the row"
            )
        used = np.zeros(len(texts), bool)
        used[found[found >= len(known)] - len(known)] = True
        texts[~used] = None  # rows that were dropped add no node
        codes.append(found)
        others.append(texts)
    if not any(map(len, others)):
        return codes, NO_IDS
    merged, ids = distinct(np.concatenate([known, *others]))
    same, *new = np.split(merged.astype(np.int32), [len(known), len(known) + len(others[0])])
    return [np.append(same, n)[c] for n, c in zip(new, codes, strict=True)], ids[len(known) :]


def _refuse_total_row(frame: DataFrame, ids: Array, codes: list[Array], origin: str) -> None:
    last = int(frame.index.argmax())
    is_total = re.fullmatch(r"(?i)(grand )?(totals?|sum)(:.*)?", ids[last])
    if is_total and not any((end == last).any() for end in codes):
        raise InputError(
            f"{origin}, row {frame.index[last]}: {ids[last]!r} looks like a row of totals, "
            "not a node; delete it"
        )


def _note_added(raw: RawGraph, frame: DataFrame, added: list[str], bipartite: bool | None) -> None:
    """Note the ids that only the edges have, or raise if they are most of the edges' ids."""
    has_row = frame.index.to_numpy() >= 0
    ends = raw.node_mask(raw.source), raw.node_mask(raw.target)
    used = np.count_nonzero(ends[0] | ends[1])
    lists_one_end = any(has_row[end].mean() > 0.9 for end in ends)
    if 2 * len(added) > used and not (bipartite and lists_one_end):
        cause = likely_cause(added[:SAMPLE_IDS], frame[has_row], raw.id_column)
        if lists_one_end:
            cause += "; if it lists only one side of a two-sided graph, say --bipartite"
        if raw.node_origin == "nodes" and cause.startswith("that column"):
            cause += "; if a frame's index holds the ids, name it with .rename_axis('id')"
        raise InputError(
            f"{len(added):,} of the {used:,} ids in {raw.edge_origin}, such as {quoted(added[:3])},"
            f" are not in column {raw.id_column!r} of {raw.node_origin}: {cause}"
        )
    message = f"ids in {raw.edge_origin} with no row in {raw.node_origin} were added as"
    raw.note_cases("unknown_ids", f"{message} featureless nodes", added)


def with_empty_rows(frame: DataFrame, positions: Array) -> DataFrame:
    """Take the rows at `positions`, where -1 gives an all-missing row numbered -1."""
    import pandas as pd

    # NumPy's integers and booleans cannot be missing, and floats would round long ids.
    nullable = {
        name: pd.array(np.empty(0, dtype)).dtype
        for name, dtype in frame.dtypes.items()
        if isinstance(dtype, np.dtype) and dtype.kind in "iub"
    }
    rows = np.append(frame.index.to_numpy(), -1)[positions]
    frame = frame.astype(nullable) if nullable else frame
    return frame.reset_index(drop=True).reindex(positions).set_axis(rows)

"""Refusing what only looks like edges: adjacency matrices, adjacency lists and comments."""

import re
from collections.abc import Callable

import numpy as np

from gcnlab.data.names import is_unnamed
from gcnlab.data.raw import Array
from gcnlab.data.tables.cells import is_missing, parse_number
from gcnlab.data.tables.dialect import MARKS
from gcnlab.data.tables.ids import id_text
from gcnlab.data.tables.layout import SAMPLE_ROWS, Row, shape
from gcnlab.data.tables.table import Table
from gcnlab.errors import InputError

IS_ADJACENCY_LIST = (
    "looks like an adjacency list, not a row for each edge; read it into a graph with "
    "networkx.read_adjlist or networkx.from_dict_of_lists, and save that with "
    "networkx.write_edgelist(graph, 'edges.txt', data=False)"
)
_SURELY_SQUARE = 5  # a smaller table of edges is often square by chance; twice that with a header
_FEWEST_LISTS = 4
_LIST_ITEM = re.compile(r"""[^\s,;|'"()\[\]{}]+""")
_OR_NAME_THE_ENDS = "; if each row is an edge after all, name its ends with --source and --target"


def refuse_adjacency(table: Table, *, named_ends: bool) -> None:
    """Raise for an adjacency matrix or list. With `named_ends`, only for lists within a cell."""
    if named_ends and len(table.names) > 2:
        return
    sample = table.frame(table.names[:SAMPLE_ROWS], limit=SAMPLE_ROWS)
    columns = [id_text(cells.map(str, na_action="ignore")) for _, cells in sample.items()]
    rows: list[Row] = np.stack(columns, axis=1).tolist()
    if not named_ends and _is_matrix(table, rows):
        raise InputError(
            f"{table.origin} looks like an adjacency matrix, not a row for each edge; save its "
            "numbers with scipy.sparse.save_npz('graph.npz', scipy.sparse.csr_array(matrix)) "
            f"and give that file in place of --edges{_OR_NAME_THE_ENDS}"
        )

    def every_node() -> set[str]:
        return {text.removesuffix(":") for text in table.id_codes(table.names[0])[1]}

    lists = [[cell for cell in row if cell] for row in rows]
    if len(table.names) <= 2:
        lists = [[*row[:-1], *_LIST_ITEM.findall(row[-1])] for row in lists if row]
    headerless = table.unsure_header or all(map(is_unnamed, table.names))
    is_ragged = headerless and len(table.names) != 2 and len(set(map(len, lists))) > 2
    if (is_ragged and could_be_lists(lists)) or _lists_nodes(lists, every_node):
        advice = _OR_NAME_THE_ENDS if len(table.names) > 1 else ""
        raise InputError(f"{table.origin} {IS_ADJACENCY_LIST}{advice}")


def could_be_lists(rows: list[Row]) -> bool:
    """Whether each row starts with a different node, followed by cells that look like nodes."""
    rows = [row for row in rows if any(row)]
    shapes = {shape(row[0].removesuffix(":")) for row in rows}
    later = [shape(cell) in shapes for row in rows for cell in row[2:] if cell]
    return _start_apart(rows) and sum(later) > 0.9 * len(later)


def _start_apart(rows: list[Row]) -> bool:
    return len({row[0] for row in rows if row}) == len(rows) >= _FEWEST_LISTS


def _lists_nodes(rows: list[Row], every_node: Callable[[], set[str]]) -> bool:
    """Whether the cells after the second are further neighbours, and not weights or times."""
    long = [row for row in rows if len(row) > 2]
    if not long or not _start_apart(rows) or any(len(set(r[1:])) < len(r[1:]) for r in long):
        return False
    second, third = ({row[place] for row in long} for place in (1, 2))
    if 2 * len(third) <= len(second) or 2 * sum(row[0] in row[2:] for row in long) > len(long):
        return False
    nodes = every_node()
    found = [cell in nodes for row in long for cell in row[1:]]
    return sum(found) > 0.9 * len(found)


def _is_matrix(table: Table, rows: list[Row]) -> bool:
    """Whether the table is an adjacency matrix, with or without row and column names."""
    height, width = len(table.rows), len(table.names)
    if min(height, width) < 3 or (body := _numbers([row[1:] for row in rows[1:]])) is None:
        return False
    if width > 3:  # with two kinds of node, a matrix need not be square
        mostly_zero = (body == 0).mean() > 0.5 and ((body[:, :2] == 0).mean(axis=0) > 0.5).all()
        if mostly_zero or np.isin(body, (0, 1)).all():
            return True
    if min(height, width) >= _SURELY_SQUARE * (1 if all(map(is_unnamed, table.names)) else 2):
        return abs(height - width) <= 1
    for size in range(max(3, height - 1, width - 1), min(height, width) + 1):
        square = _numbers([row[-size:] for row in rows[-size:]])
        if square is not None and (not square.diagonal().any() or (square == square.T).all()):
            return True
    return False


def _numbers(rows: list[Row]) -> Array | None:
    """Parse the cells as numbers, with 0 for an empty one. Return None if any is a word."""
    values: dict[str, float | None] = {"true": 1, "false": 0}
    for cell in {cell.lower() for row in rows for cell in row} - values.keys():
        values[cell] = 0 if is_missing(cell) else parse_number(cell.replace(",", "."), ".")
    if None in values.values():
        return None
    return np.array([[values[cell.lower()] for cell in row] for row in rows])


def refuse_comment_rows(edges: Table, ends: list[Array], ids: Array, known: int) -> None:
    """Raise if the only ids that start with `#` or `%` look like comments that fit the columns.

    Such a row is an edge that was commented out, or joins two words that no other row has.
    `ends` are positions in `ids`, of which the first `known` come from the node table.
    """
    marked = [node for node in range(known, len(ids)) if ids[node].startswith(MARKS)]
    if not marked:
        return
    first, second = ends
    rows = np.flatnonzero(np.isin(first, marked))
    if 2 * len(rows) > len(first) or np.isin(second, marked).any():
        return
    unmarked = {ids[node] for node in np.union1d(np.delete(first, rows), np.delete(second, rows))}
    for row in rows:
        source, target = ids[first[row]], ids[second[row]]
        if source.lstrip("#% ") not in unmarked and target in unmarked:
            return
    if len(rows):
        raise InputError(
            f"{edges.origin}, row {edges.rows[rows[0]]}: {ids[first[rows[0]]]!r} could start a "
            "comment or be an id; delete the row, or list the id in a --nodes table"
        )

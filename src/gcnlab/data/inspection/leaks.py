"""Searching the features for leaks, and asking the user about each suspect.

No column is dropped automatically, since that would let the test labels shape the model.
"""

import shlex
from collections.abc import Callable, Iterable
from typing import Protocol

from gcnlab.data.columns.column import Column
from gcnlab.data.columns.roles import infer_role
from gcnlab.data.features.given_roles import KEEP, GivenRoles, column_name, read_roles
from gcnlab.data.features.recipe import FeatureRecipe, MatrixLayout
from gcnlab.data.inspection.leak_candidates import Candidate, candidates
from gcnlab.data.raw import Array, Matrix, Note
from gcnlab.data.reading import Reading
from gcnlab.errors import InputError

_FALSE_ALARMS = 1e-5  # the chance that one test flags any feature of a table of noise
_MOST_SHOWN = 5


class LeakSearch(Protocol):
    """A test of what single features give away about one kind of target."""

    @property
    def nodes(self) -> Array:
        """The nodes whose features it reads."""

    def worth_testing(self, nonzero: Matrix) -> Array: ...

    def evidence(self, feature: Candidate) -> str: ...


def find_leaks(
    reading: Reading,
    features: Matrix,
    recipe: FeatureRecipe,
    make_search: Callable[[float], LeakSearch],
) -> list[Note]:
    """Return a `leak` note for each suspect column, or `kept_suspect` if the user keeps it.

    `make_search` takes the false-alarm rate that is allowed for one test.
    """
    if reading.raw.published or not (recipe.layout or recipe.encoders):
        return []
    search = make_search(_FALSE_ALARMS / features.shape[1])
    if not len(search.nodes):
        return []

    found: dict[str | range, str] = {}
    for candidate in candidates(reading, features, recipe, search.nodes, search.worth_testing):
        if candidate.column not in found and (evidence := search.evidence(candidate)):
            found[candidate.column] = evidence
    roles = read_roles(reading, reading.column_names, recipe.layout)
    in_table = {c: text for c, text in found.items() if isinstance(c, str)}
    notes = [_table_note(reading, roles, name, text) for name, text in in_table.items()]
    if recipe.layout:
        in_matrix = {c: text for c, text in found.items() if isinstance(c, range)}
        notes += _matrix_notes(recipe.layout, roles, in_matrix)
    return notes


def refuse_suspects(notes: Iterable[Note]) -> None:
    """Raise if the data has a suspect column that is neither kept nor ignored."""
    if not (leaks := [note for note in notes if note.kind == "leak"]):
        return
    text = ". Also, ".join(note.message for note in leaks[:_MOST_SHOWN])
    if others := [repr(note.examples[0]) for note in leaks[_MOST_SHOWN:]]:
        text += f". The same goes for {', '.join(others)}"
    example = {leaks[0].examples[0]: "ignore"}
    raise InputError(f"possible leak: {text} (in Python, load the data with roles={example})")


def _table_note(reading: Reading, roles: GivenRoles, name: str, evidence: str) -> Note:
    keep, kind = KEEP, roles.kinds.get(name)
    if kind and kind != infer_role(Column.of(reading.frame[name], ""), wide=False):
        keep = f"{kind},{KEEP}"  # so that following the advice keeps the given role
    return _note(name, f"column {name!r} {evidence}", name in roles.kept, name, keep)


def _matrix_notes(layout: MatrixLayout, roles: GivenRoles, found: dict[range, str]) -> list[Note]:
    """Note the suspect matrix columns. Many, as in an embedding, are reported as one range."""
    is_kept = {columns: set(columns) <= roles.in_matrix.keys() for columns in found}
    notes = []
    for kept in (False, True):
        own = {columns: text for columns, text in found.items() if is_kept[columns] == kept}
        if len(own) > _MOST_SHOWN:
            first, evidence = next(iter(own.items()))
            whole = range(min(c.start for c in own), max(c.stop for c in own))
            evidence = f"has {len(own):,} suspects: {_name(layout, first)} {evidence}"
            own = {whole: evidence}
        for columns, evidence in own.items():
            name = _name(layout, columns)
            numbered = name.replace("features", "feature").replace(" ", "_")
            typed = name if name in layout.names else numbered
            notes.append(_note(name, f"{name} {evidence}", kept, typed))
    return notes


def _name(layout: MatrixLayout, columns: range) -> str:
    if len(columns) == 1:
        return column_name(layout, columns.start)
    return f"features {columns.start + 1}-{columns.stop}"


def _note(name: str, finding: str, is_kept: bool, typed: str, keep: str = KEEP) -> Note:
    if is_kept:
        return Note("kept_suspect", f"{finding}; kept as asked")
    kept, ignored = (shlex.quote(f"{typed}={role}") for role in (keep, "ignore"))
    advice = f"leave it out with --role {ignored}, or if it is known in advance, say --role {kept}"
    return Note("leak", f"{finding}; {advice}", examples=(name,))

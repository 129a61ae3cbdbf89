"""Reading the `--role` option, for the columns of a table and of a matrix."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gcnlab.data.features.recipe import MatrixLayout
from gcnlab.data.reading import Reading
from gcnlab.errors import InputError

KEEP, IGNORE = "keep", "ignore"
_MATRIX_COLUMNS = re.compile(r"features?[ _]?(\d{1,9})(?:-(\d{1,9}))?", re.IGNORECASE)


@dataclass
class GivenRoles:
    """The roles that the user gave. A column may have a kind and be kept: `zip=category,keep`."""

    kinds: dict[str, str] = field(default_factory=dict)  # of table columns
    kept: set[str] = field(default_factory=set)  # table columns that the user says are no leak
    in_matrix: dict[int, str] = field(default_factory=dict)  # keep or ignore, by column from 0
    to_store: dict[str, str] = field(default_factory=dict)  # roles that no encoder records


def read_roles(reading: Reading, names: list[str], layout: MatrixLayout | None) -> GivenRoles:
    """Match `--role` to the feature columns `names` and the matrix. A later role wins."""
    roles, features, by_name = GivenRoles(), set(names), {}
    for wanted, role in (reading.options.roles or {}).items():
        if wanted not in features and layout and (columns := _matrix_columns(layout, wanted)):
            if role not in (KEEP, IGNORE):
                raise InputError(f"--role {wanted}={role}: a matrix's column takes keep or ignore")
            roles.in_matrix |= dict.fromkeys(columns, role)
            roles.to_store[wanted] = role
            continue
        name = wanted if wanted in features else reading.find(wanted, "--role")
        if name not in features:
            raise InputError(f"--role cannot act on column {name!r}, which is not a feature")
        by_name[name] = role
    for name, role in by_name.items():
        kind = role.removesuffix(f",{KEEP}")
        if kind != KEEP:
            roles.kinds[name] = kind
        if role.split(",")[-1] == KEEP:
            if kind == IGNORE:
                raise InputError(f"--role {name}={role}: a column is either kept or ignored")
            roles.kept.add(name)
            roles.to_store[name] = role
    return roles


def column_name(layout: MatrixLayout, column: int) -> str:
    """Name a matrix's column, counted from 0, as `--role` takes it."""
    return layout.names[column] if layout.names else f"feature {column + 1}"


def overridden(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Override a study.toml's data options with the given ones, and roles column by column."""
    options = {**stored, **given}
    old, new = stored.get("roles"), given.get("roles")
    if isinstance(old, Mapping) and isinstance(new, Mapping) and "features" not in given:
        options["roles"] = {name: role for name, role in old.items() if name not in new} | dict(new)
    return options


def _matrix_columns(layout: MatrixLayout, wanted: str) -> range | None:
    """Find matrix columns by a frame's column name, or as `feature_3` or `feature_3-18`."""
    if wanted in layout.names:
        column = layout.names.index(wanted)
        return range(column, column + 1)
    if not (match := _MATRIX_COLUMNS.fullmatch(wanted.strip())):
        return None
    first, last = int(match[1]), int(match[2] or match[1])
    if not 1 <= first <= last <= layout.width:
        raise InputError(f"--role {wanted}: the features are numbered from 1 to {layout.width:,}")
    return range(first - 1, last)

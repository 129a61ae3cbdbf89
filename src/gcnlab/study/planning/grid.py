"""A grid's cells as variants, and its main effects and interactions as contrasts among them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from math import prod
from typing import Any, Literal

from gcnlab.spec.text import format_changes, format_value

type Grid = Mapping[str, Sequence[Any]]
type Kind = Literal["main effect", "interaction"]


@dataclass(frozen=True)
class PlannedEffect:
    name: str
    kind: Kind
    weights: dict[str, float]  # by the name of a row


def first_cell(grid: Grid) -> dict[str, Any]:
    return {key: values[0] for key, values in grid.items()}


def grid_variants(grid: Grid) -> dict[str, dict[str, Any]]:
    """Return every cell but the first, which is the baseline, as its changes by name."""
    changes = sorted((_changes(grid, cell) for cell in _cells(grid)), key=len)
    return {format_changes(own): own for own in changes if own}


def grid_effects(grid: Grid) -> list[PlannedEffect]:
    """Return each value's effect against its key's first value, and those of each pair of values.

    An effect is averaged over the values of the other keys. A grid of one key has only its rows.
    """
    if len(grid) < 2:
        return []
    effects = []
    for keys in (*combinations(grid, 1), *combinations(grid, 2)):
        for values in product(*(grid[key][1:] for key in keys)):
            levels = dict(zip(keys, values, strict=True))
            name = " x ".join(f"{key}={format_value(value)}" for key, value in levels.items())
            kind: Kind = "interaction" if keys[1:] else "main effect"
            effects.append(PlannedEffect(name, kind, _weights(grid, levels)))
    return effects


def _weights(grid: Grid, levels: Mapping[str, Any]) -> dict[str, float]:
    averaged = prod(len(values) for key, values in grid.items() if key not in levels)
    weights = {}
    for cell in _cells(grid):
        signs = [(cell[k] == value) - (cell[k] == grid[k][0]) for k, value in levels.items()]
        if sign := prod(signs):
            weights[format_changes(_changes(grid, cell)) or "baseline"] = sign / averaged
    return weights


def _cells(grid: Grid) -> Iterator[dict[str, Any]]:
    return (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))


def _changes(grid: Grid, cell: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in cell.items() if value != grid[key][0]}

"""Pairs of nodes as single numbers, which sort and search quickly."""

import numpy as np

from gcnlab.data.raw import Array


def pair_keys(ends: Array, directed: bool = False) -> Array:
    """Pack each pair in `ends` [2, count] into an int64. Order matters only if `directed`."""
    first, second = ends if directed else (ends.min(0), ends.max(0))
    return np.asarray(first.astype(np.int64) << 31 | second)


def places_among(keys: Array, ordered: Array) -> Array:
    """Return each key's index in the ascending array `ordered`, or -1 if it is absent."""
    if not len(ordered):
        return np.full(len(keys), -1)
    order = keys.argsort()  # searching in order avoids cache misses
    places = np.empty(len(keys), np.int64)
    places[order] = np.minimum(ordered.searchsorted(keys[order]), len(ordered) - 1)
    return np.where(ordered[places] == keys, places, -1)


def triple_keys(heads: Array, relations: Array, tails: Array, entities: int) -> Array:
    """Pack each triple into an int64 that sorts by relation, head and tail."""
    return (relations.astype(np.int64) * entities + heads) * entities + tails

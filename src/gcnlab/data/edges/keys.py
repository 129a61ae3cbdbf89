"""Pairs of nodes as single numbers, which sort and search quickly."""

import numpy as np

from gcnlab.data.raw import Array


def pair_keys(ends: Array, directed: bool = False) -> Array:
    """One number for each of the [2, count] pairs."""
    first, second = ends if directed else (ends.min(0), ends.max(0))
    keys: Array = first.astype(np.int64) << 31 | second
    return keys


def places_among(keys: Array, ordered: Array) -> Array:
    """Each key's place among the ascending `ordered`, or -1."""
    if not len(ordered):
        return np.full(len(keys), -1)
    order, places = keys.argsort(), np.empty(len(keys), np.int64)  # in order, they miss no cache
    places[order] = np.minimum(ordered.searchsorted(keys[order]), len(ordered) - 1)
    return np.where(ordered[places] == keys, places, -1)


def triple_keys(heads: Array, relations: Array, tails: Array, entities: int) -> Array:
    """One number for each triple, which sorts by relation, head and tail."""
    return (relations.astype(np.int64) * entities + heads) * entities + tails

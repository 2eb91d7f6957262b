"""A pair of rows as one number, so that pairs can be sorted, counted and looked up."""

import numpy as np

from matchweight.kernel.compiling import Bools, Longs, Rows


def pair_keys(left: np.ndarray, right: np.ndarray) -> Longs:
    """The lesser row * 2^32 + the greater, so a pair has one key whichever way round it is."""
    return np.asarray(np.minimum(left, right).astype(np.int64) << 32 | np.maximum(left, right))


def pair_ends(keys: Longs) -> tuple[Rows, Rows]:
    """The lesser and the greater row of each pair."""
    return (keys >> 32).astype(np.uint32), keys.astype(np.uint32)


def look_up(wanted: Longs, ordered: Longs) -> tuple[Longs, Bools]:
    """Where each number is among the sorted ones, and whether it is there at all."""
    if not len(ordered):
        return np.zeros(len(wanted), np.int64), np.zeros(len(wanted), np.bool_)
    # Searching in order keeps a long list in the cache.
    order, places = np.argsort(wanted), np.empty(len(wanted), np.int64)
    places[order] = np.searchsorted(ordered[:-1], wanted[order])
    return places, ordered[places] == wanted

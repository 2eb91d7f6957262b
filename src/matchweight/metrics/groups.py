"""Counting over whole numbers that stand for records, groups and pairs."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from matchweight.kernel.compiling import Codes, Longs, Rows
from matchweight.kernel.graphs import join_clusters
from matchweight.kernel.hashing import combine, hash_strings
from matchweight.kernel.numbering import number_integers, number_strings
from matchweight.tables.arrays import encode, from_numpy, string_buffers, to_numpy, whole

Integers = NDArray[np.integer[Any]]


def encode_ids(values: Any) -> tuple[Codes, pa.Array]:
    """As `encode`, and faster where most values are distinct."""
    values = whole(values)
    if len(values) and not values.null_count and (numbered := _number_ids(values)):
        return numbered[0], values.take(from_numpy(numbered[1]))
    return encode(values)


def _number_ids(values: pa.Array) -> tuple[Codes, Longs] | None:
    """For text, and for whole numbers close enough together to be places in an array."""
    if values.type == pa.large_string():
        text, mask = string_buffers(values), (1 << (3 * len(values) // 2).bit_length()) - 1
        return number_strings(*text, hash_strings(*text, np.zeros(len(values), np.uint64)), mask)
    if pa.types.is_signed_integer(values.type):
        numbers = to_numpy(values.cast(pa.int64()))
        least = int(numbers.min())
        if (span := int(numbers.max()) - least) < 4 * len(numbers):
            return number_integers(numbers, least, span)
    return None


def crossed(first: Integers, second: Integers) -> Codes:
    """A code for each combination of two codes, in order of first appearance."""
    return combine(np.ascontiguousarray(first, np.int32), np.ascontiguousarray(second, np.int32))[0]


def group_sizes(groups: Integers) -> Longs:
    """For each member, the size of its group."""
    return np.bincount(groups).take(groups)


def ranks_within(groups: Integers, order: Integers) -> Longs:
    """Each member's place in its group, from 0, when all are taken in this order."""
    order = order[np.argsort(groups[order], kind="stable")]
    sizes = np.bincount(groups)
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def connect(labels: Integers, left: Integers, right: Integers) -> Rows:
    """Labels, each the least record of its cluster, after following these edges too."""
    rows = (np.ascontiguousarray(each, np.uint32) for each in (labels, left, right))
    return join_clusters(next(rows), next(rows), next(rows), np.zeros((len(labels), 0), np.uint64))


def pairs_within(groups: Integers) -> tuple[Longs, Longs]:
    """Every pair of members of one group. Those of group -1 have none."""
    members = np.flatnonzero(groups >= 0)
    members = members[np.argsort(groups[members], kind="stable")]
    sizes = np.bincount(groups[members])
    places = np.arange(len(members))
    later = np.repeat(np.cumsum(sizes), sizes) - places - 1
    left = np.repeat(places, later)
    right = left + 1 + np.arange(len(left)) - np.repeat(np.cumsum(later) - later, later)
    return members[left], members[right]

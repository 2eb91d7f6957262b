"""Blocking keys as hashes, which unlike codes mean the same in every batch of records."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa

from matchweight.engines.local.batch import Batch
from matchweight.engines.local.columns import Column
from matchweight.kernel.compiling import Bools, Longs, Rows, Words
from matchweight.kernel.hashing import hash_strings
from matchweight.plan.features import Feature
from matchweight.plan.joins import Join
from matchweight.tables.arrays import as_text, plain, string_buffers

_ODD = np.uint64(0x9E3779B97F4A7C15)
_SIEVE_BITS = 20


def is_keyed(join: Join) -> bool:
    """Whether each record has one key, and is paired only with records of the same."""
    simple = all(equal.left == equal.right for equal in join.keys)
    return bool(join.keys) and simple and not join.exploded


def value_hashes(batch: Batch, column: Column) -> Words:
    """A hash of each value's text, and then 0 for null."""

    return batch.memo(
        ("hashes", column), lambda: np.append(hash_values(column.values), np.uint64(0))
    )


def hash_values(values: pa.Array) -> Words:
    texts = values if values.type == pa.large_string() else plain(as_text(values, pa.string()))
    return hash_strings(*string_buffers(texts), np.zeros(len(texts), np.uint64))


def combined(parts: Sequence[Words]) -> Words:
    """One hash for several, or 0 if any is null."""
    total, present = parts[0], parts[0] != 0
    for part in parts[1:]:
        total, present = total * _ODD + part, present & (part != 0)
    return np.asarray(total * present)


def combined_one(parts: Sequence[int]) -> int:
    """As `combined`, for one record."""
    return reduce(lambda a, b: (a * int(_ODD) + b) % 2**64, parts) if all(parts) else 0


def key_hashes(batch: Batch, features: Sequence[Feature]) -> Words:
    columns = map(batch.key, features)
    return combined([value_hashes(batch, column).take(column.codes) for column in columns])


def short_keys(batch: Batch, features: Sequence[Feature]) -> Rows:
    """BlockKeys to store. Two that collide only make a record a candidate needlessly."""
    hashes = key_hashes(batch, features)
    return np.asarray(np.maximum(hashes >> np.uint64(32), hashes != 0), np.uint32)


class KeyIndex:
    """The rows that hold a key, among several kinds of key. A row's number is in its low bits."""

    def __init__(self, kinds: Sequence[tuple[Words, Longs]], rows: int) -> None:
        """Each kind is its hashes, and the row that each belongs to."""
        self._low = np.uint64(2 ** rows.bit_length() - 1)
        self._salts = np.arange(len(kinds), dtype=np.uint64) * _ODD
        entries = [
            (((hashes + salt) & ~self._low) | owners.view(np.uint64))[hashes != 0]
            for (hashes, owners), salt in zip(kinds, self._salts, strict=True)
        ]
        self._entries = np.concatenate([np.zeros(0, np.uint64), *entries])
        self._entries.sort()

    def find(self, kinds: list[int], hashes: list[int]) -> list[Words]:
        """The entries of each of these keys."""
        wanted = np.array(hashes, np.uint64) + self._salts.take(kinds)
        starts = self._entries.searchsorted(wanted & ~self._low).tolist()
        stops = self._entries.searchsorted(wanted | self._low, "right").tolist()
        return [self._entries[start:stop] for start, stop in zip(starts, stops, strict=True)]

    def first(self, kinds: list[int], hashes: list[int]) -> list[int | None]:
        """The first row that holds each of these keys."""
        low = int(self._low)
        return [int(found[0]) & low if len(found) else None for found in self.find(kinds, hashes)]

    def rows(self, entries: list[Words]) -> Rows:
        return np.asarray(np.concatenate([self._entries[:0], *entries]) & self._low, np.uint32)


def holders(keys: Rows, wanted: Rows) -> Bools:
    """Which keys are among those wanted. A small table of their low bits rules most out."""
    mask, sieve = np.uint32(2**_SIEVE_BITS - 1), np.zeros(2**_SIEVE_BITS, np.bool_)
    wanted = wanted[wanted != 0]
    sieve[wanted & mask] = True
    found: Bools = sieve.take(keys & mask)
    found[found] = np.isin(keys[found], wanted)
    return found

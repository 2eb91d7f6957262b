"""Numbering the records that two tables name, so that one record gets one number in both."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.errors import MatchweightError, warn
from matchweight.kernel.compiling import Codes
from matchweight.metrics.groups import crossed, encode_ids
from matchweight.tables.arrays import as_text, from_numpy, plain, to_numpy, whole
from matchweight.tables.records import Records

# Ways in which one file may spell all its ids and another not, and the part that is the id: "7.0",
# as pandas saves a column with gaps, and " 7", as typed after a comma.
_HABITS = ((r"^\d+\.0$", (0, -2)), (r"^ \S", (1,)))


@dataclass(frozen=True)
class Keys:
    """Mentions of records. If `paired`, they are all the left ends of pairs, then the right."""

    ids: pa.Array
    sources: pa.Array | None = None
    paired: bool = False

    def __post_init__(self) -> None:
        if self.ids.null_count:
            raise MatchweightError(f"{self.ids.null_count:,} ids are empty. Drop those rows.")

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def of(cls, ids: list[Any], sources: list[Any]) -> "Keys":
        """From one column of each, or two for pairs. There may be no sources."""
        named = pa.concat_arrays(list(map(as_text, sources))).fill_null("") if sources else None
        return cls(_joined(ids), named, paired=len(ids) == 2)

    @classmethod
    def of_records(cls, records: Records) -> "Keys":
        *sources, ids = map(records.column, records.key_columns)
        return cls.of([ids], sources)


NO_KEYS = Keys(pa.nulls(0))


class Numbering(NamedTuple):
    """The record of each mention on either side, and each record's id and source (or -1)."""

    ours: Codes
    theirs: Codes
    ids: pa.Array
    sources: Codes


def number_records(ours: Keys, theirs: Keys, two_tables: bool | None = None) -> Numbering:
    """Number records as they first appear, ours first.

    With `two_tables`, a left id and a right id are different records even if they are equal. That
    is also so, unless it is False, when their pairs join an id to itself.
    """
    codes, ids = encode_ids(_joined([ours.ids, theirs.ids]))
    our_ids, their_ids = np.split(codes, [len(ours)])
    if ours.sources is not None and theirs.sources is not None:
        return _keyed(codes, ids, encode_ids(_joined([ours.sources, theirs.sources]))[0], len(ours))
    named, its_ids = (ours, our_ids) if theirs.sources is None else (theirs, their_ids)
    unnamed = theirs if named is ours else ours
    sources, is_shared = np.full(len(ids), -1, np.int32), False
    if named.sources is not None:
        tables, names = encode_ids(named.sources)
        sources[its_ids] = tables
        is_shared = bool((sources[its_ids] != tables).any())
        if is_shared and not len(unnamed):
            return _keyed(codes, ids, tables, len(ours))
        if is_shared and (len(names) > 2 or not unnamed.paired or two_tables is False):
            shared = ids.take(from_numpy(its_ids[sources[its_ids] != tables][:3]))
            raise MatchweightError(
                f"The ids {shared.to_pylist()} are in more than one table. Give both the result "
                "and the labels source_dataset columns to say which is meant."
            )
    if two_tables is None and theirs.paired:
        two_tables = bool(np.equal(*np.split(their_ids, 2)).any())
    if (two_tables or is_shared) and all(map(_has_sides, (ours, theirs))):
        return _keyed(codes, ids, np.concatenate([_sides(ours), _sides(theirs)]), len(ours))
    return Numbering(our_ids, their_ids, ids, sources)


def _keyed(codes: Codes, ids: pa.Array, tables: Codes, ours: int) -> Numbering:
    records = crossed(codes, tables)
    mention = np.zeros(records.max(initial=-1) + 1, np.int64)
    mention[records] = np.arange(len(records))
    ids = ids.take(from_numpy(codes[mention]))
    return Numbering(records[:ours], records[ours:], ids, tables[mention])


def _has_sides(keys: Keys) -> bool:
    return keys.paired or not len(keys) if keys.sources is None else len(keys.sources.unique()) <= 2


def _sides(keys: Keys) -> Codes:
    """0 for the left table and 1 for the right. Outside pairs, the first by name is the left."""
    if keys.sources is None or (keys.paired and len(keys.sources.unique()) < 2):
        return np.repeat(np.arange(2, dtype=np.int32), len(keys) // 2)
    names = keys.sources.unique() if keys.paired else keys.sources.unique().sort()
    if len(names) == 2 and not names[0].as_py().endswith("table_0"):
        warn(
            f"Pairs that name no tables are read as ids of {names[0].as_py()!r} and then of "
            f"{names[1].as_py()!r}. To be sure, name them, as in from_pairs(pairs, sources=...)."
        )
    return to_numpy(pc.index_in(keys.sources, names))


def _joined(columns: list[Any]) -> pa.Array:
    """Ids of any types as one array. The number 7 is the same id as 7.0, "7" or "007"."""
    filled = [whole(plain(each)) for each in columns if len(each)]
    if not filled:
        return pa.nulls(0, pa.large_string())
    for pattern, kept in _HABITS:
        has_it = [_all_match(each, pattern) for each in filled]
        if not all(has_it):
            filled = [
                pc.utf8_slice_codeunits(each, *kept) if is_so else each
                for each, is_so in zip(filled, has_it, strict=True)
            ]
    if len({each.type for each in filled}) == 1 and not pa.types.is_floating(filled[0].type):
        return pa.concat_arrays(filled)
    with suppress(pa.ArrowException):
        numbers = [each.cast(pa.int64()) for each in filled]
        if all(len(a.unique()) == len(b.unique()) for a, b in zip(numbers, filled, strict=True)):
            return pa.concat_arrays(numbers)
    return pa.concat_arrays(list(map(as_text, filled)))


def _all_match(ids: pa.Array, pattern: str) -> bool:
    return pa.types.is_large_string(ids.type) and all(
        pc.all(pc.match_substring_regex(some, pattern)).as_py() for some in (ids[:1], ids)
    )

"""The pairs of a join, counted from the sizes of its blocks and listed a stretch at a time."""

from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from matchweight.engines.local.batch import Batch
from matchweight.engines.local.chunk import Chunk, Runs
from matchweight.engines.local.columns import Sets
from matchweight.engines.local.conditions import Conditions, Test, all_of
from matchweight.kernel import blocks, pairs
from matchweight.kernel.compiling import Bools, Codes, Longs, Rows
from matchweight.kernel.hashing import combine
from matchweight.plan.joins import Join
from matchweight.plan.predicates import Equal
from matchweight.threads import Memo

# Gathering the records of a chunk pays if it has this many pairs for each.
PAIRS_TO_GATHER_FOR = 2


class BlockKeys(NamedTuple):
    """A code for each left row and each right row, equal where the rows join."""

    left: Codes
    right: Codes
    size: int

    def __and__(self, other: "BlockKeys") -> "BlockKeys":
        if self.left is self.right and other.left is other.right:
            codes, size = combine(self.left, other.left)
            return BlockKeys(codes, codes, size)
        codes, size = combine(np.append(self.left, self.right), np.append(other.left, other.right))
        return BlockKeys(codes[: len(self.left)], codes[len(self.left) :], size)


def join_keys(equalities: tuple[Equal, ...], left: Batch, right: Batch) -> BlockKeys:
    parts = []
    for equal in equalities:
        ours = left.key(equal.left)
        parts.append(BlockKeys(ours.codes, *ours.codes_of(right.key(equal.right))))
    if not parts:
        return BlockKeys(np.zeros(left.rows, np.int32), np.zeros(right.rows, np.int32), 1)
    return reduce(BlockKeys.__and__, parts)


class BlockLayout(NamedTuple):
    """A run of pairs for each left row, and where each key's left and right rows start."""

    lefts: Rows
    keys: Codes
    places: Longs
    firsts: Longs
    members: Rows
    starts: tuple[Longs, Longs]


class Blocks:
    """Every pair of a left and a later right row with one key.

    `source_ends`, unless empty, allows only pairs from different sources. `rows` says whose each
    key is, if rows may have several, and `chosen` which rows may be the left of a pair.
    """

    def __init__(
        self,
        keys: BlockKeys,
        source_ends: Longs,
        rows: tuple[Rows, Rows] | None = None,
        chosen: Bools | None = None,
    ) -> None:
        self._given, self._memo = (keys, source_ends, rows, chosen), Memo()
        if keys.left is not keys.right or rows is not None or chosen is not None:
            self.total = int(self.layout.firsts[-1])
            return
        tables = np.split(keys.left, source_ends[:-1])
        sizes = [np.bincount(each + 1, minlength=keys.size + 1)[1:] for each in tables]
        together = reduce(np.add, sizes)
        excluded = sum(each @ each for each in sizes) if len(source_ends) else together.sum()
        self.total = int(together @ together - excluded) // 2

    @property
    def layout(self) -> BlockLayout:
        """Made when first needed, so that a job need not hold every rule's at once."""
        return self._memo("layout", lambda: _lay_out(*self._given))

    def chunk(self, start: int, stop: int, by_run: Rows | None = None) -> Chunk:
        """A stretch of the pairs, with `by_run` in place of their left rows if it is given."""
        layout = self.layout
        first = int(layout.firsts.searchsorted(start, "right")) - 1
        last = int(layout.firsts.searchsorted(stop))
        firsts, places = layout.firsts[first : last + 1] - start, layout.places[first:last].copy()
        places[0] -= firsts[0]
        firsts[0], firsts[-1] = 0, stop - start
        low, high = places.min(), (places + np.diff(firsts)).max()
        lefts = (layout.lefts if by_run is None else by_run)[first:last]
        runs = Runs(lefts, places - low, firsts, layout.members[low:high])
        dense = (high - low + last - first) * PAIRS_TO_GATHER_FOR < stop - start
        return Chunk(*blocks.list_pairs(*runs), runs if dense else None)

    def pairs_by_key(self) -> Longs:
        layout = self.layout
        pairs = np.bincount(layout.keys, np.diff(layout.firsts), len(layout.starts[0]) - 1)
        return pairs.astype(np.int64)


def _lay_out(
    keys: BlockKeys, source_ends: Longs, rows: tuple[Rows, Rows] | None, chosen: Bools | None
) -> BlockLayout:
    rows_l, rows_r = rows or (np.arange(len(side), dtype=np.uint32) for side in keys[:2])
    starts, members = grouped = blocks.group(keys.right, rows_r, keys.size)
    if chosen is not None:
        kept = np.flatnonzero(chosen if rows is None else chosen.take(rows_l))
        grouped = blocks.group(keys.left.take(kept), rows_l.take(kept), keys.size)
    elif keys.left is not keys.right:
        grouped = blocks.group(keys.left, rows_l, keys.size)
    runs = blocks.partner_runs(*grouped, starts, members, source_ends)
    return BlockLayout(*runs, members, (grouped[0], starts))


class BoundJoin:
    """A join on real records: its keys, its filter, and the test of whether it picks a pair."""

    def __init__(self, join: Join, conditions: Conditions, near: Sets | None = None) -> None:
        """For a join on neighbours, `near` holds the earlier rows that each row is paired with."""
        self.join = join
        left, right = conditions.left, conditions.right
        self._active = left.active
        self._filters = [conditions.test(predicate) for predicate in join.filters]
        self._sets: tuple[Sets, Sets] | None = None
        origins_l, wide_l = left.exploded(join.exploded)
        origins_r, wide_r = (origins_l, wide_l) if right is left else right.exploded(join.exploded)
        self.keys = wide = join_keys(join.keys, wide_l, wide_r)
        self._wide = wide_l, wide.left
        if join.exploded:
            sets_l = Sets.of(origins_l, wide.left, left.rows)
            sets_r = (
                sets_l if wide.right is wide.left else Sets.of(origins_r, wide.right, right.rows)
            )
            self._sets, self.keys = (
                (sets_l, sets_r),
                BlockKeys(sets_l.items, sets_r.items, wide.size),
            )
        if near is not None:  # a pair's key is its left row
            own = Sets(np.arange(left.rows + 1), np.arange(left.rows, dtype=np.int32))
            self._sets, self.keys = (own, near), BlockKeys(own.items, near.items, left.rows)

    def key_values(self, keys: Longs) -> list[pa.Array]:
        """What these codes stand for, in each part of the key."""
        batch, codes = self._wide
        holders = np.zeros(self.keys.size + 1, np.uint32)
        holders[codes] = np.arange(len(codes))
        return [batch.column(equal.left).take(holders[keys]) for equal in self.join.keys]

    @cached_property
    def picks(self) -> Test:
        def shares_key(chunk: Chunk, _: Bools) -> Bools:
            if self._sets:
                return self._first_shared(chunk) >= 0
            return np.equal(chunk.relate(self.keys.left, self.keys.right), pairs.EQUAL)

        return all_of([Test(shares_key), *self._filters])

    def blocks(self, source_ends: Longs, chosen: Bools | None = None) -> Blocks:
        rows = (self._sets[0].owners, self._sets[1].owners) if self._sets else None
        keys = self.keys
        if self._active is not None:
            left, right = (self._active[side] for side in rows or [slice(None)] * 2)
            ours = np.where(left, keys.left, -1)
            theirs = ours if keys.left is keys.right else np.where(right, keys.right, -1)
            keys = BlockKeys(ours, theirs, keys.size)
        return Blocks(keys, source_ends, rows, chosen)

    def new_pairs(
        self, blocks: Blocks, earlier: list["BoundJoin"], start: int, stop: int
    ) -> tuple[Chunk, Bools]:
        """A stretch of the blocks' pairs, and which of them pass the filter but no earlier join."""
        chunk = blocks.chunk(start, stop)
        wanted = np.ones(len(chunk), np.bool_)
        if self._sets:  # a pair with several keys belongs to the block of the first
            keys = blocks.chunk(start, stop, blocks.layout.keys.view(np.uint32)).left
            wanted = self._first_shared(chunk) == keys.view(np.int32)
        wanted = all_of(self._filters).passes(chunk, wanted)
        for join in earlier:
            wanted = wanted > join.picks.passes(chunk, wanted)
        return chunk, wanted

    def _first_shared(self, chunk: Chunk) -> Codes:
        assert self._sets
        return pairs.overlaps(*self._sets[0], *self._sets[1], chunk.left, chunk.right)[1]

"""Blocks dealt to tasks, so that each pair is made in exactly one of them.

A record goes to the bucket of each of its keys. A large block is cut into a grid of cells: a
record's hash picks its line as the left of a pair, and its column as the right.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.engines.local.blocking import BlockKeys, Blocks
from matchweight.engines.local.candidates import Stretch
from matchweight.engines.local.chunk import Chunk
from matchweight.engines.local.columns import Sets
from matchweight.kernel.compiling import Bools, Longs, Rows, Words
from matchweight.kernel.pairs import overlaps
from matchweight.plan.joins import Join
from matchweight.plan.pairs import DRAWS, Sampled
from matchweight.remote.shard import SPREAD, Shard, hashed
from matchweight.remote.spark.pieces import Piece, Tables, dealt
from matchweight.tables.arrays import to_numpy

CELL_SEED = 2**31 - 1


class Keyed(NamedTuple):
    """Rows in order, each once for each of its keys."""

    rows: Rows
    keys: Words


def keyed(shard: Shard, join: Join) -> tuple[Keyed, Keyed]:
    """The hashed keys of the records as the left of a pair, and as the right."""
    origins, batch = shard.batch.exploded(join.exploded)

    def side(name: str) -> Keyed:
        columns = [batch.key(getattr(equal, name)) for equal in join.keys]
        present = np.all([np.ones(batch.rows, np.bool_), *(c.codes >= 0 for c in columns)], 0)
        rows, keys = origins[present], hashed(columns, batch.rows)[present]
        if join.exploded:
            distinct, codes = np.unique_inverse(keys)
            sets = Sets.of(rows, codes.astype(np.int32), len(shard.records))
            return Keyed(sets.owners, distinct[sets.items])
        return Keyed(rows.astype(np.uint32), keys)

    left = side("left")
    return left, left if is_symmetric(join) else side("right")


def is_symmetric(join: Join) -> bool:
    return all(equal.left == equal.right for equal in join.keys)


@dataclass(frozen=True)
class Grid:
    """The buckets of one join. Each of the `large` keys, in order, is cut so many `ways`."""

    buckets: int
    pairs: int = 0
    large: Words = field(default_factory=lambda: np.zeros(0, np.uint64))
    ways: Longs = field(default_factory=lambda: np.zeros(0, np.int64))

    def cells(self, shard: Shard, sides: Sequence[Keyed]) -> list[tuple[Longs, Words]]:
        """For each side, a place among its keys and a cell, once for each cell that it is in."""
        if not len(self.large):
            return [(np.arange(len(side.keys)), side.keys) for side in sides]
        found = []
        for is_right, (rows, keys) in enumerate(sides):
            at = self.large.searchsorted(keys).clip(max=len(self.large) - 1)
            ways = np.where(self.large[at] == keys, self.ways[at], 1)
            places = np.repeat(np.arange(len(keys)), ways)
            other = np.arange(len(places)) - (np.cumsum(ways) - ways)[places]
            own = shard.draws(CELL_SEED)[rows[places]] % ways[places]
            cell = other * ways[places] + own if is_right else own * ways[places] + other
            found.append((places, keys[places] + cell.astype(np.uint64) * SPREAD))
        return found

    def bucket_of(self, cells: Words) -> Longs:
        return ((cells >> np.uint64(16)) % np.uint64(self.buckets)).astype(np.int64)


@dataclass(frozen=True)
class Pairing:
    """A join's pairs that no earlier join picks. Its buckets are numbered from `first`."""

    rule: int
    join: Join
    earlier: tuple[Join, ...]
    grid: Grid
    first: int = 0
    part: tuple[float, float] = (0.0, 1.0)
    sample: Sampled | None = None

    def destinations(self, shard: Shard) -> tuple[Longs, Longs]:
        """Each row beside each bucket that needs it."""
        sides = self._sides(shard)
        sent = [
            self.grid.bucket_of(cells) << 32 | side.rows[places]
            for side, (places, cells) in zip(sides, self.grid.cells(shard, sides), strict=True)
        ]
        once = sides[0] is sides[1] and not (self.join.exploded or len(self.grid.large))
        joint = sent[0] if once else np.unique(np.concatenate(sent))
        return joint & 0xFFFFFFFF, (joint >> 32) + self.first

    def stretch(self, shard: Shard, bucket: int) -> Stretch:
        """The pairs of one bucket, whose records the shard holds."""
        sides = self._sides(shard)
        places, cells = [], []
        for place, cell in self.grid.cells(shard, sides):
            here = self.grid.bucket_of(cell) == bucket - self.first
            places.append(place[here])
            cells.append(cell[here])
        codes, size = _coded(cells)
        low, high = (int(share * DRAWS) for share in self.part)
        blocks = Blocks(
            BlockKeys(codes[0], codes[1], size),
            shard.source_ends,
            (sides[0].rows[places[0]], sides[1].rows[places[1]]),
            None if self.part == (0, 1) else (shard.draws() >= low) & (shard.draws() < high),
        )
        picks, *earlier = (shard.picks(join) for join in (self.join, *self.earlier))
        if self.join.exploded:  # a pair with several keys belongs to the block of the first
            keys = _coded([side.keys for side in sides], in_order=True)[0]
            sets_l, sets_r = (
                Sets.of(side.rows.astype(np.int64), items, len(shard.records))
                for side, items in zip(sides, keys, strict=True)
            )
            key_of_cell = np.zeros(size, np.uint32)
            key_of_cell[codes[0]] = keys[0][places[0]]
            key_of_run = key_of_cell[blocks.layout.keys]

        def pairs(start: int, stop: int) -> tuple[Chunk, Bools]:
            chunk, wanted = blocks.chunk(start, stop), np.ones(stop - start, np.bool_)
            if self.join.exploded:
                shared = overlaps(*sets_l, *sets_r, chunk.left, chunk.right)[1]
                wanted = shared == blocks.chunk(start, stop, key_of_run).left
            wanted = wanted & picks.passes(chunk, wanted)
            for test in earlier:
                wanted = wanted > test.passes(chunk, wanted)
            return chunk, wanted

        return Stretch(self.rule, blocks.total, pairs)

    def _sides(self, shard: Shard) -> tuple[Keyed, Keyed]:
        if self.sample is None:
            return keyed(shard, self.join)
        groups = shard.draws(self.sample.seed) % self.sample.groups
        first, last = (round(share * self.sample.groups) for share in self.sample.part)
        rows = np.flatnonzero((groups >= first) & (groups < last))
        side = Keyed(rows.astype(np.uint32), groups[rows].astype(np.uint64) * SPREAD)
        return side, side


def count_keys(
    shard: Shard, join: Join, sources: Longs, kind: str, buckets: int
) -> Iterator[Piece]:
    """How many records of each source hold each key on each side, bound for the key's bucket."""
    left, right = keyed(shard, join)
    sides = [(left, 1, 1)] if left is right else [(left, 1, 0), (right, 0, 1)]
    for (rows, keys), on_left, on_right in sides:
        table = pa.table({"key": keys, "source": sources[rows].astype(np.int32)})
        table = table.group_by(["key", "source"], use_threads=False).aggregate([([], "count_all")])
        counts = to_numpy(table[2]).astype(np.int32)
        table = pa.table([*table.columns[:2], counts * on_left, counts * on_right], _COUNTS)
        yield from dealt(kind, table, to_numpy(table[0]) % np.uint64(buckets))


_COUNTS = ["key", "source", "left", "right"]


def size_blocks(
    link_only: bool, rows: int, pairs: int, largest: int, bucket: int, tables: Tables
) -> Iterator[Piece]:
    """A join's totals, and its `largest` blocks and any over so many rows or pairs."""
    for kind, table in tables.items():
        table = table.group_by(_COUNTS[:2], use_threads=False).aggregate(
            [("left", "sum"), ("right", "sum")]
        )
        keys = table["key"].combine_chunks().dictionary_encode()
        codes, left, right = to_numpy(keys.indices), to_numpy(table[2]), to_numpy(table[3])
        within = np.bincount(codes, left * right if link_only else np.minimum(left, right))
        left, right = np.bincount(codes, left), np.bincount(codes, right)
        # Where the sides differ this is an average, since only half of the orders make a pair.
        made = np.ceil((left * right - within) / 2)
        size = np.maximum(left, right)
        ways = np.ceil(np.maximum(np.sqrt(made / pairs), size / rows))
        ways[(made == 0) & (size > rows)] = 0
        shown = ways != 1
        shown[np.argsort(-made)[:largest]] = True
        sizes = {"left": left, "right": right, "pairs": made, "ways": ways}
        blocks = {name: values[shown].astype(np.int64) for name, values in sizes.items()}
        yield bucket, kind, pa.table({"key": pc.filter(keys.dictionary, shown), **blocks})
        sent = size @ np.where(ways > 1, 2 * ways, ways)
        yield bucket, f"total {kind}", pa.table({"pairs": [made.sum()], "rows": [sent]})


def _coded(sides: Sequence[Words], in_order: bool = False) -> tuple[list[np.ndarray], int]:
    """The sides' hashes as small numbers, and how many of those there are."""
    both = np.concatenate(sides)
    if in_order:
        distinct, codes = np.unique_inverse(both)
    else:
        encoded = pa.array(both).dictionary_encode()
        distinct, codes = encoded.dictionary, to_numpy(encoded.indices)
    return np.split(codes.astype(np.int32), [len(sides[0])]), len(distinct)

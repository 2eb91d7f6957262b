"""Any source of pairs as numbered stretches, and counts of pairs that are never made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from matchweight.engines.limits import check_pairs
from matchweight.engines.local.blocking import BlockKeys, Blocks, BoundJoin
from matchweight.engines.local.chunk import Chunk
from matchweight.engines.local.columns import Column, Sets
from matchweight.engines.local.conditions import Conditions
from matchweight.engines.local.terms import NeighbourIndex, Terms
from matchweight.errors import MatchweightError
from matchweight.kernel.compiling import Bools, Longs
from matchweight.kernel.hashing import draw
from matchweight.model.expressions import Expr
from matchweight.model.rules import Rule
from matchweight.plan.joins import Join, joins_of
from matchweight.plan.pairs import DEFAULT_SEED, DRAWS, Listed, PairSource, Sampled
from matchweight.progress import track
from matchweight.tables.arrays import from_numpy
from matchweight.tables.records import Records
from matchweight.threads import Memo, in_chunks, in_parallel

Value = TypeVar("Value")

# Up to this many pairs, walking through them is quicker than working out how many there are.
FEW_PAIRS = 50_000_000


@dataclass(frozen=True)
class Stretch:
    """`pairs(start, stop)` lists some of the numbered pairs, and says which belong to the rule."""

    rule: int
    total: int
    pairs: Callable[[int, int], tuple[Chunk, Bools]]

    @classmethod
    def whole(cls, total: int, chunk: Callable[[int, int], Chunk]) -> "Stretch":
        return cls(0, total, lambda a, b: (chunk(a, b), np.ones(b - a, np.bool_)))

    def run(self, work: Callable[[int, Chunk, Bools], Value], start: int, stop: int) -> Value:
        return work(self.rule, *self.pairs(start, stop))


class Candidates:
    def __init__(
        self,
        records: Records,
        link_only: bool,
        conditions: Conditions,
        fit: Callable[[Expr], Expr],
        threads: int,
        max_pairs: float,
    ) -> None:
        self._records, self._conditions = records, conditions
        self._fit, self._threads, self._max_pairs = fit, threads, max_pairs
        self._source_ends = records.source_ends if link_only else np.zeros(0, np.int64)
        self._memo = Memo()

    def draws(self, seed: int = DEFAULT_SEED) -> Longs:
        return self._memo(seed, lambda: draw(self._records.hashes, seed))

    def stretches(self, pairs: PairSource) -> list[Stretch]:
        if isinstance(pairs, Listed):
            return [
                Stretch.whole(
                    len(pairs.left), lambda a, b: Chunk(pairs.left[a:b], pairs.right[a:b])
                )
            ]
        if isinstance(pairs, Sampled):
            blocks = self._random_blocks(pairs)
            picked = [self._bound(join) for _, join in self._joins(pairs.excluding)]
            return [
                Stretch(0, blocks.total, partial(self._bound(Join()).new_pairs, blocks, picked))
            ]
        chosen = None
        if pairs.part != (0, 1):
            first, last = (int(share * DRAWS) for share in pairs.part)
            chosen = (self.draws() >= first) & (self.draws() < last)
        joins = self._joins(pairs.rules) or [(0, Join())]
        touching, own = pairs.touching, Memo()

        def bound(at: int) -> BoundJoin:
            join = joins[at][1]
            if touching is None or join.neighbours is None:
                return self._bound(join)
            return own(
                at, lambda: BoundJoin(join, self._conditions, self._neighbours(join, touching))
            )

        def stretch(at: int) -> Stretch:
            blocks = bound(at).blocks(self._source_ends, chosen)
            return Stretch(joins[at][0], blocks.total, partial(new_pairs, at, blocks))

        def new_pairs(at: int, blocks: Blocks, start: int, stop: int) -> tuple[Chunk, Bools]:
            chunk, wanted = bounds[at].new_pairs(blocks, bounds[:at], start, stop)
            if touching is not None:
                wanted = wanted & (touching.take(chunk.left) | touching.take(chunk.right))
            return chunk, wanted

        stretches = list(in_parallel(stretch, range(len(joins)), self._threads))
        check_pairs(pairs.rules, [(each.rule, each.total) for each in stretches], self._max_pairs)
        bounds = [bound(at) for at in range(len(joins))]
        return stretches

    def count(self, rules: Sequence[Rule]) -> list[int]:
        counts = [0] * len(rules)
        earlier: list[BoundJoin] = []
        for rule, join in self._joins(rules):
            if not all(each.only_keys for each in [join, *(each.join for each in earlier)]):
                walked = self._bound(join).blocks(self._source_ends).total
                check_pairs(rules, [(rule, walked)], self._max_pairs)
            counts[rule] += self._count_new(self._bound(join), earlier)
            earlier.append(self._bound(join))
        return counts

    def largest_blocks(self, rule: Rule, count: int) -> pa.Table:
        (_, join), *others = self._joins([rule])
        if others or not join.keys:
            raise MatchweightError(f"The rule {rule} has no one key, so it has no blocks.")
        bound = self._bound(join)
        blocks = bound.blocks(self._source_ends)
        sizes = blocks.pairs_by_key()
        top = np.argsort(-sizes, kind="stable")[: min(count, np.count_nonzero(sizes))]
        columns = {f"key_{at}": values for at, values in enumerate(bound.key_values(top))}
        for name, starts in zip(("count_l", "count_r"), blocks.layout.starts, strict=True):
            columns[name] = from_numpy(starts[top + 1] - starts[top])
        return pa.table(columns | {"block_count": from_numpy(sizes[top])})

    def _count_new(self, bound: BoundJoin, earlier: list[BoundJoin]) -> int:
        blocks = bound.blocks(self._source_ends)
        if all(each.join.only_keys for each in [bound, *earlier]) and (
            not earlier or blocks.total > FEW_PAIRS
        ):
            # Take off the pairs shared with each earlier join, and with none before that one.
            shared = [
                replace(bound.join, keys=bound.join.keys + each.join.keys) for each in earlier
            ]
            return blocks.total - sum(
                self._count_new(BoundJoin(join, self._conditions), earlier[:at])
                for at, join in enumerate(shared)
            )

        def count(start: int, stop: int) -> int:
            return int(np.count_nonzero(bound.new_pairs(blocks, earlier, start, stop)[1]))

        with track("Counting pairs", blocks.total) as advance:
            return sum(in_chunks(count, blocks.total, self._threads, advance))

    def _joins(self, rules: Sequence[Rule]) -> list[tuple[int, Join]]:
        fitted = [replace(rule, condition=self._fit(rule.condition)) for rule in rules]
        return [(at, join) for at, rule in enumerate(fitted) for join in joins_of(rule)]

    def _bound(self, join: Join) -> BoundJoin:
        return self._memo(
            repr(join), lambda: BoundJoin(join, self._conditions, self._neighbours(join))
        )

    def _neighbours(self, join: Join, seeking: Bools | None = None) -> Sets | None:
        """If only some rows are `seeking`, they take twice as many, for nobody seeks them."""
        if join.neighbours is None:
            return None
        (text, count), batch = join.neighbours, self._conditions.left
        terms = Terms(batch.column(text), batch.counts(batch.column(text)), "mixed")
        rows = np.arange(batch.rows, dtype=np.uint32)[
            slice(None) if batch.active is None else batch.active
        ]
        count *= 1 if seeking is None else 2
        found = [(rows[:0], rows[:0])]
        for indexed in (
            np.split(rows, rows.searchsorted(self._source_ends[:-1]))
            if len(terms.column.values)
            else ()
        ):
            queries = np.setdiff1d(rows, indexed) if len(self._source_ends) else rows
            queries = queries if seeking is None else queries[seeking[queries]]
            found.append(
                NeighbourIndex(terms, indexed).nearest(terms, queries, count, self._threads)
            )
        a, b = (np.concatenate(side) for side in zip(*found, strict=True))
        return Sets.of(
            np.maximum(a, b).astype(np.int64), np.minimum(a, b).astype(np.int32), batch.rows
        )

    def _random_blocks(self, pairs: Sampled) -> Blocks:
        kind = np.min_scalar_type(pairs.groups)
        groups = self._memo(
            (pairs.seed, pairs.groups), lambda: (self.draws(pairs.seed) % pairs.groups).astype(kind)
        )
        first, last = (round(share * pairs.groups) for share in pairs.part)
        active = self._conditions.left.active
        inside = (groups >= first) & (groups < last) & (active is None or active)
        rows = np.flatnonzero(inside).astype(np.uint32)
        found = Column.encode(from_numpy(groups[rows]))
        keys = BlockKeys(found.codes, found.codes, len(found.values))
        return Blocks(keys, self._source_ends, (rows, rows))

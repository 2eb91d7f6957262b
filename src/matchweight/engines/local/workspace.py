"""Records prepared for the kernel, and the questions that can be asked of their pairs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from matchweight.engines.local.batch import Batch
from matchweight.engines.local.candidates import Candidates, Stretch
from matchweight.engines.local.checks import check_conditions, check_dates
from matchweight.engines.local.chunk import Chunk
from matchweight.engines.local.conditions import Conditions, Test
from matchweight.engines.local.database import Database
from matchweight.engines.local.frequencies import shares_of, to_frequencies
from matchweight.engines.local.scorer import Judge, Scorer
from matchweight.kernel.blocks import group
from matchweight.kernel.compiling import Bools, Codes, Floats, Rows, load_kernel
from matchweight.kernel.hashing import combine
from matchweight.model.binding import bind_value
from matchweight.model.comparisons import Comparison
from matchweight.model.expressions import Expr, columns_of, to_sql
from matchweight.model.frequencies import Frequencies, split_terms_name
from matchweight.model.rules import Rule
from matchweight.model.weights import Scoring, Weights
from matchweight.plan.features import Feature, fit_types
from matchweight.plan.pairs import PairSource, Scored
from matchweight.plan.patterns import Patterns
from matchweight.plan.predicates import plan
from matchweight.progress import track
from matchweight.tables.records import Records
from matchweight.threads import LARGEST_CHUNK, Memo, in_chunks, in_parallel

Value = TypeVar("Value")

MANY_ROWS = 200_000


class KernelWorkspace:
    def __init__(
        self,
        records: Records,
        link_only: bool,
        database: Database,
        threads: int,
        max_pairs: float = np.inf,
    ) -> None:
        self.records, self.link_only, self.threads = records, link_only, threads
        self.batch = Batch(records.chunks, len(records), database)
        self._conditions = Conditions(self.batch, self.batch)
        self._candidates = Candidates(
            records, link_only, self._conditions, self.fit, threads, max_pairs
        )
        self._given = self.batch.frequencies
        self._memo, self._ahead = Memo(), ThreadPoolExecutor(1)

    def fit(self, tree: Expr) -> Expr:
        self.records.require(columns_of(tree))
        return fit_types(tree, self.records.types)

    def check(self, scoring: Scoring, rules: Sequence[Rule]) -> None:
        check_conditions(self.records, self.batch, self.fit, scoring.comparisons, rules)
        self._prepare([*scoring.comparisons, *rules])
        if self.threads > 1 and len(self.records) > MANY_ROWS:
            # What comes next seldom keeps every thread busy. Any fault shows again later.
            for weights in scoring.weights:
                self._ahead.submit(self._tests, weights.comparison)
        check_dates(self.batch, self.fit, scoring.comparisons)

    def count_pairs(self, rules: Sequence[Rule]) -> list[int]:
        return self._candidates.count(rules)

    def largest_blocks(self, rule: Rule, count: int) -> pa.Table:
        return self._candidates.largest_blocks(rule, count)

    def count_patterns(self, scoring: Scoring, pairs: PairSource | Stretch, step: str) -> Patterns:
        scorer = self.scorer(scoring)

        def count(_: int, chunk: Chunk, wanted: Bools) -> Patterns:
            levels = scorer.levels(chunk := chunk.only(wanted))
            return Patterns.of(levels, scorer.adjustment(levels, chunk))

        return Patterns.total(self._over(pairs, count, step), len(scoring.weights))

    def score(
        self, scoring: Scoring, pairs: PairSource | Stretch, threshold: float, step: str
    ) -> Iterator[Scored]:
        scorer = self.scorer(scoring)

        def score(rule: int, chunk: Chunk, wanted: Bools) -> Scored:
            kept, levels, weight = scorer.score(chunk, wanted, threshold)
            return Scored(kept.left, kept.right, np.full(len(kept), rule, np.int32), levels, weight)

        return self._over(pairs, score, step)

    def scorer(self, scoring: Scoring) -> Scorer:
        judges = list(in_parallel(self._judge, scoring.weights, self.threads))
        pa.default_memory_pool().release_unused()
        return Scorer(scoring.prior, judges)

    def frequencies(self, name: str) -> Frequencies:
        if name in self._given:
            return self._given[name]
        if terms := split_terms_name(name):
            return self.batch.terms(self._feature(terms[1]), terms[0]).frequencies
        found = self.batch.key(self._feature(name))
        counts = self.batch.counts(found)
        return to_frequencies(found.values, counts, int(counts.sum()))

    def rarity(self, column: str) -> Floats:
        given = self._given.get(column)

        def look_up() -> tuple[Floats, Frequencies | None]:
            found = self.batch.key(self._feature(column))
            counts = self.batch.counts(found)
            shares = shares_of(found.values, counts, int(counts.sum()), given)
            with np.errstate(divide="ignore"):
                return found.spread(-np.log2(shares)), given

        return self._memo((column, id(given)), look_up)[0]

    def use_frequencies(self, frequencies: Mapping[str, Frequencies]) -> None:
        self._given |= frequencies

    def codes(self, value: str) -> Codes:
        return self.batch.key(self._feature(value)).codes

    def set_aside_copies(self, columns: Sequence[str], most: int) -> tuple[Rows, Rows]:
        keys, size = self.records.source_codes.astype(np.int32), len(self.records.sources)
        for name in columns:
            keys, size = combine(keys, self.codes(name) + 1)
        starts, members = group(keys, np.arange(len(keys), dtype=np.uint32), size)
        firsts = np.repeat(starts[:-1], np.diff(starts))
        surplus = np.arange(len(members)) - firsts >= most
        if surplus.any():
            self.batch.active = np.ones(len(keys), np.bool_)
            self.batch.active[members[surplus]] = False
        return members[firsts[surplus]], members[surplus]

    def _prepare(self, parts: Sequence[Comparison | Rule]) -> None:
        """Encode the columns, largest first, while another thread loads the kernel."""
        names = {name for part in parts for name in part.columns}
        largest = sorted(names, key=lambda name: -self.records.table[name].nbytes)
        tasks: list[Callable[[], object]] = [load_kernel]
        tasks += [partial(self.batch.column, name) for name in largest]
        list(in_parallel(lambda task: task(), tasks, self.threads + (self.threads > 1)))
        pa.default_memory_pool().release_unused()

    def _feature(self, text: str) -> Feature:
        return Feature.of(self.fit(bind_value(text, self.records.table.column_names)))

    def _test(self, tree: Expr) -> Test:
        return self._memo(to_sql(tree), lambda: self._conditions.test(plan(self.fit(tree))))

    def _tests(self, comparison: Comparison) -> list[Test]:
        return [self._test(level.condition) for level in comparison.levels if level.condition]

    def _judge(self, weights: Weights) -> Judge:
        tests = self._tests(weights.comparison)
        rarities = {each.column: (self.rarity(each.column),) * 2 for each in weights.adjustments}
        return Judge(tests, weights, rarities)

    def _over(
        self, pairs: PairSource | Stretch, work: Callable[[int, Chunk, Bools], Value], step: str
    ) -> Iterator[Value]:
        """The result of `work(rule, chunk, wanted)` on each chunk of the pairs."""
        stretches = [pairs] if isinstance(pairs, Stretch) else self._candidates.stretches(pairs)
        total = sum(stretch.total for stretch in stretches)
        with track(step, total) as advance, ThreadPoolExecutor(1) as ahead:
            while stretches:
                stretch = stretches.pop(0)
                if self.threads > 1 and stretches and stretches[0].total > LARGEST_CHUNK:
                    ahead.submit(stretches[0].pairs, 0, 1)  # which lays out its blocks meanwhile
                yield from in_chunks(
                    partial(stretch.run, work), stretch.total, self.threads, advance
                )

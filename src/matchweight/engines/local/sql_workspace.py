"""The same questions, answered by DuckDB alone. The kernel is tested against it."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from matchweight.engines.local.batch import untyped_if_null
from matchweight.engines.local.candidates import Stretch
from matchweight.engines.local.workspace import KernelWorkspace
from matchweight.model.rules import Rule
from matchweight.model.weights import Scoring
from matchweight.plan.pairs import DEFAULT_SEED, Blocked, Listed, PairSource, Sampled, Scored
from matchweight.plan.patterns import STEPS_PER_BIT, Patterns
from matchweight.sql.dialects import DUCKDB
from matchweight.sql.lowering import OWN_COLUMNS, Query
from matchweight.tables.arrays import from_numpy, to_numpy


class SqlWorkspace(KernelWorkspace):
    def count_pairs(self, rules: Sequence[Rule]) -> list[int]:
        query = self._query()
        pairs = Blocked(tuple(rules))
        sql, counts = query.counts(pairs.rules), [0] * len(rules)
        for batch in self._run(sql, query.names, Scoring(0, ()), pairs) if rules else ():
            for rule, count in zip(*batch.to_pydict().values(), strict=True):
                counts[rule] = count
        return counts

    def count_patterns(self, scoring: Scoring, pairs: PairSource | Stretch, step: str) -> Patterns:
        if isinstance(pairs, Stretch):  # which only the kernel can list
            return super().count_patterns(scoring, pairs, step)
        query = self._query()

        def read(batch: pa.RecordBatch) -> Patterns:
            counts, adjustment, *levels = map(to_numpy, batch.columns)
            return Patterns.of(
                np.array(levels, np.uint8).reshape(-1, len(batch)), adjustment, counts
            )

        batches = self._run(
            query.patterns(scoring, pairs, STEPS_PER_BIT), query.names, scoring, pairs
        )
        return Patterns.total(map(read, batches), len(scoring.weights))

    def score(
        self, scoring: Scoring, pairs: PairSource | Stretch, threshold: float, step: str
    ) -> Iterator[Scored]:
        if isinstance(pairs, Stretch):
            return super().score(scoring, pairs, threshold, step)
        query = self._query()
        batches = self._run(query.scored(scoring, pairs, threshold), query.names, scoring, pairs)
        return map(Scored.from_batch, batches)

    def _query(self) -> Query:
        return Query(DUCKDB, self.records.types, self.link_only)

    def _run(
        self, sql: str, names: dict[str, str], scoring: Scoring, pairs: PairSource
    ) -> Iterator[pa.RecordBatch]:
        if isinstance(pairs, Blocked):
            self._candidates.stretches(pairs)  # which refuses too many
        draws = self._candidates.draws(pairs.seed if isinstance(pairs, Sampled) else DEFAULT_SEED)
        rows = from_numpy(np.arange(len(self.records), dtype=np.uint32))
        own = rows, from_numpy(self.records.source_codes), from_numpy(draws)
        columns = dict(zip(OWN_COLUMNS, own, strict=True))
        for at, name in enumerate(scoring.adjusted_columns):
            rarity = self.rarity(name)
            columns[f"rarity_{at}"] = from_numpy(rarity, ~np.isnan(rarity))
        for name, alias in names.items():
            columns[alias] = untyped_if_null(self.batch.column(name).take())
        tables = {"records": pa.table(columns)}
        if self.batch.active is not None and not isinstance(pairs, Listed):
            tables["records"] = tables["records"].filter(self.batch.active)
        if isinstance(pairs, Listed):
            tables["listed"] = pa.table(
                {"row_l": from_numpy(pairs.left), "row_r": from_numpy(pairs.right)}
            )
        return self.batch.database.stream(sql, "The model", **tables)

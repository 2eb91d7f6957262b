"""Some of a remote table's records, as a job for the engine of one machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.engines.duckdb import DuckDBAPI
from matchweight.engines.local.candidates import Stretch
from matchweight.engines.local.columns import Column
from matchweight.engines.local.conditions import Test
from matchweight.engines.local.workspace import KernelWorkspace
from matchweight.kernel.compiling import Floats, Longs, Words
from matchweight.linkage.job import Job, columns_used
from matchweight.model.expressions import column
from matchweight.model.frequencies import Frequencies, split_terms_name
from matchweight.model.settings import SettingsCreator
from matchweight.plan.features import Feature
from matchweight.plan.joins import Join
from matchweight.plan.pairs import DEFAULT_SEED, Listed
from matchweight.tables.arrays import as_text, to_numpy
from matchweight.tables.records import Records, Source, hash_rows

ACTIVE = "\x01active"
# Multiplying by it scatters consecutive numbers over all 64 bits.
SPREAD = np.uint64(0x9E3779B97F4A7C15)


def rarity_column(name: str) -> str:
    return f"\x01rarity of {name}"


def counted_values(settings: SettingsCreator) -> list[str]:
    """Of all that is counted, what a record carries its rarity in. The rest are terms of text."""
    return [name for name in settings.counted if not split_terms_name(name)]


def hashed(columns: Sequence[Column], rows: int) -> Words:
    """For each row, a hash of its values that is the same in any shard."""
    hashes = np.zeros(rows, np.uint64)
    for each in columns:
        by_value = hash_rows([each.values], len(each.values))
        hashes = hashes * SPREAD + np.append(by_value, np.uint64(0))[each.codes]
    return hashes


class Shard(KernelWorkspace):
    """Its records bring the rarities that their values have in the whole table."""

    @property
    def source_ends(self) -> Longs:
        return self.records.source_ends if self.link_only else np.zeros(0, np.int64)

    def source_numbers(self, sources: list[str]) -> Longs:
        """Each record's source among all of these, some of which may have no record here."""
        return np.searchsorted(sources, self.records.sources)[self.records.source_codes]

    def rarity(self, column: str) -> Floats:
        if rarity_column(column) not in self.records.table.column_names:
            return super().rarity(column)
        return self._memo(
            rarity_column(column),
            lambda: to_numpy(self.records.column(rarity_column(column)), np.nan),
        )

    def values(self, name: str) -> Column:
        return self.batch.key(self._feature(name))

    def counted(self, name: str) -> tuple[pa.Array, Longs, int]:
        """Every value or term, how many rows hold each, and how many hold any."""
        if terms := split_terms_name(name):
            return self.batch.terms(self._feature(terms[1]), terms[0]).counted
        found = self.values(name)
        counts = self.batch.counts(found)
        return found.values, counts, int(counts.sum())

    def draws(self, seed: int = DEFAULT_SEED) -> Longs:
        return self._candidates.draws(seed)

    def picks(self, join: Join) -> Test:
        return self._candidates._bound(join).picks

    def count(self, stretch: Stretch) -> int:
        return sum(self._over(stretch, lambda _, __, wanted: int(wanted.sum()), ""))


@dataclass(frozen=True)
class Reader:
    """All that it takes to make a job of any rows, in a form that can be sent to a task."""

    settings: SettingsCreator
    id_column: str
    source_column: str | None
    terms: Mapping[str, Frequencies] = field(default_factory=dict)

    @property
    def compared(self) -> list[Feature]:
        return [Feature.of(column(name)) for name in columns_used(self.settings.comparisons)]

    def records(self, table: pa.Table, by_source: bool = False) -> Records:
        """Recipes that differ from source to source need each as a table of its own."""
        sources, column = [Source(table)], self.source_column
        if column and not len(table):
            sources = [Source(table.drop_columns(column))]
        elif column and by_source:
            names = table[column].unique().to_pylist()
            sources = [Source(table.filter(pc.equal(table[column], each)), each) for each in names]
        return Records(sources, self.id_column, column or "", linking=bool(column))

    def keys(self, records: Records) -> pa.Array:
        """Each row's key, as `RemoteRecords.key` spells it."""
        ids = records.column(self.id_column)
        if not self.source_column:
            return ids
        joint = pa.scalar("\x01", pa.large_string())
        return pc.binary_join_element_wise(records.column(self.source_column), as_text(ids), joint)

    def shard(self, records: Records) -> Shard:
        shard = Shard(records, self.settings.link_type == "link_only", _engine().database, 1)
        shard.use_frequencies(self.terms)
        return shard

    def copies(self, shard: Shard) -> Listed:
        names = columns_used(self.settings.comparisons)
        return Listed(*shard.set_aside_copies(names, self.settings.max_identical_rows or 0))

    def job(self, shard: Shard) -> Job:
        settings, nobody = self.settings, np.zeros(0, np.uint32)
        if settings.duplicate_free_datasets != "all":
            here = set(settings.duplicate_free_datasets) & set(shard.records.sources)
            settings = replace(settings, duplicate_free_datasets=sorted(here))
        return Job(settings, shard.records, _engine(), shard, Listed(nobody, nobody))


@cache
def _engine() -> DuckDBAPI:
    """A task has one core, and its process outlives it."""
    return DuckDBAPI(threads=1)

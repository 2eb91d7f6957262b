"""Records dealt into homes and cleaned there, with the rarity that each value has in them all."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.recipe import cleaned
from matchweight.engines.local.frequencies import to_frequencies
from matchweight.model.frequencies import Frequencies, split_terms_name
from matchweight.remote.job import RemoteJob
from matchweight.remote.shard import ACTIVE, Reader, counted_values, hashed, rarity_column
from matchweight.remote.spark.engine import SparkAPI
from matchweight.remote.spark.pieces import Piece, Pieces, Tables, conformed, dealt
from matchweight.tables.arrays import as_text, from_numpy, to_numpy, whole
from matchweight.tables.records import hash_rows

RECORDS = "records"


class CleanedRecords:
    """A record's home is a random bucket, which it shares with any rows identical to it."""

    def __init__(self, engine: SparkAPI, job: RemoteJob) -> None:
        self._engine, self._reader, table = engine, job.reader(), job.remote.table
        self.count = homes = engine.buckets(len(job.remote))
        self._given: dict[str, Frequencies] = {}
        self._counted: dict[str, str] = {}
        self._rated: str | None = None
        deal = partial(_to_homes, job.remote.key_columns, homes)
        frame = engine.spark.table(table.relation)
        records = Pieces.read(frame, table.schema, engine.rows_per_task, deal).shuffled(homes)
        records = records.map(partial(_clean, self._reader, homes))
        if job.settings.max_identical_rows:
            records = records.shuffled(homes).map(partial(_mark_copies, self._reader))
        self._cleaned = engine.keep(engine.store(records.frame))
        # A column that is empty in one home may have no type there.
        found = engine.gather(engine.pieces(self._cleaned).only("schema"))
        self.schema = found.get("schema", job.pilot.records.table).schema

    @property
    def cleaned(self) -> Pieces:
        return self._engine.pieces(self._cleaned).only(RECORDS)

    @property
    def rated_schema(self) -> pa.Schema:
        names = counted_values(self._reader.settings)
        return pa.schema([*self.schema, *((rarity_column(name), pa.float64()) for name in names)])

    @property
    def rated(self) -> Pieces:
        """The cleaned records, with a column of rarities for each counted value."""
        engine = self._engine
        if self._rated is None:
            names = counted_values(self._reader.settings)
            records, totals = self.cleaned, {}
            if own := [name for name in names if name not in self._given]:
                self._count(own)
                for table in {self._counted[name] for name in own}:
                    records |= engine.pieces(table).only(*(f"counts of {name}" for name in own))
                totals = self._totals(own)
            given = {name: each for name, each in self._given.items() if name in names}
            rate = partial(_rate, self._reader, self.schema, given, totals)
            self._rated = engine.keep(engine.store(records.shuffled(self.count).map(rate).frame))
        return engine.pieces(self._rated)

    def frequencies(self, name: str) -> Frequencies:
        if name in self._given:
            return self._given[name]
        self._count([name])
        counted = self._engine.pieces(self._counted[name])
        found = self._engine.gather(counted.only(f"repeats of {name}"))
        values, counts = pa.array([], pa.large_string()), np.zeros(0, np.int64)
        for table in found.values():
            values, counts = whole(table["value"]), to_numpy(table["count"])
        return to_frequencies(values, counts, self._totals([name])[name])

    def use_frequencies(self, frequencies: Mapping[str, Frequencies]) -> None:
        self._given |= frequencies
        if frequencies and self._rated:
            self._engine.drop(self._rated)
            self._rated = None

    def _count(self, wanted: Sequence[str]) -> None:
        """One pass counts these, and whatever else the model will need."""
        if all(name in self._counted for name in wanted):
            return
        names = dict.fromkeys([*wanted, *self._reader.settings.counted])
        new = [name for name in names if name not in self._counted and name not in self._given]
        counts = self.cleaned.map(partial(_count, self._reader, self.schema, new, self.count))
        table = self._engine.store(counts.shuffled(self.count).map(_add_counts).frame)
        self._counted |= dict.fromkeys(new, self._engine.keep(table))

    def _totals(self, names: Sequence[str]) -> dict[str, int]:
        totals = dict.fromkeys(names, 0)
        for table in {self._counted[name] for name in names}:
            for found in self._engine.gather(self._engine.pieces(table).only("totals")).values():
                for name, total in zip(*found.to_pydict().values(), strict=True):
                    totals[name] = totals.get(name, 0) + total
        return totals


def _to_homes(key_columns: list[str], homes: int, table: pa.Table) -> Iterator[Piece]:
    keys = hash_rows(table.select(key_columns).columns, len(table))
    return dealt(RECORDS, table, keys % np.uint64(homes))


def _clean(reader: Reader, homes: int, home: int, tables: Tables) -> Iterator[Piece]:
    settings = reader.settings
    records = reader.records(tables[RECORDS], by_source=bool(settings.source_recipes))
    records = cleaned(records, settings)[0]
    table = pa.table({name: records.column(name) for name in records.table.column_names})
    if not settings.max_identical_rows:
        yield from [(home, RECORDS, table), (home, "schema", table[:0])]
        return
    batch = reader.shard(records).batch
    content = hashed([batch.key(each) for each in reader.compared], len(table))
    yield from dealt(RECORDS, table, content % np.uint64(homes))


def _mark_copies(reader: Reader, home: int, tables: Tables) -> Iterator[Piece]:
    shard = reader.shard(records := reader.records(tables[RECORDS]))
    active = np.ones(len(records), np.bool_)
    active[reader.copies(shard).right] = False
    table = records.table.append_column(ACTIVE, pa.array(records.in_input_order(active)))
    yield from [(home, RECORDS, table), (home, "schema", table[:0])]


def _count(
    reader: Reader, schema: pa.Schema, names: list[str], buckets: int, home: int, tables: Tables
) -> Iterator[Piece]:
    shard = reader.shard(reader.records(active(conformed(tables[RECORDS], schema))))
    for name in names:
        values, counts, total = shard.counted(name)
        homes = np.full(len(values), -1 if split_terms_name(name) else home)
        table = pa.table({"value": as_text(values), "count": counts, "home": homes})
        yield from dealt(name + " ", table, hash_rows([table[0]], len(table)) % np.uint64(buckets))
        yield 0, "totals", pa.table({"name": [name], "total": [total]})


def _add_counts(bucket: int, tables: Tables) -> Iterator[Piece]:
    """Each repeated value's count goes back to the homes that hold it."""
    if "totals" in tables:
        yield bucket, "totals", tables.pop("totals")
    for kind, table in tables.items():
        values = whole(table["value"]).dictionary_encode()
        codes, homes = to_numpy(values.indices), to_numpy(table["home"])
        counts = np.bincount(codes, to_numpy(table["count"])).astype(np.int64)
        whole_counts = pa.table({"value": values.dictionary, "count": counts})
        yield bucket, f"repeats of {kind[:-1]}", whole_counts.filter(counts > 1)
        asked = (counts[codes] > 1) & (homes >= 0)
        yield from dealt(f"counts of {kind[:-1]}", whole_counts, homes[asked], codes[asked])


def _rate(
    reader: Reader,
    schema: pa.Schema,
    given: dict[str, Frequencies],
    totals: dict[str, int],
    home: int,
    tables: Tables,
) -> Iterator[Piece]:
    table = conformed(tables[RECORDS], schema)
    shard = reader.shard(records := reader.records(table))
    for name in counted_values(reader.settings):
        known = given.get(name)
        if known is None:
            counts = tables.get(f"counts of {name}") or pa.table({"value": [""], "count": [1]})
            known = to_frequencies(whole(counts[0]), to_numpy(counts[1]), totals[name])
        shard.use_frequencies({name: known})
        rarity = records.in_input_order(shard.rarity(name))
        table = table.append_column(rarity_column(name), from_numpy(rarity))
    yield home, RECORDS, table


def active(table: pa.Table) -> pa.Table:
    """The rows that are paired and counted: all but those set aside as copies."""
    return table.filter(pc.field(ACTIVE)) if ACTIVE in table.column_names else table

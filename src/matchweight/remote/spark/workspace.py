"""The questions of training and prediction, answered by the kernel in Spark's tasks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.engines.limits import check_pairs
from matchweight.engines.local.candidates import Stretch
from matchweight.errors import MatchweightError
from matchweight.linkage.job import columns_used
from matchweight.linkage.predictions import Predictions, pair_columns
from matchweight.model.frequencies import Frequencies
from matchweight.model.rules import Rule
from matchweight.model.settings import SettingsCreator
from matchweight.model.weights import Scoring
from matchweight.plan.features import fit_types
from matchweight.plan.joins import Join, joins_of
from matchweight.plan.pairs import Blocked, Sampled, Scored
from matchweight.plan.patterns import Patterns
from matchweight.remote.engine import RemoteTable, numbered_columns
from matchweight.remote.job import RemoteJob
from matchweight.remote.shard import Reader, Shard, hashed, rarity_column
from matchweight.remote.spark.blocks import Grid, Pairing, count_keys, is_symmetric, size_blocks
from matchweight.remote.spark.engine import SparkAPI
from matchweight.remote.spark.pieces import Piece, Pieces, Tables, conformed, dealt
from matchweight.remote.spark.preparing import RECORDS, CleanedRecords, active
from matchweight.tables.arrays import to_numpy, whole


class SparkWorkspace:
    def __init__(self, engine: SparkAPI, job: RemoteJob) -> None:
        self._engine, self._job = engine, job
        self.homes = CleanedRecords(engine, job)
        self._grids: dict[str, Grid] = {}

    def count_pairs(self, rules: Sequence[Rule]) -> list[int]:
        counts, joins = [0] * len(rules), self._joins(rules)
        # The sizes of the first join's blocks may say it all.
        known = bool(joins) and joins[0][1].only_keys and is_symmetric(joins[0][1])
        if known:
            counts[0] = self._survey([join for _, join in joins])[0].pairs
        if len(joins) > known:
            task, pieces = self._dealt(Blocked(tuple(rules)), Scoring.of([]), skip=known)
            for found in self._engine.gather(pieces.map(task.count)).values():
                for rule, count in zip(*found.to_pydict().values(), strict=True):
                    counts[rule] += count
        return counts

    def largest_blocks(self, rule: Rule, count: int) -> pa.Table:
        (_, join), *others = self._joins([rule])
        if others or not join.keys:
            raise MatchweightError(f"The rule {rule} has no one key, so it has no blocks.")
        sized = self._sized([join], count).get("0")
        top = sized and sized.filter(pc.field("pairs") > 0).sort_by([("pairs", "descending")])
        if not top:
            return self._job.pilot.workspace.largest_blocks(rule, 0)
        keys = to_numpy(top["key"][:count])
        look_up = partial(_key_values, self._job.reader(), self.homes.schema, join, keys)
        values = self._engine.gather(self.homes.cleaned.map(look_up))["values"]
        values = values.take(pc.index_in(keys, whole(values["key"]))).drop_columns("key")
        names = {"left": "count_l", "right": "count_r", "pairs": "block_count"}
        for theirs, ours in names.items():
            values = values.append_column(ours, top[theirs][:count])
        return values

    def count_patterns(self, scoring: Scoring, pairs: Blocked | Sampled, step: str) -> Patterns:
        task, pieces = self._dealt(pairs, scoring)
        parts = []
        for found in self._engine.gather(pieces.map(task.patterns)).values():
            counts, *lines = map(to_numpy, found.columns)
            parts.append(Patterns(np.array(lines), counts))
        return Patterns.total(parts, len(scoring.weights))

    def frequencies(self, name: str) -> Frequencies:
        return self.homes.frequencies(name)

    def use_frequencies(self, frequencies: Mapping[str, Frequencies]) -> None:
        self.homes.use_frequencies(frequencies)

    def predict(
        self, settings: SettingsCreator, scoring: Scoring | None, threshold: float
    ) -> RemoteTable:
        shown = pair_columns(settings, self._job.remote.key_columns, scoring).values()
        inputs = [each.column for each in shown if each.kind == "input"]
        task, pieces = self._dealt(Blocked(settings.rules), scoring or Scoring.of([]), inputs)
        task = replace(task, reader=replace(task.reader, settings=settings))
        nobody = task.reader.shard(task.reader.records(task.schema.empty_table()))
        schema = Predictions(task.reader.job(nobody), scoring, []).schema
        frame = pieces.rows(partial(task.predict, threshold), schema)
        if scoring and settings.max_identical_rows and not self._job.link_only:
            homes = self.homes.rated.shuffled(self.homes.count)
            frame = frame.union(homes.rows(partial(task.predict_copies, threshold), schema))
        return RemoteTable(self._engine, self._engine.store(frame), numbered_columns(schema))

    def prepared(self) -> RemoteTable:
        """The records with their cleaned values, and the rarities that a `Shard` reads."""
        schema = self.homes.rated_schema
        frame = self.homes.rated.rows(lambda _, tables: tables.values(), schema)
        return RemoteTable(self._engine, self._engine.store(frame), numbered_columns(schema))

    def _dealt(
        self, pairs: Blocked | Sampled, scoring: Scoring, shown: Iterable[str] = (), skip: int = 0
    ) -> tuple["_Task", Pieces]:
        """The records of each bucket together, with only the columns that the work reads."""
        pairings = self._pairings(pairs, skip)
        rules = pairs.rules if isinstance(pairs, Blocked) else pairs.excluding
        names = [*self._job.remote.key_columns, *shown]
        names += columns_used(scoring.comparisons, rules)
        names += map(rarity_column, scoring.adjusted_columns)
        rated = bool(scoring.adjusted_columns)
        schema = self.homes.rated_schema if rated else self.homes.schema
        reader = self._job.reader(
            replace(self._job.settings, comparisons=scoring.comparisons), True
        )
        task = _Task(reader, schema, list(dict.fromkeys(names)), scoring, pairings)
        records = self.homes.rated if rated else self.homes.cleaned
        return task, records.map(task.deal).shuffled(sum(each.grid.buckets for each in pairings))

    def _pairings(self, pairs: Blocked | Sampled, skip: int) -> list[Pairing]:
        if isinstance(pairs, Sampled):
            share, job = pairs.part[1] - pairs.part[0], self._job
            made = share * job.possible_pairs / pairs.groups
            grid = Grid(self._engine.buckets(share * len(job.remote), made))
            excluded = tuple(join for _, join in self._joins(pairs.excluding))
            return [Pairing(0, Join(), excluded, grid, sample=pairs)]
        numbers, joins = zip(*self._joins(pairs.rules) or [(0, Join())], strict=True)
        grids, share = self._survey(joins), pairs.part[1] - pairs.part[0]
        sizes = [(rule, grid.pairs * share) for rule, grid in zip(numbers, grids, strict=True)]
        check_pairs(pairs.rules, sizes[skip:], self._engine.max_pairs)
        pairings, first = [], 0
        for at in range(skip, len(joins)):
            pairings.append(
                Pairing(numbers[at], joins[at], joins[:at], grids[at], first, pairs.part)
            )
            first += grids[at].buckets
        return pairings

    def _joins(self, rules: Sequence[Rule]) -> list[tuple[int, Join]]:
        types = dict(zip(self.homes.schema.names, self.homes.schema.types, strict=True))
        fitted = [replace(rule, condition=fit_types(rule.condition, types)) for rule in rules]
        return [(at, join) for at, rule in enumerate(fitted) for join in joins_of(rule)]

    def _survey(self, joins: Sequence[Join]) -> list[Grid]:
        """Count the blocks, to find how many pairs there are and which blocks to cut up."""
        new = [join for join in joins if repr(join) not in self._grids]
        found = self._sized(new, 0) if new else {}
        for at, join in enumerate(new):
            grid = Grid(1)
            if totals := found.get(f"total {at}"):
                pairs, rows = (pc.sum(values).as_py() for values in totals.columns)
                large = found[str(at)].sort_by("key")
                keys, ways = to_numpy(large["key"]), to_numpy(large["ways"])
                grid = Grid(self._engine.buckets(rows, pairs), int(pairs), keys, ways)
            self._grids[repr(join)] = grid
        return [self._grids[repr(join)] for join in joins]

    def _sized(self, joins: Sequence[Join], largest: int) -> Tables:
        engine, job, buckets = self._engine, self._job, self.homes.count
        count = partial(_count_keys, job.reader(), self.homes.schema, job.sources, joins, buckets)
        # Several cells fall to a task, so that chance leaves none of them with far more to do.
        limits = engine.rows_per_task // 4 + 1, engine.pairs_per_task // 4
        size = partial(size_blocks, job.link_only, *limits, largest)
        return engine.gather(self.homes.cleaned.map(count).shuffled(buckets).map(size))


@dataclass(frozen=True)
class _Task:
    reader: Reader
    schema: pa.Schema
    columns: list[str]
    scoring: Scoring
    pairings: list[Pairing]

    def deal(self, _: int, tables: Tables) -> Iterator[Piece]:
        table = active(conformed(tables[RECORDS], self.schema)).select(self.columns)
        shard = self.reader.shard(records := self.reader.records(table))
        for pairing in self.pairings:
            rows, buckets = pairing.destinations(shard)
            places = rows if records.order is None else records.order[rows]
            yield from dealt(RECORDS, table, buckets, places)

    def count(self, bucket: int, tables: Tables) -> Iterator[Piece]:
        shard, stretch = self._open(bucket, tables)
        yield 0, "counts", pa.table({"rule": [stretch.rule], "pairs": [shard.count(stretch)]})

    def patterns(self, bucket: int, tables: Tables) -> Iterator[Piece]:
        shard, stretch = self._open(bucket, tables)
        grid, pairs = shard.count_patterns(self.scoring, stretch, "")
        yield 0, "patterns", pa.table([pairs, *grid], [str(at) for at in range(len(grid) + 1)])

    def predict(self, threshold: float, bucket: int, tables: Tables) -> Iterator[pa.Table]:
        shard, stretch = self._open(bucket, tables)
        return self._shown(shard, shard.score(self.scoring, stretch, threshold, ""))

    def predict_copies(self, threshold: float, _: int, tables: Tables) -> Iterator[pa.Table]:
        if active(tables[RECORDS]).num_rows < tables[RECORDS].num_rows:
            shard = self.reader.shard(self.reader.records(tables[RECORDS]))
            parts = shard.score(self.scoring, self.reader.copies(shard), threshold, "")
            rule = len(self.reader.settings.rules)
            yield from self._shown(shard, (part._replace(rule=part.rule + rule) for part in parts))

    def _open(self, bucket: int, tables: Tables) -> tuple[Shard, Stretch]:
        shard = self.reader.shard(self.reader.records(tables[RECORDS]))
        pairing = next(each for each in reversed(self.pairings) if each.first <= bucket)
        return shard, pairing.stretch(shard, bucket)

    def _shown(self, shard: Shard, parts: Iterable[Scored]) -> Iterator[pa.Table]:
        scoring = self.scoring if self.scoring.weights else None
        pairs = Predictions(self.reader.job(shard), scoring, parts)
        return (pa.table(batch) for batch in pa.RecordBatchReader.from_stream(pairs))


def _count_keys(
    reader: Reader,
    schema: pa.Schema,
    sources: list[str],
    joins: Sequence[Join],
    buckets: int,
    _: int,
    tables: Tables,
) -> Iterator[Piece]:
    shard = reader.shard(reader.records(active(conformed(tables[RECORDS], schema))))
    for at, join in enumerate(joins):
        yield from count_keys(shard, join, shard.source_numbers(sources), str(at), buckets)


def _key_values(
    reader: Reader, schema: pa.Schema, join: Join, wanted: np.ndarray, _: int, tables: Tables
) -> Iterator[Piece]:
    shard = reader.shard(reader.records(conformed(tables[RECORDS], schema)))
    batch = shard.batch.exploded(join.exploded)[1]
    keys, rows = np.unique(hashed([batch.key(e.left) for e in join.keys], batch.rows), True)
    found = np.isin(keys, wanted)
    values = [batch.column(equal.left).take(rows[found].astype(np.uint32)) for equal in join.keys]
    columns = {f"key_{at}": each for at, each in enumerate(values)}
    yield 0, "values", pa.table({**columns, "key": keys[found]})

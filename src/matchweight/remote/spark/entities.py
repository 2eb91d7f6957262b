"""Clustering that needs the records: each connected component is settled within one task."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.clustering.components import Edges, best_links
from matchweight.clustering.rivals import Rivals
from matchweight.errors import MatchweightError
from matchweight.kernel.compiling import Floats, Longs
from matchweight.linkage.job import Job
from matchweight.linkage.resolution import resolve
from matchweight.model.settings import Clusterer
from matchweight.remote.components import connected
from matchweight.remote.engine import RemoteTable, numbered_columns, select_list
from matchweight.remote.job import RemoteJob
from matchweight.remote.shard import Reader, Shard
from matchweight.remote.spark.engine import SparkAPI
from matchweight.remote.spark.pieces import Piece, Pieces, Tables, dealt
from matchweight.tables.arrays import from_numpy, to_numpy

LARGEST_COMPONENT = 5_000_000
MOST_PASSES = 25


class Components:
    """The records and pairs of each component, in one bucket. Use it in the engine's `scratch`.

    `records` are cleaned. `edges` is a query for the keys `a` and `b` of each pair, and its
    `weight`.
    """

    def __init__(self, engine: SparkAPI, job: RemoteJob, records: RemoteTable, edges: str) -> None:
        self._engine, self._job, remote = engine, job, job.remote
        labels = connected(engine, edges)
        sizes = f"(select count(*) as n from {labels} group by label)"
        found = engine.fetch(f"select max(n), sum(n) from {sizes}", pa.int64(), pa.int64())
        largest, rows = (values[0].as_py() or 0 for values in found.columns)
        if largest > LARGEST_COMPONENT:
            raise MatchweightError(
                f"These pairs chain {largest:,} records together, and one task can cluster "
                f"{LARGEST_COMPONENT:,}. Predict at a higher threshold."
            )
        self._buckets = engine.buckets(rows)
        bucket = f"{engine.draw('y.label', 0)} % {self._buckets}"
        self._key = key = remote.key_type

        def read(kind: str, table: RemoteTable, node: str) -> Pieces:
            values = select_list([*(f"x.{each.sql}" for each in table.fields), bucket])
            sql = f"select {values} from {table.relation} x join {labels} y on y.node = {node}"
            schema = table.schema.append(pa.field("", pa.int64()))
            deal = partial(_deal, kind)
            return Pieces.read(engine.spark.sql(sql), schema, engine.rows_per_task, deal)

        ends = pa.schema({"a": key, "b": key, "weight": pa.float64()})
        pairs = RemoteTable(
            engine, f"(select {select_list(ends.names)} from ({edges}))", numbered_columns(ends)
        )
        both = read("records", records, remote.key(records, alias="x.")) | read(
            "pairs", pairs, "c0"
        )
        self._pieces = engine.pieces(engine.store(both.frame)).shuffled(self._buckets)

    def entities(self, threshold: float, clusterer: Clusterer) -> tuple[str, str]:
        """Tables of `node`, `label` and `confidence`; and of `a`, `b`, `chance` and `linked`."""
        job = self._job
        task = _Task(job.reader(terms=True), job.sources, job.source_sizes, job.duplicate_free)
        # Rivals weigh how many of all the records find partners, at each of several steps. A pass
        # gets at least one more step right, and so the totals settle at those of one machine.
        for _ in range(MOST_PASSES if task.free else 0):
            found = self._engine.gather(self._pieces.map(task.count_links)).get("links")
            if found is None:
                break
            links = np.array(found[0].to_pylist()).sum(axis=0)
            settled = task.links is not None and np.allclose(links, task.links, rtol=1e-9, atol=0)
            task = replace(task, links=links)
            if settled:
                break
        both = self._pieces.map(partial(task.resolve, threshold, clusterer))
        resolved, key, number = self._engine.pieces(self._engine.store(both.frame)), self._key, "f8"
        return (
            self._table(resolved.only("records"), node=key, label=key, confidence=number),
            self._table(resolved.only("pairs"), a=key, b=key, chance=number, linked="bool"),
        )

    def best_links(self, duplicate_free: Sequence[str], drop_ties: bool) -> str:
        """A table of `node` and `label`."""
        job = self._job
        free = [job.sources.index(name) for name in duplicate_free]
        task = _Task(job.reader(), job.sources, job.source_sizes, free)
        linked = self._pieces.map(partial(task.follow_best, drop_ties))
        return self._table(linked, node=self._key, label=self._key)

    def _table(self, pieces: Pieces, **columns: pa.DataType | str) -> str:
        frame = pieces.rows(lambda _, tables: tables.values(), pa.schema(columns.items()))
        return self._engine.store(frame.toDF(*columns))


@dataclass(frozen=True)
class _Task:
    reader: Reader
    sources: list[str]
    sizes: Longs
    free: list[int]
    links: Floats | None = None

    def count_links(self, bucket: int, tables: Tables) -> Iterator[Piece]:
        shard, _, _, edges = self._open(tables)
        rivals = self._rivals(shard, edges)
        rivals.probabilities(edges.weight)
        yield bucket, "links", pa.table({"links": [[each.tolist() for each in rivals.counted]]})

    def resolve(
        self, threshold: float, clusterer: Clusterer, bucket: int, tables: Tables
    ) -> Iterator[Piece]:
        shard, job, key, edges = self._open(tables)
        rivals = self._rivals(shard, edges) if self.free else None
        found = resolve(job, edges, threshold, clusterer, rivals=rivals)
        nodes = [key(np.arange(len(found.labels))), key(found.labels), found.confidence.round(4)]
        yield bucket, "records", pa.table(nodes, ["node", "label", "confidence"])
        pairs = [key(edges.left), key(edges.right), found.link_probability, found.linked]
        yield bucket, "pairs", pa.table(pairs, ["a", "b", "chance", "linked"])

    def follow_best(self, drop_ties: bool, bucket: int, tables: Tables) -> Iterator[Piece]:
        shard, _, key, edges = self._open(tables)
        labels = best_links(shard.source_numbers(self.sources), edges, self.free, drop_ties)
        yield bucket, "", pa.table({"node": key(np.arange(len(labels))), "label": key(labels)})

    def _open(self, tables: Tables) -> tuple[Shard, Job, Callable[[np.ndarray], pa.Array], Edges]:
        shard = self.reader.shard(self.reader.records(tables["records"]))
        keys, pairs = self.reader.keys(shard.records), tables["pairs"]
        left, right = (to_numpy(pc.index_in(pairs[end], keys)).astype(np.uint32) for end in "ab")
        edges = Edges(left, right, to_numpy(pairs["weight"])).where(np.lexsort((right, left)))
        return shard, self.reader.job(shard), lambda rows: keys.take(from_numpy(rows)), edges

    def _rivals(self, shard: Shard, edges: Edges) -> "_SomeRivals":
        return _SomeRivals(shard.source_numbers(self.sources), self, edges)


class _SomeRivals(Rivals):
    """The rivals of some components, who are told how many links all the components make."""

    def __init__(self, sources: Longs, task: _Task, edges: Edges) -> None:
        every_source = np.append(sources, np.arange(len(task.sizes)))
        super().__init__(every_source, task.free, edges.left, edges.right)
        self._sizes = np.repeat(np.maximum(task.sizes, 1), len(task.sizes))
        self._links = task.links
        self.counted: list[Floats] = []

    def partnered(self, links: Floats) -> Floats:
        self.counted.append(links)
        return super().partnered(
            links if self._links is None else self._links[len(self.counted) - 1]
        )


def _deal(kind: str, table: pa.Table) -> Iterator[Piece]:
    last = table.num_columns - 1
    return dealt(kind, table.remove_column(last), to_numpy(table[last]))

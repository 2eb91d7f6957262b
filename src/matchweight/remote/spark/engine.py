"""The engine for Spark."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from matchweight.clustering.components import Edges, components
from matchweight.engines.limits import at_least_one
from matchweight.errors import MatchweightError
from matchweight.model.functions import NEIGHBOURS
from matchweight.model.rules import Rule
from matchweight.model.settings import SettingsCreator
from matchweight.plan.pairs import DRAWS
from matchweight.remote.engine import MAX_PAIRS, RemoteEngine, RemoteTable, numbered_columns
from matchweight.remote.spark.pieces import Pieces, Tables, conformed
from matchweight.tables.arrays import from_numpy, plain, to_numpy, whole
from matchweight.tables.frames import to_arrow

# An edge is far smaller than a record, and a pair takes far less time than one.
EDGES_PER_ROW, PAIRS_PER_ROW = 20, 1000


class SparkAPI(RemoteEngine):
    """Takes and gives Spark DataFrames or table names. Executors need matchweight installed.

    A task holds about `rows_per_task` records, and larger blocks are split between tasks.
    """

    title, text_type = "Spark", "string"

    def __init__(
        self, spark_session: Any, *, rows_per_task: int = 250_000, max_pairs: float = MAX_PAIRS
    ) -> None:
        if (
            not hasattr(spark_session, "_jsparkSession")
            or "connect" in type(spark_session).__module__
        ):
            raise MatchweightError("SparkAPI takes a classic SparkSession, not Spark Connect.")
        at_least_one(rows_per_task=rows_per_task)
        self.spark, self.rows_per_task = spark_session, int(rows_per_task)
        self.edges_in_one_task = EDGES_PER_ROW * self.rows_per_task
        self.pairs_per_task = PAIRS_PER_ROW * self.rows_per_task
        self._stored: dict[str, Any] = {}
        super().__init__(partial(_free, spark_session, self._stored), max_pairs)

    def buckets(self, rows: float, pairs: float = 0) -> int:
        """Enough for each to fit a task, and for every core to have one that is worth starting."""
        tasks = max(rows / self.rows_per_task, pairs / self.pairs_per_task)
        cores = self.spark.sparkContext.defaultParallelism
        return math.ceil(max(tasks, min(cores, 10 * tasks), 1))

    def store(self, frame: Any, name: str | None = None) -> str:
        """Compute a DataFrame now, as a temporary table."""
        name = name or self.new_name()
        with self.errors():
            frame = frame.localCheckpoint()
            frame = frame.checkpoint() if self.spark.sparkContext.getCheckpointDir() else frame
        # A checkpoint keeps Spark's guess at its size, which would be squared at each later join.
        rows = self._stored[name] = frame._jdf.queryExecution().analyzed().rdd()
        bare = self.spark._jsparkSession.internalCreateDataFrame(rows, frame._jdf.schema(), False)
        bare.createTempView(name)
        return name

    def pieces(self, name: str) -> Pieces:
        return Pieces(self.spark.table(name))

    def gather(self, pieces: Pieces) -> Tables:
        with self.errors():
            return pieces.collect()

    def frame(self, table: RemoteTable) -> Any:
        for name in re.findall(r"matchweight_\w+", table.relation):
            self._stored.pop(name, None)  # Spark frees it once the user's frame is gone
        return self._named(table)

    def _named(self, table: RemoteTable) -> Any:
        frame = self.spark.sql(table.select)
        # A DataFrame has no metadata of its own, so the first column carries the threshold.
        notes = {key.decode(): text.decode() for key, text in (table.schema.metadata or {}).items()}
        return frame.withMetadata("c0", notes).toDF(*table.columns)

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Bad input that a task meets is reported as it would be on one machine."""
        try:
            yield
        except Exception as error:
            if found := re.search(r"matchweight\.errors\.MatchweightError: (.*)", str(error)):
                raise MatchweightError(found[1]) from error
            if "No module named 'matchweight'" in str(error):
                raise MatchweightError("Install matchweight on Spark's executors too.") from error
            raise

    def check(
        self, settings: SettingsCreator, rules: Sequence[Rule], types: dict[str, pa.DataType]
    ) -> None:
        for rule in rules:
            if any(call.name == NEIGHBOURS for call in rule.condition.find_all(exp.Anonymous)):
                raise self.refusal(NEIGHBOURS, "Block on keys, or use one machine.")

    def collect(self, sql: str, schema: pa.Schema) -> pa.Table:
        return conformed(self.spark.sql(sql).toArrow(), schema)

    def stream(self, sql: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        pieces = Pieces.read(self.spark.sql(sql), schema, 2**16, lambda rows: [(0, "", rows)])
        for table in pieces.stream():
            yield from table.to_batches()

    def upload(self, values: pa.Array, shares: pa.Array | None = None) -> str:
        columns = {"value": values.cast(pa.string())} | ({"share": shares} if shares else {})
        return self.store(self.spark.createDataFrame(pa.table(columns)))

    def save(self, table: RemoteTable, name: str) -> None:
        if self.spark.catalog.tableExists(name):
            raise MatchweightError(f"The table {name} exists already. Choose another name.")
        self._named(table).write.saveAsTable(name)

    def connect(self, edges: str) -> str:
        frame = self.spark.table(edges)
        schema = _schema(frame)
        pieces = Pieces.read(frame, schema, self.rows_per_task, lambda rows: [(0, "edges", rows)])
        return self.store(pieces.shuffled(1).rows(_connect, schema).toDF("node", "label"))

    def literal(self, text: str) -> str:
        return f"cast(X'{text.encode().hex()}' as string)"

    def draw(self, value: str, seed: int) -> str:
        return f"pmod(xxhash64({value}, {seed}), {DRAWS})"

    def _describe(self, table: Any) -> RemoteTable:
        if isinstance(table, str):
            if not self.spark.catalog.tableExists(table):
                raise MatchweightError(f"Spark has no table {table!r}. For a file, use spark.read.")
            table = self.spark.table(table)
        elif not hasattr(table, "sparkSession"):
            table = self.spark.createDataFrame(to_arrow(table))
        fields = numbered_columns(_schema(table))
        table.toDF(*(each.sql for each in fields)).createTempView(name := self.new_name())
        notes = table.schema[0].metadata.items()
        ours = {key.encode(): text for key, text in notes if key.startswith("matchweight_")}
        return RemoteTable(self, name, fields, None, ours)

    def _create(self, name: str, sql: str) -> None:
        self.store(self.spark.sql(sql), name)


def _schema(frame: Any) -> pa.Schema:
    from pyspark.sql.pandas.types import to_arrow_schema

    theirs = to_arrow_schema(frame.schema, timezone="UTC")
    return pa.schema((each.name, plain(pa.nulls(0, each.type)).type) for each in theirs)


def _connect(_: int, tables: Tables) -> Iterator[pa.Table]:
    ends = pa.concat_arrays([whole(side) for side in tables["edges"].columns]).dictionary_encode()
    order = to_numpy(pc.sort_indices(ends.dictionary))
    rows = np.argsort(order).astype(np.uint32)[to_numpy(ends.indices)].reshape(2, -1)
    labels = components(len(order), [Edges(rows[0], rows[1], np.zeros(rows.shape[1]))])
    nodes = ends.dictionary.take(from_numpy(order))
    yield pa.table({"node": nodes, "label": nodes.take(from_numpy(labels))})


def _free(spark: Any, stored: dict[str, Any], name: str) -> None:
    rows = stored.pop(name, None)
    with suppress(Exception):  # a stopped session has freed them itself
        spark.catalog.dropTempView(name)
        if rows is not None and rows.getCheckpointFile().isDefined():
            path = spark._jvm.org.apache.hadoop.fs.Path(rows.getCheckpointFile().get())
            path.getFileSystem(spark._jsc.hadoopConfiguration()).delete(path, True)
        elif rows is not None:
            spark._jsc.sc().unpersistRDD(rows.id(), False)

"""What every remote engine can do: run SQL into temporary tables, and bring or clear their rows."""

import uuid
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import pyarrow as pa

from matchweight.engines.base import Counting
from matchweight.engines.limits import at_least_one
from matchweight.errors import MatchweightError, find_column, warn
from matchweight.model.rules import Rule
from matchweight.model.settings import SettingsCreator
from matchweight.model.weights import Scoring
from matchweight.tables.result import Result

MAX_PAIRS = 1e13


@dataclass(frozen=True)
class SqlColumn:
    """Our tables call their columns c0, c1 and so on, so that any name works on any engine."""

    name: str
    kind: pa.DataType
    sql: str


def numbered_columns(columns: Iterable[pa.Field | SqlColumn]) -> list[SqlColumn]:
    return [
        SqlColumn(each.name, each.kind if isinstance(each, SqlColumn) else each.type, f"c{at}")
        for at, each in enumerate(columns)
    ]


def select_list(values: Iterable[str]) -> str:
    """A select list whose columns are `numbered_columns`."""
    return ", ".join(f"{value} as c{at}" for at, value in enumerate(values))


class RemoteTable(Result):
    """Its rows are in no order. The methods that it shares with `Result` bring them here."""

    def __init__(
        self,
        engine: "RemoteEngine",
        relation: str,
        fields: Sequence[SqlColumn],
        name: str | None = None,
        metadata: dict[bytes, Any] | None = None,
    ) -> None:
        self.engine, self.relation, self.fields, self.name = engine, relation, fields, name
        self.schema = pa.schema([(each.name, each.kind) for each in fields], metadata)

    def __len__(self) -> int:
        return self._count

    def field(self, name: str, where: str = "the table") -> SqlColumn:
        return self.fields[self.columns.index(find_column(name, self.columns, where))]

    @property
    def select(self) -> str:
        return f"select {select_list(each.sql for each in self.fields)} from {self.relation}"

    def fetch(self, clause: str = "") -> pa.Table:
        return self.engine.collect(f"{self.select} {clause}", self.schema)

    def as_pyarrow_table(self, limit: int | None = None) -> pa.Table:
        return self.fetch("" if limit is None else f"limit {int(limit)}")

    def as_spark_dataframe(self) -> Any:
        if not hasattr(self.engine, "frame"):
            raise MatchweightError(f"This table is on {self.engine.title}, not on Spark.")
        return self.engine.frame(self)

    def to_table(self, name: str) -> None:
        """Copy it to a new table of your own, which outlasts the engine. No table is replaced."""
        self.engine.save(self, name)

    def drop(self) -> None:
        """Free a result now. It does nothing to a table of your own."""
        self.engine.drop(self.relation)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        return self.engine.stream(self.select, self.schema)

    @cached_property
    def _count(self) -> int:
        return self.engine.count(self.relation)


class RemoteWorkspace(Counting, Protocol):
    """Whatever has a row for each record or pair stays on the engine."""

    def predict(
        self, settings: SettingsCreator, scoring: Scoring | None, threshold: float
    ) -> RemoteTable:
        """The blocked pairs that reach the threshold, in the columns that the settings ask for."""


class RemoteEngine(ABC):
    """Temporary tables last until `close`, the end of a `with` block, or the end of the process."""

    title: ClassVar[str]
    text_type: ClassVar[str]
    # Connected components are finished by `connect` once this few edges are left.
    edges_in_one_task = 0

    def __init__(self, drop: Callable[[str], object], max_pairs: float) -> None:
        at_least_one(max_pairs=max_pairs)
        self.max_pairs = max_pairs
        self._drop = drop
        self._made: list[str] = []
        self._lasting: set[str] = set()
        weakref.finalize(self, _drop_all, drop, self._made)

    def register(
        self,
        table: Any,
        *,
        dataset_display_name: str | None = None,
        rename: Mapping[str, str] | None = None,
    ) -> RemoteTable:
        """Give a table a name for results, and its columns the names that the model uses."""
        if isinstance(table, RemoteTable) and table.engine is not self:
            raise MatchweightError("The tables belong to different engines. Use one for them all.")
        found = table if isinstance(table, RemoteTable) else self._describe(table)
        names = {find_column(old, found.columns): new for old, new in (rename or {}).items()}
        fields = [replace(each, name=names.get(each.name, each.name)) for each in found.fields]
        name = dataset_display_name or found.name
        return RemoteTable(self, found.relation, fields, name, found.schema.metadata)

    def close(self) -> None:
        """Drop every temporary table, results included. Those made by `to_table` stay."""
        _drop_all(self._drop, self._made)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def create(self, sql: str) -> str:
        """The name of a new temporary table that holds the query's rows."""
        self._create(name := self.new_name(), sql)
        return name

    def new_name(self) -> str:
        """It is noted before the table is made, since a failed query may leave one behind."""
        self._made.append(self._qualified(f"matchweight_{uuid.uuid4().hex}"))
        return self._made[-1]

    def keep(self, name: str) -> str:
        """Let this table outlast the `scratch` in which it was made."""
        self._lasting.add(name)
        return name

    def drop(self, *names: str) -> None:
        """Only tables that this engine made are ever dropped."""
        ours = [name for name in self._made if name in names]
        self._made[:] = [name for name in self._made if name not in names]
        _drop_all(self._drop, ours)

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """On the way out, by an error too, drop the tables that were made and not kept."""
        before = set(self._made)
        try:
            yield
        finally:
            self.drop(*set(self._made) - before - self._lasting)

    def count(self, relation: str) -> int:
        return int(self.fetch(f"select count(*) from {relation}", pa.int64())[0][0].as_py())

    def fetch(self, sql: str, *kinds: pa.DataType) -> pa.Table:
        schema = pa.schema([(f"c{at}", kind) for at, kind in enumerate(kinds)])
        return self.collect(sql, schema)

    def collect(self, sql: str, schema: pa.Schema) -> pa.Table:
        return pa.Table.from_batches(self.stream(sql, schema), schema)

    def refusal(self, what: str, remedy: str) -> MatchweightError:
        return MatchweightError(f"{self.title} cannot run {what}. {remedy}")

    def connect(self, edges: str) -> str:
        """A table of each `node` of these edges `a`, `b`, and the least node joined to it."""
        raise NotImplementedError

    @abstractmethod
    def check(
        self, settings: SettingsCreator, rules: Sequence[Rule], types: dict[str, pa.DataType]
    ) -> None:
        """Refuse by name, without touching the records, whatever this engine cannot run."""

    @abstractmethod
    def stream(self, sql: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]: ...

    @abstractmethod
    def upload(self, values: pa.Array, shares: pa.Array | None = None) -> str:
        """A temporary table of text `value` and, if they are given, its `share`."""

    @abstractmethod
    def save(self, table: RemoteTable, name: str) -> None:
        """Copy a table to a new one of the user's."""

    @abstractmethod
    def literal(self, text: str) -> str: ...

    @abstractmethod
    def draw(self, value: str, seed: int) -> str:
        """SQL for a number below `DRAWS` that depends only on the value and the seed."""

    @abstractmethod
    def _describe(self, table: Any) -> RemoteTable: ...

    @abstractmethod
    def _create(self, name: str, sql: str) -> None: ...

    def _qualified(self, name: str) -> str:
        return name


def _drop_all(drop: Callable[[str], object], names: list[str]) -> None:
    while names:
        name = names.pop()
        try:
            drop(name)
        except Exception as error:  # it must not hide the failure that led here
            warn(f"The temporary table {name} could not be dropped: {error}")

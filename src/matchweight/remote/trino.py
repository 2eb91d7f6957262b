"""The engine for Trino, on which Athena's is built."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from sqlglot import exp
from sqlglot.errors import SqlglotError

from matchweight.errors import MatchweightError
from matchweight.linkage.job import columns_used
from matchweight.model.rules import Rule
from matchweight.model.settings import SettingsCreator
from matchweight.model.weights import Scoring
from matchweight.plan.features import fit_types
from matchweight.plan.pairs import DRAWS, Blocked
from matchweight.remote import trino_types as types
from matchweight.remote.engine import RemoteEngine, RemoteTable, SqlColumn
from matchweight.sql.lowering import Query, double
from matchweight.sql.trino import TRINO, spelt_differently

# SQL takes far longer over a pair than the kernel does.
MAX_PAIRS = 1e11
FETCH_ROWS = 2**16


class TrinoAPI(RemoteEngine):
    """Takes the names of tables, and works where they are.

    `connection` is from `trino.dbapi.connect`. Temporary tables go in `schema` ("name" or
    "catalog.name"), which is by default the connection's.
    """

    title, text_type = "Trino", "varchar"
    longest_query = 1_000_000  # bytes

    def __init__(
        self, connection: Any, *, schema: str | None = None, max_pairs: float = MAX_PAIRS
    ) -> None:
        self._own_schema, cursor = self._opened(connection)
        if not (schema or self._own_schema):
            raise MatchweightError(f"Give {self.title} a schema for temporary tables.")
        self._schema = _parts(schema) if schema else [self._own_schema]
        self._run = partial(_run, self.title, self.longest_query, cursor)
        super().__init__(partial(self._drop_table, self._run), max_pairs)

    def check(
        self, settings: SettingsCreator, rules: Sequence[Rule], types: dict[str, pa.DataType]
    ) -> None:
        elsewhere = "or use Spark or one machine."
        if settings.cleaning_recipe:
            raise self.refusal("a cleaning_recipe", f"Clean the table first, {elsewhere}")
        if settings.max_identical_rows:
            raise self.refusal("max_identical_rows", f"Take it out of the model, {elsewhere}")
        for name in columns_used(settings.comparisons, rules):
            if types[name] == pa.json_():
                raise self.refusal(f"the nested column {name!r}", f"Flatten it, {elsewhere}")
        levels = [level for each in settings.comparisons for level in each.levels]
        conditions = [level.condition for level in levels] + [rule.condition for rule in rules]
        for condition in filter(None, conditions):
            if value := spelt_differently(fit_types(condition, types), types):
                raise self.refusal(f"{value} as text", f"Make the text a column, {elsewhere}")
        scoring = Scoring.of(settings.comparisons)
        sql = Query(TRINO, types, False).scored(scoring, Blocked(tuple(rules)), 0)
        _check_length(self.title, self.longest_query, sql)

    def stream(self, sql: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        names = [f"c{at}" for at in range(len(schema))]
        texts = ", ".join(map(types.sent, names, schema.types))
        for rows in self._run(f"select {texts} from ({sql}) t({', '.join(names)})"):
            columns = map(types.received, zip(*rows, strict=True), schema.types)
            yield pa.record_batch(list(columns), schema=schema)

    def upload(self, values: pa.Array, shares: pa.Array | None = None) -> str:
        name = self.create("select cast('' as varchar) as value, 0e0 as share where false")
        numbers = shares.to_pylist() if shares else [0] * len(values)
        rows, size = [], 0
        for at, (value, share) in enumerate(zip(values.to_pylist(), numbers, strict=True), 1):
            rows.append(f"({self.literal(value)}, {double(share)})")
            size += len(rows[-1].encode())
            if size > self.longest_query / 2 or at == len(values):
                list(self._run(f"insert into {name} values {','.join(rows)}"))
                rows, size = [], 0
        return name

    def save(self, table: RemoteTable, name: str) -> None:
        if self._columns(name):
            raise MatchweightError(f"The table {name} exists already. Choose another name.")
        values = ", ".join(f"{each.sql} as {_quoted(each.name)}" for each in table.fields)
        self._create(_quoted(*_parts(name)), f"select {values} from {table.relation}")

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def draw(self, value: str, seed: int) -> str:
        hashed = f"xxhash64(to_utf8(concat('{seed}:', cast({value} as varchar))))"
        return f"bitwise_and(from_big_endian_64({hashed}), {DRAWS - 1})"

    def _describe(self, table: Any) -> RemoteTable:
        if not isinstance(table, str):
            raise MatchweightError(
                f"{self.title} takes the name of a table or a view, not a {type(table).__name__}."
            )
        if not (columns := self._columns(table)):
            raise MatchweightError(f"{self.title} has no table {table!r}.")
        fields = [SqlColumn(name, *types.stored(_quoted(name), kind)) for _, name, kind in columns]
        return RemoteTable(self, _quoted(*_parts(table)), fields)

    def _columns(self, table: str) -> list[tuple[int, str, str]]:
        *place, name = _parts(table)
        *catalog, schema = place or [self._own_schema or ""]
        found = self.fetch(
            "select ordinal_position, column_name, data_type "
            f"from {_quoted(*catalog, 'information_schema', 'columns')} "
            f"where table_schema = {self.literal(schema)} and table_name = {self.literal(name)}",
            *(pa.int64(), types.TEXT, types.TEXT),
        )
        return sorted(zip(*found.to_pydict().values(), strict=True))

    def _create(self, name: str, sql: str) -> None:
        list(self._run(f"create table {name}{self._properties()} as {sql}"))

    def _properties(self) -> str:
        return ""

    def _qualified(self, name: str) -> str:
        return _quoted(*self._schema, name)

    @staticmethod
    def _opened(connection: Any) -> tuple[Any, Callable[[], Any]]:
        """The connection's schema, and how to get a cursor."""
        if not hasattr(connection, "schema"):
            raise MatchweightError("TrinoAPI takes a connection from trino.dbapi.connect.")
        return connection.schema, connection.cursor

    @staticmethod
    def _drop_table(run: Callable[[str], Iterator[Any]], name: str) -> None:
        list(run(f"drop table if exists {name}"))


def _run(title: str, longest: int, opened: Callable[[], Any], sql: str) -> Iterator[list[Any]]:
    """A statement's rows, some at a time. Closing the cursor cancels one that is interrupted."""
    _check_length(title, longest, sql)
    with opened() as cursor:
        try:
            cursor.execute(sql)
            while rows := cursor.fetchmany(FETCH_ROWS):
                yield rows
        except Exception as error:
            reason = getattr(error, "message", None) or error
            raise MatchweightError(f"{title} failed: {reason}") from error


def _check_length(title: str, longest: int, sql: str) -> None:
    if (size := len(sql.encode())) > longest:
        raise MatchweightError(
            f"{title} cannot run a query of {size:,} bytes: its limit is {longest:,}. Use fewer "
            "fuzzy levels or rules."
        )


def _parts(name: str) -> list[str]:
    try:
        return [part.name.lower() for part in exp.to_table(name, dialect="trino").parts]
    except SqlglotError:
        raise MatchweightError(
            f'{name!r} is not a name such as schema.table. Put odd parts in "double quotes".'
        ) from None


def _quoted(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)

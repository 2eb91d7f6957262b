"""Remote input tables as one table of records, each with a key that sorts as on one machine."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa

from matchweight.errors import MatchweightError
from matchweight.model.settings import SettingsCreator
from matchweight.plan.pairs import DEFAULT_SEED, DRAWS
from matchweight.remote.engine import (
    RemoteEngine,
    RemoteTable,
    SqlColumn,
    numbered_columns,
    select_list,
)
from matchweight.tables.arrays import TEXT
from matchweight.tables.stacking import free_name


class RemoteRecords:
    """Until `load`, only the tables' columns have been looked at."""

    table: RemoteTable
    sizes: dict[str, int]

    def __init__(
        self, engine: RemoteEngine, tables: Sequence[RemoteTable], settings: SettingsCreator
    ) -> None:
        self.engine = engine
        self.names = [table.name or f"table_{at}" for at, table in enumerate(tables)]
        if len(set(self.names)) < len(tables):
            raise MatchweightError(
                f"Each table needs a name of its own, but they are {self.names}."
            )
        self._relations = [table.relation for table in tables]
        self._faults: dict[str, str] = {}
        found = _aligned([_mapped(table, settings) for table in tables])
        self._columns = {name: self._stacked(name, fields) for name, fields in found.items()}
        spelling = {name.casefold(): name for name in reversed(found)}
        wanted = settings.unique_id_column_name
        self.id_column = wanted if wanted in found else spelling.get(wanted.casefold(), wanted)
        self.generated_ids = self.id_column not in found
        if None in found.get(self.id_column, []):
            self.require([self.id_column])
        self.source_column = None
        if len(tables) > 1 or settings.link_type != "dedupe_only":
            self.source_column = settings.source_dataset_column_name
            self._name_sources(self.source_column, found, settings.link_type == "link_only")
        made = [(self.id_column, TEXT)] * self.generated_ids
        self.schema = pa.schema(made + [(name, kind) for name, (kind, _) in self._columns.items()])

    def __len__(self) -> int:
        return sum(self.sizes.values())

    @property
    def key_columns(self) -> list[str]:
        return [self.source_column, self.id_column] if self.source_column else [self.id_column]

    def require(self, columns: Iterable[str]) -> None:
        for name in columns:
            if name in self._faults:
                raise MatchweightError(self._faults[name])

    def key(self, table: RemoteTable, suffix: str = "", alias: str = "") -> str:
        """SQL for the key of the record that a table's id and source name."""
        *source, own = (alias + table.field(name + suffix).sql for name in self.key_columns)
        return f"concat({source[0]}, chr(1), {self._text(own)})" if source else own

    @property
    def key_type(self) -> pa.DataType:
        return TEXT if self.source_column else self.schema.field(self.id_column).type

    def label(self, key: str) -> str:
        """SQL for a key as results show it."""
        return f"replace({key}, chr(1), '-__-')" if self.source_column else key

    def sample(self, rows: int) -> pa.Table:
        """About so many of the records, drawn by their keys."""
        least = int(DRAWS * min(rows / max(len(self), 1), 1))
        draw = self.engine.draw(self.key(self.table), DEFAULT_SEED)
        return self.table.fetch(f"where {draw} < {least}")

    def load(self) -> None:
        """Copy the records, so that every step sees the same ones, and check their keys."""
        columns = self._columns.values()
        sql = "\nunion all\n".join(
            f"select {select_list(values[at] for _, values in columns)} from {relation}"
            for at, relation in enumerate(self._relations)
        )
        name = self.engine.create(self._with_ids(sql) if self.generated_ids else sql)
        self.table = RemoteTable(self.engine, name, numbered_columns(self.schema))
        own = self.table.field(self.id_column).sql
        source = self.table.field(self.source_column).sql if self.source_column else "'table_0'"
        counts = self.engine.fetch(
            f"select name, count(*), count_if(trim({self._text('id')}) <> ''), count(distinct id) "
            f"from (select {source} as name, {own} as id from {name}) group by name",
            TEXT,
            *[pa.int64()] * 3,
        )
        self.sizes = {}
        for origin, rows, filled, distinct in zip(*counts.to_pydict().values(), strict=True):
            if origin is None:
                raise MatchweightError(f"{self.source_column!r} is empty in some rows. Fill it in.")
            if filled < rows:
                raise MatchweightError(
                    f"{self.id_column!r} is empty in {rows - filled:,} rows. Fill them in, or "
                    "drop the column to have ids generated."
                )
            if distinct < rows:
                self._refuse_repeats(own)
            self.sizes[origin] = rows

    def _refuse_repeats(self, own: str) -> None:
        repeats = self.engine.fetch(
            f"select min({own}) from {self.table.relation} group by {self.key(self.table)} "
            "having count(*) > 1 order by 1 limit 3",
            self.table.field(self.id_column).kind,
        )
        raise MatchweightError(
            f"{self.id_column!r} repeats within a table, as with {repeats[0].to_pylist()}. Give "
            "each row an id of its own, or drop the column to have ids generated."
        )

    def _with_ids(self, sql: str) -> str:
        """A hash of the row's content, and its number among the rows with that hash."""
        fields = numbered_columns(list(self.schema)[1:])
        texts = [
            f"coalesce({self._text(each.sql)}, '')"
            for each in fields
            if not (pa.types.is_nested(each.kind) or each.kind in (pa.json_(), pa.binary()))
        ]
        content = self.engine.draw(f"concat_ws(chr(1), {', '.join(['chr(1)', *texts])})", 0)
        number = self._text("row_number() over (partition by content order by content)")
        values = [f"concat({self._text('content')}, '-', {number})", *(f.sql for f in fields)]
        return f"select {select_list(values)} from (select *, {content} as content from ({sql}))"

    def _text(self, value: str) -> str:
        return f"cast({value} as {self.engine.text_type})"

    def _stacked(self, name: str, fields: list[SqlColumn | None]) -> tuple[pa.DataType, list[str]]:
        """A column's one type, and SQL for it in each table."""
        kinds = {source: each.kind for source, each in zip(self.names, fields, strict=True) if each}
        if lacking := [source for source in self.names if source not in kinds]:
            self._faults[name] = (
                f"{lacking[0]!r} has no column {name!r}. If it has another name there, give "
                f"--map THAT_NAME={name} (rename= when you register the table)."
            )
        values = [each.sql if each else "null" for each in fields]
        if len(distinct := set(kinds.values())) == 1:
            return distinct.pop(), values
        for kind, spelt, fits in [
            (pa.int64(), "bigint", pa.types.is_integer),
            (pa.float64(), "double", lambda k: pa.types.is_integer(k) or pa.types.is_floating(k)),
        ]:
            if all(map(fits, distinct)):
                return kind, [f"cast({value} as {spelt})" for value in values]
        each = " and ".join(f"{kind} in {source!r}" for source, kind in kinds.items())
        self._faults[name] = (
            f"The column {name!r} is {each.replace(str(TEXT), 'text')}. Convert them to one type."
        )
        if any(map(pa.types.is_nested, distinct)):
            self.require([name])
        return TEXT, [*map(self._text, values)]

    def _name_sources(
        self, name: str, found: dict[str, list[SqlColumn | None]], several: bool
    ) -> None:
        """Tables may name their sources in a column."""
        if None not in found.get(name, [None]):
            self._columns[name] = TEXT, [*map(self._text, self._columns[name][1])]
            return
        if several and len(self.names) == 1:
            raise MatchweightError(
                f"link_only needs two or more tables, or one with a {name!r} column."
            )
        self._columns = dict(zip(freed(self._columns, name), self._columns.values(), strict=True))
        self._columns[name] = TEXT, [self._text(self.engine.literal(each)) for each in self.names]


def freed(names: Iterable[str], *ours: str) -> list[str]:
    """The names, with any that is one of ours changed to make way."""
    table = pa.table({name: pa.nulls(0) for name in names})
    for name in ours:
        table = free_name(table, name)
    return list(table.column_names)


def _mapped(table: RemoteTable, settings: SettingsCreator) -> list[SqlColumn]:
    wanted = {old: new for old, new in settings.column_mapping.items() if new not in table.columns}
    return [replace(each, name=wanted.get(each.name, each.name)) for each in table.fields]


def _aligned(tables: list[list[SqlColumn]]) -> dict[str, list[SqlColumn | None]]:
    """Each column in each table. Between tables, names that differ only in case are one."""
    spellings: dict[str, str] = {}
    found: dict[str, list[SqlColumn | None]] = {}
    for at, fields in enumerate(tables):
        folded = [each.name.casefold() for each in fields]
        for each, key in zip(fields, folded, strict=True):
            name = spellings.setdefault(key, each.name) if folded.count(key) == 1 else each.name
            if found.setdefault(name, [None] * len(tables))[at]:
                raise MatchweightError(f"Two columns are called {name!r}. Rename one of them.")
            found[name][at] = each
    return found

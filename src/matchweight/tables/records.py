"""The input tables as one list of records, numbered in the order of their keys."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.errors import MatchweightError
from matchweight.kernel.compiling import Longs, Rows, Words
from matchweight.kernel.hashing import hash_strings
from matchweight.tables.arrays import (
    as_text,
    from_numpy,
    is_list,
    string_buffers,
    tidy,
    to_numpy,
    whole,
)
from matchweight.tables.stacking import free_name, stack

MAX_ROWS = 2**31 - 1


@dataclass(frozen=True)
class Source:
    """An input table, and what it is called in results."""

    table: pa.Table
    name: str | None = None


class Records:
    """A record's key is its source and its id. Its row is its place among the sorted keys.

    Working in that order makes every result independent of the order of the input.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        id_column: str,
        source_column: str,
        linking: bool,
    ) -> None:
        names = [source.name or f"table_{index}" for index, source in enumerate(sources)]
        if len(set(names)) < len(names):
            raise MatchweightError(f"Each table needs a name of its own, but they are {names}.")
        spelt = (name for each in sources for name in each.table.column_names)
        alike = [name for name in spelt if name.casefold() == id_column.casefold()]
        self.id_column = id_column if id_column in alike or not alike else alike[0]
        self.generated_ids = not alike
        tables = {name: source.table for name, source in zip(names, sources, strict=True)}
        self.table, self._faults = stack(tables, [self.id_column])
        if len(self.table) > MAX_ROWS:
            raise MatchweightError(f"One machine takes at most {MAX_ROWS:,} records.")
        origin = np.repeat(np.arange(len(names)), [len(table) for table in tables.values()])
        self._contiguous: dict[str, pa.Array] = {}
        self._content: Words | None = None
        if self.generated_ids:
            self._content = hash_rows(self.table.columns, len(self.table))
            self._put(self.id_column, self._generated_ids(origin, len(names)), 0)
        else:
            self.require([self.id_column])
        self.source_column = source_column if linking or len(names) > 1 else None
        self.sources, source_codes = self._find_sources(names, origin)
        self.source_ends: Longs = np.cumsum(np.bincount(source_codes, minlength=len(self.sources)))
        self.order = self._sort(source_codes)
        self.given = self.table
        self.table_sizes = {name: len(table) for name, table in tables.items()}

    def __len__(self) -> int:
        return len(self.table)

    @property
    def key_columns(self) -> list[str]:
        return [self.source_column, self.id_column] if self.source_column else [self.id_column]

    @property
    def types(self) -> dict[str, pa.DataType]:
        return {field.name: field.type for field in self.table.schema}

    @property
    def unshared(self) -> list[str]:
        """The columns that some table lacks."""
        return [name for name, fault in self._faults.items() if fault.lacking]

    def with_columns(self, derived: pa.Table) -> "Records":
        """The same records with more columns to compare. `given` stays as the input was."""
        wider = copy(self)
        wider.table = pa.table(
            [*self.given.columns, *derived.columns],
            [*self.given.column_names, *derived.column_names],
        )
        wider._contiguous = {}
        return wider

    def require(self, columns: Iterable[str]) -> None:
        for name in columns:
            if name in self._faults:
                raise MatchweightError(self._faults[name].message)

    def column(self, name: str) -> pa.Array:
        """A column's values as given, by row."""
        values = self._whole(name)
        return values if self.order is None else values.take(from_numpy(self.order))

    def chunks(self, name: str) -> pa.Array | pa.ChunkedArray:
        """As `column`, without making and keeping a contiguous copy."""
        return (
            self.table[name]
            if self.order is None
            else self.table[name].take(from_numpy(self.order))
        )

    def take(self, name: str, rows: Rows) -> pa.Array:
        places = rows if self.order is None else self.order.take(rows)
        return self._whole(name).take(from_numpy(places))

    def in_input_order(self, by_row: Any) -> Any:
        if self.order is None:
            return by_row
        restored = np.empty_like(by_row)
        restored[self.order] = by_row
        return restored

    @cached_property
    def source_codes(self) -> Longs:
        return np.repeat(np.arange(len(self.sources)), np.diff(self.source_ends, prepend=0))

    @cached_property
    def hashes(self) -> Words:
        """What samples are drawn by: a record's key, or its content if its id was generated."""
        if self._content is None:
            return hash_rows([self.column(name) for name in self.key_columns], len(self))
        content = self._content if self.order is None else self._content[self.order]
        # Identical rows are interchangeable, so they can be told apart by their place in the run.
        rows = np.arange(len(self))
        starts = np.where(np.diff(content, prepend=content[:1] + np.uint64(1)) != 0, rows, 0)
        return content + (rows - np.maximum.accumulate(starts)).astype(np.uint64)

    @cached_property
    def labels(self) -> pa.Array:
        """Each record's key as one value."""
        ids = self.column(self.id_column)
        return label_keys(self.column(self.source_column), ids) if self.source_column else ids

    def rows_of(self, ids: Any, sources: Any = None) -> Rows:
        """The rows with these keys. Without sources, an id must fit exactly one record."""
        if sources is not None and self.source_column:
            wanted, known = label_keys(sources, ids), self.labels
        else:
            wanted, known = as_text(ids), as_text(self.column(self.id_column))
            if len(self.sources) > 1:
                fitting = known.filter(pc.is_in(known, wanted)).value_counts()
                shared = fitting.field(0).filter(pc.greater(fitting.field(1), 1))
                if len(shared):
                    raise MatchweightError(
                        f"The ids {shared[:3].to_pylist()} are in more than one table. Say which "
                        f"with {self.source_column}_l and {self.source_column}_r columns."
                    )
        rows = pc.index_in(wanted, known)
        if rows.null_count:
            unknown = wanted.filter(rows.is_null())[:3].to_pylist()
            raise MatchweightError(f"{rows.null_count:,} ids are in no table, such as {unknown}.")
        return to_numpy(rows).astype(np.uint32)

    def _whole(self, name: str) -> pa.Array:
        if name not in self._contiguous:
            self._contiguous[name] = whole(self.table[name])
        return self._contiguous[name]

    def _generated_ids(self, origin: Longs, tables: int) -> pa.Array:
        assert self._content is not None
        return pa.concat_arrays([generate_ids(self._content[origin == at]) for at in range(tables)])

    def _put(self, name: str, values: pa.Array, position: int) -> None:
        self.table = free_name(self.table, name).add_column(position, name, values)

    def _find_sources(self, names: list[str], origin: Longs) -> tuple[list[str], Longs]:
        """The sources in order of name, and each record's. Tables may name them in a column."""
        if self.source_column is None:
            return names, origin
        if self.source_column in self.table.column_names and self.source_column not in self._faults:
            stated = tidy(as_text(self.table[self.source_column]))
            if len(names) == 1 and stated.null_count:
                raise MatchweightError(f"{self.source_column!r} is empty in some rows. Fill it in.")
            if len(self) and not stated.null_count:
                found = stated.unique().sort()
                codes = to_numpy(pc.index_in(stated, found)).astype(np.int64)
                if len(np.unique(codes * len(names) + origin)) == len(found):
                    return found.to_pylist(), codes
        by_name = sorted(names)
        labels = pa.array(names, pa.large_string()).take(from_numpy(origin))
        self._put(self.source_column, labels, self.table.num_columns)
        return by_name, np.array([by_name.index(name) for name in names])[origin]

    def _sort(self, source_codes: Longs) -> Longs | None:
        """Each row's place in the input, or None if the input is in order already."""
        if self._content is not None:
            return np.lexsort((self._content, source_codes))
        ids = tidy(whole(self.table[self.id_column]))
        if ids.null_count and len(ids):
            lines = (pc.indices_nonzero(ids.is_null())[:3].to_numpy() + 1).tolist()
            raise MatchweightError(
                f"{self.id_column!r} is empty in {ids.null_count:,} rows, such as rows {lines}. "
                "Fill them in, or drop the column to have ids generated."
            )
        if len(ids) < 2 or (not self.source_column and pc.all(pc.less(ids[:-1], ids[1:])).as_py()):
            return None
        # Between tables Splink orders ids as text, which decides the left record of a pair.
        keys = pa.table(
            {"source": from_numpy(source_codes), "id": as_text(ids) if self.source_column else ids}
        )
        order = pc.sort_indices(keys, [("source", "ascending"), ("id", "ascending")])
        source, ids = (values.take(order) for values in keys.columns)
        repeats = pc.and_(pc.equal(ids[:-1], ids[1:]), pc.equal(source[:-1], source[1:]))
        if pc.any(repeats).as_py():
            raise MatchweightError(
                f"{self.id_column!r} repeats within a table, as with "
                f"{ids[1:].filter(repeats).unique()[:3].to_pylist()}. Give each row an id of its "
                "own, or drop the column to have ids generated."
            )
        return to_numpy(order).astype(np.int64)


def hash_rows(columns: Sequence[Any], count: int) -> Words:
    """Of each row's values as text, so that 7 and "7" agree. A null is as empty text."""
    hashes = np.zeros(count, np.uint64)
    for values in columns:
        hashes = _continue_hashes(whole(values), hashes)
    return hashes


def _continue_hashes(values: pa.Array, hashes: Words) -> Words:
    kind = values.type
    if pa.types.is_struct(kind):
        for field in values.flatten():
            hashes = _continue_hashes(field, hashes)
        return hashes
    if pa.types.is_map(kind):
        values = values.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    if is_list(values.type):
        sizes = to_numpy(pc.list_value_length(values)).astype(np.int64)
        owners = np.repeat(np.arange(len(values)), sizes)
        positions = np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]
        sums = np.zeros(len(values), np.uint64)
        np.add.at(sums, owners, _continue_hashes(values.flatten(), positions.astype(np.uint64)))
        values = from_numpy(sums)
    if "binary" in str(values.type):
        text = values.cast(pa.large_binary()).fill_null(b"")
    else:
        text = as_text(values)
    return hash_strings(*string_buffers(text), hashes)


def label_keys(sources: Any, ids: Any) -> pa.Array:
    joint = pa.scalar("-__-", pa.large_string())
    return pc.binary_join_element_wise(as_text(sources), as_text(ids), joint)


def generate_ids(content: Words) -> pa.Array:
    """A hash of all these rows and then each one's number, so that other rows get other ids."""
    numbers = np.arange(1, len(content) + 1, dtype=np.uint64)
    digest = f"{int((content * (2 * numbers + 1)).sum()):016x}"[:10]
    return pc.utf8_replace_slice(as_text(from_numpy(numbers)), 0, 0, f"{digest}-")

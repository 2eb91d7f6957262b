"""Records made ready for the kernel. Each feature is computed once, on distinct values."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
from sqlglot import exp

from matchweight.engines.local.columns import Column, Strings
from matchweight.engines.local.database import Database
from matchweight.engines.local.terms import Terms
from matchweight.kernel.compiling import Bools, Longs
from matchweight.model.expressions import renamed
from matchweight.model.frequencies import Frequencies, terms_name
from matchweight.plan.features import Feature
from matchweight.sql.dialects import DUCKDB
from matchweight.tables.arrays import from_numpy, tidy
from matchweight.threads import Memo


class Batch:
    def __init__(self, read: Callable[[str], pa.Array], rows: int, database: Database) -> None:
        self._read, self.rows, self.database = read, rows, database
        self.memo = Memo()
        self.active: Bools | None = None  # the rows that are paired and counted, if not all
        self.frequencies: dict[str, Frequencies] = {}  # to use in place of the records' own

    def column(self, feature: Feature | str) -> Column:
        """A feature's values, or those of the input column with this name."""
        if isinstance(feature, str):
            return self.memo(feature, partial(self._encode, feature))
        if feature.is_column:
            return self.column(feature.columns[0])
        return self.memo(feature, partial(self._derive, feature))

    def key(self, feature: Feature) -> Column:
        """The feature with equal codes for equal values, even if they are arrays."""
        found = self.column(feature)
        if pa.types.is_nested(found.values.type):
            return self.column(Feature.of(exp.cast(feature.tree, "text")))
        return found

    def strings(self, values: Column) -> Strings:
        return self.memo(("strings", values), values.strings)

    def terms(self, feature: Feature, kind: str) -> Terms:
        given, column = self.frequencies.get(terms_name(kind, feature.tree)), self.column(feature)
        return self.memo(
            (kind, feature, id(given)), lambda: Terms(column, self.counts(column), kind, given)
        )

    def counts(self, column: Column) -> Longs:
        """How many of the active rows hold each value."""
        codes = column.codes if self.active is None else column.codes[self.active]
        return self.memo(
            ("counts", column), lambda: np.bincount(codes + 1, minlength=len(column.values) + 1)[1:]
        )

    def exploded(self, arrays: tuple[str, ...]) -> tuple[Longs, "Batch"]:
        """A row for each combination of the arrays' elements, and the row that each came from."""
        if not arrays:
            return np.arange(self.rows), self
        origins, wider = self.exploded(arrays[:-1])
        name = arrays[-1]
        if not len(wider.column(name).values):
            return origins, wider
        owners, elements = wider.column(name).elements

        def read(wanted: str) -> pa.Array:
            if wanted == name:
                return elements.take()
            return wider.column(wanted).take().take(from_numpy(owners))

        return origins[owners], Batch(read, len(owners), self.database)

    def _encode(self, name: str) -> Column:
        found = Column.encode(self._read(name))
        tidied = tidy(found.values)
        unchanged = tidied is found.values or not len(tidied)
        return found if unchanged else found.replaced(tidied)

    def _derive(self, feature: Feature) -> Column:
        inputs = [self.column(name) for name in feature.columns]
        if len(inputs) > 1:
            return Column.encode(self.evaluate(feature, [each.take() for each in inputs]))
        values = inputs[0].values
        with_null = pa.concat_arrays([values, pa.nulls(1, values.type)])
        return inputs[0].replaced(self.evaluate(feature, [with_null]))

    def evaluate(self, feature: Feature, inputs: list[pa.Array]) -> pa.Array:
        # DuckDB ignores letter case in names, so it is given names of ours.
        names = {name: f"column_{index}" for index, name in enumerate(feature.columns)}
        sql = DUCKDB.sql(renamed(feature.tree, names))
        table = pa.table([untyped_if_null(values) for values in inputs], list(names.values()))
        return self.database.evaluate([sql], table, f"An expression on {', '.join(names)}")[0]


def untyped_if_null(values: pa.Array) -> pa.Array:
    """A column with no values fits any function, whatever type it happened to be given."""
    return pa.nulls(len(values)) if values.null_count == len(values) else values

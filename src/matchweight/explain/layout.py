"""Records as people see them: the input columns behind each comparison, raw and cleaned."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matchweight.cleaning.recipe import made_from
from matchweight.linkage.job import Job
from matchweight.model.comparisons import Comparison
from matchweight.model.expressions import columns_of
from matchweight.tables.arrays import as_text
from matchweight.tables.naming import RecordNames
from matchweight.tables.records import Records


class ShownColumn(NamedTuple):
    """An input column, and the column made from it that the model reads."""

    column: str
    compared: str


class Value(NamedTuple):
    raw: str | None
    cleaned: str | None


class Layout(RecordNames):
    """`behind` lists each comparison's `fields` by position. Uncompared columns come last.

    Columns that the user ignored are not shown at all.
    """

    def __init__(self, job: Job) -> None:
        super().__init__(job.records)
        self.records = records = job.records
        hidden = {*records.key_columns, *job.settings.ignored_columns}
        self.inputs = [name for name in records.given.column_names if name not in hidden]
        self.origins = origins = made_from(job.settings)
        behind = [
            [ShownColumn(origins.get(name, name), name) for name in _subject(comparison)]
            for comparison in job.settings.comparisons
        ]
        compared = list(dict.fromkeys(field for fields in behind for field in fields))
        shown = {field.column for field in compared}
        self.fields = compared + [
            ShownColumn(name, name) for name in self.inputs if name not in shown
        ]
        self.behind = [[compared.index(field) for field in fields] for fields in behind]

    def values(
        self, rows: Sequence[int], records: Records | None = None
    ) -> list[tuple[Value, ...]]:
        """For each of these rows, a value for each field. Other `records` need our columns."""
        take = (self.records if records is None else records).take
        wanted = np.array(rows, np.uint32)
        texts = {
            name: [each or None for each in as_text(take(name, wanted)).tolist()]
            for name in {name for field in self.fields for name in field}
        }
        columns = [map(Value, texts[raw], texts[compared]) for raw, compared in self.fields]
        return list(zip(*columns, strict=True)) if columns else [() for _ in rows]


def _subject(comparison: Comparison) -> Sequence[str]:
    """The columns that a comparison is about. Its looser levels may glance at others."""
    first = comparison.levels[0]
    return (
        columns_of(first.condition)
        if first.is_null_level and first.condition
        else comparison.columns
    )

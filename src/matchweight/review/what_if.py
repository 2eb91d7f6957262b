"""Two records with some values changed, cleaned and weighed as the run would have."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from matchweight.errors import MatchweightError, check_names
from matchweight.evaluation.pairs import compared
from matchweight.explain.layout import Layout, Value
from matchweight.explain.waterfall import Waterfall, waterfalls
from matchweight.linkage.job import Job
from matchweight.linkage.outside import every_pair_job
from matchweight.tables.arrays import LIST_SEPARATOR, is_list

Edits = Mapping[str, str]


def what_if(
    job: Job, layout: Layout, rows: Sequence[int], edits: Sequence[Edits]
) -> tuple[Waterfall, list[tuple[Value, ...]]]:
    """`edits` gives each record's new text by input column. Nothing is kept."""
    own = job.settings.source_recipes
    tables = [_table_of(job, row) for row in rows]
    recipes = {f"table_{side}": own[name] for side, name in enumerate(tables) if name in own}
    settings = replace(
        job.settings, source_recipes=recipes, column_mapping={}, duplicate_free_datasets=[]
    )
    left, right = (_edited(layout, row, each) for row, each in zip(rows, edits, strict=True))
    pair = every_pair_job(replace(job, settings=settings), left, right)
    (fall,) = waterfalls(pair, compared(pair, np.array([0]), np.array([1])))
    return fall, layout.values([0, 1], pair.records)


def _table_of(job: Job, row: int) -> str:
    order, sizes = job.records.order, job.records.table_sizes
    place = row if order is None else order[row]
    return list(sizes)[int(np.searchsorted(np.cumsum([*sizes.values()]), place, "right"))]


def _edited(layout: Layout, row: int, edits: Edits) -> pa.Table:
    check_names(edits, layout.inputs, "column")
    records = layout.records
    names = [name for name in records.given.column_names if name not in records.key_columns]
    columns = {name: records.take(name, np.array([row], np.uint32)) for name in names}
    for name, text in edits.items():
        kind = pa.large_string() if pa.types.is_null(columns[name].type) else columns[name].type
        typed = [each.strip() for each in text.split(LIST_SEPARATOR[0])] if is_list(kind) else text
        try:
            columns[name] = pa.array([typed if text.strip() else None]).cast(kind)
        except pa.ArrowException:
            raise MatchweightError(
                f"{name} holds values of type {kind}, unlike {text!r}."
            ) from None
    return pa.table(columns)

"""Charts of tables before any model: how full their columns are, and of what."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from matchweight.engines.local.batch import Batch
from matchweight.engines.local.database import Database
from matchweight.errors import MatchweightError, find_column
from matchweight.linkage.job import sources_of
from matchweight.model.binding import bind_value
from matchweight.model.column_expression import ColumnExpression
from matchweight.plan.features import Feature, fit_types
from matchweight.tables.arrays import as_text, from_numpy, plain, tidy, whole
from matchweight.tables.stacking import stack
from matchweight.threads import available_threads

if TYPE_CHECKING:
    from matchweight.charts.style import Chart

LONGEST_VALUE = 200


def completeness_chart(
    table_or_tables: Any,
    cols: Sequence[str] | None = None,
    table_names_for_chart: Sequence[str] | None = None,
) -> "Chart":
    """The share of each table's rows that have a value in each column."""
    from matchweight.charts import data

    sources, _ = sources_of(table_or_tables, None)
    names = table_names_for_chart or [s.name or f"table_{at}" for at, s in enumerate(sources)]
    if not len(names) == len(set(names)) == len(sources):
        raise MatchweightError(f"Give each of the {len(sources)} tables a name of its own.")
    known = list(dict.fromkeys(name for each in sources for name in each.table.column_names))
    return data.completeness_chart(
        {
            "table": name,
            "column": column,
            "filled": _filled(source.table, column),
            "rows": len(source.table),
        }
        for column in ([find_column(each, known) for each in _listed(cols)] or known)
        for name, source in zip(names, sources, strict=True)
    )


def profile_columns(
    table_or_tables: Any,
    column_expressions: Sequence[str | ColumnExpression] | None = None,
    top_n: int = 10,
    bottom_n: int = 10,
) -> "Chart":
    """The commonest and rarest values of each column, or of expressions over the columns."""
    from matchweight.charts import data

    sources, _ = sources_of(table_or_tables, None)
    table, _ = stack({s.name or f"table_{at}": s.table for at, s in enumerate(sources)}, [])
    columns = {}
    for given in _listed(column_expressions) or table.column_names:
        name = given.text if isinstance(given, ColumnExpression) else given
        values = tidy(as_text(tidy(_evaluated(table, name))))
        counted = pc.value_counts(values.drop_null().cast(pa.large_string()))
        ranked = pa.Table.from_struct_array(counted).sort_by(
            [("counts", "descending"), ("values", "ascending")]
        )
        top, bottom = (
            [(row["values"][:LONGEST_VALUE], row["counts"]) for row in part.to_pylist()]
            for part in (ranked[:top_n], ranked[max(top_n, len(ranked) - bottom_n) :])
        )
        about = f"{len(ranked):,} distinct; {values.null_count:,} of {len(values):,} rows missing"
        columns[name] = about, top, bottom
    return data.profile_chart(columns)


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | ColumnExpression) else list(given or ())


def _filled(table: pa.Table, column: str) -> int:
    if column not in table.column_names:
        return 0
    return int(len(table) - tidy(whole(plain(table[column]))).null_count)


def _evaluated(table: pa.Table, name: str) -> pa.Array:
    """A column, or an expression as the engine would work it out for a model."""
    tree = fit_types(bind_value(name, table.column_names), {f.name: f.type for f in table.schema})
    if isinstance(tree, exp.Column):
        return whole(table[tree.name])
    batch = Batch(lambda name: whole(table[name]), len(table), Database(available_threads()))
    found = batch.key(Feature.of(tree))
    return found.values.take(from_numpy(found.codes, found.codes >= 0))

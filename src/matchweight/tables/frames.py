"""Any table that a user may hand over, as Arrow."""

import os
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from matchweight.errors import MatchweightError, warn
from matchweight.tables.files import read_table, without_index


def to_arrow(table: Any) -> pa.Table:
    """A path, a list of records, or anything with the Arrow stream interface, as one table."""
    if isinstance(table, pa.Table):
        return without_index(table)
    try:
        if isinstance(table, str | os.PathLike):
            return _read_path(table)
        if isinstance(table, list):
            return _from_records(table)
        if type(table).__module__.startswith("pandas") and hasattr(table, "columns"):
            # An index with a name is a column, such as an id, even if it only counts the rows.
            is_named = any(name is not None for name in table.index.names)
            return without_index(pa.Table.from_pandas(table, preserve_index=is_named))
        if isinstance(table, dict) or hasattr(table, "__arrow_c_stream__"):
            return without_index(pa.table(table))
    except (pa.ArrowException, OSError, OverflowError, TypeError) as error:
        raise MatchweightError(f"The table could not be read: {error}") from error
    raise MatchweightError(
        f"A {type(table).__name__} is not a table. Give a pandas, Polars, Arrow or DuckDB table, "
        "or the path of a file."
    )


def _from_records(records: list[Any]) -> pa.Table:
    for kind in dict.fromkeys(map(type, records)):
        if not issubclass(kind, Mapping):
            raise MatchweightError(
                f"A list of {kind.__name__} is not a table. Give a list of dictionaries, one for "
                "each row, or name the column: {'name': values}."
            )
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: [record.get(name) for record in records] for name in names}
    return pa.table({k: pa.array(v, from_pandas=True) for k, v in columns.items()})


def _read_path(path: str | os.PathLike[str]) -> pa.Table:
    table, reading = read_table(path)
    for file in reading.files:
        if file.doubts:
            warn(f"{file}\n  In Python, read_table takes these options.")
    return table

"""Read any supported file or glob into Arrow."""

import glob
import os
import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import pyarrow as pa

from matchweight.errors import MatchweightError
from matchweight.tables.reading import FileReading, Reading, ReadOptions

PARQUET = (".parquet", ".pq")
_WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON = (".jsonl", ".ndjson", ".json")


def read_table(
    path: str | os.PathLike[str], options: ReadOptions | None = None
) -> tuple[pa.Table, Reading]:
    """The table in a file, or in the files of a glob, and how it was read."""
    tables: list[pa.Table] = []
    readings = []
    for file in _expand(Path(path).expanduser()):
        try:
            table, reading = _read_file(file, options or ReadOptions())
        except (MatchweightError, pa.ArrowException, OSError) as error:
            reason = getattr(error, "strerror", None) or error
            raise MatchweightError(f"Cannot read {file}. {reason}") from error
        if tables:
            table, reading = _align(table, reading, tables[0].column_names)
        tables.append(table)
        readings.append(reading)
    try:
        return pa.concat_tables(tables, promote_options="permissive"), Reading(tuple(readings))
    except pa.ArrowException as error:
        raise MatchweightError(f"The files of {path} differ in their types. {error}") from error


def without_index(table: pa.Table) -> pa.Table:
    """Less what pandas makes of an index with no name, which holds only the labels of its rows."""
    labels = [name for name in table.column_names if re.fullmatch(r"__index_level_\d+__", name)]
    return table.drop_columns(labels).replace_schema_metadata() if labels else table


def _expand(path: Path) -> list[Path]:
    if path.exists():
        return [path]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
    if not matches:
        closest = get_close_matches(path.name, glob.glob("*", root_dir=path.parent), n=1)  # noqa: PTH207
        hint = f" Did you mean {path.with_name(closest[0])}?" if closest else ""
        raise MatchweightError(f"There is no file {path}.{hint}")
    return [Path(match) for match in matches]


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_file(path: Path, options: ReadOptions) -> tuple[pa.Table, FileReading]:
    # Each format's library loads only when a file needs it.
    suffix = format_suffix(path)
    if suffix in PARQUET or path.is_dir():
        import pyarrow.parquet as pq

        table = without_index(pq.read_table(path))
        return table, FileReading(str(path), "Parquet", table.num_rows)
    if suffix in _WORKBOOK:
        from matchweight.tables.workbook import read_workbook

        return read_workbook(path, options)
    if suffix in _JSON:
        from matchweight.tables.json_lines import read_json_lines

        return read_json_lines(path, options)
    from matchweight.tables.delimited import read_delimited

    return read_delimited(path, options)


def _align(table: pa.Table, reading: FileReading, first: list[str]) -> tuple[pa.Table, FileReading]:
    """Spell a later file's columns as the first file does, and say if they are not the same."""
    spelling = {name.casefold(): name for name in first if name not in table.column_names}
    names = [spelling.pop(name.casefold(), name) for name in table.column_names]
    if unshared := sorted(set(names) ^ set(first)):
        doubt = f"It does not share {unshared} with the first file; the gaps are null."
        reading = replace(reading, doubts=(*reading.doubts, doubt))
    return table.rename_columns(names), reading

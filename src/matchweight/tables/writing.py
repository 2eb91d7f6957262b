"""Writing batches of rows as Parquet or delimited text.

A file appears whole or not at all. Records are personal data, so only its owner can read it.
"""

import codecs
import os
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from matchweight.atomic import check_target, replacing
from matchweight.errors import MatchweightError
from matchweight.tables.files import PARQUET, format_suffix
from matchweight.tables.formulas import neutralised, warn_of_formulas
from matchweight.tables.text import as_text

_SEPARATORS = {".csv": ",", ".tsv": "\t"}

Batches = Iterable[pa.RecordBatch]


def write_table(
    table: pa.Table,
    path: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    for_spreadsheets: bool = False,
) -> None:
    """Write CSV, TSV or Parquet, by the name's ending.

    `for_spreadsheets` marks a text file as UTF-8, which Excel needs, and neutralises formulas.
    """
    target = Path(path)
    check_table_target(target, overwrite=overwrite)
    if target.suffix.lower() in PARQUET:
        write_parquet(table.schema, table.to_batches(), target, overwrite)
    else:
        count = write_delimited(
            table.schema, table.to_batches(), target, overwrite, for_spreadsheets
        )
        warn_of_formulas({target.name: count})


def check_table_target(path: Path, *, overwrite: bool) -> None:
    """Raise now, before any long work, what `write_table` would raise later."""
    check_target(path, overwrite=overwrite)
    if format_suffix(path) not in _SEPARATORS and path.suffix.lower() not in PARQUET:
        raise MatchweightError(f"Cannot write {path}: end its name in .csv, .tsv or .parquet.")


def write_parquet(schema: pa.Schema, batches: Batches, path: Path, overwrite: bool) -> None:
    import pyarrow.parquet as pq

    with (
        replacing(path, overwrite, private=True) as draft,
        pq.ParquetWriter(draft, schema, use_dictionary=False, write_statistics=False) as writer,
    ):
        for batch in batches:
            writer.write_batch(batch)


def write_delimited(
    schema: pa.Schema, batches: Batches, path: Path, overwrite: bool, for_spreadsheets: bool
) -> int:
    """Returns how many values and headings were neutralised."""
    from pyarrow import csv

    formulas = 0

    def written(values: pa.Array) -> pa.Array:
        nonlocal formulas
        values = values if _is_flat(values.type) else as_text(values)
        if for_spreadsheets and not pa.types.is_primitive(values.type):
            values, count = neutralised(values)
            formulas += count
        return values

    options = csv.WriteOptions(delimiter=_SEPARATORS.get(format_suffix(path), ","))
    names = written(pa.array(schema.names, pa.string())).to_pylist()
    kinds = (kind if _is_flat(kind) else pa.string() for kind in schema.types)
    flat = pa.schema(zip(names, kinds, strict=True))
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    with (
        replacing(path, overwrite, private=True) as draft,
        pa.output_stream(draft, compression=compression) as out,
    ):
        if for_spreadsheets:
            out.write(codecs.BOM_UTF8)
        with csv.CSVWriter(out, flat, write_options=options) as writer:
            for batch in batches:
                writer.write_batch(pa.record_batch(list(map(written, batch.columns)), schema=flat))
    return formulas


def _is_flat(kind: pa.DataType) -> bool:
    return bool(pa.types.is_primitive(kind)) or kind in (pa.string(), pa.large_string())

"""Writing batches of rows as Parquet or delimited text.

A file appears whole or not at all. Records are personal data, so only its owner can read it.
"""

import codecs
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.atomic import check_target, replacing
from matchweight.errors import MatchweightError, warn
from matchweight.tables.arrays import as_text, string_buffers, to_numpy
from matchweight.tables.files import PARQUET, format_suffix
from matchweight.tables.reading import count_of

_SEPARATORS = {".csv": ",", ".tsv": "\t"}

Batches = Iterable[pa.RecordBatch]

_FORMULA = r"^[\s\pZ\pC]*[=+\-@＝＋－＠]"
# These begin as formulas do but can call nothing: numbers, amounts, phone numbers and handles.
_HARMLESS = (
    r"(?i)^ *(?:[+\-](?:[\d ().,;/#%\-\p{Sc}]|[,;/] ?\+|\de[+\-]?\d|(?:x|ext\.?|extension) ?\d)*"
    r"|@[\pL\d_.]*)$"
)
# The first bytes of text that is surely no formula, which spares nearly all of it the patterns.
_PLAIN_START = np.array([chr(byte).isalnum() and byte < 128 for byte in range(256)])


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
        values = values if _is_flat(values.type) else as_text(values, pa.string())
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


def neutralised(values: pa.Array) -> tuple[pa.Array, int]:
    """The text with an apostrophe before each formula, and how many there were."""
    data, starts = string_buffers(values.cast(pa.large_string()))
    risky = np.diff(starts) > 0
    risky[risky] = ~_PLAIN_START[data[starts[:-1][risky]]]
    if risky.any():
        suspects = values.filter(risky)
        matching = (pc.match_substring_regex(suspects, each) for each in (_FORMULA, _HARMLESS))
        risky[risky] = to_numpy(pc.and_not(*matching))
    if not risky.any():
        return values, 0
    quoted = pc.utf8_replace_slice(values.filter(risky), 0, 0, "'")
    return pc.replace_with_mask(values, risky, quoted), int(risky.sum())


def warn_of_formulas(counts: dict[str, int]) -> None:
    """`counts` says how many values were neutralised in each file."""
    if places := [f"{count_of(n, 'value')} in {name}" for name, n in counts.items() if n]:
        warn(
            f"An apostrophe now stands before {', '.join(places)}, which a spreadsheet would "
            "otherwise run as formulas. Parquet files and search results keep them exact."
        )

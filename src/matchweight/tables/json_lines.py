"""JSON Lines, or one JSON array of records. Values become text, and arrays lists of text."""

from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.errors import MatchweightError
from matchweight.tables.arrays import in_duckdb
from matchweight.tables.decoding import read_text
from matchweight.tables.reading import FileReading, ReadOptions, check_width


def read_json_lines(path: Path, options: ReadOptions) -> tuple[pa.Table, FileReading]:
    text, encoding, doubts = read_text(path, options.encoding)
    records = _split_records(text)
    keys = pc.unique(pc.list_flatten(in_duckdb("json_keys(value)", records))).to_pylist()
    if not keys:
        raise MatchweightError("It is empty.")
    check_width(len(keys))
    pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
    fields = in_duckdb("json_extract(value, $1::varchar[])::varchar[]", records, pointers)
    table = pa.table({key: _decode(pc.list_element(fields, at)) for at, key in enumerate(keys)})
    return table, FileReading(str(path), "JSON", table.num_rows, encoding=encoding, doubts=doubts)


def _split_records(text: str) -> pa.Array:
    whole = pa.array([text], pa.large_string())
    if text.lstrip().startswith("["):
        unit = "Item"
        try:
            records = in_duckdb("json_extract(value, '$[*]')::varchar[]", whole).flatten()
        except duckdb.InvalidInputException as error:
            reason = str(error).partition(": ")[2].partition(".")[0]
            raise MatchweightError(f"It is damaged or cut short. {reason}.") from None
    else:
        unit = "Line"
        records = pc.split_pattern_regex(whole, r"\r\n?|\n").flatten()
    written = pc.match_substring_regex(records, r"\S")
    sound = in_duckdb("json_valid(value) and starts_with(ltrim(value, e' \\t'), '{')", records)
    fault = pc.index(pc.and_not(written, sound), True).as_py()
    if fault >= 0:
        raise MatchweightError(
            f"{unit} {fault + 1} is not one whole JSON object. The file may be cut short."
        )
    return records.filter(written)


def _decode(field: pa.Array) -> pa.Array:
    field = pc.if_else(pc.equal(field, "null"), None, field)
    if pc.all(pc.starts_with(field, "[")).as_py():
        return in_duckdb("json_extract_string(value, '$[*]')", field)
    return in_duckdb("json_extract_string(value, '$')", field)

"""Tables whose columns differ in number, order, letter case or type, as one table."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from matchweight.errors import MatchweightError, warn
from matchweight.tables.arrays import as_text, plain


class Fault(NamedTuple):
    message: str
    lacking: bool


def stack(tables: dict[str, pa.Table], first: Sequence[str]) -> tuple[pa.Table, dict[str, Fault]]:
    """All rows and columns, and for each column that is unfit to be compared, the reason.

    Names that differ only in case are one column, spelt as in `first` or as first seen.
    Where types clash, the column becomes text.
    """
    spellings = {name.casefold(): name for name in first}
    pieces: dict[str, dict[str, pa.ChunkedArray]] = {}
    for source, table in tables.items():
        folded = [name.casefold() for name in table.column_names]
        for name, values in zip(table.column_names, table.columns, strict=True):
            if folded.count(name.casefold()) == 1:
                name = spellings.setdefault(name.casefold(), name)
            if source in pieces.setdefault(name, {}):
                raise MatchweightError(f"Two columns are called {name!r}. Rename one of them.")
            pieces[name][source] = plain(values)
    columns, faults = {}, {}
    for name, found in pieces.items():
        kind = _common_type(name, found)
        if kind is None:
            listed = " and ".join(f"{_describe(v.type)} in {s!r}" for s, v in found.items())
            fault = f"The column {name!r} is {listed}. Convert them to one type."
            if any(pa.types.is_nested(values.type) for values in found.values()):
                raise MatchweightError(fault)
            kind = pa.large_string()
            if name not in first:
                faults[name] = Fault(fault, lacking=False)
        chunks = []
        for source, table in tables.items():
            if source not in found and len(table):
                faults[name] = Fault(
                    f"{source!r} has no column {name!r}. If it has another name there, give "
                    f"--map THAT_NAME={name} (mapping in Python, or column_mapping in a model).",
                    lacking=True,
                )
            if source not in found or found[source].null_count == len(table):
                chunks.append(pa.nulls(len(table), kind))
            elif kind == pa.large_string() != found[source].type:
                chunks.append(as_text(found[source]))
            else:
                chunks += found[source].cast(kind).chunks
        columns[name] = pa.chunked_array(chunks, kind)
    return pa.table(columns), faults


def free_name(table: pa.Table, name: str) -> pa.Table:
    """The table with any column called `name` renamed, to make way for one of ours."""
    names = table.column_names
    for index, theirs in enumerate(names):
        if theirs.casefold() == name.casefold():
            while names[index].casefold() in map(str.casefold, table.column_names):
                names[index] += "_input"
            warn(f"The input column {theirs!r} is called {names[index]!r} in the results.")
    return table.rename_columns(names)


def _common_type(name: str, found: dict[str, pa.ChunkedArray]) -> pa.DataType | None:
    filled = {source: v.type for source, v in found.items() if v.null_count < len(v)}
    kinds = list(dict.fromkeys(filled.values())) or [next(iter(found.values())).type]
    if len(kinds) == 1:
        return kinds[0]
    if all(pa.types.is_date(kind) or pa.types.is_timestamp(kind) for kind in kinds):
        kinds = [pa.timestamp("us") if pa.types.is_date(kind) else kind for kind in kinds]
    # Whole numbers come first, because a float cannot hold a long id.
    wholes = [kind for kind in kinds if pa.types.is_integer(kind)]
    attempts = [[pa.int64()]] if wholes and pa.large_string() not in kinds else []
    for attempt in [*attempts, kinds]:
        try:
            schemas = [pa.schema([(name, kind)]) for kind in attempt]
            kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
            if attempt is kinds or all(map(_is_number, kinds)):
                for source in filled:
                    found[source].cast(kind)
                return kind
        except pa.ArrowException:
            continue
    return None


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _describe(kind: pa.DataType) -> str:
    return "text" if kind == pa.large_string() else str(kind)

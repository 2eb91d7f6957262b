"""Single columns: their types, their missing values, and their bytes as NumPy sees them."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

LIST_SEPARATOR = "; "

TEXT = pa.large_string()


def plain(values: Any) -> Any:
    """The same values in the one type that we use for their kind."""
    kind = values.type
    if kind == pa.uuid():
        return pa.chunked_array([_spelt_uuids(whole(values))])
    if pa.types.is_dictionary(kind):  # Arrow cannot look values up among Polars' string views
        values = values.cast(pa.dictionary(kind.index_type, _plain_type(kind.value_type)))
    return values.cast(_plain_type(kind))


def _spelt_uuids(values: pa.Array) -> pa.Array:
    digits = pa.py_buffer((values.buffers()[1] or pa.py_buffer(b"")).hex().lower())
    buffers = [values.buffers()[0], digits]
    text = pa.Array.from_buffers(pa.binary(32), len(values), buffers, offset=values.offset)
    text = text.cast(pa.large_string())
    for at in (20, 16, 12, 8):
        text = pc.utf8_replace_slice(text, at, at, "-")
    return text


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if pa.types.is_string(kind) or pa.types.is_string_view(kind):
        return pa.large_string()
    if is_list(kind):
        return pa.large_list(_plain_type(kind.value_type))
    return kind


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def whole(values: Any) -> pa.Array:
    """One contiguous array."""
    if not isinstance(values, pa.ChunkedArray):
        return values
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def as_text(values: Any, text_type: pa.DataType = TEXT) -> pa.Array:
    """What a person would type for each value: 1234.0 is "1234", and NaN is null."""
    kind = values.type
    if pa.types.is_dictionary(kind) or kind == pa.uuid():
        return as_text(plain(values), text_type)
    if pa.types.is_floating(kind):  # whole numbers never get an exponent, whatever is beside them
        nulls = pa.nulls(len(values), kind)
        values = pc.if_else(pc.is_nan(values), nulls, values)
        is_whole = pc.and_(pc.equal(values, pc.floor(values)), pc.is_finite(values))
        digits = pc.if_else(is_whole, values, nulls).cast(pa.decimal256(76, 0), safe=False)
        return whole(pc.coalesce(digits.cast(text_type), values.cast(text_type)))
    if is_list(kind):
        joined = f"array_to_string(value::varchar[], '{LIST_SEPARATOR}')"
        return in_duckdb(joined, values).cast(text_type)
    try:
        return whole(values.cast(text_type))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return in_duckdb("value::varchar", values).cast(text_type)


def encode(values: pa.Array | pa.ChunkedArray) -> tuple[NDArray[np.int32], pa.Array]:
    """A code for each value in order of first appearance, -1 for null, and the distinct values.

    Nested values are not compared, so each has a code of its own.
    """
    if pa.types.is_nested(values.type) or values.null_count == len(values):
        present = to_numpy(values.is_valid())
        codes = np.where(present, np.cumsum(present) - 1, -1).astype(np.int32)
        return codes, whole(values.drop_null())
    chunks = pa.chunked_array([values] if isinstance(values, pa.Array) else values.chunks)
    parts = chunks.dictionary_encode().chunks
    codes = np.concatenate([to_numpy(part.indices, null=-1) for part in parts])
    return codes, pa.concat_arrays([parts[-1].dictionary])  # a copy has no spare room


def tidy(values: pa.Array) -> pa.Array:
    """NaN, blank text and empty arrays as nulls, since none of them is evidence."""
    if values.null_count == len(values):
        return pa.nulls(len(values))
    if pa.types.is_large_string(values.type):
        empty = pc.or_(pc.utf8_is_space(values), pc.invert(pc.binary_length(values).cast("bool")))
    elif pa.types.is_floating(values.type):
        values = pc.add(values, pc.subtract(pc.sign(values), pc.sign(values)))  # -0.0 becomes 0.0
        empty = pc.is_nan(values)
    elif is_list(values.type):
        items = tidy(values.flatten())
        if items.null_count:
            present = to_numpy(items.is_valid())
            owners = to_numpy(pc.list_parent_indices(values))[present]
            offsets = from_numpy(np.searchsorted(owners, np.arange(len(values) + 1)))
            values = pa.LargeListArray.from_arrays(offsets, items.drop_null())
        empty = pc.invert(pc.list_value_length(values).cast("bool"))
    else:
        return values
    if not pc.any(empty).as_py():
        return values
    return tidy(pc.if_else(empty, pa.nulls(len(values), values.type), values))


# PyArrow's own conversions import pandas if it is installed, which takes longer than a small job.


def from_numpy(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> pa.Array:
    if values.dtype == np.bool_:
        return from_numpy(values.view(np.uint8), valid).cast(pa.bool_())
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [bitmap, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(values: Any, null: float = 0) -> NDArray[Any]:
    """Numbers or booleans, with `null` in place of each missing one."""
    values = whole(values)
    if pa.types.is_boolean(values.type):
        return to_numpy(values.cast(pa.uint8()), null).view(np.bool_)
    if values.null_count:
        values = pc.coalesce(values, from_numpy(np.array([null])).cast(values.type)[0])
    return np.from_dlpack(values)


def string_buffers(values: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The bytes of large strings, and where each starts. A null is an empty string."""
    if values.null_count:
        values = values.fill_null("")
    _, offsets, data = values.buffers()
    starts = np.frombuffer(offsets or bytes(8), np.int64)
    return np.frombuffer(data or b"", np.uint8), starts[values.offset :][: len(values) + 1]


def in_duckdb(expression: str, values: pa.Array, *parameters: object) -> pa.Array:
    """One of our own DuckDB expressions over `value`, for what Arrow cannot do."""
    import duckdb

    config = {"autoinstall_known_extensions": "false", "temp_directory": ""}
    with duckdb.connect(config=dict(config)) as connection:
        connection.register("source", pa.table({"value": values}))
        result = connection.sql(f"select {expression} from source", params=parameters)
        return result.to_arrow_table().column(0).combine_chunks()

"""Short forms of the Arrow operations that every rule uses."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from matchweight.tables.patterns import python_pattern

Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]


def to_mask(flags: pa.Array) -> Mask:
    """Null counts as false."""
    return np.asarray(flags.fill_null(False) if flags.null_count else flags)


# Arrow compiles a pattern, or builds a table of choices, at every call. That is most of the time of
# a search, so one value alone goes to Python, which can keep them.
def _lone(values: pa.Array) -> str | None:
    value = values[0].as_py() if len(values) == 1 else None
    return value if isinstance(value, str) else None


def matches(values: pa.Array, pattern: str) -> Mask:
    if (value := _lone(values)) is not None and (regex := python_pattern(pattern, value)):
        return np.array([regex.search(value) is not None])
    return to_mask(pc.match_substring_regex(values, pattern))


def is_among(values: pa.Array, choices: Iterable[str]) -> Mask:
    if (value := _lone(values)) is not None:
        return np.array([value in choices])
    return to_mask(pc.is_in(values, pa.array(list(choices), pa.string())))


def substitute(values: pa.Array, *edits: tuple[str, str]) -> pa.Array:
    """Apply each (pattern, replacement) in turn."""
    for pattern, replacement in edits:
        # Searching is many times faster than replacing, and most patterns are never found.
        if matches(values, pattern).any():
            values = pc.replace_substring_regex(values, pattern, replacement)
    return values


def extract(values: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Each named group of the pattern; null where it captured nothing."""
    if (value := _lone(values)) and (regex := python_pattern(pattern, value)):
        match = regex.search(value)
        texts = match.groupdict() if match else dict.fromkeys(regex.groupindex)
        return {name: pa.array([text or None], values.type) for name, text in texts.items()}
    found = pc.extract_regex(values, pattern)
    groups = zip(found.type.names, found.flatten(), strict=True)
    return {name: empty_to_null(group) for name, group in groups}


def null_where(values: pa.Array, mask: Mask) -> pa.Array:
    return pc.if_else(mask, pa.scalar(None, values.type), values) if mask.any() else values


def empty_to_null(values: pa.Array) -> pa.Array:
    return values if _lone(values) else null_where(values, to_mask(pc.equal(values, "")))


def rewrite_where(
    values: pa.Array, mask: Mask, rewrite: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    """Spend a costly rewrite only on the values that need it."""
    if not mask.any():
        return values
    return pc.replace_with_mask(values, pa.array(mask), rewrite(values.filter(mask)))


def map_distinct(
    values: pa.Array, function: Callable[[str], object], kind: pa.DataType | None = None
) -> pa.Array:
    """Call Python once for each distinct value, for what Arrow cannot do."""
    encoded = values.dictionary_encode()
    results = [function(value) for value in encoded.dictionary.to_pylist()]
    return pa.array(results, kind or pa.string()).take(encoded.indices)

"""Short forms of the Arrow operations that every rule uses, on distinct values where they can."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from matchweight.errors import MatchweightError
from matchweight.tables.arrays import as_text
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


class Coded(NamedTuple):
    """Null is a value like the others. Once a rule has rewritten them, values may repeat."""

    values: pa.Array
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, column: pa.Array) -> Self:
        encoded = column.dictionary_encode(null_encoding="encode")
        return cls(encoded.dictionary, np.asarray(encoded.indices))

    @classmethod
    def text_of(cls, column: pa.ChunkedArray) -> Self:
        whole = column.combine_chunks()
        if pa.types.is_integer(whole.type):
            coded = cls.of(whole)
            return cls(as_text(coded.values, pa.string()), coded.codes)
        return cls.of(as_text(whole, pa.string()))

    def rows(self) -> pa.Array:
        return self.values.take(self.codes)

    def counts(self, among: Mask) -> Counts:
        """How many of the chosen rows hold each value."""
        codes = self.codes if among.all() else self.codes[among]
        return np.bincount(codes, minlength=len(self.values))

    def is_null(self) -> Mask:
        return np.asarray(self.values.is_null())[self.codes]


def code_columns(table: pa.Table, names: Iterable[str]) -> dict[str, Coded]:
    if repeated := [name for name in table.column_names if table.schema.get_field_index(name) < 0]:
        raise MatchweightError(f"Two columns are called {repeated[0]!r}. Rename one of them.")
    wanted = list(dict.fromkeys(names))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return dict(zip(wanted, pool.map(Coded.text_of, map(table.column, wanted)), strict=True))


def first_copies(columns: Sequence[Coded], rows: int) -> Mask:
    """True for each row that no earlier row equals in all of the columns."""
    # A row leaves the search once it is alone, so the most varied columns go first.
    suspects = np.arange(rows)
    groups = np.zeros(rows, np.int64)
    for column in sorted(columns, key=lambda column: -len(column.values)):
        keys = groups * len(column.values) + column.codes[suspects]
        groups = Coded.of(pa.array(keys)).codes.astype(np.int64) if groups.any() else keys
        shared = np.bincount(groups)[groups] > 1
        suspects, groups = suspects[shared], groups[shared]
    first = np.ones(rows, bool)
    first[suspects] = False
    first[suspects[np.unique(groups, return_index=True)[1]]] = True
    return first

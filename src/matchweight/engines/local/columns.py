"""A feature's values as codes into a dictionary, and the forms in which the kernel reads them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.errors import MatchweightError
from matchweight.kernel.compiling import Bytes, Codes, Floats, Longs, Rows, WordGrid
from matchweight.kernel.strings import MAX_LENGTH, fill_heads
from matchweight.tables.arrays import as_text, encode, from_numpy, string_buffers, to_numpy


class Strings(NamedTuple):
    data: Bytes
    heads: WordGrid
    alphabet: int
    longest: int

    @classmethod
    def of(cls, data: Bytes, offsets: Longs) -> "Strings":
        longest = int(np.diff(offsets).max(initial=0))
        if longest > MAX_LENGTH:
            raise MatchweightError(f"Text of over {MAX_LENGTH:,} bytes cannot be compared.")
        # NumPy asks for huge pages and Numba does not, which matters to what is read at random.
        heads = np.empty((len(offsets) - 1, 4), np.uint64)
        return cls(data, heads, fill_heads(data, offsets, heads) + 1, longest)


class Sets(NamedTuple):
    """Row i holds items[starts[i]:starts[i + 1]], sorted and distinct."""

    starts: Longs
    items: Codes

    @classmethod
    def of(cls, owners: Longs, items: Codes, rows: int) -> "Sets":
        joint = np.sort((owners << 32 | items)[items >= 0])
        joint = joint[np.diff(joint, prepend=-1) != 0]
        starts = np.concatenate([[0], np.cumsum(np.bincount(joint >> 32, minlength=rows))])
        return cls(starts, joint.astype(np.int32))

    @property
    def owners(self) -> Rows:
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.uint32), np.diff(self.starts))

    def signatures(self) -> Longs:
        bits = np.zeros(len(self.starts) - 1, np.int64)
        np.bitwise_or.at(bits, self.owners, np.int64(1) << (self.items & 63))
        return bits


class Column:
    """Row i holds values[codes[i]], or null for -1. Values are distinct unless they are nested."""

    def __init__(self, codes: Codes, values: pa.Array) -> None:
        self.codes, self.values = codes, values

    @classmethod
    def encode(cls, array: pa.Array | pa.ChunkedArray) -> "Column":
        return cls(*encode(array))

    def replaced(self, by_value: pa.Array) -> "Column":
        """Each value swapped for the one in its place. One more at the end stands in for null."""
        new = Column.encode(by_value)
        codes = (
            new.codes if len(by_value) > len(self.values) else np.append(new.codes, np.int32(-1))
        )
        return Column(codes[self.codes], new.values)

    def take(self, rows: Rows | slice = slice(None)) -> pa.Array:
        codes = self.codes[rows]
        return self.values.take(from_numpy(codes, codes >= 0))

    def spread(self, by_value: Floats) -> Floats:
        """A number for each row from one for each value, and NaN for null."""
        return np.append(by_value, np.nan)[self.codes]

    @cached_property
    def numbers(self) -> Floats:
        return self.spread(to_numpy(self.values.cast(pa.float64(), safe=False)))

    @cached_property
    def elements(self) -> tuple[Longs, "Column"]:
        """The row that each element of these arrays is in, and the elements."""
        arrays = self.take()
        return to_numpy(pc.list_parent_indices(arrays)), Column.encode(arrays.flatten())

    def strings(self) -> Strings:
        return Strings.of(*string_buffers(self.values))

    def codes_of(self, other: "Column") -> tuple[Codes, int]:
        """The other's rows in this one's dictionary, grown as needed, and the size that it has."""
        if other is self or pa.types.is_nested(other.values.type):
            return other.codes, len(other.values)
        ours, theirs = self.values, other.values
        if ours.type != theirs.type:
            ours, theirs = as_text(ours), as_text(theirs)
        places = to_numpy(pc.index_in(theirs, ours), null=-1)
        places = np.where(places < 0, len(ours) + np.arange(len(theirs)), places)
        return np.append(places, -1).astype(np.int32)[other.codes], len(ours) + len(theirs)

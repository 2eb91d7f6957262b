"""Records that a run has accepted, so that their keys need no finding or checking again."""

from copy import copy

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.kernel.compiling import Longs
from matchweight.tables.arrays import as_text, from_numpy, to_numpy
from matchweight.tables.records import Records, hash_rows


class Stored(Records):
    """A record's row is its place in the table, until they are put `in_key_order` for pairing.

    Some of a run's records still know all of its sources and tables.
    """

    def __init__(
        self,
        table: pa.Table,
        id_column: str,
        source_column: str | None,
        sources: list[str],
        table_sizes: dict[str, int],
        generated_ids: bool,
    ) -> None:
        self.table = self.given = table
        self.id_column, self.source_column = id_column, source_column
        self.sources, self.table_sizes, self.generated_ids = sources, table_sizes, generated_ids
        self.order, self._content, self._faults, self._contiguous = None, None, {}, {}
        self.source_codes = np.zeros(len(table), np.int64)
        if source_column:
            names = pa.array(sources, pa.large_string())
            self.source_codes += to_numpy(pc.index_in(as_text(table[source_column]), names))
        self.source_ends = np.cumsum(np.bincount(self.source_codes, minlength=len(sources)))

    @classmethod
    def like(cls, records: Records, table: pa.Table, table_sizes: dict[str, int]) -> "Stored":
        keys = records.id_column, records.source_column, records.sources
        return cls(table, *keys, table_sizes, records.generated_ids)

    def at(self, places: Longs) -> "Stored":
        """The records at these places, which are in rising order."""
        if len(places) == len(self):
            return self
        ends = places.searchsorted(np.cumsum(list(self.table_sizes.values())))
        sizes = dict(zip(self.table_sizes, np.diff(ends, prepend=0).tolist(), strict=True))
        return self.like(self, self.given.take(from_numpy(places)), sizes)

    def places_in(self, source: str) -> Longs:
        """Where a source's records are. One that the run does not have yet has none."""
        code = self.sources.index(source) if source in self.sources else -1
        return np.flatnonzero(self.source_codes == code)

    def table_of(self, source: str) -> str:
        """The input table that holds a source, which is another if a column named the sources."""
        if source in self.table_sizes:
            return source
        ends = np.cumsum(list(self.table_sizes.values()))
        at = int(ends.searchsorted(self.places_in(source)[:1], "right").sum())
        return list(self.table_sizes)[at]

    def in_key_order(self) -> Records:
        ordered = copy(self)
        if self.generated_ids:
            ordered._content = hash_rows(
                self.given.drop_columns(self.key_columns).columns, len(self)
            )
        ordered.order = ordered._sort(self.source_codes)
        ordered.source_codes = np.sort(self.source_codes)
        for cached in ("hashes", "labels"):
            vars(ordered).pop(cached, None)
        return ordered

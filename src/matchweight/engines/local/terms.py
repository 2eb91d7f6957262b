"""Text as sets of terms weighted by their rarity (TF-IDF), and each text's nearest neighbours."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa

from matchweight.engines.local.columns import Column, Sets
from matchweight.engines.local.frequencies import shares_of, to_frequencies
from matchweight.kernel import terms
from matchweight.kernel.blocks import group
from matchweight.kernel.compiling import Codes, Floats, Longs, Rows
from matchweight.model.frequencies import Frequencies
from matchweight.tables.arrays import from_numpy
from matchweight.threads import in_parallel

KINDS = {"ngrams": terms.GRAMS, "words": terms.WORDS, "mixed": terms.MIXED}
# How many holders of its rarest terms a search visits: this many, and so many for each neighbour.
EFFORT, EFFORT_PER_NEIGHBOUR = 1500, 60
QUERIES_AT_ONCE = 4096


class Terms:
    """The distinct terms of each of a column's values. `given` frequencies replace its own."""

    def __init__(
        self, column: Column, counts: Longs, kind: str, given: Frequencies | None = None
    ) -> None:
        self.column, self._rows, self._given = column, counts, given
        data, heads, *_ = column.strings()
        hashes, self._owners = terms.cut_terms(data, heads, KINDS[kind])
        self._occurrences = Column.encode(from_numpy(hashes))
        self.sets = Sets.of(self._owners, self._occurrences.codes, len(column.values))

    @cached_property
    def frequencies(self) -> Frequencies:
        return self._given or to_frequencies(*self.counted)

    @property
    def counted(self) -> tuple[pa.Array, Longs, int]:
        """Every term, how many rows hold each, and how many rows there are."""
        return self._occurrences.values, *self._counts

    @cached_property
    def mass(self) -> Floats:
        return mass_of(shares_of(*self.counted, self._given))

    @cached_property
    def totals(self) -> Floats:
        """Each value's mass, which is the square of its vector's length."""
        totals = np.bincount(self.sets.owners, self.mass[self.sets.items], len(self.column.values))
        return totals.astype(np.float64, copy=False)

    def sets_of(self, other: "Terms") -> tuple[Sets, Floats]:
        """The other's sets with its terms numbered as ours, and the masses in that numbering."""
        if other is self:
            return self.sets, self.mass
        codes, size = self._occurrences.codes_of(other._occurrences)
        sets = Sets.of(other._owners, codes, len(other.column.values))
        return sets, np.pad(self.mass, (0, size - len(self.mass)))

    def shared_with(self, other: "Terms") -> Callable[[Codes, Codes], Floats]:
        """The dot product of the vectors of our values and the other's."""
        sets, mass = self.sets_of(other)
        return lambda ours, theirs: terms.shared_mass(*self.sets, *sets, mass, ours, theirs)

    @cached_property
    def _counts(self) -> tuple[Longs, int]:
        rows = self._rows[self.sets.owners]
        counts = np.bincount(self.sets.items, rows, len(self._occurrences.values))
        return counts.astype(np.int64), int(self._rows.sum())


class NeighbourIndex:
    """Finds the rows, among those given, whose text is nearest to a query's by TF-IDF cosine.

    Only the holders of a query's rarest terms are considered, so the time is linear in the rows.
    """

    def __init__(self, indexed: Terms, rows: Rows) -> None:
        self._terms = indexed
        rarest_first = np.argsort(-indexed.mass, kind="stable")
        self._ranks, self._mass = (
            np.argsort(rarest_first).astype(np.int32),
            indexed.mass[rarest_first],
        )
        rows = rows[indexed.column.codes[rows] >= 0]
        owners, items = _expand(indexed.sets, indexed.column.codes[rows])
        self._holders = group(self._ranks[items], rows[owners], len(self._ranks))
        with np.errstate(divide="ignore"):
            self._scale = np.nan_to_num(indexed.column.spread(indexed.totals) ** -0.5, posinf=0)

    def nearest(self, queries: Terms, rows: Rows, count: int, threads: int) -> tuple[Rows, Rows]:
        """Each query row beside its neighbours, nearest first. A row is not its own neighbour."""
        sets = self._terms.sets_of(queries)[0]
        known = sets.items < len(self._ranks)
        owners = sets.owners[known].astype(np.int64)
        ranked = Sets.of(owners, self._ranks[sets.items[known]], len(sets.starts) - 1)
        rows = rows[queries.column.codes[rows] >= 0]

        def search(start: int) -> Codes:
            some = rows[start : start + QUERIES_AT_ONCE]
            skipped = (
                some.astype(np.int32)
                if queries is self._terms
                else np.full(len(some), -1, np.int32)
            )
            return self._search(ranked, queries.column.codes[some], skipped, count)

        parts = in_parallel(search, range(0, len(rows), QUERIES_AT_ONCE), threads)
        found = np.concatenate([np.zeros(0, np.int32), *parts])
        return np.repeat(rows, count)[found >= 0], found[found >= 0].astype(np.uint32)

    def nearest_to(self, items: Codes, count: int) -> Rows:
        """The rows nearest to one text that has these of the indexed terms."""
        one, ranked = np.zeros(1, np.int32), np.sort(self._ranks[items])
        found = self._search(Sets(np.array([0, len(items)]), ranked), one, one - 1, count)
        return found[found >= 0].astype(np.uint32)

    def _search(self, ranked: Sets, queries: Codes, skipped: Codes, count: int) -> Codes:
        effort = EFFORT + EFFORT_PER_NEIGHBOUR * count
        return terms.nearest_sets(
            *ranked, *self._holders, self._mass, self._scale, queries, skipped, count, effort
        )


def mass_of(shares: Floats) -> Floats:
    """The inverse document frequency, squared, of terms with these shares of the rows."""
    return np.square(np.log1p(1 / shares))


def _expand(sets: Sets, chosen: Codes) -> tuple[Codes, Codes]:
    """The items of each chosen set in turn, and each one's place among the chosen."""
    sizes = np.diff(sets.starts)[chosen]
    owners = np.repeat(np.arange(len(chosen), dtype=np.int32), sizes)
    shifts = np.repeat(sets.starts[chosen] - (np.cumsum(sizes) - sizes), sizes)
    return owners, sets.items[shifts + np.arange(len(owners))]

"""Nearest texts by their words and trigrams, weighted by TF-IDF.

The score is the mean of the cosine and of the share of the lighter text that the other holds, since
the cosine alone marks down a record for what its partner leaves out.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.engines.local.columns import Column
from matchweight.engines.local.terms import NeighbourIndex, Terms
from matchweight.kernel.compiling import Floats, Rows
from matchweight.kernel.terms import LONGEST, shared_mass
from matchweight.threads import available_threads, in_parallel

# The search skips a text's commonest terms, so it finds a few more for the full score to rank.
SPARE = 5
PAIRS_AT_ONCE = 2**19


class NgramSearch:
    def __init__(self, texts: pa.Array) -> None:
        self._terms = _terms_of(texts)
        self._index = NeighbourIndex(self._terms, np.arange(len(texts), dtype=np.uint32))

    def nearest(self, texts: pa.Array | None, count: int) -> tuple[Rows, Rows, Floats]:
        """Query rows, their neighbours and the scores. With no texts, among the indexed ones."""
        ours = self._terms
        theirs = ours if texts is None else _terms_of(texts)
        rows = np.arange(len(theirs.column.codes), dtype=np.uint32)
        queries, found = self._index.nearest(theirs, rows, count + SPARE, available_threads())
        sets, mass = ours.sets_of(theirs)
        # A term that the index lacks is as rare as one that it holds once.
        mass = np.where(mass > 0, mass, np.log1p(len(ours.column.codes)) ** 2)
        totals: Any = ours.totals
        if theirs is not ours:
            totals = np.bincount(sets.owners, mass[sets.items], len(theirs.column.values))
        asked, held = theirs.column.codes[queries], ours.column.codes[found]

        def overlap(start: int) -> Floats:
            some = slice(start, start + PAIRS_AT_ONCE)
            return shared_mass(*sets, *ours.sets, mass, asked[some], held[some])

        parts = in_parallel(overlap, range(0, len(asked), PAIRS_AT_ONCE), available_threads())
        shared = np.concatenate([np.zeros(0), *parts])
        sizes = totals[asked], ours.totals[held]
        cosine, contained = shared / np.sqrt(np.multiply(*sizes)), shared / np.minimum(*sizes)
        return queries, found, (cosine + contained) / 2


def _terms_of(texts: pa.Array) -> Terms:
    column = Column.encode(pc.utf8_slice_codeunits(texts, 0, LONGEST))
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(column.values))
    return Terms(column, counts, "mixed")

"""`block` and `index`: from tables to ranked candidates."""

import os
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.text import fold_text
from matchweight.errors import MatchweightError, find_column, warn
from matchweight.kernel.compiling import Floats, Longs, Rows
from matchweight.neighbours.ngrams import NgramSearch
from matchweight.neighbours.sentences import SentenceModel
from matchweight.neighbours.vectors import VectorSearch, embedded
from matchweight.plan.pairs import LINK_TYPE_KEY
from matchweight.tables.arrays import as_text, from_numpy, tidy
from matchweight.tables.frames import to_arrow
from matchweight.tables.records import Records, Source
from matchweight.tables.result import Result

# A model's name on the hub, its folder, or a function from a list of texts to their vectors.
Model = str | os.PathLike[str] | Callable[[list[str]], Any]

# Scores are rounded to so many parts, so that equal ones tie and the lower id leads.
SCORE_STEPS = 10**6


class Index:
    """A table made ready to be searched many times. See `block` for the options."""

    def __init__(
        self,
        table: Any,
        *,
        id: str | None = None,
        columns: Sequence[str] | None = None,
        model: Model | None = None,
        vectors: str | None = None,
    ) -> None:
        if not isinstance(vectors, str | None):
            raise MatchweightError(
                "vectors is the name of a column. Put a matrix in one, as in "
                "frame['v'] = list(matrix), and pass vectors='v'."
            )
        if vectors is not None and (model is not None or columns is not None):
            raise MatchweightError("With your own vectors, give no model and no columns.")
        self._id, self._vectors = id, vectors
        self._columns = [columns] if isinstance(columns, str) else columns
        self._given, self._table = table, to_arrow(table)
        self._records = self._records_of(self._table)
        self._embed = model if model is None or callable(model) else SentenceModel(model)
        search = NgramSearch if model is None and vectors is None else VectorSearch
        self._search = search(self._features(self._records))

    def __len__(self) -> int:
        return len(self._records)

    def candidates(self, query: Any = None, *, top_k: int = 10) -> Result:
        """For each query record, on the right, the `top_k` indexed records most like it.

        With no query, or the indexed table itself, a record is not its own candidate.
        """
        if query is None or query is self._given:
            return self._ranked(None, top_k)
        table = to_arrow(query)
        return self._ranked(None if table.equals(self._table) else table, top_k)

    def _ranked(self, query: pa.Table | None, top_k: int) -> Result:
        _check_top_k(top_k)
        ours = self._records
        theirs = ours if query is None else self._records_of(query)
        features = None if query is None else self._features(theirs)
        found = self._search.nearest(features, min(top_k, max(len(ours), 1)))
        right, left, scores, ranks = _best(*found, top_k)
        columns = {
            f"{ours.id_column}_l": ours.take(ours.id_column, left),
            f"{ours.id_column}_r": theirs.take(theirs.id_column, right),
            "score": from_numpy(scores),
            "rank": from_numpy(ranks),
        }
        link_type = "dedupe_only" if query is None else "link_only"
        return Result.of(pa.table(columns, metadata={LINK_TYPE_KEY: link_type}))

    def _records_of(self, table: pa.Table) -> Records:
        names = table.column_names
        if self._id is not None:
            name = find_column(self._id, names)
        else:
            folded = set(map(str.casefold, names))
            name = "id" if "id" in folded and "unique_id" not in folded else "unique_id"
        return Records([Source(table)], name, "source_dataset", linking=False)

    def _features(self, records: Records) -> pa.Array:
        """What is searched, by row: a vector or a text, and null where there is nothing."""
        names = [name for name in records.table.column_names if name != records.id_column]
        if self._vectors is not None:
            found = records.column(find_column(self._vectors, names))
        else:
            if self._columns is not None:
                names = [find_column(name, names) for name in self._columns]
            if not names:
                raise MatchweightError("There is no column to compare, only ids.")
            parts = [as_text(records.column(name), pa.string()) for name in names]
            if self._embed is None:
                # Only the start of the text is read, so long columns go last.
                found = _joined(sorted(map(fold_text, parts), key=lambda part: part.nbytes))
            else:
                found = embedded(_joined(parts), self._embed)
        if found.null_count:
            warn(f"{found.null_count:,} records are empty, and so have no candidates.")
        return found


def index(
    table: Any,
    *,
    id: str | None = None,
    columns: Sequence[str] | None = None,
    model: Model | None = None,
    vectors: str | None = None,
) -> Index:
    """Index a table once, and ask for the `candidates` of many others."""
    return Index(table, id=id, columns=columns, model=model, vectors=vectors)


def block(
    left: Any,
    right: Any = None,
    *,
    top_k: int = 10,
    id: str | None = None,
    columns: Sequence[str] | None = None,
    model: Model | None = None,
    vectors: str | None = None,
) -> Result:
    """For each right record, the `top_k` left ones most like it. With one table, the others.

    `score`, at most 1, compares the n-grams of the `columns` (by default all but the id), or what a
    `model` makes of them, or the lists of numbers in the column `vectors`.
    """
    _check_top_k(top_k)
    query = None if right is None else to_arrow(right)
    return Index(left, id=id, columns=columns, model=model, vectors=vectors)._ranked(query, top_k)


def _best(
    queries: Rows, found: Rows, scores: Floats, top_k: int
) -> tuple[Rows, Rows, Floats, Longs]:
    """Each query's best neighbours in order, with their ranks. The queries come sorted."""
    sizes, unfilled = np.bincount(queries), np.iinfo(np.int64).max
    # Sorting each line of a grid is many times quicker than one sort by three keys.
    grid = np.full((len(sizes), sizes.max(initial=0)), unfilled)
    steps = np.rint(scores.clip(-1, 1) * SCORE_STEPS).astype(np.int64)
    grid[np.arange(grid.shape[1]) < sizes[:, None]] = -steps << 32 | found
    grid.sort(axis=1)
    lines, places = np.nonzero(grid[:, :top_k] != unfilled)
    best = grid[lines, places]
    return lines.astype(np.uint32), best.astype(np.uint32), -(best >> 32) / SCORE_STEPS, places + 1


def _check_top_k(top_k: int) -> None:
    if not isinstance(top_k, Integral) or top_k < 1:
        raise MatchweightError(f"top_k must be a whole number of at least 1, not {top_k!r}.")


def _joined(parts: Sequence[pa.Array]) -> pa.Array:
    texts = [part.cast(pa.large_string()) for part in parts]
    space = pa.scalar(" ", pa.large_string())
    joined = pc.binary_join_element_wise(*texts, space, null_handling="replace")
    return tidy(pc.utf8_trim_whitespace(joined)).cast(pa.large_string())

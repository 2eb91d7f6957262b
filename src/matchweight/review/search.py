"""Finding records by any words in them, as typed or as cleaned."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.explain.layout import Layout
from matchweight.tables.arrays import as_text, from_numpy, string_buffers, to_numpy

SHELF_ROWS, MOST_WORDS = 32_768, 10


class Search:
    """Each record is one line of lower-case text, on shelves that are searched until enough hit."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        count = len(layout.records)
        self._shelves = [
            self._shelf(np.arange(start, min(start + SHELF_ROWS, count), dtype=np.uint32))
            for start in range(0, count, SHELF_ROWS)
        ]

    def find(self, query: str, most: int) -> list[int]:
        """The record with this id, and then those that hold every word."""
        words = pc.utf8_lower(pa.scalar(query)).as_py().encode().split()[:MOST_WORDS]
        if not words or not self._shelves:
            return []
        words.sort(key=lambda word: (self._shelves[0][0].count(word), -len(word)))
        found = dict.fromkeys(self._layout.candidates([query.strip()])[0])
        for at, (text, starts, lines) in enumerate(self._shelves):
            if len(found) >= most:
                break
            # Splitting finds every place of the rarest word, several times faster than Arrow can.
            pieces = text.split(words[0])[:-1]
            ends = np.cumsum(np.fromiter(map(len, pieces), np.int64) + len(words[0]))
            rows = np.unique(np.searchsorted(starts, ends) - 1)
            for word in words[1:]:
                rows = rows[to_numpy(pc.match_substring(lines.take(from_numpy(rows)), word))]
            found |= dict.fromkeys((rows[:most] + at * SHELF_ROWS).tolist())
        return list(found)[:most]

    def _shelf(self, rows: np.ndarray) -> tuple[bytes, np.ndarray, pa.Array]:
        records = self._layout.records

        def lowered(name: str) -> pa.Array:
            return pc.utf8_lower(as_text(records.take(name, rows), pa.string()))

        columns = [lowered(records.id_column)]
        for raw, cleaned in (map(lowered, field) for field in self._layout.fields):
            columns += [raw, pc.if_else(pc.equal(raw, cleaned), None, cleaned)]
        lines = pc.binary_join_element_wise(*columns, "", " ", null_handling="skip")
        data, starts = string_buffers(lines.cast(pa.large_string()))
        text = data[: starts[-1]].tobytes()
        buffers = [None, pa.py_buffer(starts), pa.py_buffer(text)]
        return text, starts, pa.Array.from_buffers(pa.large_string(), len(rows), buffers)

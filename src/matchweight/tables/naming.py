"""How users name a record: by its id, as TABLE:ID, or as (table, id)."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.errors import MatchweightError, check_names
from matchweight.kernel.compiling import Longs
from matchweight.tables.arrays import as_text, from_numpy, to_numpy
from matchweight.tables.records import Records

# The second is how results write a key as one value.
_JOINERS = (":", "-__-")


class Key(NamedTuple):
    """A record: the name of its table, and its id as text."""

    source: str
    id: str


class RecordNames:
    """From rows to what their records are called, and back."""

    def __init__(self, records: Records) -> None:
        self._records, self._ids = records, as_text(records.column(records.id_column))

    def keys(self, rows: Sequence[int] | Longs) -> list[Key]:
        wanted, records = np.asarray(rows, np.int64), self._records
        sources = (records.sources[code] for code in records.source_codes[wanted])
        return list(map(Key, sources, self._ids.take(from_numpy(wanted)).to_pylist()))

    def names(self, rows: Sequence[int] | Longs) -> list[str]:
        """Each id, after its table if there are several."""
        several = len(self._records.sources) > 1
        return [":".join(key) if several else key.id for key in self.keys(rows)]

    def rows_of(self, keys: Sequence[tuple[str, str]]) -> dict[Key, int]:
        """The row of each of these keys that a record has."""
        ids = pa.array([id for _, id in keys], pa.large_string())
        rows = np.flatnonzero(to_numpy(pc.is_in(self._ids, ids)))
        wanted = set(keys)
        return {
            k: row for k, row in zip(self.keys(rows), rows.tolist(), strict=True) if k in wanted
        }

    def candidates(self, names: Sequence[object], source: str | None = None) -> list[list[int]]:
        """For each name, the rows that it could mean. A bare id is of the `source`, if any."""
        readings = [self._readings(name, source) for name in names]
        rows = self.rows_of([key for keys in readings for key in keys])
        found = [[rows[key] for key in keys if key in rows] for keys in readings]
        return [each[:1] for each in found] if source else found

    def find(self, names: Sequence[object], source: str | None = None) -> list[int]:
        """The one row that each name means, or an error that says what to write instead."""
        check_names([] if source is None else [source], self._records.sources, "table")
        found = self.candidates(names, source)
        if unknown := [name for name, rows in zip(names, found, strict=True) if not rows]:
            shown = [":".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in unknown[:3]]
            examples = " and ".join(self.names(range(min(2, len(self._ids)))))
            hint = f" Ids look like {examples}." if examples else ""
            raise MatchweightError(f"No record has the id {', '.join(map(repr, shown))}.{hint}")
        for name, rows in zip(names, found, strict=True):
            if len(rows) > 1:
                raise MatchweightError(self._ambiguous(str(name), sorted(self.keys(rows))))
        return [rows[0] for rows in found]

    def _readings(self, name: object, source: str | None) -> list[Key]:
        if isinstance(name, tuple):
            if len(name) != 2:
                raise MatchweightError(f"Name a record by its id or as (table, id), not {name!r}.")
            return [Key(str(name[0]), str(name[1]))]
        text, sources = str(name), self._records.sources
        return [Key(each, text) for each in ([source] if source else sources)] + [
            Key(each, text.removeprefix(each + joiner))
            for each in sources
            for joiner in _JOINERS
            if text.startswith(each + joiner)
        ]

    def _ambiguous(self, name: str, keys: list[Key]) -> str:
        if len({key.id for key in keys}) == 1:
            choices = " or ".join(map(self._clear_name, keys))
            return f"The id {name!r} is in more than one table. Say {choices}."
        each = (f"{self._clear_name(key)} for the id {key.id!r} in {key.source}" for key in keys)
        return f"{name!r} could mean more than one record. Say {', or '.join(each)}."

    def _clear_name(self, key: Key) -> str:
        """A way to write the key that means no other record."""
        ways = [key.id, *(joiner.join(key) for joiner in _JOINERS)]
        counts = map(len, self.candidates(ways))
        return next((way for way, n in zip(ways, counts, strict=True) if n == 1), repr(tuple(key)))


def table_names(paths: Sequence[str | os.PathLike[str] | None]) -> list[str]:
    """A file's table is called by its name up to the first dot, and any other by its place."""
    names: list[str] = []
    for at, path in enumerate(paths):
        name = (Path(path).name.split(".")[0].strip("*?-_ ") if path else "") or f"table_{at}"
        while name in names:
            name += f"_{at + 1}"
        names.append(name)
    return names

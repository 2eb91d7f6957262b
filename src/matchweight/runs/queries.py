"""One raw record as the values that the model reads."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from matchweight.cleaning.recipe import OneRecord, Recipe
from matchweight.engines.local.lookup import KeyIndex, hashed
from matchweight.errors import MatchweightError, find_column
from matchweight.linkage.job import Job
from matchweight.runs.arrivals import as_kept
from matchweight.runs.drift import made_from, model_columns, read_columns
from matchweight.tables.arrays import plain, tidy, whole
from matchweight.tables.text import LIST_SEPARATOR

LONGEST_VALUE = 100_000


class QueryReader:
    """Cleans as for one of the job's tables. A value that it holds is looked up, not cleaned."""

    def __init__(self, job: Job, source: str | None) -> None:
        settings, self._given = job.settings, job.records.given
        saved = settings.source_recipes.get(source or "", settings.cleaning_recipe)
        self._clean = OneRecord(Recipe.from_dict(saved) if saved else Recipe())
        self._mapping, self._used = settings.column_mapping, model_columns(settings)
        self.columns, origins = read_columns(settings), made_from(settings)
        self._types = dict(zip(self._given.column_names, self._given.schema.types, strict=True))
        self._blank = {name: pa.nulls(1, kind) for name, kind in self._types.items()}
        self._made = {
            column: {
                name: whole(job.records.table[name])
                for name in self._used
                if origins.get(name) == column
            }
            for column in dict.fromkeys(origins.values())
            if self._clean.by_value and self._types[column] == pa.large_string()
        }
        self._raw = {column: whole(self._given[column]) for column in self._made}
        self._kinds = {column: kind for kind, column in enumerate(self._made)}
        sizes = job.records.table_sizes
        alike = [settings.source_recipes.get(n, settings.cleaning_recipe) == saved for n in sizes]
        places = np.flatnonzero(np.repeat(alike, list(sizes.values())))
        kinds = [(hashed(values)[places], places) for values in self._raw.values()]
        self._index = KeyIndex(kinds, len(self._given))

    def given(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """The values that count, by the run's names for their columns."""
        if not hasattr(record, "items"):
            raise MatchweightError("Search for one record, given as a dictionary of its values.")
        values = {}
        for name, value in record.items():
            if name not in self._types:
                name = find_column(self._mapping.get(name, str(name)), self._types, "the run")
            if isinstance(value, str) and len(value) > LONGEST_VALUE:
                raise MatchweightError(f"{name!r} has over {LONGEST_VALUE:,} characters.")
            if name in self.columns and value is not None:
                values[name] = value
        return values

    def cleaned(self, values: Mapping[str, Any]) -> dict[str, Any]:
        known = self._known(values)
        arrays = self._blank | {
            name: self._array(name, value)
            for name, value in values.items()
            if name not in known or name in self._used
        }
        arrays = self._clean(arrays)
        record = {name: _tidied(arrays[name]) for name in self._used}
        for column, place in known.items():
            record |= {name: _tidied(each, place) for name, each in self._made[column].items()}
        return record

    def _known(self, values: Mapping[str, Any]) -> dict[str, int]:
        """For each value that some record has too, where that record is."""
        texts = {n: v for n, v in values.items() if n in self._made and isinstance(v, str)}
        hashes = hashed(pa.array(list(texts.values()), pa.large_string())).tolist()
        places = self._index.first([self._kinds[name] for name in texts], hashes)
        return {
            name: place
            for (name, value), place in zip(texts.items(), places, strict=True)
            if place is not None and self._raw[name][place].as_py() == value
        }

    def _array(self, name: str, value: Any) -> pa.Array:
        """In the column's own type. One that is only read as cleaned may be text instead."""
        kind, as_it_is = self._types[name], name in self._used
        if isinstance(value, str) and (kind == pa.large_string() or not as_it_is):
            return pa.array([value], pa.string())
        if isinstance(value, list) and not as_it_is:
            return pa.array([LIST_SEPARATOR.join(str(item) for item in value if item is not None)])
        if isinstance(value, str) and pa.types.is_large_list(kind):
            value = [item.strip() for item in value.split(LIST_SEPARATOR.strip())]
        try:
            values = plain(pa.chunked_array([pa.array([value], from_pandas=True)]))
            values = whole(as_kept(values, self._given, name))
            return values.cast(kind) if as_it_is and kind != pa.null() else values
        except pa.ArrowException:
            raise MatchweightError(f"{name!r} holds {kind}, and {value!r} is not one.") from None


def _tidied(values: pa.Array, place: int = 0) -> Any:
    value = values[place].as_py()
    texts = value if isinstance(value, list) else [value]
    plain_text = texts and all(isinstance(each, str) and each.strip() for each in texts)
    if plain_text or not isinstance(value, str | float | list):
        return value
    return tidy(plain(values.slice(place, 1)))[0].as_py()

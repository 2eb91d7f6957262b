"""The entities most like one raw record."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from matchweight.cleaning.recipe import OneRecord, Recipe, made_from
from matchweight.engines.local.finder import Finder, Met
from matchweight.engines.local.lookup import KeyIndex, hash_values
from matchweight.errors import MatchweightError, check_names, find_column
from matchweight.explain.waterfall import Waterfall, WaterfallBuilder, percent
from matchweight.kernel.compiling import Bytes, Floats
from matchweight.linkage.job import Job, model_columns, read_columns
from matchweight.model.weights import to_probability
from matchweight.plan.pairs import Scored
from matchweight.runs.arrivals import as_kept
from matchweight.runs.snapshot import frequencies_of, local
from matchweight.tables.arrays import LIST_SEPARATOR, plain, tidy, whole

# A full record has rare values to go by. One with few may need two common ones together.
EFFORT, SPARSE_EFFORT = 2_000, 50_000

LONGEST_VALUE = 100_000


@dataclass(frozen=True)
class Hit:
    """An entity, by the record of it that matches best. The weight is that of a pair in batch."""

    cluster_id: int
    match_weight: float
    _searcher: "Searcher" = field(repr=False, compare=False)
    _row: int = field(repr=False)
    _levels: Bytes = field(repr=False, compare=False)
    _rarities: Mapping[str, Floats] = field(repr=False, compare=False)

    @property
    def match_probability(self) -> float:
        return float(to_probability(self.match_weight))

    @cached_property
    def record(self) -> dict[str, Any]:
        """The row as it was given, with its id."""
        return self._searcher.record(self._row)

    @cached_property
    def explanation(self) -> Waterfall:
        """The prior, and a bar for each comparison, which sum to the weight."""
        return self._searcher.waterfall(self._row, self._levels, self._rarities, self.match_weight)

    def to_dict(self) -> dict[str, Any]:
        bars = self.explanation.bars
        return {
            "cluster_id": self.cluster_id,
            "match_weight": self.match_weight,
            "match_probability": self.match_probability,
            "record": self.record,
            "prior": self.explanation.prior,
            "comparisons": {b.comparison: {"finding": b.finding, "weight": b.weight} for b in bars},
        }


class Hits(list[Hit]):
    """The best first."""

    def __repr__(self) -> str:
        return self.text()

    def text(self, width: int = 100) -> str:
        import textwrap

        lines = []
        for hit in self:
            values = [f"{name}={value}" for name, value in hit.record.items() if value is not None]
            bars = [bar for bar in hit.explanation.bars if bar.agreement != "Missing"]
            reasons = [f"{bar.comparison}: {bar.finding.lower()} {bar.weight:+.1f}" for bar in bars]
            chance = percent(hit.match_probability)
            lines.append(f"Entity {hit.cluster_id}: {chance}, weight {hit.match_weight:+.2f}")
            for line in (
                ", ".join(values),
                "; ".join([f"start {hit.explanation.prior:+.1f}", *reasons]),
            ):
                printable = "".join(char if char.isprintable() else " " for char in line)
                lines += textwrap.wrap(
                    printable, width, initial_indent="  ", subsequent_indent="    "
                )
        return "\n".join(lines) or "No record has anything in common with this one."


class Searcher:
    """Safe to share between threads, which take turns."""

    def __init__(self, job: Job, entity_ids: np.ndarray) -> None:
        settings, self._job, self._ids = job.settings, job, entity_ids
        self._given = job.records.given
        job.workspace.use_frequencies(frequencies_of(job))
        self._finder = Finder(local(job), job.scoring, settings.rules)
        self._reader = cache(partial(QueryReader, job))
        self._waterfalls = WaterfallBuilder(job)
        self._lock = threading.Lock()

    def search(self, record: Mapping[str, Any], top_k: int, source: str | None) -> Hits:
        if not isinstance(top_k, int) or top_k < 1:
            raise MatchweightError(f"top_k must be a whole number of at least 1, not {top_k!r}.")
        check_names([] if source is None else [source], self._job.records.sources, "table")
        reader = self._reader(source)
        given = reader.given(record)
        cleaned = reader.cleaned(given)
        if all(value is None for value in cleaned.values()):
            raise MatchweightError(f"Give a value for at least one of {reader.columns}.")
        with self._lock:
            self._finder.load(cleaned)
            rows = self._finder.blocked()
            sparse = len(given) <= len(reader.columns) / 2
            if not len(rows) or (sparse and len(np.unique(self._ids[rows])) < top_k):
                rows = np.union1d(rows, self._finder.similar(SPARSE_EFFORT if sparse else EFFORT))
            rarities = {name: own.copy() for name, own in self._finder.rarities.items()}
            return self._best(self._finder.meet(rows), top_k, rarities) if len(rows) else Hits()

    def record(self, row: int) -> dict[str, Any]:
        order = self._job.records.order
        (found,) = self._given.slice(row if order is None else order[row], 1).to_pylist()
        return dict(found)

    def waterfall(
        self, row: int, levels: Bytes, own: Mapping[str, Floats], weight: float
    ) -> Waterfall:
        left, right = np.array([row], np.uint32), np.zeros(1, np.uint32)
        pair = Scored(left, right, np.zeros(1, np.int32), levels[:, None], np.array([weight]))
        return self._waterfalls.build(pair, own)[0]

    def _best(self, met: Met, top_k: int, rarities: Mapping[str, Floats]) -> Hits:
        hits, ids = Hits(), self._ids.take(met.rows)
        order = np.lexsort((ids, -met.weight))
        firsts = np.sort(np.unique(ids[order], return_index=True)[1])
        for at in order[firsts[:top_k]].tolist():
            about = int(met.rows[at]), met.levels[:, at].copy(), rarities
            hits.append(Hit(int(ids[at]), float(met.weight[at]), self, *about))
        return hits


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
        kinds = [(hash_values(values)[places], places) for values in self._raw.values()]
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
        hashes = hash_values(pa.array(list(texts.values()), pa.large_string())).tolist()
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

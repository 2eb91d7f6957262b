"""The entities most like one raw record."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from matchweight.engines.local.chunk import Chunk
from matchweight.engines.local.finder import Finder, Met
from matchweight.engines.local.scorer import add_adjustments
from matchweight.errors import MatchweightError, check_names
from matchweight.explain.waterfall import Bar, Waterfall, findings, percent
from matchweight.kernel.compiling import Bytes, Floats
from matchweight.linkage.job import Job
from matchweight.model.weights import to_probability
from matchweight.runs.queries import QueryReader
from matchweight.runs.state import frequencies_of, local

# A full record has rare values to go by. One with few may need two common ones together.
EFFORT, SPARSE_EFFORT = 2_000, 50_000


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
        self._scoring, self._given = job.scoring, job.records.given
        job.workspace.use_frequencies(frequencies_of(job))
        self._finder = Finder(local(job), self._scoring, settings.rules)
        self._findings = [findings(comparison) for comparison in settings.comparisons]
        self._reader = cache(partial(QueryReader, job))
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
        pair, bars = Chunk(np.array([row], np.uint32), np.zeros(1, np.uint32)), []
        rarities = {name: (self._job.workspace.rarity(name), own[name]) for name in own}
        for at, weights in enumerate(self._scoring.weights):
            level, gain = int(levels[at]), np.zeros(1)
            applying = [each for each in weights.adjustments if each.level == level]
            add_adjustments(gain, applying, rarities, levels[at : at + 1], pair)
            total, words = float(weights.by_level[level] + gain[0]), self._findings[at][level]
            bars.append(Bar(weights.comparison.name, level, *words, total, float(gain[0])))
        return Waterfall(self._scoring.prior, tuple(bars), weight)

    def _best(self, met: Met, top_k: int, rarities: Mapping[str, Floats]) -> Hits:
        hits, ids = Hits(), self._ids.take(met.rows)
        order = np.lexsort((ids, -met.weight))
        firsts = np.sort(np.unique(ids[order], return_index=True)[1])
        for at in order[firsts[:top_k]].tolist():
            about = int(met.rows[at]), met.levels[:, at].copy(), rarities
            hits.append(Hit(int(ids[at]), float(met.weight[at]), self, *about))
        return hits

"""The backend for records that are all on this machine."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from matchweight.clustering.components import Edges, best_links, components
from matchweight.errors import MatchweightError, check_names
from matchweight.linkage.backend import Threshold
from matchweight.linkage.job import Job
from matchweight.linkage.predictions import THRESHOLD_KEY, Predictions
from matchweight.linkage.resolution import labelled, resolve
from matchweight.linkage.scoring import scored_pairs, warn_of_no_pairs
from matchweight.model.weights import Scoring
from matchweight.plan.pairs import Blocked
from matchweight.tables.arrays import to_numpy
from matchweight.tables.frames import to_arrow
from matchweight.tables.result import Result


@dataclass(frozen=True)
class LocalBackend:
    job: Job

    @property
    def pilot(self) -> Job:
        return self.job

    def informed_pilot(self) -> Job:
        return self.job

    def sample(self) -> Job:
        return self.job

    def named_by(self, pairs: pa.Table) -> Job:
        return self.job

    def whole(self, purpose: str) -> Job:
        return self.job

    def predict(self, scoring: Scoring | None, threshold: float) -> Predictions:
        job = self.job
        if threshold == -math.inf:
            job.check_disk()
        if scoring:
            pairs = scored_pairs(job, threshold)
        else:
            blocked = Blocked(job.settings.rules)
            pairs = job.workspace.score(Scoring.of([]), blocked, threshold, "Pairing")
        found = Predictions(job, scoring, pairs, threshold)
        if not len(found):
            warn_of_no_pairs(threshold)
        return found

    def components(self, pairs: Any, threshold: Threshold) -> Result:
        labels = components(len(self.job.records), self._edges(pairs, threshold))
        return labelled(self.job.records, labels, threshold.probability)

    def entities(self, pairs: Any, probability: float) -> Result:
        self._edges(pairs, Threshold(probability))  # only to check it, since weak pairs count too
        edges = Edges.concat(self.job.held(self._edges(pairs, Threshold())))
        return resolve(self.job, edges, probability, "entities").clusters

    def best_links(
        self, pairs: Any, threshold: Threshold, duplicate_free: Sequence[str], drop_ties: bool
    ) -> Result:
        records = self.job.records
        check_names(duplicate_free, records.sources, "table")
        free = [records.sources.index(name) for name in duplicate_free]
        edges = Edges.concat(self.job.held(self._edges(pairs, threshold)))
        labels = best_links(records.source_codes, edges, free, drop_ties)
        return labelled(records, labels, threshold.probability)

    def _edges(self, pairs: Any, threshold: Threshold) -> Iterator[Edges]:
        least = threshold.weight
        if isinstance(pairs, Predictions) and pairs.records is self.job.records:
            scored, predicted_at = pairs.scoring is not None, pairs.threshold
            parts = (Edges(part.left, part.right, part.weight) for part in pairs.parts())
        else:
            table = to_arrow(pairs)
            predicted_at = float((table.schema.metadata or {}).get(THRESHOLD_KEY, "-inf"))
            weights = _weights(table)
            scored = weights is not None
            edges = Edges(
                *self.job.rows_of_pairs(table), np.zeros(len(table)) if weights is None else weights
            )
            parts = (each for each in [edges])
        threshold.check(predicted_at if scored else None)
        return (part.where(part.weight >= least) for part in parts)


def _weights(table: pa.Table) -> np.ndarray | None:
    for name in ("match_weight", "match_probability"):
        if name in table.column_names:
            values = to_numpy(table[name].cast(pa.float64()), np.nan)
            with np.errstate(divide="ignore", invalid="ignore"):
                weights = values if name == "match_weight" else np.log2(values / (1 - values))
            if np.isnan(weights).any():
                raise MatchweightError(f"{name} is missing or out of range in some pairs.")
            return weights
    return None

"""Pairs and clusters as row numbers of a job's records."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from matchweight.errors import MatchweightError
from matchweight.kernel.compiling import Bools, Codes, Floats, Longs, Rows
from matchweight.linkage.job import Job
from matchweight.linkage.predictions import Predictions
from matchweight.metrics.groups import Integers
from matchweight.metrics.inputs import PROBABILITIES, KeyColumns, read_clusters, read_pairs
from matchweight.metrics.judging import distinct_pairs
from matchweight.model.rules import Rule
from matchweight.model.weights import Scoring, to_probability
from matchweight.plan.pairs import Blocked, Listed, Scored
from matchweight.tables.pair_keys import look_up, pair_keys


class Decided(NamedTuple):
    """Distinct pairs, the probability that decides each, and their levels if those are at hand."""

    left: Rows
    right: Rows
    probability: Floats
    is_link_probability: bool = False
    scored: Scored | None = None

    @classmethod
    def read(cls, job: Job, pairs: Any, by_weight: bool = False) -> "Decided":
        """`by_weight` takes each pair on its own, whatever rivals and clusters made of it."""
        usual = PROBABILITIES[::-1] if by_weight else PROBABILITIES
        table = read_pairs(pairs, key_columns(job), usual_scores=usual)
        left, right = table.left, table.right
        if getattr(pairs, "records", None) is not job.records or table.keys.paired:
            rows = job.records.rows_of(table.keys.ids, table.keys.sources)
            left, right = rows[left], rows[right]
        probability = table.probabilities
        if not ((probability >= 0) & (probability <= 1)).all():
            raise MatchweightError(
                f"{table.score_column} is missing or out of range in some pairs."
            )
        kept = distinct_pairs(left, right, probability)
        is_linked = table.score_column == "link_probability"
        return cls(_rows(left[kept]), _rows(right[kept]), probability[kept], is_linked)

    @classmethod
    def of(cls, scored: Scored) -> "Decided":
        return cls(scored.left, scored.right, to_probability(scored.weight), False, scored)

    def find(self, left: Integers, right: Integers) -> tuple[Longs, Bools]:
        """Where these pairs are among ours, and whether they are."""
        numbers = pair_keys(self.left, self.right)
        order = np.argsort(numbers)
        places, found = look_up(pair_keys(left, right), numbers[order])
        return order[places] if len(order) else places, found


def clusters_by_row(job: Job, clusters: Any) -> Codes:
    table = read_clusters(clusters, key_columns(job))
    labels = np.full(len(job.records), -1, np.int32)
    labels[job.records.rows_of(table.keys.ids, table.keys.sources)] = table.clusters
    if len(table.clusters) != len(labels) or (labels < 0).any():
        raise MatchweightError(
            f"The clusters must hold each of the {len(labels):,} records once, as those from "
            "linker.clustering do."
        )
    return labels


def blocked(job: Job, rules: Sequence[Rule]) -> Iterator[Scored]:
    """The pairs that the rules pick, unscored, a part at a time."""
    return job.workspace.score(Scoring.of([]), Blocked(tuple(rules)), -math.inf, "Pairing")


def predicted(job: Job, least_weight: float) -> Iterator[Scored]:
    return job.workspace.score(
        job.scoring, Blocked(job.settings.rules), least_weight, "Scoring pairs"
    )


def gathered(job: Job, parts: Any) -> Scored:
    return Scored.concat(parts, len(job.settings.comparisons))


def compared(job: Job, left: Integers, right: Integers) -> Scored:
    """The levels and weights of these distinct pairs, in this order."""
    listed = Listed(_rows(np.minimum(left, right)), _rows(np.maximum(left, right)))
    scored = gathered(job, job.workspace.score(job.scoring, listed, -math.inf, "Comparing pairs"))
    if np.array_equal(scored.left, listed.left) and np.array_equal(scored.right, listed.right):
        return scored
    return scored.where(Decided.of(scored).find(left, right)[0])


def side_by_side(job: Job, scored: Scored) -> pa.Table:
    """Pairs with their values, levels and weights, whatever the settings retain."""
    settings = replace(
        job.settings, retain_matching_columns=True, retain_intermediate_calculation_columns=True
    )
    pairs = Predictions(replace(job, settings=settings), job.scoring, [scored])
    table = pairs.as_pyarrow_table()
    columns = dict(zip(table.column_names[:-1], table.columns, strict=False))  # no match_key
    scores = {name: columns[name] for name in ("match_weight", "match_probability")}
    first = scores | as_given(job, scored)
    return pa.table(first | {name: each for name, each in columns.items() if name not in first})


def as_given(job: Job, scored: Scored) -> dict[str, pa.Array]:
    """Both records' keys, and then their values as they came, before any cleaning."""
    records = job.records
    return {
        f"{name}_{side}": records.take(name, rows)
        for name in dict.fromkeys([*records.key_columns, *records.given.column_names])
        for side, rows in (("l", scored.left), ("r", scored.right))
    }


def record_keys(job: Job, rows: Integers) -> dict[str, pa.Array]:
    return {name: job.records.take(name, _rows(rows)) for name in job.records.key_columns}


def key_columns(job: Job) -> KeyColumns:
    return KeyColumns(job.records.id_column, job.settings.source_dataset_column_name)


def _rows(values: Integers) -> Rows:
    return np.ascontiguousarray(values, np.uint32)

"""Pairs and clusters as a `Linker`'s user hands them back, made ready to explain."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from matchweight.clustering.components import CLUSTERED_AT_KEY, Edges
from matchweight.errors import MatchweightError, find_column
from matchweight.evaluation.pairs import Decided, clusters_by_row, compared, gathered
from matchweight.explain.layout import Layout, Value
from matchweight.explain.waterfall import Bar, Waterfall, WaterfallBuilder, waterfalls
from matchweight.linkage.job import Job
from matchweight.linkage.predictions import Predictions, Shown, pair_columns
from matchweight.linkage.resolution import Resolution, least_useful_weight, resolve
from matchweight.linkage.scoring import scored_pairs
from matchweight.model.weights import to_probability
from matchweight.plan.pairs import Scored
from matchweight.report.contents import UNKNOWN_RULE
from matchweight.tables.arrays import as_text, to_numpy
from matchweight.tables.frames import to_arrow
from matchweight.tables.pair_keys import pair_keys

MOST_WATERFALLS, TOLERANCE = 1000, 1e-4


def resolved(job: Job, pairs: Any, clusters: Any) -> tuple[Job, Scored, Resolution]:
    """With no pairs they are predicted, and with no clusters the model's own are made."""
    scored = _scored(job, pairs)
    edges, settings = Edges(scored.left, scored.right, scored.weight), job.settings
    threshold = settings.threshold_match_probability
    if clusters is None:
        return job, scored, resolve(job, edges, threshold, settings.clusterer)
    table = to_arrow(clusters)
    threshold = float((table.schema.metadata or {}).get(CLUSTERED_AT_KEY, threshold))
    _, least, places = np.unique(
        clusters_by_row(job, table), return_index=True, return_inverse=True
    )
    labels = least[places].astype(np.uint32)
    resolution = Resolution(job.records, edges, labels, to_probability(scored.weight), threshold)
    settings = replace(settings, threshold_match_probability=threshold)
    return replace(job, settings=settings), scored, resolution


def waterfalls_of(job: Job, pairs: Any) -> tuple[list[Waterfall], list[tuple[str, str]]]:
    """Rows of `predict` or `score_pairs` taken apart, and what to call their records."""
    pairs = [pairs] if isinstance(pairs, dict) else pairs
    if not 0 < len(pairs) <= MOST_WATERFALLS:
        raise MatchweightError(
            f"Give from 1 to {MOST_WATERFALLS:,} pairs, such as "
            f"df_predict.as_record_list(limit=5), not {len(pairs):,}."
        )
    table = to_arrow(pairs)
    stated = to_numpy(table[find_column("match_weight", table.column_names, "the pairs")])
    falls, names = _as_stated(job, table) or _by_ids(job, table)
    sums = [fall.prior + sum(bar.weight for bar in fall.bars) for fall in falls]
    _check_weights(np.array(sums), stated)
    return falls, names


def _scored(job: Job, pairs: Any) -> Scored:
    if pairs is None:
        return gathered(job, scored_pairs(job, least_useful_weight(job)))
    if isinstance(pairs, Predictions) and pairs.records is job.records and pairs.scoring:
        scored = gathered(job, pairs.parts())
        some = scored.cut(0, MOST_WATERFALLS)
        _check_weights(compared(job, some.left, some.right).weight, some.weight)
        return scored
    given = Decided.read(job, pairs, by_weight=True)
    scored = compared(job, given.left, given.right)
    _check_weights(to_probability(scored.weight), given.probability)
    return scored._replace(rule=np.full_like(scored.rule, UNKNOWN_RULE))


def _check_weights(ours: np.ndarray, given: np.ndarray) -> None:
    if not np.allclose(ours, given, rtol=0, atol=TOLERANCE):
        raise MatchweightError(
            "These pairs' weights are not the model's: it has changed since. Predict again."
        )


def _by_ids(job: Job, table: pa.Table) -> tuple[list[Waterfall], list[tuple[str, str]]]:
    layout, (left, right) = Layout(job), job.rows_of_pairs(table)
    _, firsts, places = np.unique(pair_keys(left, right), return_index=True, return_inverse=True)
    falls = waterfalls(job, compared(job, left[firsts], right[firsts]).where(places))
    rows = left.tolist(), right.tolist()
    shown = zip(falls, *map(layout.values, rows), strict=True)
    names = list(zip(layout.names(rows[0]), layout.names(rows[1]), strict=True))
    return [fall.with_values(layout, a, b) for fall, a, b in shown], names


def _as_stated(job: Job, table: pa.Table) -> tuple[list[Waterfall], list[tuple[str, str]]] | None:
    """From the pairs' own columns, if they hold every term. Their records need not be ours."""
    full = replace(
        job.settings, retain_matching_columns=True, retain_intermediate_calculation_columns=True
    )
    scoring, layout, id = job.scoring, Layout(job), job.records.id_column
    columns = pair_columns(full, [id], scoring)
    terms = {n for n, shown in columns.items() if shown.kind in ("gamma", "level weight")}
    if not terms <= set(table.column_names):
        return None
    found = {
        shown: (as_text(values, pa.string()) if shown.kind == "input" else values).to_pylist()
        for name, shown in columns.items()
        if name in table.column_names
        for values in [table[name].combine_chunks()]
    }

    builder = WaterfallBuilder(job)

    def cell(shown: Shown, row: int) -> Any:
        return found[shown][row] if shown in found else None

    def bar(at: int, row: int) -> Bar:
        comparison, rarity = scoring.comparisons[at], cell(Shown("adjustment", at=at), row) or 0.0
        level = comparison.gammas.index(cell(Shown("gamma", at=at), row))
        names = [layout.fields[field].compared for field in layout.behind[at]]
        left, right = (
            tuple(Value(*[cell(Shown("input", name, side), row)] * 2) for name in names)
            for side in (0, 1)
        )
        return builder.bar(at, level, rarity)._replace(left=left, right=right)

    rows = range(len(table))
    return [
        Waterfall(
            scoring.prior,
            tuple(bar(at, row) for at in range(len(scoring.weights))),
            cell(Shown("weight"), row),
        )
        for row in rows
    ], [
        (cell(Shown("input", id, 0), row) or "Left", cell(Shown("input", id, 1), row) or "Right")
        for row in rows
    ]

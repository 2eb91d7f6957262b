"""The clusters that any tool's pairs imply, and how good they are at each threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from matchweight.errors import MatchweightError, check_names
from matchweight.metrics.clustering import ClusteringMetrics, measure_clusters
from matchweight.metrics.gold import LabeledPairs
from matchweight.metrics.groups import Integers, connect, encode_ids
from matchweight.metrics.inputs import DECISIONS, SCORES, KeyColumns, read_pairs
from matchweight.metrics.judging import Judged, checked
from matchweight.metrics.keys import NO_KEYS, Keys, number_records
from matchweight.metrics.linkage import checked_grid
from matchweight.tables.arrays import from_numpy
from matchweight.tables.result import Result

DEFAULT_THRESHOLDS = 50


def connected_components(
    pairs: Any,
    *,
    threshold: float | None = None,
    directed: bool | None = None,
    score_column: str | None = None,
    id_column: str | None = None,
) -> Result:
    """A `cluster_id` for each record named, following the pairs that `linkage_metrics` accepts.

    `directed` says that left and right ids are of different tables, `table_0` and `table_1`.
    """
    usual = (*DECISIONS, *SCORES) if threshold is None else SCORES
    table = read_pairs(pairs, KeyColumns(), id_column, score_column, usual)
    keys = table.keys
    if keys.sources is None and keys.paired and (table.is_link if directed is None else directed):
        names = [pa.repeat(f"table_{side}", len(table.left)) for side in (0, 1)]
        keys = Keys.of([keys.ids[: len(table.left)], keys.ids[len(table.left) :]], names)
    numbering = number_records(keys, NO_KEYS)
    accepted = table.scores >= table.passing(threshold)
    ends = numbering.ours[table.left[accepted]], numbering.ours[table.right[accepted]]
    labels = connect(np.arange(len(numbering.ids)), *ends)
    columns = {"cluster_id": from_numpy(encode_ids(from_numpy(labels))[0])}
    if keys.sources is not None:
        columns[table.columns.source] = keys.sources.unique().take(from_numpy(numbering.sources))
    return Result.of(pa.table(columns | {table.columns.id or "unique_id": numbering.ids}))


@dataclass(frozen=True, repr=False)
class ClusterSweep:
    """The connected components' scores at rising thresholds."""

    rows: tuple[tuple[float, ClusteringMetrics], ...]

    def __repr__(self) -> str:
        return repr(self.to_table())

    def best_f1(self, measure: str = "b3") -> tuple[float, ClusteringMetrics]:
        """The highest threshold with the best F1, by "b3", "pairwise" or "cluster"."""
        check_names([measure], ["b3", "pairwise", "cluster"], "measure")
        scores = [_scores(metrics)[f"{measure}_f1"] for _, metrics in self.rows]
        defined = [(f1, at) for at, f1 in enumerate(scores) if f1 is not None]
        if not defined:
            raise MatchweightError(f"The {measure} F1 is undefined at every threshold.")
        return self.rows[max(defined)[1]]

    def to_table(self) -> Result:
        rows = [{"threshold": at, "n_clusters": m.n_clusters, **_scores(m)} for at, m in self.rows]
        return Result.of(pa.Table.from_pylist(rows))


def tune_cluster_threshold(
    candidates: Any,
    *,
    gold: LabeledPairs,
    thresholds: Sequence[float] | None = None,
    directed: bool | None = None,
    score_column: str | None = None,
    id_column: str | None = None,
) -> ClusterSweep:
    """Score the connected components at each threshold, where one wrong pair can cost many.

    By default the thresholds are 50 of the distinct scores, evenly spaced in their order.
    """
    pairs = read_pairs(candidates, checked(gold).columns, id_column, score_column)
    grid = checked_grid(pairs, thresholds)
    judged = Judged.of(pairs, gold, directed)
    order = np.argsort(-judged.scores)[: int((~np.isnan(judged.scores)).sum())]
    left, right, scores = judged.left[order], judged.right[order], judged.scores[order]
    if grid is None:
        distinct = np.unique(scores)
        places = np.linspace(0, len(distinct) - 1, min(DEFAULT_THRESHOLDS, len(distinct)))
        grid = distinct[places.round().astype(np.int64)]
    labels: Integers = np.arange(len(judged.numbering.ids))
    rows, start = [], 0
    for threshold, stop in zip(
        grid[::-1], np.searchsorted(-scores, -grid[::-1], "right"), strict=True
    ):
        labels, start = connect(labels, left[start:stop], right[start:stop]), stop
        rows.append((float(threshold), measure_clusters(labels, judged.truth)))
    return ClusterSweep(tuple(reversed(rows)))


def _scores(metrics: ClusteringMetrics) -> dict[str, float | None]:
    names = ("precision", "recall", "f1")
    own = [f"{measure}_{name}" for measure in ("b3", "cluster") for name in names]
    pairwise = {f"pairwise_{name}": getattr(metrics.pairwise, name) for name in names}
    return pairwise | {name: getattr(metrics, name) for name in own}

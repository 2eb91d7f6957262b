"""Which records, and which groups of them, a model serves badly."""

import numpy as np
import pyarrow as pa

from matchweight.errors import find_column
from matchweight.evaluation.pairs import Decided, compared, record_keys
from matchweight.explain.wording import describe
from matchweight.kernel.compiling import Codes
from matchweight.linkage.job import Job
from matchweight.metrics.clustering import Overlaps
from matchweight.metrics.graphs import Graph, GraphMetrics
from matchweight.metrics.groups import encode_ids, group_sizes
from matchweight.metrics.report import ratios
from matchweight.metrics.truth import Truth
from matchweight.model.weights import to_probability
from matchweight.plan.pairs import Scored
from matchweight.tables.arrays import as_text, from_numpy, tidy
from matchweight.tables.result import Result


def against_themselves(job: Job) -> Scored:
    rows = np.arange(len(job.records))
    return compared(job, rows, rows)


def unlinkables(job: Job, threshold: float) -> Result:
    """Records that would miss this weight even against an exact copy, the emptiest first."""
    scored = against_themselves(job)
    rows = np.flatnonzero(scored.weight < threshold)
    rows = rows[np.argsort(scored.weight[rows], kind="stable")]
    columns = {
        "match_weight": from_numpy(scored.weight[rows]),
        "match_probability": from_numpy(to_probability(scored.weight[rows])),
        "description": describe(job.settings.comparisons, scored.levels[:, rows]),
    }
    return Result.of(pa.table(record_keys(job, rows) | columns))


def graph_of(pairs: Decided, clusters: Codes, threshold: float) -> Graph:
    together = clusters.take(pairs.left) == clusters.take(pairs.right)
    inside = together & (pairs.probability >= threshold)
    return Graph(clusters, pairs.left[inside], pairs.right[inside], pairs.probability[inside])


def graphs(
    job: Job, pairs: Decided, clusters: Codes, threshold: float, names: pa.Array | None
) -> GraphMetrics:
    """`names` is each record's `cluster_id`, which is by default its cluster's least key."""
    keys = job.records.labels
    if names is None:
        least = np.full(len(clusters), len(clusters))
        np.minimum.at(least, clusters, np.arange(len(clusters)))
        names = keys.take(from_numpy(least[clusters]))
    return graph_of(pairs, clusters, threshold).metrics(keys, names)


def subgroups(job: Job, column: str, clusters: Codes, truth: Truth | None) -> Result:
    """Rates by record for each value of a column, the largest group first."""
    values = job.records.column(find_column(column, job.records.table.column_names))
    codes, names = encode_ids(tidy(as_text(values)).cast(pa.large_string()))
    if (codes < 0).any():
        codes = np.where(codes < 0, len(names), codes)
        names = pa.concat_arrays([names, pa.nulls(1, names.type)])
    sizes = np.bincount(codes)
    columns = {
        "subgroup": names,
        "records": from_numpy(sizes),
        "match_rate": ratios(np.bincount(codes, group_sizes(clusters) > 1), sizes),
    }
    if truth is not None:
        records, cluster, entity, both = Overlaps.of(clusters, truth)
        labelled = np.bincount(codes[records], minlength=len(sizes))
        columns["labelled_records"] = from_numpy(labelled)
        for name, parts, wholes in (
            ("true_match_rate", entity > 1, entity > 0),
            ("false_match_rate", both < cluster, cluster > 1),
            ("missed_match_rate", both < entity, entity > 1),
            ("b3_precision", both / cluster, entity > 0),
            ("b3_recall", both / entity, entity > 0),
        ):
            totals = (np.bincount(codes[records], each, len(sizes)) for each in (parts, wholes))
            columns[name] = ratios(*totals)
    order = [("records", "descending"), ("subgroup", "ascending")]
    return Result.of(pa.table(columns).sort_by(order))

"""The shape of each cluster, which shows without labels where chaining may have gone wrong."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from matchweight.clustering.components import CLUSTERED_AT_KEY
from matchweight.errors import MatchweightError
from matchweight.kernel.compiling import Floats, Longs
from matchweight.kernel.graphs import find_bridges
from matchweight.metrics.groups import Integers, connect, group_sizes
from matchweight.metrics.inputs import KeyColumns, read_clusters, read_pairs, require_distinct
from matchweight.metrics.judging import distinct_pairs
from matchweight.metrics.keys import number_records
from matchweight.metrics.report import ratios
from matchweight.model.levels import check_probability
from matchweight.tables.arrays import from_numpy
from matchweight.tables.frames import to_arrow
from matchweight.tables.records import label_keys
from matchweight.tables.result import Result


@dataclass(frozen=True)
class GraphMetrics:
    """A row for each record, each accepted pair within a cluster, and each cluster, worst first."""

    nodes: Result
    edges: Result
    clusters: Result


def graph_metrics(
    pairs: Any,
    clusters: Any,
    *,
    threshold_match_probability: float | None = None,
    id_column: str | None = None,
    source_column: str = "source_dataset",
) -> GraphMetrics:
    """Degrees, bridges and density of the clusters, whose edges are the pairs that pass.

    The threshold is by default the one that our clusters were made at, or else 0.5.
    """
    clusters, threshold = to_arrow(clusters), threshold_match_probability
    if threshold is None:
        threshold = float((clusters.schema.metadata or {}).get(CLUSTERED_AT_KEY, 0.5))
    check_probability(threshold, "threshold_match_probability")
    edges = read_pairs(pairs, KeyColumns(None, source_column), id_column)
    probabilities = edges.probabilities
    nodes = read_clusters(clusters, edges.columns, id_column)
    numbering = number_records(nodes.keys, edges.keys)
    require_distinct(numbering.ours, nodes.keys, "the clusters")
    left, right = numbering.theirs[edges.left], numbering.theirs[edges.right]
    if strangers := numbering.ids[len(nodes.keys) :][:3].to_pylist():
        raise MatchweightError(f"The pairs have ids that the clusters lack, such as {strangers}.")
    kept = np.flatnonzero(
        (probabilities >= threshold) & (nodes.clusters[left] == nodes.clusters[right])
    )
    kept = kept[distinct_pairs(left[kept], right[kept], probabilities[kept])]
    ids, sources = nodes.keys.ids, nodes.keys.sources
    if sources is not None and edges.keys.sources is not None:
        ids = label_keys(sources, ids)
    graph = Graph(nodes.clusters, left[kept], right[kept], probabilities[kept])
    return graph.metrics(ids, nodes.cluster_ids)


class Graph:
    """Numbered records in numbered clusters, and the edges within those."""

    def __init__(
        self, clusters: Integers, left: Integers, right: Integers, probabilities: Floats
    ) -> None:
        self._clusters, self._probabilities = clusters, probabilities
        self._left, self._right, self._homes = left, right, clusters.take(left)
        self._sizes, count = np.bincount(clusters), len(clusters)
        self._possible = self._sizes * (self._sizes - 1) // 2
        self._ends = np.column_stack([left, right]).astype(np.uint32, copy=False).ravel()
        self._cut_off = find_bridges(count, self._ends)
        self._rest = group_sizes(connect(np.arange(count), left, right)).take(left) - self._cut_off

    @cached_property
    def suspicion(self) -> Floats:
        """Joins the share of a cluster's pairs that no edge vouches for, and the share that hangs
        on its worst bridge."""
        vouched = np.bincount(self._homes, self._probabilities, len(self._sizes))
        doubt = (self._possible - vouched) / np.maximum(self._possible, 1)
        hanging = self._most(self._homes, self._cut_off * self._rest - 1)
        return np.asarray(1 - (1 - doubt) * (1 - hanging / np.maximum(self._possible, 1)))

    def worst_first(self, least_size: int) -> Longs:
        chosen = np.flatnonzero(self._sizes >= least_size)
        return chosen[np.lexsort((-self._sizes[chosen], -self.suspicion[chosen]))]

    def metrics(self, ids: pa.Array, cluster_ids: pa.Array) -> GraphMetrics:
        """As tables, given each record's id and its cluster's."""
        clusters, sizes, homes, most = self._clusters, self._sizes, self._homes, self._most
        degrees = np.bincount(self._ends, minlength=len(clusters))
        links, is_bridge = np.bincount(homes, minlength=len(sizes)), self._cut_off > 0
        nodes = {
            "composite_unique_id": ids,
            "cluster_id": cluster_ids,
            "node_degree": from_numpy(degrees),
            "node_centrality": from_numpy(degrees / np.maximum(sizes[clusters] - 1, 1)),
        }
        edges = {
            "composite_unique_id_l": ids.take(from_numpy(self._left)),
            "composite_unique_id_r": ids.take(from_numpy(self._right)),
            "is_bridge": from_numpy(is_bridge),
            "cluster_id": cluster_ids.take(from_numpy(self._left)),
            "probability": from_numpy(self._probabilities),
            "records_cut_off": from_numpy(np.minimum(self._cut_off, self._rest)),
        }
        summary = {
            "cluster_id": cluster_ids.take(from_numpy(most(clusters, np.arange(len(clusters))))),
            "n_nodes": from_numpy(sizes),
            "n_edges": from_numpy(links),
            "density": ratios(links, self._possible),
            "cluster_centralisation": ratios(
                sizes * most(clusters, degrees) - 2 * links, (sizes - 1) * (sizes - 2)
            ),
            "n_bridges": from_numpy(np.bincount(homes[is_bridge], minlength=len(sizes))),
            "weakest_probability": from_numpy(1 - most(homes, 1 - self._probabilities), links > 0),
            "suspicion": from_numpy(self.suspicion),
        }
        ranked = pa.table(summary).take(from_numpy(self.worst_first(1)))
        return GraphMetrics(*map(Result.of, (pa.table(nodes), pa.table(edges), ranked)))

    def _most(self, groups: Integers, values: Any) -> Any:
        found = np.zeros(len(self._sizes), values.dtype)
        np.maximum.at(found, groups, values)
        return found

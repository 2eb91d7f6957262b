"""Measure pairs, candidates and clusters, from any tool, against what is known to be true."""

from matchweight.metrics.blocking import (
    AdjustedMetrics,
    BlockingMetrics,
    adjusted_metrics,
    blocking_metrics,
    pair_completeness_at_k,
)
from matchweight.metrics.clustering import ClusteringMetrics, clustering_metrics
from matchweight.metrics.components import (
    ClusterSweep,
    connected_components,
    tune_cluster_threshold,
)
from matchweight.metrics.gold import LabeledPairs
from matchweight.metrics.graphs import GraphMetrics, graph_metrics
from matchweight.metrics.linkage import (
    LinkageMetrics,
    ThresholdSweep,
    linkage_metrics,
    tune_threshold,
)

__all__ = [
    "AdjustedMetrics",
    "BlockingMetrics",
    "ClusterSweep",
    "ClusteringMetrics",
    "GraphMetrics",
    "LabeledPairs",
    "LinkageMetrics",
    "ThresholdSweep",
    "adjusted_metrics",
    "blocking_metrics",
    "clustering_metrics",
    "connected_components",
    "graph_metrics",
    "linkage_metrics",
    "pair_completeness_at_k",
    "tune_cluster_threshold",
    "tune_threshold",
]

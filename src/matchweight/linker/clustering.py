"""`linker.clustering`: from pairs to a cluster for every record."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from matchweight.errors import check_names
from matchweight.linkage.backend import Backend, Threshold
from matchweight.tables.result import Result

if TYPE_CHECKING:
    from matchweight.metrics.graphs import GraphMetrics


class Clustering:
    """Each method returns every input row, which on one machine are in order.

    `cluster_id` is the cluster's least key.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def cluster_pairwise_predictions_at_threshold(
        self,
        df_predict: Any,
        threshold_match_probability: float | None = None,
        threshold_match_weight: float | None = None,
    ) -> Result:
        """Connected components: records are together if any chain of passing pairs joins them."""
        threshold = Threshold(threshold_match_probability, threshold_match_weight)
        return self._backend.components(df_predict, threshold)

    def cluster_entities(
        self, df_predict: Any, threshold_match_probability: float | None = None
    ) -> Result:
        """Clusters whose records match on average, with rivals and duplicate-free tables heeded.

        Predict at a low threshold first, since weak pairs inform it. `confidence` is the chance
        that the least sure decision about a record is right.
        """
        if threshold_match_probability is None:
            threshold_match_probability = self._backend.job.settings.threshold_match_probability
        return self._backend.entities(df_predict, threshold_match_probability)

    def cluster_using_single_best_links(
        self,
        df_predict: Any,
        duplicate_free_datasets: Sequence[str],
        threshold_match_probability: float | None = None,
        threshold_match_weight: float | None = None,
        ties_method: Literal["lowest_id", "drop"] = "lowest_id",
    ) -> Result:
        """Follow the strongest pairs first, and never put together two records of a named table."""
        check_names([ties_method], ["lowest_id", "drop"], "ties_method")
        threshold = Threshold(threshold_match_probability, threshold_match_weight)
        return self._backend.best_links(
            df_predict, threshold, duplicate_free_datasets, ties_method == "drop"
        )

    def compute_graph_metrics(
        self,
        df_predict: Any,
        df_clustered: Any,
        *,
        threshold_match_probability: float | None = None,
    ) -> "GraphMetrics":
        """Degrees, bridges and density, by default at the clusters' own threshold."""
        from matchweight.metrics.graphs import graph_metrics

        job = self._backend.whole("compute_graph_metrics")
        return graph_metrics(
            df_predict,
            df_clustered,
            threshold_match_probability=threshold_match_probability,
            id_column=job.records.id_column,
            source_column=job.settings.source_dataset_column_name,
        )

"""The backend for Spark, whose tasks can also cluster with the records in hand."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from matchweight.errors import check_names
from matchweight.linkage.backend import Threshold
from matchweight.model.frequencies import Frequencies
from matchweight.model.settings import Clusterer, SettingsCreator
from matchweight.remote.backend import RemoteBackend
from matchweight.remote.engine import RemoteTable, SqlColumn
from matchweight.remote.job import RemoteJob
from matchweight.remote.spark.engine import SparkAPI
from matchweight.remote.spark.entities import Components
from matchweight.remote.spark.workspace import SparkWorkspace
from matchweight.sql.lowering import double


class SparkBackend(RemoteBackend):
    def __init__(
        self,
        tables: Sequence[Any],
        settings: SettingsCreator,
        frequencies: Mapping[str, Frequencies],
        engine: SparkAPI,
    ) -> None:
        self._engine = engine
        super().__init__(RemoteJob(tables, settings, frequencies, engine, self._open))

    def entities(self, pairs: Any, probability: float) -> RemoteTable:
        with self._engine.scratch():
            self._edges(pairs, Threshold(probability))  # only to check it
            return self.resolve(pairs, probability, "entities")[0]

    def best_links(
        self, pairs: Any, threshold: Threshold, duplicate_free: Sequence[str], drop_ties: bool
    ) -> RemoteTable:
        check_names(duplicate_free, self.job.sources, "table")
        with self._engine.scratch():
            labels = self._components(pairs, threshold).best_links(duplicate_free, drop_ties)
            return self._labelled(labels, threshold.probability)

    def resolve(
        self, pairs: Any, probability: float, clusterer: Clusterer
    ) -> tuple[RemoteTable, str]:
        """The clusters, and a table of each pair's keys `a` and `b`, its `chance` and `linked`."""
        labels, decided = self._components(pairs, Threshold()).entities(probability, clusterer)
        sure = SqlColumn("confidence", pa.float64(), f"coalesce(y.confidence, {double(1)})")
        return self._labelled(labels, probability, sure), decided

    def _open(self, job: RemoteJob) -> SparkWorkspace:
        self._workspace = SparkWorkspace(self._engine, job)
        return self._workspace

    def _components(self, pairs: Any, threshold: Threshold) -> Components:
        edges = self._edges(pairs, threshold)
        return Components(self._engine, self.job, self._workspace.prepared(), edges)

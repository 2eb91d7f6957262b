"""The backend for records that stay on a remote engine, in the SQL that they all share."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from matchweight.clustering.components import CLUSTERED_AT_KEY
from matchweight.errors import MatchweightError, find_column
from matchweight.linkage.backend import Threshold
from matchweight.linkage.job import Job
from matchweight.linkage.predictions import THRESHOLD_KEY
from matchweight.linkage.scoring import warn_of_no_pairs
from matchweight.model.expressions import SIDES
from matchweight.model.settings import SettingsCreator
from matchweight.model.weights import Scoring
from matchweight.plan.pairs import LINK_TYPE_KEY
from matchweight.remote.components import connected
from matchweight.remote.engine import RemoteTable, SqlColumn, numbered_columns, select_list
from matchweight.remote.job import RemoteJob
from matchweight.remote.records import freed
from matchweight.sql.lowering import double
from matchweight.tables.arrays import as_text

# What must be chosen or fitted on one machine is given about this many records.
SAMPLE_ROWS = 500_000
_ELSEWHERE = "Save the model, and use it on one machine with some of the records."
_ON_SPARK = "Use connected components, or Spark, or one machine."


class RemoteBackend:
    """Pairs are made, counted and clustered on the engine. Results stay there, in no order."""

    def __init__(self, job: RemoteJob) -> None:
        self.job, self.pilot = job, job.pilot

    def informed_pilot(self) -> Job:
        names, workspace = self.job.settings.counted, self.job.workspace
        self.pilot.workspace.use_frequencies({name: workspace.frequencies(name) for name in names})
        return self.pilot

    def sample(self) -> Job:
        return self._here(self.job.remote.sample(SAMPLE_ROWS))

    def named_by(self, pairs: pa.Table) -> Job:
        engine, remote = self.job.engine, self.job.remote
        names = (f"{remote.id_column}_{side}" for side in SIDES)
        ids = [as_text(pairs[find_column(name, pairs.column_names, "the pairs")]) for name in names]
        own = f"cast({remote.table.field(remote.id_column).sql} as {engine.text_type})"
        with engine.scratch():
            wanted = engine.upload(pc.drop_null(pa.concat_arrays(ids).unique()))
            return self._here(remote.table.fetch(f"where {own} in (select value from {wanted})"))

    def whole(self, purpose: str) -> Job:
        raise self.job.engine.refusal(purpose, _ELSEWHERE)

    def predict(
        self, scoring: Scoring | None, threshold: float, settings: SettingsCreator | None = None
    ) -> RemoteTable:
        """`settings` say which columns to give, if not the model's own."""
        job = self.job
        with job.engine.scratch():
            pairs = job.workspace.predict(settings or job.settings, scoring, threshold)
            job.predictions.add(job.engine.keep(pairs.relation))
        metadata = {THRESHOLD_KEY: repr(threshold), LINK_TYPE_KEY: job.settings.link_type}
        if not job.engine.count(f"(select 1 as one from {pairs.relation} limit 1)"):
            warn_of_no_pairs(threshold)
        return RemoteTable(job.engine, pairs.relation, pairs.fields, None, metadata)

    def components(self, pairs: Any, threshold: Threshold) -> RemoteTable:
        with self.job.engine.scratch():
            labels = connected(self.job.engine, self._edges(pairs, threshold))
            return self._labelled(labels, threshold.probability)

    def entities(self, pairs: Any, probability: float) -> RemoteTable:
        raise self.job.engine.refusal("cluster_entities", _ON_SPARK)

    def best_links(
        self, pairs: Any, threshold: Threshold, duplicate_free: Sequence[str], drop_ties: bool
    ) -> RemoteTable:
        raise self.job.engine.refusal("cluster_using_single_best_links", _ON_SPARK)

    def _here(self, records: pa.Table) -> Job:
        """A job on this machine that trains the same model."""
        job = self.job
        return replace(
            job.local(records, job.settings), settings=job.settings, sessions=job.sessions
        )

    def _edges(self, given: Any, threshold: Threshold) -> str:
        """A query for the keys `a` and `b` and the `weight` of each pair that passes."""
        engine, remote = self.job.engine, self.job.remote
        pairs, value = engine.register(given), None
        if "match_weight" in pairs.columns:
            value = f"cast({pairs.field('match_weight').sql} as double)"
        elif "match_probability" in pairs.columns:
            p = f"cast({pairs.field('match_probability').sql} as double)"
            value = (
                f"case when {p} = 1 then {double(1e300)} when {p} = 0 then {double(-1e300)} "
                f"when {p} > 0 and {p} < 1 then log2({p} / (1 - {p})) end"
            )
        predicted_at = float((pairs.schema.metadata or {}).get(THRESHOLD_KEY, "-inf"))
        threshold.check(predicted_at if value else None)
        a, b = (remote.key(pairs, suffix) for suffix in ("_l", "_r"))
        edges = f"select {a} as a, {b} as b, {value or double(0)} as weight from {pairs.relation}"
        if pairs.relation not in self.job.predictions:
            self._check(edges)
        if threshold.weight == -math.inf:
            return edges
        return f"select * from ({edges}) where weight >= {double(min(threshold.weight, 1e308))}"

    def _check(self, edges: str) -> None:
        engine, remote = self.job.engine, self.job.remote
        if engine.count(f"({edges}) where weight is null"):
            raise MatchweightError("The score is missing or out of range in some pairs.")
        ends = f"select a as node from ({edges}) union all select b from ({edges})"
        keys = f"select {remote.key(remote.table)} from {remote.table.relation}"
        if unknown := engine.count(f"(({ends}) except ({keys}))"):
            raise MatchweightError(f"{unknown:,} ids of these pairs are in no table.")

    def _labelled(self, labels: str, threshold: float, *more: SqlColumn) -> RemoteTable:
        engine, remote = self.job.engine, self.job.remote
        table, key = remote.table, remote.key(remote.table, alias="x.")
        ours = [
            SqlColumn("cluster_id", remote.key_type, remote.label(f"coalesce(y.label, {key})")),
            *more,
        ]
        names = freed(table.columns, *(each.name for each in ours))
        theirs = zip(names, table.fields, strict=True)
        fields = [*ours, *(SqlColumn(name, each.kind, f"x.{each.sql}") for name, each in theirs)]
        sql = (
            f"select {select_list(each.sql for each in fields)} from {table.relation} x "
            f"left join {labels} y on y.node = {key}"
        )
        metadata = {CLUSTERED_AT_KEY: repr(threshold)}
        return RemoteTable(
            engine, engine.keep(engine.create(sql)), numbered_columns(fields), None, metadata
        )

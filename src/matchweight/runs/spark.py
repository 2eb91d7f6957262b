"""`dedupe` and `link` on Spark. The model is chosen here, on a sample, and applied there."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from matchweight.auto.fitting import LEAST_BUDGET, PAIRS_PER_ROW
from matchweight.auto.modelling import build
from matchweight.auto.rationale import Overrides, Rationale
from matchweight.engines.duckdb import DuckDBAPI
from matchweight.errors import MatchweightError
from matchweight.linkage.resolution import least_useful_weight
from matchweight.linker.linker import Linker
from matchweight.model.settings import SettingsCreator
from matchweight.plan.pairs import DEFAULT_SEED, DRAWS
from matchweight.remote.backend import SAMPLE_ROWS
from matchweight.remote.engine import RemoteEngine, RemoteTable, SqlColumn, select_list
from matchweight.remote.spark.backend import SparkBackend
from matchweight.runs.snapshot import Snapshot
from matchweight.runs.views import View
from matchweight.tables.records import Source


class SparkView(View):
    """Of entities and pairs that stay on Spark. Whatever needs the records here is refused."""

    def __init__(self, backend: SparkBackend, rationale: Rationale) -> None:
        self.backend, self.rationale = backend, rationale
        job = backend.job
        settings, remote = job.settings, job.remote
        least = least_useful_weight(job)
        scored = backend.predict(
            job.scoring, least, replace(settings, retain_matching_columns=False)
        )
        with job.engine.scratch():
            threshold = settings.threshold_match_probability
            clusters, decided = backend.resolve(scored, threshold, settings.clusterer)
            job.engine.keep(decided)
        fields = [
            *scored.fields[:2],
            SqlColumn("link_probability", pa.float64(), "chance"),
            SqlColumn("linked", pa.bool_(), "linked"),
            *scored.fields[2:],
        ]
        a, b = (remote.key(scored, suffix) for suffix in ("_l", "_r"))
        both = f"(select * from {scored.relation} join {decided} on a = {a} and b = {b})"
        self.pairs = RemoteTable(job.engine, both, fields, None, scored.schema.metadata)
        self.clusters, self._clusters_table = clusters, clusters.relation
        self.model = settings

    @cached_property
    def snapshot(self) -> Snapshot:
        raise MatchweightError(
            "A run on Spark has no run folder, and its records stay there. Keep its clusters and "
            "pairs with to_table, and its model with linker.misc.save_model_to_json."
        )

    @cached_property
    def linker(self) -> Linker:
        return Linker.of(self.backend)

    @property
    def summary(self) -> str:
        sizes = f"(select count(*) as n from {self._clusters_table} group by c0)"
        found = self.backend.job.engine.fetch(
            f"select count(*), max(n) from {sizes}", *[pa.int64()] * 2
        )
        entities, largest = (values[0].as_py() or 0 for values in found.columns)
        fit, rows = self.rationale.fit, len(self.backend.job.remote)
        lines = [
            ("Compared", ", ".join(each.name for each in self.model.comparisons) + "."),
            *(("", f"Left out {name} ({why}).") for name, why in self.rationale.left_out.items()),
            *(("", note) for note in self.rationale.notes),
            ("Found", f"{entities:,} entities in {rows:,} rows; the largest has {largest:,}."),
            *(("Check", doubt) for doubt in (fit.doubts if fit else ())),
        ]
        return "\n".join(f"{title:10}{line}" for title, line in lines)


def chosen_on_sample(
    engine: RemoteEngine, tables: Sequence[RemoteTable], overrides: Overrides
) -> tuple[SettingsCreator, Rationale]:
    """A sample of one row in k has one in k squared of the pairs, and of the matches.

    So the prior carries over as it is, and the budget of pairs shrinks by as much.
    """
    rows = sum(map(len, tables))
    share = min(SAMPLE_ROWS / max(rows, 1), 1)
    budget = overrides.pair_budget or max(PAIRS_PER_ROW * rows, LEAST_BUDGET)
    overrides = replace(overrides, keys_only=True, pair_budget=max(round(budget * share**2), 1))
    notes = [f"The model was chosen on a random {share:.2%} of the rows."] * (share < 1)
    if share < 1 and len(tables) > 1 and overrides.duplicate_free is None:
        overrides = replace(overrides, duplicate_free=[])
        notes.append(
            "A sample cannot show that a table holds each entity once. If one does, say so."
        )
    sources = [Source(_sample(engine, table, share), table.name) for table in tables]
    job, rationale = build(sources, overrides, DuckDBAPI())
    rationale.notes += notes
    return job.settings, rationale


def own_id(engine: RemoteEngine, tables: Sequence[RemoteTable]) -> str | None:
    """A column called id, if it tells every table's rows apart and there is no unique_id."""
    names = [[name.casefold() for name in table.columns] for table in tables]
    if any("unique_id" in each or each.count("id") != 1 for each in names):
        return None
    for table in tables:
        text = f"nullif(trim(cast({table.field('id').sql} as {engine.text_type})), '')"
        sql = f"select count(*) - count(distinct {text}) from {table.relation}"
        if pc.sum(engine.fetch(sql, pa.int64())[0]).as_py():
            return None
    return tables[0].field("id").name


def _sample(engine: RemoteEngine, table: RemoteTable, share: float) -> pa.Table:
    """Drawn by content, and identical rows each by itself, since any key is yet to be checked."""
    if share == 1:
        return table.fetch()
    values = [each.sql for each in table.fields if not pa.types.is_map(each.kind)]
    content = engine.draw(", ".join(values), DEFAULT_SEED)
    numbered = (
        f"select *, row_number() over (partition by content order by content) as copy "
        f"from (select *, {content} as content from {table.relation})"
    )
    drawn = f"{engine.draw('content, copy', DEFAULT_SEED)} < {int(share * DRAWS)}"
    sql = f"select {select_list(each.sql for each in table.fields)} from ({numbered}) where {drawn}"
    return engine.collect(sql, table.schema)

"""The questions of training and prediction, answered by Trino's SQL."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.engines.limits import check_pairs
from matchweight.engines.local.frequencies import to_frequencies
from matchweight.linkage.predictions import Shown, pair_columns
from matchweight.model.binding import bind_value
from matchweight.model.expressions import SIDES, Expr
from matchweight.model.frequencies import Frequencies
from matchweight.model.rules import Rule
from matchweight.model.settings import SettingsCreator
from matchweight.model.weights import Scoring
from matchweight.plan.joins import Join, joins_of
from matchweight.plan.pairs import DEFAULT_SEED, Blocked, Sampled
from matchweight.plan.patterns import STEPS_PER_BIT, Patterns
from matchweight.remote.engine import RemoteTable, SqlColumn, numbered_columns, select_list
from matchweight.remote.job import RemoteJob
from matchweight.remote.trino import TrinoAPI
from matchweight.remote.trino_types import TEXT, from_text, tidied
from matchweight.sql.lowering import Query, adjustment_of, by_level, commoner, double
from matchweight.sql.trino import TRINO
from matchweight.tables.arrays import to_numpy, whole

COUNT, NUMBER = pa.int64(), pa.float64()


class TrinoWorkspace:
    def __init__(self, engine: TrinoAPI, job: RemoteJob) -> None:
        self._engine, self._job, self._table = engine, job, job.remote.table
        self._names = {each.name: each.sql for each in self._table.fields}
        self._given: dict[str, Frequencies] = {}
        self._rated: str | None = None

    def count_pairs(self, rules: Sequence[Rule]) -> list[int]:
        if not rules:
            return []
        self._check(Blocked(tuple(rules)))
        found = self._engine.fetch(self._query().counts(tuple(rules)), COUNT, COUNT)
        counts = dict(zip(*found.to_pydict().values(), strict=True))
        return [counts.get(at, 0) for at in range(len(rules))]

    def largest_blocks(self, rule: Rule, count: int) -> pa.Table:
        shape = self._job.pilot.workspace.largest_blocks(rule, 0).schema
        (join,) = joins_of(rule)
        if len(keys := _shared_keys(join)) < len(join.keys):
            raise self._engine.refusal(
                f"n_largest_blocks for {rule}", "It takes rules that match values with themselves."
            )
        names = ", ".join(shape.names[: len(keys)])
        sql = (
            f"select {names}, records, records, pairs from ({self._query().blocks(keys)}) "
            f"where pairs > 0 order by pairs desc limit {int(count)}"
        )
        typed = pa.schema((f.name, TEXT if f.type == pa.null() else f.type) for f in shape)
        return self._engine.collect(sql, typed).sort_by([("block_count", "descending")])

    def count_patterns(self, scoring: Scoring, pairs: Blocked | Sampled, step: str) -> Patterns:
        self._check(pairs)
        seed = pairs.seed if isinstance(pairs, Sampled) else DEFAULT_SEED
        sql = self._query(scoring, seed).patterns(scoring, pairs, STEPS_PER_BIT)
        found = self._engine.fetch(sql, COUNT, NUMBER, *[pa.uint8()] * len(scoring.weights))
        parts = []
        if len(found):
            counts, adjustment, *levels = map(to_numpy, found.columns)
            parts.append(Patterns.of(np.array(levels), adjustment, counts))
        return Patterns.total(parts, len(scoring.weights))

    def frequencies(self, name: str) -> Frequencies:
        if name in self._given:
            return self._given[name]
        value, kind = self._counted(name)
        present = f"(select {value} as value from {self._tidied} where {value} is not null)"
        repeats = f"select value, count(*) from {present} group by value having count(*) > 1"
        found = self._engine.fetch(repeats, kind, COUNT)
        return to_frequencies(whole(found[0]), to_numpy(found[1]), self._engine.count(present))

    def use_frequencies(self, frequencies: Mapping[str, Frequencies]) -> None:
        self._given |= frequencies
        if frequencies and self._rated:
            self._engine.drop(self._rated)
            self._rated = None

    def predict(
        self, settings: SettingsCreator, scoring: Scoring | None, threshold: float
    ) -> RemoteTable:
        self._check(pairs := Blocked(settings.rules))
        weighing, remote = scoring or Scoring.of([]), self._job.remote
        scored = self._query(weighing).scored(weighing, pairs, threshold)
        shown = pair_columns(settings, remote.key_columns, scoring)
        fields = [SqlColumn(name, *self._shown(each, weighing)) for name, each in shown.items()]
        sql = f"select {select_list(each.sql for each in fields)} from ({scored}) p"
        for side in SIDES:
            key = remote.key(self._table, alias=f"{side}.")
            sql += f" join {self._table.relation} {side} on {key} = row_{side}"
            if any(each.kind == "share" for each in shown.values()):
                sql += f" join {self._rarities()} rated_{side} on rated_{side}.row_id = row_{side}"
        return RemoteTable(self._engine, self._engine.create(sql), numbered_columns(fields))

    def _shown(self, shown: Shown, scoring: Scoring) -> tuple[pa.DataType, str]:
        kind, name, at = shown
        match kind:
            case "weight":
                return NUMBER, "weight"
            case "probability":
                return NUMBER, "1 / (1 + power(2, -weight))"
            case "input":
                return self._table.field(name).kind, f"{SIDES[at]}.{self._names[name]}"
            case "share":
                return NUMBER, f"power(2, -rated_{SIDES[at]}.{self._rarity(name)})"
            case "rule":
                return TEXT, "cast(rule as varchar)"
        weights = scoring.weights[at]
        if kind == "gamma":
            return pa.int32(), f"array{list(weights.comparison.gammas)}[level_{at} + 1]"
        if kind == "level weight":
            return NUMBER, by_level(at, weights.by_level)
        rarities = {
            each.column: commoner(*(f"rated_{side}.{self._rarity(each.column)}" for side in SIDES))
            for each in weights.adjustments
        }
        return NUMBER, adjustment_of(at, weights, rarities)

    def _query(self, scoring: Scoring | None = None, seed: int = DEFAULT_SEED) -> Query:
        adjusted = scoring.adjusted_columns if scoring else []
        values = ["row_id", "source_number", f"{self._engine.draw('row_id', seed)} as draw"]
        values += [f"{self._rarity(name)} as rarity_{at}" for at, name in enumerate(adjusted)]
        table = self._rarities() if adjusted else self._tidied
        records = f"select {', '.join([*values, *self._names.values()])} from {table}"
        return Query(TRINO, self._job.types, self._job.link_only, records, self._names)

    @cached_property
    def _tidied(self) -> str:
        remote, table = self._job.remote, self._table
        source = table.field(remote.source_column).sql if remote.source_column else "0"
        values = select_list(tidied(each.sql, each.kind) for each in table.fields)
        own = f"{remote.key(table)} as row_id, {source} as source_number"
        return self._engine.keep(
            self._engine.create(f"select {own}, {values} from {table.relation}")
        )

    def _rarity(self, name: str) -> str:
        return f"r{self._job.settings.counted.index(name)}"

    def _rarities(self) -> str:
        """The tidied records, with the rarity of each value that is counted."""
        if self._rated is not None:
            return self._rated
        engine, values, joins = self._engine, [], ""
        with engine.scratch():
            for at, name in enumerate(self._job.settings.counted):
                value, kind = self._counted(name)
                known, own, unseen = f"known_{at}.value", value, "null"
                if given := self._given.get(name):
                    # Where a value is listed twice, the first counts.
                    firsts = pc.index_in(given.values.unique(), given.values)
                    shares = engine.upload(given.values.take(firsts), given.shares.take(firsts))
                    typed = from_text(known, kind)
                    known, own = (typed, own) if typed else (known, f"cast({own} as varchar)")
                    unseen = unseen if math.isnan(given.unseen) else double(given.unseen)
                else:
                    shares = (
                        f"(select {value} as value, 1e0 * count(*) / sum(count(*)) over () "
                        f"as share from {self._tidied} where {value} is not null group by 1)"
                    )
                joins += f" left join {shares} known_{at} on {known} = {own}"
                share = f"if({value} is not null, coalesce(known_{at}.share, {unseen}))"
                values.append(f"-log2({share}) as {self._rarity(name)}")
            sql = f"select t.*, {', '.join(values)} from {self._tidied} t{joins}"
            self._rated = engine.keep(engine.create(sql))
        return self._rated

    def _counted(self, name: str) -> tuple[str, pa.DataType]:
        """SQL for a value whose frequencies are counted, and its type."""
        tree, job = bind_value(name, list(self._names)), self._job
        kind = job.reader().shard(job.records).values(name).values.type
        return f"({self._query().value(tree)})", TEXT if kind == pa.null() else kind

    def _check(self, pairs: Blocked | Sampled) -> None:
        job, most = self._job, self._engine.max_pairs
        if isinstance(pairs, Sampled) or job.possible_pairs <= most:
            return
        sizes = []
        for at, rule in enumerate(pairs.rules):
            for join in joins_of(rule):
                if keys := _shared_keys(join):
                    sql = f"select coalesce(sum(pairs), 0) from ({self._query().blocks(keys)})"
                    sizes.append((at, self._engine.fetch(sql, COUNT)[0][0].as_py()))
                elif not join.keys:
                    sizes.append((at, job.possible_pairs))
        share = pairs.part[1] - pairs.part[0]
        sizes = sizes if pairs.rules else [(0, job.possible_pairs)]
        check_pairs(pairs.rules, [(at, size * share) for at, size in sizes], most)


def _shared_keys(join: Join) -> list[Expr]:
    """The keys that are the same single value of both records."""
    return [
        equal.left.tree
        for equal in join.keys
        if equal.left == equal.right and not set(equal.left.columns) & set(join.exploded)
    ]

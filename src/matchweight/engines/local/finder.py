"""The rows that one outside record should meet, and the weight of each meeting."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from matchweight.engines.local.chunk import Chunk
from matchweight.engines.local.lookup import KeyIndex, combined_one, hash_values, key_hashes
from matchweight.engines.local.probe import Probe, ProbeConditions, ProbeTerms, Table
from matchweight.engines.local.scorer import Judge, Scorer
from matchweight.engines.local.terms import NeighbourIndex, Terms
from matchweight.engines.local.workspace import KernelWorkspace
from matchweight.kernel.compiling import ByteGrid, Floats, Longs, Rows, Words
from matchweight.model.binding import bind_value
from matchweight.model.comparisons import matched_value
from matchweight.model.rules import Rule
from matchweight.model.weights import Scoring
from matchweight.plan.features import Feature
from matchweight.plan.joins import Join, joins_of
from matchweight.plan.predicates import plan
from matchweight.tables.arrays import to_numpy
from matchweight.threads import in_parallel

# With too little to go on for the rules, this many of the rows that share its values are met.
MOST_SIMILAR = 200


class Met(NamedTuple):
    rows: Rows
    levels: ByteGrid
    weight: Floats


class Finder:
    """`load` a record, then ask about it. The workspace must have been given its frequencies."""

    def __init__(self, workspace: KernelWorkspace, scoring: Scoring, rules: Sequence[Rule]) -> None:
        self._workspace, self._batch = workspace, workspace.batch
        self._probe = probe = Probe(self._batch)
        joins = [
            join
            for rule in rules
            for join in joins_of(replace(rule, condition=workspace.fit(rule.condition)))
        ]
        self._meets_all = not joins or not all(join.keys or join.neighbours for join in joins)
        self._keyed = [join for join in joins if join.keys]
        self._slots = [[probe.slot(each.right, True) for each in join.keys] for join in self._keyed]
        self._index = self._indexed(self._keyed)
        self._neighbours = [self._near(*join.neighbours) for join in joins if join.neighbours]

        exact = (matched_value(level) for each in scoring.comparisons for level in each.graded)
        parts = [each.left for join in self._keyed if not join.exploded for each in join.keys]
        parts += map(self._feature, filter(None, exact))
        self._parts = {feature: probe.slot(feature, True) for feature in parts}

        self.rarities = {name: np.zeros(1) for name in scoring.adjusted_columns}
        self._rarity_of = [self._rarities(name) for name in self.rarities]
        both = {name: (workspace.rarity(name), own) for name, own in self.rarities.items()}
        conditions, judges = ProbeConditions(self._batch, probe), []
        for weights in scoring.weights:
            trees = [level.condition for level in weights.comparison.levels if level.condition]
            tests = [conditions.test(plan(workspace.fit(tree))) for tree in trees]
            judges.append(Judge(tests, weights, both))
        self._scorer = Scorer(scoring.prior, judges)

    def load(self, record: Mapping[str, Any]) -> None:
        self._probe.load(record)
        for own, (at, table) in zip(self.rarities.values(), self._rarity_of, strict=True):
            key = self._probe.hashes[at]
            own[0] = table[np.uint64(key)] if key else np.nan

    def blocked(self) -> Rows:
        """The rows that the rules' keys and neighbours pick. Their other conditions are not put."""
        if self._meets_all:
            return np.arange(self._batch.rows, dtype=np.uint32)
        probe, kinds, keys = self._probe, [], []
        for kind, (join, slots) in enumerate(zip(self._keyed, self._slots, strict=True)):
            own = [combined_one([probe.hashes[at] for at in slots])]
            if join.exploded and own[0]:
                wide = probe.batch.exploded(join.exploded)[1]
                own = key_hashes(wide, [each.right for each in join.keys]).tolist()
            keys += own
            kinds += [kind] * len(own)
        found = [self._index.rows(self._index.find(kinds, keys))]
        found += [index.nearest_to(own()[1], count) for own, index, count in self._neighbours]
        return np.unique(np.concatenate(found))

    def similar(self, effort: int) -> Rows:
        """The rows that share most with the record, counting a rarer value or part for more.

        A value that over `effort` rows share is passed over, unless it is the rarest.
        """
        keys = [self._probe.hashes[at] for at in self._parts.values()]
        found = [each for each in self._by_part.find(list(range(len(keys))), keys) if len(each)]
        if not found:
            return np.zeros(0, np.uint32)
        found.sort(key=len)
        found = [found[0][:effort], *(each for each in found[1:] if len(each) <= effort)]
        sizes = np.array([len(each) for each in found])
        rows, codes = np.unique_inverse(self._by_part.rows(found))
        shared = np.bincount(codes, np.repeat(np.log1p(self._batch.rows / sizes), sizes))
        return rows[np.argsort(-shared, kind="stable")[:MOST_SIMILAR]]

    def meet(self, rows: Rows) -> Met:
        chunk = Chunk(rows, np.zeros(len(rows), np.uint32))
        levels = self._scorer.levels(chunk)
        return Met(rows, levels, self._scorer.weight(levels, chunk))

    @cached_property
    def _by_part(self) -> KeyIndex:
        rows = np.arange(self._batch.rows)
        return KeyIndex(
            [(key_hashes(self._batch, [part]), rows) for part in self._parts], len(rows)
        )

    def _indexed(self, joins: list[Join]) -> KeyIndex:
        def keys(join: Join) -> tuple[Words, Longs]:
            origins, wide = self._batch.exploded(join.exploded)
            return key_hashes(wide, [each.left for each in join.keys]), origins

        return KeyIndex(list(in_parallel(keys, joins, self._workspace.threads)), self._batch.rows)

    def _near(self, text: Feature, count: int) -> tuple[ProbeTerms, NeighbourIndex, int]:
        column = self._batch.column(text)
        terms = Terms(column, self._batch.counts(column), "mixed")
        index = NeighbourIndex(terms, np.arange(self._batch.rows, dtype=np.uint32))
        # In a batch, a record also meets those that have it among their own nearest.
        return ProbeTerms(self._probe, text, "mixed", terms), index, 2 * count

    def _rarities(self, name: str) -> tuple[int, Table]:
        known = self._workspace.frequencies(name)
        table = Table(
            hash_values(known.values), -np.log2(to_numpy(known.shares)), -np.log2(known.unseen)
        )
        return self._probe.slot(self._feature(name), True), table

    def _feature(self, text: str) -> Feature:
        columns = self._workspace.records.table.column_names
        return Feature.of(self._workspace.fit(bind_value(text, columns)))

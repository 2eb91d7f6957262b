"""Predicates as tests that run over a chunk of pairs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sqlglot import exp

from matchweight.engines.local.batch import Batch, untyped_if_null
from matchweight.engines.local.chunk import Chunk, Effort
from matchweight.engines.local.columns import Column
from matchweight.engines.local.measures import Gauge, gauge
from matchweight.kernel import pairs
from matchweight.kernel.compiling import Bools, Bytes
from matchweight.model.expressions import SIDES, column, columns_of
from matchweight.plan import predicates
from matchweight.plan.features import Feature, hoist
from matchweight.sql.dialects import DUCKDB
from matchweight.tables.arrays import from_numpy, to_numpy
from matchweight.threads import Memo

CHEAP, MEASURED, IN_SQL = range(3)


class Test(NamedTuple):
    """`passes(chunk, wanted)` need only be right for the wanted pairs.

    A test that is not CHEAP heeds the chunk's effort.
    """

    passes: Callable[[Chunk, Bools], Bools]
    cost: int = CHEAP


class Conditions:
    """Makes the tests for pairs whose left rows are in one batch, and right rows in another."""

    def __init__(self, left: Batch, right: Batch) -> None:
        self.left, self.right = left, right
        self._batches = {"l": left, "r": right}
        self._memo = Memo()

    def test(self, predicate: predicates.Predicate) -> Test:
        match predicate:
            case predicates.Missing(side, feature, negated):
                relate = self._relation(self.left.column(feature), self.right.column(feature))
                bit = pairs.LEFT_NULL if side == "l" else pairs.RIGHT_NULL
                return Test(lambda chunk, _: relate(chunk) & bit == (0 if negated else bit))
            case predicates.Holds(side, feature):
                holds = to_numpy(self._batches[side].column(feature).take())
                return Test(lambda chunk, _: holds.take(chunk.left if side == "l" else chunk.right))
            case predicates.Equal(left, right, negated):
                relate = self._relation(self.left.key(left), self.right.key(right))
                return Test(lambda chunk, _: relate(chunk) == (0 if negated else pairs.EQUAL))
            case predicates.Close():
                measure = predicate.measure
                found = self._memo(measure, lambda: gauge(measure, self.left, self.right))
                return _close(predicate, found) if found else self.test(predicate.as_sql)
            case predicates.AllOf(parts) | predicates.AnyOf(parts):
                tests = sorted(map(self.test, parts), key=lambda test: test.cost)
                return all_of(tests) if isinstance(predicate, predicates.AllOf) else any_of(tests)
            case predicates.Opaque():
                return self._in_sql(predicate)

    def _relation(self, a: Column, b: Column) -> Callable[[Chunk], Bytes]:
        codes = self._memo((a, b), lambda: a.codes_of(b)[0])
        return lambda chunk: chunk.once((a, b), lambda chunk: chunk.relate(a.codes, codes))

    def _in_sql(self, predicate: predicates.Opaque) -> Test:
        features: dict[Feature, str] = {}
        tree = hoist(predicate.tree, features)
        used = {(found.name, found.table) for found in tree.find_all(exp.Column)}
        inputs = {
            f"{name}_{side}": (side, self._batches[side].column(feature))
            for feature, name in features.items()
            for side in SIDES
            if (name, side) in used
        }
        flat = tree.transform(
            lambda node: (
                column(f"{node.name}_{node.table}") if isinstance(node, exp.Column) else node
            )
        )
        sql = f"coalesce(cast({DUCKDB.sql(flat)} as boolean), false)"
        what = f"A condition on {', '.join(columns_of(predicate.tree))}"

        def passes(chunk: Chunk, wanted: Bools) -> Bools:
            if chunk.effort < Effort.EXACT or not wanted.any():
                return wanted
            chosen = np.flatnonzero(wanted)
            rows = {"l": chunk.left.take(chosen), "r": chunk.right.take(chosen)}
            columns = {
                name: untyped_if_null(values.take(rows[side]))
                for name, (side, values) in inputs.items()
            }
            table = pa.table(columns or {"pair": from_numpy(chosen)})
            passed = np.zeros(len(chunk), np.bool_)
            passed[chosen] = to_numpy(self.left.database.evaluate([sql], table, what)[0])
            return passed

        return Test(passes, IN_SQL)


def all_of(tests: list[Test]) -> Test:
    def passes(chunk: Chunk, wanted: Bools) -> Bools:
        for test in tests:
            wanted = wanted & test.passes(chunk, wanted)
        return wanted

    return Test(passes, max((test.cost for test in tests), default=CHEAP))


def any_of(tests: list[Test]) -> Test:
    def passes(chunk: Chunk, wanted: Bools) -> Bools:
        passed = tests[0].passes(chunk, wanted)
        for test in tests[1:]:
            passed = passed | test.passes(chunk, wanted if test.cost == CHEAP else wanted & ~passed)
        return passed

    return Test(passes, max(test.cost for test in tests))


def _close(predicate: predicates.Close, gauge: Gauge) -> Test:
    threshold, exact = predicate.threshold, gauge.exact
    gauge.greatest_threshold = max(gauge.greatest_threshold, threshold)
    reaches: np.ufunc
    if predicates.MEASURES[predicate.measure.name]:
        reaches = np.greater if predicate.strict else np.greater_equal
    else:
        reaches = np.less if predicate.strict else np.less_equal

    def passes(chunk: Chunk, wanted: Bools) -> Bools:
        if exact and chunk.effort == Effort.NONE:
            return wanted
        bounds = chunk.once(gauge, gauge.bound)
        close: Bools = reaches(bounds, threshold)
        if exact and chunk.effort == Effort.BOUNDS:
            return ~np.isnan(bounds) if predicate.negated else close
        missing = np.isnan(bounds) if predicate.negated else None
        if exact and len(doubtful := np.flatnonzero(wanted & close)):
            values, known = chunk.once(exact, lambda c: (np.empty(len(c)), np.zeros(len(c), bool)))
            new = doubtful[~known[doubtful]]
            values[new] = exact(chunk.left[new], chunk.right[new], gauge.greatest_threshold)
            known[new], close[doubtful] = True, reaches(values[doubtful], threshold)
            if missing is not None:
                missing[doubtful] = np.isnan(values[doubtful])
        return close if missing is None else ~(close | missing)

    return Test(passes, MEASURED if exact else CHEAP)

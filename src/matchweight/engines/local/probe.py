"""One outside record at a time against a batch, by the batch's own judges and scorer.

The tests are made once. Those at the leaves read the record from the probe each time they run.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from matchweight.engines.local.batch import Batch
from matchweight.engines.local.chunk import Chunk
from matchweight.engines.local.columns import Column, Sets, Strings
from matchweight.engines.local.conditions import IN_SQL, Conditions, Test
from matchweight.engines.local.lookup import hash_values, value_hashes
from matchweight.engines.local.measures import Gauge, measure_strings, term_measure
from matchweight.engines.local.scalars import Beyond, Scalar, scalar
from matchweight.engines.local.terms import KINDS, Terms, mass_of
from matchweight.kernel import pairs, terms
from matchweight.kernel.compiling import Bools, Codes, Floats, Longs
from matchweight.kernel.hashing import hash_strings
from matchweight.model.frequencies import Frequencies, terms_name
from matchweight.model.functions import STRING_MEASURES, TERM_MEASURES
from matchweight.plan import predicates
from matchweight.plan.features import Feature
from matchweight.tables.arrays import plain, to_numpy

_TEXT, _TEXTS = pa.large_string(), pa.large_list(pa.large_string())


class Probe:
    """The record of the moment. Each feature that is asked for gets a slot in these lists."""

    def __init__(self, stored: Batch) -> None:
        self._stored = stored
        self._slots: dict[Feature, int] = {}
        self._scalars: list[tuple[Feature, Scalar]] = []
        self._keyed: set[int] = set()
        self.values: list[Any] = []
        self.hashes: list[int] = []

    def slot(self, feature: Feature, keyed: bool = False) -> int:
        """A `keyed` feature has a hash even if it is not text."""
        if feature not in self._slots:
            self._slots[feature] = len(self._slots)
            self._scalars.append((feature, scalar(feature.tree)))
        if keyed:
            self._keyed.add(self._slots[feature])
        return self._slots[feature]

    def load(self, record: Mapping[str, Any]) -> None:
        """Take on a record, whose values are tidied and of the batch's types."""

        def read(name: str) -> pa.Array:
            kind = self._stored.column(name).values.type
            return plain(pa.array([record[name]], None if kind == pa.null() else kind))

        self.batch = Batch(read, 1, self._stored.database)
        self.values, texts = [], []
        for feature, function in self._scalars:
            try:
                value = function(record)
            except Beyond:
                value = self.batch.column(feature).take()[0].as_py()
            self.values.append(value)
            texts.append(value.encode() if isinstance(value, str) else b"")
        data = np.frombuffer(b"".join(texts), np.uint8)
        offsets = np.cumsum([0, *map(len, texts)])
        self.strings = Strings.of(data, offsets)
        self.hashes = hash_strings(data, offsets, np.zeros(len(texts), np.uint64)).tolist()
        for at in self._keyed:
            if self.values[at] is None:
                self.hashes[at] = 0
            elif not isinstance(self.values[at], str):
                self.hashes[at] = int(hash_values(self.batch.key(self._scalars[at][0]).values)[0])


class Table:
    """Numbers to look up by whole-number keys."""

    def __init__(self, keys: np.ndarray, values: np.ndarray, otherwise: float) -> None:
        order = np.argsort(keys)
        self._keys = np.append(keys[order], np.iinfo(keys.dtype).max).astype(keys.dtype)
        self._values, self._otherwise = np.append(values[order], otherwise), otherwise

    def __getitem__(self, keys: Any) -> Any:
        places = self._keys.searchsorted(keys)
        return self._values[np.where(self._keys[places] == keys, places, -1)]


class ProbeTerms:
    """The probe's text as terms, numbered as a batch's are."""

    def __init__(self, probe: Probe, feature: Feature, kind: str, stored: Terms) -> None:
        self._probe, self._slot, self._kind = probe, probe.slot(feature), KINDS[kind]
        vocabulary = to_numpy(stored.counted[0].cast(pa.int64()))
        self._codes = Table(vocabulary, np.arange(len(vocabulary)), -1)

    def __call__(self) -> tuple[Longs, Codes]:
        """The hashes of the distinct terms, and the sorted codes of those that the batch has."""
        data, heads, *_ = self._probe.strings
        hashes = np.unique(terms.cut_terms(data, heads[self._slot : self._slot + 1], self._kind)[0])
        codes = self._codes[hashes]
        return hashes, np.sort(codes[codes >= 0]).astype(np.int32)


class ProbeConditions(Conditions):
    """Tests whose left rows are in a batch, and whose right record is the probe."""

    def __init__(self, stored: Batch, probe: Probe) -> None:
        super().__init__(stored, stored)
        self._probe = probe

    def test(self, predicate: predicates.Predicate) -> Test:
        probe = self._probe
        match predicate:
            case predicates.Missing("l", feature, negated):
                holds = (self.left.column(feature).codes < 0) != negated
                return Test(lambda chunk, _: holds.take(chunk.left))
            case predicates.Missing("r", feature, negated):
                at = probe.slot(feature)
                return Test(lambda _, wanted: wanted & ((probe.values[at] is None) != negated))
            case predicates.Holds("r", feature):
                at = probe.slot(feature)
                return Test(lambda _, wanted: wanted & bool(probe.values[at]))
            case predicates.Equal(left, right, negated):
                return self._equal(self.left.key(left), probe.slot(right, keyed=True), negated)
            case predicates.Close(measure):
                if not self._memo(measure, partial(self._gauge, measure)):
                    return self._afresh(predicate)
            case predicates.Opaque():
                return self._afresh(predicate)
        return super().test(predicate)

    def _equal(self, column: Column, at: int, negated: bool) -> Test:
        hashes, probe = value_hashes(self.left, column), self._probe

        def passes(chunk: Chunk, wanted: Bools) -> Bools:
            if not probe.hashes[at]:
                return wanted & False
            theirs = hashes.take(column.codes.take(chunk.left))
            equal: Bools = theirs == probe.hashes[at]
            return ~equal & (theirs != 0) if negated else equal

        return Test(passes)

    def _afresh(self, predicate: predicates.Predicate) -> Test:
        """The usual test, made anew for each record on just the rows that it meets."""

        def passes(chunk: Chunk, wanted: Bools) -> Bools:
            met = Batch(
                lambda name: self.left.column(name).take(chunk.left), len(chunk), self.left.database
            )
            met.frequencies = self._probe.batch.frequencies = self.left.frequencies
            pairs = Chunk(np.arange(len(chunk), dtype=np.uint32), chunk.right)
            return Conditions(met, self._probe.batch).test(predicate).passes(pairs, wanted)

        return Test(passes, IN_SQL)

    def _gauge(self, measure: predicates.Measure) -> Gauge | None:
        name, column = measure.name, self.left.column(measure.left[0])
        kinds = {column.values.type, self.left.column(measure.right[0]).values.type}
        probe, at = self._probe, self._probe.slot(measure.right[0])
        of: Callable[[Chunk, Codes], Floats]
        if kinds == {_TEXT} and name in STRING_MEASURES:
            texts = self.left.strings(column)

            def of(chunk: Chunk, codes: Codes) -> Floats:
                own, most = chunk.right.view(np.int32) + at, gauge.greatest_threshold
                return measure_strings(name, texts, probe.strings, codes, own, most)

        elif kinds == {_TEXT} and name in TERM_MEASURES:
            of = self._of_terms(measure)
        elif kinds == {_TEXTS} and name == "list_shared":
            of = self._of_lists(column, at)
        elif kinds == {pa.float64()} and name == "gap":

            def of(chunk: Chunk, _: Codes) -> Floats:
                return np.asarray(np.abs(column.numbers.take(chunk.left) - probe.values[at]))

        else:
            return None

        def bound(chunk: Chunk) -> Floats:
            if probe.values[at] is None:
                return np.full(len(chunk), np.nan)
            codes = column.codes.take(chunk.left)
            values = of(chunk, np.maximum(codes, 0))
            values[codes < 0] = np.nan
            return values

        gauge = Gauge(bound)
        return gauge

    def _of_terms(self, measure: predicates.Measure) -> Callable[[Chunk, Codes], Floats]:
        kind, feature = TERM_MEASURES[measure.name], measure.right[0]
        stored = self.left.terms(measure.left[0], kind)
        given: Frequencies = self.left.frequencies[terms_name(kind, feature.tree)]
        own = ProbeTerms(self._probe, feature, kind, stored)
        shares = Table(
            to_numpy(given.values.cast(pa.int64())), to_numpy(given.shares), given.unseen
        )

        def of(chunk: Chunk, codes: Codes) -> Floats:
            hashes, items = own()
            one = Sets(np.array([0, len(items)]), items)
            shared = terms.shared_mass(
                *one, *stored.sets, stored.mass, chunk.right.view(np.int32), codes
            )
            total = float(mass_of(shares[hashes]).sum())
            return term_measure(measure.name, shared, stored.totals.take(codes), total)

        return of

    def _of_lists(self, column: Column, at: int) -> Callable[[Chunk, Codes], Floats]:
        owners, elements = column.elements
        sets = Sets.of(owners, elements.codes, self.left.rows)
        known = {item: code for code, item in enumerate(elements.values.to_pylist())}

        def of(chunk: Chunk, _: Codes) -> Floats:
            items = sorted({known[item] for item in self._probe.values[at] if item in known})
            one = Sets(np.array([0, len(items)]), np.array(items, np.int32))
            return pairs.overlaps(*sets, *one, chunk.left, chunk.right)[0].astype(np.float64)

        return of

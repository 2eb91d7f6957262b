"""Pairs grouped by comparison vector, so that a few labels can speak for many pairs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from matchweight.errors import MatchweightError, warn
from matchweight.evaluation.labels import judged_pairs, truth_of
from matchweight.evaluation.pairs import Decided, as_given, compared, side_by_side
from matchweight.explain.wording import describe, joined, picked
from matchweight.kernel.compiling import Bools, Floats, Longs
from matchweight.kernel.hashing import draw, number_patterns
from matchweight.linkage.job import Job
from matchweight.metrics.groups import Integers, crossed, ranks_within
from matchweight.metrics.intervals import Interval, Strata, stratified_accuracy
from matchweight.metrics.report import Report, ratio
from matchweight.metrics.truth import MATCH, UNLABELLED
from matchweight.model.levels import check_probability
from matchweight.plan.pairs import DEFAULT_SEED, DRAWS, Scored
from matchweight.tables.arrays import from_numpy, to_numpy
from matchweight.tables.records import Records
from matchweight.tables.result import Result

# A scenario with this share of the accepted pairs, or of the others, is a stratum by itself.
# Rarer ones are pooled by these bands of probability.
OWN_STRATUM_SHARE = 0.05
BANDS = (0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.9999)
# However sure the model is, labels are spread as if it could be wrong this often.
LEAST_DOUBT = 0.01


@dataclass(frozen=True)
class Estimate(Report):
    """Pairwise accuracy. Recall is among the pairs in hand: it cannot see what blocking lost."""

    precision: Interval
    recall: Interval
    from_labels: bool
    n_labels: int = 0
    n_scenario_labels: int = 0
    confidence: float | None = None

    def __str__(self) -> str:
        figures = f"precision {self.precision}, recall among the scored pairs {self.recall}"
        if not self.from_labels:
            return f"The model's own estimate, unchecked by any label: {figures}"
        wholes = f" and {self.n_scenario_labels:,} scenarios" if self.n_scenario_labels else ""
        return (
            f"From labels on {self.n_labels:,} pairs{wholes}, at {self.confidence:.0%} "
            f"confidence: {figures}"
        )


class _Cells(NamedTuple):
    """The pairs that share a stratum and a scenario, and how many the model believes match."""

    of_pairs: Integers
    stratum: Integers
    scenario: Integers
    pairs: Longs
    believed: NDArray[Any]


class Scenarios:
    """A scenario is named by its gammas, such as "2,2,-1,0", which last while the levels do.

    `codes` gives each pair's scenario as a place among the `names`.
    """

    def __init__(self, job: Job, pairs: Decided, threshold: float) -> None:
        check_probability(threshold, "threshold_match_probability")
        if not job.settings.comparisons:
            raise MatchweightError("The model has no comparisons, and so no scenarios.")
        self._job, self._pairs = job, pairs
        self._scored = pairs.scored or compared(job, pairs.left, pairs.right)
        self._accepted = pairs.probability >= threshold
        self.codes, firsts = number_patterns(self._scored.levels)
        self._levels = self._scored.levels[:, firsts]
        self._sizes = np.bincount(self.codes)
        gammas = [list(map(str, each.gammas)) for each in job.settings.comparisons]
        self.names = joined(list(map(picked, gammas, self._levels)), ",")
        self._draws = lru_cache(1)(partial(_draws, job.records, self._scored))

    def __len__(self) -> int:
        return len(self._sizes)

    def __repr__(self) -> str:
        return repr(self.table)

    @cached_property
    def table(self) -> Result:
        """A row for each scenario, the commonest first. Weights vary with term frequencies."""
        settings, weights = self._job.settings, self._scored.weight
        lowest, highest = np.full(len(self), np.inf), np.full(len(self), -np.inf)
        np.minimum.at(lowest, self.codes, weights)
        np.maximum.at(highest, self.codes, weights)
        numbers = {
            "pairs": self._sizes,
            "accepted": np.bincount(self.codes[self._accepted], minlength=len(self)),
            "probability": np.bincount(self.codes, self._pairs.probability) / self._sizes,
            "match_weight": np.bincount(self.codes, weights) / self._sizes,
            "min_match_weight": lowest,
            "max_match_weight": highest,
        }
        for comparison, line in zip(settings.comparisons, self._levels, strict=True):
            name = settings.comparison_vector_value_column_prefix + comparison.name
            numbers[name] = np.array(comparison.gammas, np.int32)[line]
        texts = {
            "scenario": self.names,
            "description": describe(settings.comparisons, self._levels),
        }
        table = pa.table(texts | {name: from_numpy(values) for name, values in numbers.items()})
        return Result.of(table.sort_by([("pairs", "descending"), ("scenario", "ascending")]))

    def examples(self, *scenarios: str, n: int = 5, seed: int = DEFAULT_SEED) -> Result:
        """Up to n random pairs, side by side, from each of these scenarios, or from every one."""
        return self._shown(self.example_places(*scenarios, n=n, seed=seed))

    def example_places(self, *scenarios: str, n: int = 5, seed: int = DEFAULT_SEED) -> Longs:
        """Where the `examples` are among the pairs."""
        wanted = np.full(len(self), not scenarios)
        wanted[self._find(list(scenarios))] = True
        places, ranks = self._drawn(self.codes, self._sizes, wanted * n, seed)
        codes = self.codes[places]
        return places[np.lexsort((ranks, codes, -self._sizes[codes]))]

    def sample(self, n: int = 200, *, seed: int = DEFAULT_SEED) -> Result:
        """Pairs to label in `is_match`, for `estimate`. Any first part is a sound sample too.

        They come without their scores, which would sway whoever labels them.
        """
        pairs = self._scored.where(self.sample_places(n, seed=seed))
        blank = {"is_match": pa.nulls(len(pairs.left), pa.bool_())}
        return Result.of(pa.table(blank | as_given(self._job, pairs)))

    def sample_places(self, n: int = 200, *, seed: int = DEFAULT_SEED) -> Longs:
        """Where the `sample` is among the pairs."""
        if n < 1:
            raise MatchweightError(f"A sample needs at least 1 pair, not {n}.")
        strata, accepted = self._strata
        sizes = np.bincount(strata)
        mean = np.bincount(strata, self._pairs.probability) / sizes
        # Neyman's allocation, with half of the labels for each side of the threshold.
        spread = sizes * np.sqrt(np.maximum(mean * (1 - mean), LEAST_DOUBT))
        shares = spread / np.bincount(accepted, spread)[accepted.astype(np.int64)]
        places, ranks = self._drawn(strata, sizes, np.full(len(sizes), n), seed)
        share = shares[strata[places]]
        return places[np.lexsort((-share, ranks / share))[:n]]

    def estimate(
        self,
        labels: Any = None,
        scenario_labels: Mapping[str, float] | None = None,
        *,
        confidence: float = 0.95,
    ) -> Estimate:
        """Precision and recall from labels on a `sample`; with none, what the model believes.

        `labels` is the sample filled in, as a table or a file, or else `LabeledPairs`.
        `scenario_labels` says for whole scenarios whether they match, or with what probability.
        Those are taken as certain, except for pairs that have a label of their own.
        """
        verdicts = np.zeros(0, np.int8)
        if labels is not None:
            truth = truth_of(self._job, judged_pairs(self._job, labels))
            verdicts = truth.verdicts(*self._pairs[:2])
            if (verdicts == UNLABELLED).all():
                warn("None of these pairs has a label. Fill in is_match, in a sample of them.")
        places = np.flatnonzero(verdicts != UNLABELLED)
        matches = verdicts[places] == MATCH
        return self.estimate_at(places, matches, scenario_labels, confidence=confidence)

    def estimate_at(
        self,
        places: ArrayLike,
        matches: ArrayLike,
        scenario_labels: Mapping[str, float] | None = None,
        *,
        confidence: float = 0.95,
    ) -> Estimate:
        """`estimate`, from whether the pairs in these distinct places match. Quick to repeat."""
        if not 0 < confidence < 1:
            raise MatchweightError(f"confidence must lie between 0 and 1, not {confidence}.")
        places, matches = np.asarray(places, np.int64), np.asarray(matches, np.bool_)
        if not len(places) and not scenario_labels:
            return self._own_estimate
        cells, accepted = self._cells, self._strata[1]
        seen, found = (
            np.bincount(cells.of_pairs[each], minlength=len(cells.pairs))
            for each in (places, places[matches])
        )
        stated = self._stated(scenario_labels or {})[cells.scenario]
        is_open, passes = np.isnan(stated), accepted[cells.stratum]
        settled = np.where(is_open, 0, found + stated * (cells.pairs - seen))
        known = settled[passes].sum(), settled[~passes].sum(), cells.pairs[passes & ~is_open].sum()
        *counts, believed = (
            np.bincount(cells.stratum, each * is_open, len(accepted))
            for each in (cells.pairs, seen, found, cells.believed)
        )
        pairs, seen, found = (each.astype(np.int64) for each in counts)
        strata = Strata(accepted, pairs, seen, found, believed / np.maximum(pairs, 1))
        precision, recall = stratified_accuracy(strata, known, confidence)
        return Estimate(
            precision, recall, True, len(places), len(scenario_labels or {}), confidence
        )

    @cached_property
    def _own_estimate(self) -> Estimate:
        return own_estimate(self._pairs.probability, self._accepted)

    @cached_property
    def _cells(self) -> _Cells:
        strata = self._strata[0]
        of_pairs = crossed(strata, self.codes)
        pairs = np.bincount(of_pairs)
        member = np.zeros(len(pairs), np.int64)
        member[of_pairs] = np.arange(len(of_pairs))
        believed = np.bincount(of_pairs, self._pairs.probability)
        return _Cells(of_pairs, strata[member], self.codes[member], pairs, believed)

    @cached_property
    def _strata(self) -> tuple[Integers, Bools]:
        """Each pair's stratum, and whether each stratum is accepted. No label changes them."""
        side = self._accepted.astype(np.int64)
        cells = 2 * self.codes + side
        is_large = np.bincount(cells)[cells] >= OWN_STRATUM_SHARE * np.bincount(side)[side]
        bands = np.searchsorted(BANDS, self._pairs.probability, "right")
        strata = crossed(np.where(is_large, len(BANDS) + 1 + self.codes, bands), side)
        return strata, np.bincount(strata, side) > 0

    def _stated(self, labels: Mapping[str, float]) -> Floats:
        for name, value in labels.items():
            check_probability(value, f"The label of scenario {name!r}")
        stated = np.full(len(self), np.nan)
        stated[self._find(list(labels))] = list(labels.values())
        return stated

    def _find(self, names: list[str]) -> Integers:
        codes = to_numpy(pc.index_in(pa.array(map(str, names), pa.large_string()), self.names), -1)
        if (codes < 0).any():
            raise MatchweightError(
                f"There is no scenario {names[int(np.argmin(codes))]!r}. Their names are in "
                f"`table`, such as {self.names[:2].to_pylist()}."
            )
        return codes

    def _drawn(
        self, groups: Integers, sizes: Longs, counts: Longs, seed: int
    ) -> tuple[Longs, Longs]:
        """So many random pairs of each group, and each one's rank in it."""
        draws = self._draws(seed)
        # Only low draws can win, so only they are sorted. Too few pass once in 10**14 times.
        limits = (3 * counts + 30) * (counts > 0) / sizes * DRAWS
        places = np.flatnonzero(draws < limits.take(groups))
        ranks = ranks_within(groups[places], np.argsort(draws[places]))
        kept = ranks < counts[groups[places]]
        return places[kept], ranks[kept]

    def _shown(self, places: Longs) -> Result:
        table = side_by_side(self._job, self._scored.where(places))
        if self._pairs.is_link_probability:
            decider = from_numpy(self._pairs.probability[places])
            table = table.add_column(0, "link_probability", decider)
        names = self.names.take(from_numpy(self.codes[places]))
        return Result.of(table.add_column(0, "scenario", names))


def _draws(records: Records, scored: Scored, seed: int) -> Longs:
    return draw(records.hashes.take(scored.left) + 3 * records.hashes.take(scored.right), seed)


def own_estimate(probability: Floats, accepted: Bools) -> Estimate:
    right = float(probability[accepted].sum())
    precision, recall = ratio(right, int(accepted.sum())), ratio(right, float(probability.sum()))
    return Estimate(Interval(precision), Interval(recall), from_labels=False)

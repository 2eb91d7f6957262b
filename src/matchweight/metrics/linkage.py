"""Precision and recall of decided pairs, at one threshold or at every one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from matchweight.errors import MatchweightError
from matchweight.kernel.compiling import Bools, Floats, Longs
from matchweight.metrics.gold import LabeledPairs
from matchweight.metrics.inputs import DECISIONS, SCORES, PairTable, read_pairs
from matchweight.metrics.judging import Judged, checked
from matchweight.metrics.report import Report, figure, harmonic_mean, ratio, ratios
from matchweight.metrics.truth import MATCH, NON_MATCH, UNLABELLED
from matchweight.model.levels import check_probability
from matchweight.tables.arrays import from_numpy
from matchweight.tables.result import Result


@dataclass(frozen=True)
class LinkageMetrics(Report):
    """Undecided pairs (`n_errors`) and accepted pairs with no label are in none of the ratios."""

    true_positive: int
    false_positive: int
    false_negative: int
    n_gold: int
    n_errors: int = 0
    n_unlabelled: int = 0

    @property
    def precision(self) -> float | None:
        return ratio(self.true_positive, self.true_positive + self.false_positive)

    @property
    def recall(self) -> float | None:
        return ratio(self.true_positive, self.true_positive + self.false_negative)

    @property
    def f1(self) -> float | None:
        return harmonic_mean(self.precision, self.recall)

    def __str__(self) -> str:
        counts = {
            "right": self.true_positive,
            "wrong": self.false_positive,
            "missed": self.false_negative,
        }
        rest = {"undecided": self.n_errors, "unlabelled": self.n_unlabelled}
        counts |= {name: count for name, count in rest.items() if count}
        listed = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        return (
            f"precision {figure(self.precision)}, recall {figure(self.recall)}, "
            f"F1 {figure(self.f1)} ({listed})"
        )


def linkage_metrics(
    result: Any,
    *,
    gold: LabeledPairs,
    directed: bool | None = None,
    threshold: float | None = None,
    score_column: str | None = None,
    id_column: str | None = None,
) -> LinkageMetrics:
    """Score the pairs that a result accepts. A true pair that it lacks is a false negative.

    With no `threshold`, an `is_match` or `match` column decides, else a probability of 0.5, and
    else every pair is accepted. A pair whose decision or score is missing is undecided.
    """
    return measure(*decide(result, gold, directed, threshold, score_column, id_column))


def decide(
    result: Any,
    gold: LabeledPairs,
    directed: bool | None,
    threshold: float | None,
    score_column: str | None,
    id_column: str | None,
) -> tuple[Judged, float]:
    usual = (*DECISIONS, *SCORES) if threshold is None else SCORES
    pairs = read_pairs(result, checked(gold).columns, id_column, score_column, usual)
    return Judged.of(pairs, gold, directed), pairs.passing(threshold)


def measure(judged: Judged, threshold: float, *, only_surfaced: bool = False) -> LinkageMetrics:
    verdicts, undecided = judged.verdicts(), np.isnan(judged.scores)
    n_gold = int((verdicts == MATCH).sum()) if only_surfaced else judged.truth.n_matches
    accepted = verdicts[judged.scores >= threshold]
    right, wrong, unlabelled = (int((accepted == v).sum()) for v in (MATCH, NON_MATCH, UNLABELLED))
    missed = n_gold - right - int((verdicts[undecided] == MATCH).sum())
    return LinkageMetrics(right, wrong, missed, n_gold, int(undecided.sum()), unlabelled)


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdSweep:
    """Counts at rising thresholds. A pair is accepted if its score is at least the threshold."""

    thresholds: Floats
    true_positives: Longs
    false_positives: Longs
    false_negatives: Longs
    unlabelled: Longs
    n_gold: int
    n_errors: int = 0

    def __len__(self) -> int:
        return len(self.thresholds)

    def __repr__(self) -> str:
        return repr(self.to_table())

    def __getitem__(self, at: int) -> tuple[float, LinkageMetrics]:
        counts = self.true_positives, self.false_positives, self.false_negatives, self.unlabelled
        right, wrong, missed, unlabelled = (int(each[at]) for each in counts)
        metrics = LinkageMetrics(right, wrong, missed, self.n_gold, self.n_errors, unlabelled)
        return float(self.thresholds[at]), metrics

    @property
    def rows(self) -> tuple[tuple[float, LinkageMetrics], ...]:
        return tuple(self[at] for at in range(len(self)))

    def best_f1(self) -> tuple[float, LinkageMetrics]:
        """The threshold with the best F1, and the highest of those that tie."""
        return self._best(np.ones(len(self), np.bool_), "has an F1")

    def at_recall(self, target: float) -> tuple[float, LinkageMetrics]:
        """The best F1 among the thresholds that reach this recall."""
        return self._best(self._reaching(target, self.false_negatives), f"has recall {target}")

    def at_precision(self, target: float) -> tuple[float, LinkageMetrics]:
        """The best F1 among the thresholds that reach this precision."""
        return self._best(self._reaching(target, self.false_positives), f"has precision {target}")

    def to_table(self) -> Result:
        right, wrong, missed = self.true_positives, self.false_positives, self.false_negatives
        counts = {"true_positive": right, "false_positive": wrong, "false_negative": missed}
        f1 = self._f1()
        columns = {
            "threshold": from_numpy(self.thresholds),
            "precision": ratios(right, right + wrong),
            "recall": ratios(right, right + missed),
            "f1": from_numpy(f1, f1 >= 0),
        }
        return Result.of(pa.table(columns | {k: from_numpy(v) for k, v in counts.items()}))

    def _f1(self) -> Floats:
        """-1 where it is undefined."""
        accepted = self.true_positives + self.false_positives
        true = self.true_positives + self.false_negatives
        f1 = 2 * self.true_positives / np.maximum(accepted + true, 1)
        return np.where((accepted > 0) & (true > 0), f1, -1)

    def _reaching(self, target: float, errors: Longs) -> Bools:
        check_probability(target, "target")
        shares: Floats = self.true_positives / np.maximum(self.true_positives + errors, 1)
        return shares >= target

    def _best(self, eligible: Bools, what: str) -> tuple[float, LinkageMetrics]:
        f1 = np.where(eligible, self._f1(), -1)
        if f1.max(initial=-1) < 0:
            best = self[0][1] if len(self) else "there are no scored pairs"
            raise MatchweightError(f"No threshold {what}. At the lowest: {best}.")
        return self[len(self) - 1 - int(np.argmax(f1[::-1]))]


def tune_threshold(
    candidates: Any,
    *,
    gold: LabeledPairs,
    thresholds: Sequence[float] | None = None,
    directed: bool | None = None,
    score_column: str | None = None,
    id_column: str | None = None,
) -> ThresholdSweep:
    """Sweep a threshold over scored pairs: by default every distinct score, so none is missed."""
    pairs = read_pairs(candidates, checked(gold).columns, id_column, score_column)
    grid = checked_grid(pairs, thresholds)
    judged = Judged.of(pairs, gold, directed)
    verdicts, decided = judged.verdicts(), ~np.isnan(judged.scores)
    if grid is None:
        grid = np.unique(judged.scores[decided])

    def reaching(verdict: int) -> Longs:
        scores = np.sort(judged.scores[decided & (verdicts == verdict)])
        return len(scores) - np.searchsorted(scores, grid)

    right, wrong, unlabelled = map(reaching, (MATCH, NON_MATCH, UNLABELLED))
    n_gold = judged.truth.n_matches
    missed = n_gold - int((verdicts[~decided] == MATCH).sum()) - right
    return ThresholdSweep(grid, right, wrong, missed, unlabelled, n_gold, int((~decided).sum()))


def checked_grid(pairs: PairTable, thresholds: Sequence[float] | None) -> Floats | None:
    if pairs.score_column is None and len(pairs.scores):
        raise MatchweightError(f"The pairs have none of the columns {SCORES}. Pass score_column.")
    if thresholds is None:
        return None
    return np.sort(np.array([pairs.passing(each) for each in thresholds], np.float64))

"""A whole run in one report: against the truth if there is one, and otherwise without it."""

from dataclasses import dataclass

import numpy as np

from matchweight.evaluation.accuracy import blocked_matches
from matchweight.evaluation.adversarial import AdversarialReport
from matchweight.evaluation.pairs import Decided, gathered, predicted
from matchweight.evaluation.scenarios import Estimate, own_estimate
from matchweight.kernel.compiling import Codes, Floats, Longs
from matchweight.linkage.job import Job
from matchweight.metrics.clustering import ClusteringMetrics, measure_clusters
from matchweight.metrics.linkage import LinkageMetrics
from matchweight.metrics.report import Report, aligned, figure, ratio
from matchweight.metrics.truth import MATCH, NON_MATCH, UNLABELLED, Truth
from matchweight.model.weights import to_weight
from matchweight.tables.pair_keys import pair_ends, pair_keys
from matchweight.tables.reading import count_of

# Pairs less likely than this are left out of scenarios and estimates, unless they are handed in.
LEAST_PROBABILITY = 0.001


@dataclass(frozen=True)
class RecallLosses(Report):
    """Each true pair is `found` in a cluster, or lost at the first step that dropped it.

    `recovered_by_clustering` counts the found pairs that their own weight did not accept.
    """

    n_gold: int
    found: int
    lost_to_blocking: int
    lost_to_scoring: int
    lost_to_clustering: int
    recovered_by_clustering: int

    def __str__(self) -> str:
        counts = {
            "True pairs": self.n_gold,
            "  found": self.found,
            "    of those, not on their own weight": self.recovered_by_clustering,
            "  lost to blocking (never compared)": self.lost_to_blocking,
            "  lost to scoring (below the threshold)": self.lost_to_scoring,
            "  lost to clustering (accepted, then split)": self.lost_to_clustering,
        }
        return aligned([[k, f"{n:,}", figure(ratio(n, self.n_gold))] for k, n in counts.items()])


@dataclass(frozen=True)
class Evaluation(Report):
    """A run against the truth. `pairs` scores each on its weight, before rivals and clustering."""

    threshold: float
    clusters: ClusteringMetrics
    pairs: LinkageMetrics
    blocking_recall: float | None
    losses: RecallLosses

    def __str__(self) -> str:
        steps = (
            f"Blocking: recall {figure(self.blocking_recall)}\n"
            f"Pairs on their own weight, at {self.threshold:g}: {self.pairs}"
        )
        return f"{self.clusters}\n\n{self.losses}\n\n{steps}"


@dataclass(frozen=True)
class SelfAssessment(Report):
    """What can be said of a run with no truth."""

    threshold: float
    n_records: int
    n_clusters: int
    largest_cluster: int
    n_accepted_pairs: int
    n_unlinkable: int
    estimate: Estimate
    adversarial: AdversarialReport

    def __str__(self) -> str:
        return (
            f"{count_of(self.n_records, 'record')} in {count_of(self.n_clusters, 'cluster')}, the "
            f"largest of {self.largest_cluster:,}; {count_of(self.n_accepted_pairs, 'pair')} "
            f"accepted at {self.threshold:g}.\n"
            f"Too little in them ever to match: {count_of(self.n_unlinkable, 'record')}.\n"
            f"{self.estimate}.\n"
            "That leaves out what blocking lost, and a model tends to flatter itself.\n\n"
            f"{self.adversarial}"
        )


def evaluation(
    job: Job, pairs: Decided, clusters: Codes, truth: Truth, threshold: float
) -> Evaluation:
    truth = truth.transitive()
    metrics = measure_clusters(clusters, truth)
    n_gold, found = metrics.pairwise.n_gold, metrics.pairwise.true_positive
    passes, verdicts = pairs.probability >= threshold, truth.verdicts(pairs.left, pairs.right)
    right, wrong, unlabelled = (
        int((verdicts[passes] == each).sum()) for each in (MATCH, NON_MATCH, UNLABELLED)
    )
    numbers = pair_keys(pairs.left, pairs.right)
    made = np.sort(np.append(blocked_matches(job, truth), numbers[verdicts == MATCH]))
    made = made[np.diff(made, prepend=-1) != 0]

    def count_apart(numbers: Longs) -> int:
        left, right = pair_ends(numbers)
        return int((clusters[left] != clusters[right]).sum())

    compared, split = count_apart(made), count_apart(numbers[passes & (verdicts == MATCH)])
    losses = RecallLosses(
        n_gold=n_gold,
        found=found,
        lost_to_blocking=n_gold - found - compared,
        lost_to_scoring=compared - split,
        lost_to_clustering=split,
        recovered_by_clustering=found - (right - split),
    )
    accepted = LinkageMetrics(right, wrong, n_gold - right, n_gold, n_unlabelled=unlabelled)
    return Evaluation(threshold, metrics, accepted, ratio(len(made), n_gold), losses)


def likely_pairs(job: Job, threshold: float) -> Decided:
    least = to_weight(min(threshold / 2, LEAST_PROBABILITY))
    return Decided.of(gathered(job, predicted(job, least)))


def with_weak_pairs(job: Job, pairs: Decided, threshold: float) -> Floats:
    """Pairs cut off at the threshold would claim full recall, so weaker ones are scored again."""
    weak = likely_pairs(job, threshold)
    is_gone = (weak.probability < threshold) & ~pairs.find(weak.left, weak.right)[1]
    return np.append(pairs.probability, weak.probability[is_gone])


def self_assessment(
    probability: Floats,
    clusters: Codes,
    threshold: float,
    n_unlinkable: int,
    adversarial: AdversarialReport,
) -> SelfAssessment:
    accepted, sizes = probability >= threshold, np.bincount(clusters)
    return SelfAssessment(
        threshold=threshold,
        n_records=len(clusters),
        n_clusters=int(np.count_nonzero(sizes)),
        largest_cluster=int(sizes.max(initial=0)),
        n_accepted_pairs=int(accepted.sum()),
        n_unlinkable=n_unlinkable,
        estimate=own_estimate(probability, accepted),
        adversarial=adversarial,
    )

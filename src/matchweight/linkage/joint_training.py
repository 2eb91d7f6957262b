"""One fit of the prior, m and u over all pairs, with no training rules."""

import math
from dataclasses import dataclass

import numpy as np

from matchweight.clustering.components import Edges, components
from matchweight.clustering.entities import entities
from matchweight.clustering.rivals import Rivals
from matchweight.errors import MatchweightError
from matchweight.kernel.compiling import Bools, Floats, Rows
from matchweight.kernel.hashing import draw
from matchweight.linkage.job import Job
from matchweight.model.comparisons import Comparison
from matchweight.model.weights import Scoring, Weights, to_probability, to_weight
from matchweight.plan.pairs import DEFAULT_SEED, DRAWS, Blocked, Listed, PairSource, Sampled, Scored
from matchweight.tables.pair_keys import pair_keys
from matchweight.training.em import Outcome, Parameters, TrainingSession
from matchweight.training.evidence import Evidence, Levels
from matchweight.training.mixture import AGREES, REVIEWS, Mixture, MixtureFit, doubts_about
from matchweight.training.projection import project

# Bounds on the random pairs, the blocked pairs whose levels are counted, and those kept singly.
RANDOM_PAIRS, COUNTED_PAIRS, LISTED_PAIRS = 300_000, 4_000_000, 600_000
LISTED_PER_RECORD, HIGHEST_CUT = 8, -8.0
FEW_RELATED = 20
SETTLED = 0.02
STUBBORN = 1e9

# Left rows, right rows, and whether each pair is known to be a match or known not to be.
Labels = tuple[Rows, Rows, Bools]


@dataclass(frozen=True)
class RelatedClass:
    """Pairs found to share some comparisons without being the same entity."""

    shared: tuple[str, ...]
    pairs: int


@dataclass(frozen=True)
class JointFit:
    """What `train` found. `doubts` is empty if it trusts the fit."""

    matches: int
    related: tuple[RelatedClass, ...]
    doubts: tuple[str, ...]

    @property
    def trusted(self) -> bool:
        return not self.doubts


def train_jointly(job: Job, labels: Labels | None = None) -> JointFit:
    comparisons, personal = job.settings.comparisons, job.settings.personal_comparisons
    limits = job.settings.max_iterations, job.settings.em_convergence
    if not comparisons:
        raise MatchweightError("The model has no comparisons to train.")
    if not job.possible_pairs:
        return JointFit(0, (), ("There are no pairs, so nothing was trained.",))
    levels = Levels.of(comparisons)
    default_m = np.concatenate([_default_m(comparison) for comparison in comparisons])
    start = min(len(job.records) / 8, job.possible_pairs / 8)
    evidence, known = _gather(job, levels, default_m, start, labels)
    is_personal = np.array([personal is None or each.name in personal for each in comparisons])
    flat = [level for comparison in comparisons for level in comparison.levels]
    fixed_m = np.array(
        [each.m_probability if each.fix_m_probability else None for each in flat], float
    )
    fixed_u = np.array(
        [each.u_probability if each.fix_u_probability else None for each in flat], float
    )

    def held(chances: Floats) -> Floats:
        return np.where(np.isnan(known), chances, known)

    def fitter() -> MixtureFit:
        free = job.duplicate_free
        rivals = free and Rivals(job.records.source_codes, free, evidence.left, evidence.right)

        def decide(weight: Floats) -> Floats:
            return held(rivals.probabilities(weight, 4) if rivals else to_probability(weight))

        return MixtureFit(evidence, default_m, (fixed_m, fixed_u), is_personal, decide, together)

    def together(weight: Floats) -> Bools:
        if job.duplicate_free:
            return np.zeros(len(weight), np.bool_)
        found = entities(
            job.records.hashes,
            Edges(evidence.left, evidence.right, weight).where(weight > -4),
            None,
            0.5,
        ).labels
        return np.equal(found[evidence.left], found[evidence.right])

    fit, weight = (mixture := fitter()).run(start, *limits)
    doubts = doubts_about(evidence, fit, is_personal, [each.name for each in comparisons])
    if doubts:
        fit, weight = (mixture := fitter()).run(start, *limits, STUBBORN)
    elif not _has_settled(mixture.history):
        doubts = [
            f"Training was still moving when it stopped at max_iterations ({limits[0]}), so check "
            "the weights."
        ]
    prior = float(np.clip(fit.all_matches, 0.5, job.possible_pairs / 2)) / job.possible_pairs
    free = levels.graded & np.isnan(fixed_m + fixed_u)
    weights, slopes = project(evidence, fit, to_weight(prior), held(to_probability(weight)), free)
    job.sessions.append(_session(job, levels, mixture.history))
    job.settings.probability_two_random_records_match = float(f"{prior:.6g}")
    for comparison, first in zip(comparisons, levels.starts, strict=False):
        _adopt(comparison, *(values[first:] for values in (fit.m, fit.u, weights, slopes)))
    related = []
    for anchor, pairs in fit.related_pairs.items():
        shared = np.flatnonzero(mixture.agreement(fit, fit.related[anchor]) > AGREES)
        notable = len(shared) > 1 and pairs > max(0.05 * fit.matches, FEW_RELATED)
        if notable and anchor not in fit.changed:
            related.append(RelatedClass(tuple(comparisons[at].name for at in shared), round(pairs)))
    return JointFit(round(fit.all_matches), tuple(related), tuple(doubts))


def _has_settled(history: list[Mixture]) -> bool:
    return len(history) - 1 > REVIEWS[-1] and history[-1].change <= SETTLED


def _default_m(comparison: Comparison) -> Floats:
    """Most matches are at the first level, and few at the last."""
    middle = len(comparison.graded) - 2
    m = np.array([0.67, *[0.3 / middle] * middle, 0.03] if middle else [0.95, 0.05])
    return np.append(m[::-1], 1)[comparison.gammas]


def _gather(
    job: Job, levels: Levels, default_m: Floats, matches: float, labels: Labels | None
) -> tuple[Evidence, Floats]:
    """The evidence, and for each pair in it 1 or 0 if it is labelled and otherwise NaN."""
    comparisons, rules, count = job.settings.comparisons, job.settings.rules, len(job.records)
    groups = math.ceil(job.possible_pairs / max(RANDOM_PAIRS, min(count, 10 * RANDOM_PAIRS)))

    def scoring(weights: Floats) -> Scoring:
        parts = zip(comparisons, np.split(weights, levels.starts[1:-1]), strict=True)
        prior = to_weight(matches / job.possible_pairs)
        return Scoring(prior, tuple(Weights(comparison, part, ()) for comparison, part in parts))

    def score(weights: Floats, pairs: PairSource, threshold: float = -math.inf) -> Scored:
        parts = job.workspace.score(scoring(weights), pairs, threshold, "Training")
        return Scored.concat(parts, len(comparisons))

    chance = levels.normalised(levels.count(score(0 * default_m, Sampled(groups))) + 0.5)
    weights = np.log2(default_m / chance)
    blocked = sum(job.workspace.count_pairs(rules)) if rules else job.possible_pairs
    sample = score(weights, Blocked(rules, (0, min(COUNTED_PAIRS / max(blocked, 1), 1))))
    stands_for = blocked / max(len(sample.weight), 1)
    wanted = int(max(LISTED_PER_RECORD * count, LISTED_PAIRS / 6) / max(stands_for, 1))
    cut = (
        min(-np.partition(-sample.weight, wanted)[wanted], HIGHEST_CUT)
        if wanted < len(sample.weight)
        else -math.inf
    )
    others = levels.count(sample.where(sample.weight < cut)) * stands_for
    if rules:
        unblocked = score(weights, Sampled(groups, excluding=rules))
        others += (
            levels.count(unblocked) * (job.possible_pairs - blocked) / max(len(unblocked.weight), 1)
        )
    listed = (
        sample.where(sample.weight >= cut)
        if blocked <= COUNTED_PAIRS
        else score(weights, Blocked(rules), cut)
    )
    total = len(listed.weight)
    if total > LISTED_PAIRS:  # Whole neighbourhoods are kept, so that clusters and rivals show.
        edges = Edges(listed.left, listed.right, listed.weight)
        groups_of = components(count, [edges.where(edges.weight > 10)])
        anchors = np.where(np.bincount(groups_of)[groups_of] > 100, np.arange(count), groups_of)
        draws = draw(job.records.hashes, DEFAULT_SEED + 1)[anchors]
        listed = listed.where(draws[listed.left] < DRAWS * LISTED_PAIRS / total)
    scale = total / len(listed.weight) if len(listed.weight) else 1.0
    left, right, is_match = labels or (listed.left[:0], listed.right[:0], np.zeros(0, np.bool_))
    left, right = np.minimum(left, right), np.maximum(left, right)
    listed = Scored.concat([listed, score(weights, Listed(left, right))], len(comparisons))
    keys, places = np.unique(pair_keys(listed.left, listed.right), return_index=True)
    known = np.full(len(keys), np.nan)
    known[keys.searchsorted(pair_keys(left, right))] = is_match
    listed, rarity = listed.where(places), job.workspace.rarity
    return Evidence.of(comparisons, listed, scale, others, rarity, job.possible_pairs), known


def _session(job: Job, levels: Levels, history: list[Mixture]) -> TrainingSession:
    comparisons = job.settings.comparisons

    def by_name(values: Floats) -> dict[str, Floats]:
        return {
            each.name: values[levels.graded & (levels.comparison == at)]
            for at, each in enumerate(comparisons)
        }

    steps = [
        Parameters(f.matches / job.possible_pairs, by_name(f.m), by_name(f.u)) for f in history
    ]
    outcome: Outcome = "converged" if _has_settled(history) else "iteration limit"
    return TrainingSession(outcome, steps, job.possible_pairs, "all pairs", comparisons)


def _adopt(comparison: Comparison, m: Floats, u: Floats, weights: Floats, slopes: Floats) -> None:
    for at, level in enumerate(comparison.levels):
        if not level.is_null_level:
            level.m_probability, level.u_probability = float(f"{m[at]:.6g}"), float(f"{u[at]:.6g}")
            level.match_weight, level.jointly_fitted = float(weights[at]), True
            if level.tf_adjustment_column:
                level.tf_adjustment_weight = float(slopes[at])
    for at, _, scale, log_u, _ in Weights.of(comparison).adjustments:
        comparison.levels[at].match_weight = round(float(weights[at]) - scale * log_u, 3)

"""Expectation maximisation over counts of patterns of levels.

The model is Fellegi and Sunter's (1969), fitted as in Winkler (1988). With n_g pairs of pattern g,
a share p of matches, and t_g a pattern's posterior:

    E step:  t_g / (1 - t_g) = p / (1 - p) * prod_k m_k(g_k) / u_k(g_k)
    M step:  m_k(l) = sum of n_g t_g where g_k = l, over that sum for all of k's non-null levels

u is the same with 1 - t_g, and p is the mean of t. A null level has m / u = 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from matchweight.kernel.compiling import Bools, Bytes, Floats
from matchweight.kernel.pairs import add_weights
from matchweight.kernel.tallies import count_levels
from matchweight.model.comparisons import Comparison
from matchweight.model.weights import probabilities, to_probability, to_weight
from matchweight.plan.patterns import Patterns

NEARLY_ALL = 0.99

Outcome = Literal["converged", "iteration limit", "nearly all matches", "no pairs"]

# Each level starts with half a pair, so that none has a probability of zero.
PSEUDO_COUNT = 0.5

Parameter = Literal["m", "u"]


class Parameters(NamedTuple):
    """The share of these pairs that match, and each comparison's m and u by its name."""

    match_share: float
    m: dict[str, Floats]
    u: dict[str, Floats]


@dataclass(frozen=True)
class TrainingSession:
    """One run of EM. `history` holds the starting parameters, then those of each iteration.

    `name` says what was trained on, such as the blocking rule.
    """

    outcome: Outcome
    history: list[Parameters]
    pairs: int
    name: str = ""
    comparisons: Sequence[Comparison] = field(default=(), compare=False)

    @property
    def converged(self) -> bool:
        return self.outcome == "converged"

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    def __repr__(self) -> str:
        return (
            f"<EM on {self.pairs:,} pairs: {self.outcome} after {self.iterations} iterations, "
            f"{self.history[-1].match_share:.1%} matches>"
        )


def starting_point(comparisons: Sequence[Comparison], match_share: float) -> Parameters:
    known = {comparison.name: probabilities(comparison) for comparison in comparisons}
    m, u = ({name: both[at] for name, both in known.items()} for at in range(2))
    return Parameters(match_share, m, u)


def expect(comparisons: Sequence[Comparison], patterns: Patterns, current: Parameters) -> Floats:
    """The probability that a pair with each pattern is a match."""
    weight = to_weight(current.match_share) + patterns.adjustment
    for comparison, levels in zip(comparisons, patterns.levels, strict=True):
        by_level = np.zeros(len(comparison.levels))
        graded = np.array(comparison.gammas) >= 0
        by_level[graded] = np.log2(current.m[comparison.name] / current.u[comparison.name])
        add_weights(weight, np.ascontiguousarray(levels), by_level)
    return to_probability(weight)


def maximise(
    comparisons: Sequence[Comparison],
    patterns: Patterns,
    matching: Floats,
    current: Parameters,
    fixed: set[str],
) -> Parameters:
    """The likeliest parameters, but for those `fixed` ("share", "m", "u") or fixed by a level."""
    matches = patterns.pairs * matching
    updated = {"m": dict(current.m), "u": dict(current.u)}
    for parameter, pairs in ("m", matches), ("u", patterns.pairs - matches):
        for comparison, levels in zip(comparisons, patterns.levels, strict=True):
            if parameter not in fixed:
                held = [getattr(each, f"fix_{parameter}_probability") for each in comparison.graded]
                old = updated[parameter][comparison.name]
                new = smoothed(level_counts(comparison, levels, pairs))
                updated[parameter][comparison.name] = np.where(held, old, new)
    share = float(np.clip(matches.sum() / patterns.pairs.sum(), 1e-15, 1 - 1e-15))
    return Parameters(current.match_share if "share" in fixed else share, **updated)


def run_em(
    comparisons: Sequence[Comparison],
    patterns: Patterns,
    start: Parameters,
    fixed: set[str],
    max_iterations: int,
    tolerance: float,
) -> TrainingSession:
    history, pairs = [start], int(patterns.pairs.sum())
    if not pairs:
        return TrainingSession("no pairs", history, pairs)
    outcome: Outcome = "iteration limit"
    for _ in range(max_iterations):
        matching = expect(comparisons, patterns, history[-1])
        history.append(maximise(comparisons, patterns, matching, history[-1], fixed))
        if np.abs(_flat(history[-1]) - _flat(history[-2])).max() < tolerance:
            outcome = "converged"
            break
    if matching @ patterns.pairs > NEARLY_ALL * pairs:
        outcome = "nearly all matches"
    return TrainingSession(outcome, history, pairs)


def _flat(parameters: Parameters) -> Floats:
    return np.concatenate(
        [[parameters.match_share], *parameters.m.values(), *parameters.u.values()]
    )


class LevelEstimate(NamedTuple):
    """A probability for each non-null level, and whether any pair was seen at it."""

    probabilities: Floats
    seen: Bools


def level_counts(comparison: Comparison, levels: Bytes, pairs: Floats) -> Floats:
    """How many pairs are at each non-null level."""
    counts = count_levels(np.ascontiguousarray(levels), pairs, len(comparison.levels))
    return counts[np.array(comparison.gammas) >= 0]


def smoothed(counts: Floats) -> Floats:
    padded = counts + PSEUDO_COUNT
    return padded / float(padded.sum())


def estimate(counts: Floats) -> LevelEstimate:
    return LevelEstimate(smoothed(counts), counts > 0)


def adopt(
    comparison: Comparison, parameter: Parameter, estimates: list[LevelEstimate]
) -> list[str]:
    """Set each level to the median of the estimates that saw it. Returns those that none saw."""
    unseen = []
    for at, level in enumerate(comparison.graded):
        if getattr(level, f"fix_{parameter}_probability"):
            continue
        values = [each.probabilities[at] for each in estimates if each.seen[at]]
        if not values:
            unseen.append(level.label_for_charts)
            values = [min(each.probabilities[at] for each in estimates)]
            if parameter == "m" and level.u_probability:
                # Fewer matches than other pairs were looked at, which is no evidence for a match.
                values = [min(values[0], level.u_probability)]
        setattr(level, f"{parameter}_probability", float(np.median(values)))
        level.match_weight, level.jointly_fitted = None, False
    return unseen

"""The additive weights that come closest to a mixture's verdicts.

A ridge logistic regression on the mixture's posteriors t_i (Hastie, Tibshirani and Friedman, "The
Elements of Statistical Learning", section 4.4), so comparisons that repeat each other come to share
their evidence. A pair weighs w_i = prior + sum_k (a_l + b_l * rarity_ik), for its level l of each
comparison k. Newton's method, with halved steps, finds the move d from the mixture's own a and b
that minimises

    ln 2 * sum_i s_i (log2(1 + 2^w_i) - t_i w_i) + d'Rd / 2 + DISORDER * sum_j min(drop_j, 0)^2 / 2

Here s_i is the pair's influence, R is the ridge, and drop_j is how much more a level weighs than a
less close one. Many weights give nearly the same verdicts, and the penalties pick the most legible.
"""

import numpy as np

from matchweight.kernel.compiling import Bools, FloatGrid, Floats
from matchweight.kernel.tallies import cross_tally
from matchweight.model.weights import to_probability
from matchweight.training.evidence import STIFFNESS, Evidence, Levels
from matchweight.training.mixture import Mixture

# What it costs to move a level's weight by a bit, and its slope on rarity by one.
RIDGE, SLOPE_RIDGE = 1.0, 16.0
# What it costs to move all of a one-bit comparison by a bit. Stronger ones move more freely.
SHIFT = 500.0
# What it costs for a level to weigh a bit more than a closer one.
DISORDER = 5.0
NEWTON_STEPS = 8
LN2 = float(np.log(2))


def project(
    evidence: Evidence, fit: Mixture, prior: float, targets: Floats, free: Bools
) -> tuple[Floats, Floats]:
    """Each level's weight for a value of no rarity, and what it gains for each bit of rarity."""
    levels, count, slot_level = evidence.levels, len(evidence.levels), evidence.slot_level
    sizes = evidence.tally(np.ones((len(targets), 1)))[:, 0]
    seen = evidence.by_level(sizes)
    centres = evidence.by_level(sizes * evidence.slot_rarity) / np.maximum(seen, 1)
    at_centre = evidence.by_level(sizes * fit.slot_weights) / np.maximum(seen, 1)
    start = np.append(np.where(seen > 0, at_centre, fit.weights), fit.slopes * (centres > 0))
    basis = np.hstack([np.eye(count)[slot_level]] * 2) * free[slot_level, None]
    basis[:, count:] *= (evidence.slot_rarity - centres[slot_level])[:, None]
    ridge, influence = _ridge(levels, fit) / evidence.scale, evidence.influence(targets)
    # Levels are put in order as they are shown, which is for a value of average frequency.
    average = -np.log2(fit.u[levels.first[levels.comparison]])
    drops = np.hstack([levels.drops, levels.drops * (average - centres) * (centres > 0)])
    telling = fit.weights[levels.first] > fit.weights[levels.starts[1:] - 1]
    drops = drops[np.abs(levels.drops) @ ~(telling[levels.comparison] & free) == 0]
    drops *= np.sqrt(DISORDER / evidence.scale)

    def assess(moves: Floats) -> tuple[float, Floats]:
        weights = prior + evidence.add_up((fit.slot_weights + basis @ moves)[:, None])[:, 0]
        loss = LN2 * influence @ (np.logaddexp2(0, weights) - targets * weights)
        rises = np.minimum(drops @ (start + moves), 0)
        return float(loss + (moves @ ridge @ moves + rises @ rises) / 2), to_probability(weights)

    moves = np.zeros(2 * count)
    loss, chances = assess(moves)
    for _ in range(NEWTON_STEPS):
        residuals = (
            evidence.tally((influence * (chances - targets))[:, None])[:, 0] / evidence.scale
        )
        spread = influence * chances * (1 - chances)
        doubtful = spread > 1e-6
        curvature = cross_tally(evidence.slots[doubtful], spread[doubtful], len(slot_level))
        rising = drops[drops @ (start + moves) < 0]
        order = rising.T @ rising
        step = np.linalg.solve(
            LN2**2 * basis.T @ curvature @ basis + ridge + order,
            LN2 * residuals @ basis + ridge @ moves + order @ (start + moves),
        )
        while (trial := assess(moves - step))[0] > loss and np.abs(step).max() > 1e-3:
            step /= 2
        moves, (loss, chances) = moves - step, trial
        if np.abs(step).max() < 0.02:
            break
    weights, slopes = np.split(start + moves * np.tile(free, 2), 2)
    # Rounded, so that the model does not depend on how this machine's BLAS orders its sums.
    slopes = (slopes.clip(0, 1.5) * (centres > 0)).round(3)
    return (weights - slopes * centres).round(3), slopes


def _ridge(levels: Levels, fit: Mixture) -> FloatGrid:
    count = len(levels)
    ridge = np.diag(np.repeat([RIDGE, SLOPE_RIDGE], count))
    members = levels.comparison == np.arange(len(levels.first))[:, None]
    spans = np.abs(levels.total((fit.m - fit.u) * fit.weights)) + 0.5
    shifts = members * levels.graded * (fit.m + fit.u) / 2 / spans[:, None]
    ridge[:count, :count] += (
        STIFFNESS / 2 * levels.bends.T @ levels.bends + SHIFT * shifts.T @ shifts
    )
    return ridge

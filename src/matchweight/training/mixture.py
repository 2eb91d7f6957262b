"""EM with classes for pairs that are related without being the same.

Households, namesakes and branches of one firm agree on several columns together, and plain EM
takes them for matches. So a pair with levels g_1 .. g_K is drawn from a mixture (Winkler, 1993,
"Improved decision rules in the Fellegi-Sunter model of record linkage"):

    P(g) = p_U prod_k u_k(g_k) + p_M prod_k m_k(g_k) + sum_a p_a prod_k r_ak(g_k)

U is strangers and M is matches. Each strong comparison a has a class of related pairs, which agree
on it only by chance (r_aa is u_a, but for common levels) and are free to agree on the rest.

E step (Dempster, Laird and Rubin, 1977): against strangers, a pair's odds for class c are
    o_c = (n_c / n_U) prod_k P_ck(g_k) / u_k(g_k),
summed as logarithms, and its posterior for c is o_c / (1 + sum of o).

M step: n_c is the sum of the posteriors, and P_ck(l) is the share of that sum at level l, after
adding a few imaginary pairs (a Dirichlet prior).

At each review, a class that is no more than matches with a wrong value is dissolved. One that
agrees on all that is personal, as people who have moved do, stays as a second kind of match. The
fit has converged when no m, nor the relative number of matches, moves by more than the tolerance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from matchweight.kernel.compiling import Bools, FloatGrid, Floats
from matchweight.training.evidence import Evidence

# The iterations at which the classes are reviewed.
REVIEWS = (6, 12, 18)
# Classes settle slowly after a review, so no fit stops sooner unless max_iterations says so. An
# automatic model stops here.
ITERATIONS = 24
MOST_CLASSES, LEAST_BITS = 5, 2.0
# A related class lacks at least this share of what matches agree on, and at most this share of it
# lies inside clusters that the matches alone would make.
LEAST_LOSS, MOST_INSIDE = 0.35, 0.25
# A comparison's m is learnt from pairs that the others put at this weight, or else from the share
# of matches that they put highest. Pairs that are in doubt cannot then drag the model after them.
CONFIDENT_WEIGHT, CONFIDENT_SHARE = 14.0, 0.1
PRIOR_MATCHES, PRIOR_RELATED = 4.0, 5.0
# Even a value that only matches share says a little more for being rare.
LEAST_SLOPE = 0.3
# A class may also differ from strangers on those levels of its own comparison that this many
# strangers reach, and that say little.
COMMON_LEVEL = 0.005
# A class agrees on a comparison if it is this far from strangers towards matches.
AGREES = 0.6
# One class has no comparison of its own. It starts out agreeing on all that is personal and nothing
# else, so that people who moved need not share a class with namesakes.
MOVED = -1
# Being free everywhere, it must agree more closely to count as matches, and is otherwise dropped.
MOVED_AGREES = 0.85

FEW_MATCHES = 20
TELLING_BITS = 3.0
# Agreement runs from 0, as strangers agree, to 1, where every pair is told from strangers.
BY_CHANCE, PARTLY, MOSTLY = 0.3, 0.5, 0.7
SELDOM_THE_SAME = 0.2
_INSTEAD = "so the weights assume typical errors."


@dataclass
class Mixture:
    """The fit so far: m and u by level, each slot's weight, and each class by its comparison."""

    m: Floats
    u: Floats
    matches: float
    weights: Floats
    slopes: Floats
    slot_weights: Floats
    related: dict[int, Floats] = field(default_factory=dict)
    related_pairs: dict[int, float] = field(default_factory=dict)
    # The classes that are matches too.
    changed: set[int] = field(default_factory=set)
    change: float = np.inf

    @property
    def matching(self) -> Bools:
        """Which of the classes are matches, starting with the main one."""
        return np.array([True, *(anchor in self.changed for anchor in self.related_pairs)])

    @property
    def all_matches(self) -> float:
        return self.matches + sum(self.related_pairs[anchor] for anchor in self.changed)


class MixtureFit:
    """`decide` turns weights into probabilities, and `together` those into "in one cluster".

    `personal` marks the comparisons that tell the members of a household apart.
    """

    def __init__(
        self,
        evidence: Evidence,
        default_m: Floats,
        fixed: tuple[Floats, Floats],
        personal: Bools,
        decide: Callable[[Floats], Floats],
        together: Callable[[Floats], Bools],
    ) -> None:
        self._evidence, self._levels, self._default_m = evidence, evidence.levels, default_m
        self._fixed, self._decide, self._together = fixed, decide, together
        self._personal = personal
        self.history: list[Mixture] = []
        self._slot_comparison = self._levels.comparison[evidence.slot_level]

    def run(
        self,
        matches: float,
        max_iterations: int,
        tolerance: float,
        default_pairs: float | None = None,
    ) -> tuple[Mixture, Floats]:
        """The fit from a first guess at `matches`, and each pair's weight against all others.

        `default_pairs` holds m near its default, as that many imaginary matches would.
        """
        evidence, self._default_pairs = self._evidence, default_pairs
        u = self._levels.normalised(evidence.totals + 0.5)
        weights = np.log2(self._default_m / u)[evidence.slot_level]
        fit = Mixture(self._default_m, u, matches, 0 * u, 0 * u, weights)
        bits = self._bits(fit)
        anchors = [
            int(at)
            for at in np.argsort(-bits, kind="stable")[:MOST_CLASSES]
            if bits[at] > LEAST_BITS
        ]
        tables = {}
        for anchor in anchors if len(anchors) > 1 else ():
            tables[anchor] = np.where(self._slot_comparison == anchor, 0, weights)
            fit.related_pairs[anchor] = matches / 16
        if (self._personal & (bits > LEAST_BITS)).sum() > 1 and not self._personal.all():
            tables[MOVED] = np.where(self._personal[self._slot_comparison], weights, 0)
            fit.related_pairs[MOVED] = matches / 16
        self.history = [fit]
        for iteration in range(max_iterations):
            plain, weight, shares = self._expect(fit, tables)
            if iteration in REVIEWS:
                shares = self._review(fit, shares, weight)
            fit, tables = self._maximise(fit, plain, shares)
            self.history.append(fit)
            if iteration + 1 >= ITERATIONS and fit.change < tolerance:
                break
        return fit, self._expect(fit, tables)[1]

    def _expect(self, fit: Mixture, tables: dict[int, Floats]) -> tuple[Floats, Floats, FloatGrid]:
        """Weights against strangers and against everyone, and each pair's share in each class."""
        totals = self._evidence.add_up(np.stack([fit.slot_weights, *tables.values()], axis=1))
        masses = np.array([fit.matches, *fit.related_pairs.values()]) + 1e-3
        totals += np.log2(masses / max(self._evidence.possible - fit.matches, 1))
        odds, same = np.exp2(np.clip(totals, -500, 500)), fit.matching
        matches, rest = odds @ same, 1 + odds @ ~same
        weight = np.log2(matches) - np.log2(rest)
        matching = self._decide(weight)
        shares = np.where(same, (matching / matches)[:, None], ((1 - matching) / rest)[:, None])
        return totals[:, 0], weight, odds * shares

    def _review(self, fit: Mixture, shares: FloatGrid, weight: Floats) -> FloatGrid:
        """Dissolve the classes that are only matches with errors, and mark those with changes."""
        if not fit.related:
            return shares
        inside = self._together(weight) @ shares[:, 1:] / (shares[:, 1:].sum(axis=0) + 1e-9)
        kept, was_changed, fit.changed = [0], fit.changed, set()
        for column, anchor in enumerate(list(fit.related), 1):
            apart = anchor in was_changed or inside[column - 1] <= MOST_INSIDE
            if self._same_person(fit, anchor):
                fit.changed.add(anchor)
            elif anchor == MOVED or self.loss(fit, anchor) < LEAST_LOSS or not apart:
                shares[:, 0] += shares[:, column] * (anchor != MOVED)
                del fit.related[anchor], fit.related_pairs[anchor]
                continue
            kept.append(column)
        return shares[:, kept]

    def _same_person(self, fit: Mixture, anchor: int) -> bool:
        least = MOVED_AGREES if anchor == MOVED else AGREES
        agrees = self.agreement(fit, fit.related[anchor]) > least
        telling = self._bits(fit) > LEAST_BITS
        personal = self._personal & telling
        return bool(personal.any() and agrees[personal].all() and (agrees & telling).sum() >= 3)

    def agreement(self, fit: Mixture, probabilities: Floats) -> Floats:
        """For each comparison, how far a class is from strangers (0) towards matches (1)."""
        agreeing = fit.m > 2 * fit.u
        excess, most = (
            self._levels.total((each - fit.u) * agreeing) for each in (probabilities, fit.m)
        )
        return np.clip(excess / np.maximum(most, 1e-9), 0, 1)

    def loss(self, fit: Mixture, anchor: int) -> float:
        bits = self._bits(fit)
        return float(1 - bits @ self.agreement(fit, fit.related[anchor]) / max(bits.sum(), 1e-9))

    def _bits(self, fit: Mixture) -> Floats:
        """The evidence that each comparison gives an average match: P(present) * KL(m || u)."""
        present = self._levels.total(self._evidence.totals) / max(self._evidence.possible, 1)
        return self._levels.total(fit.m * np.log2(fit.m / fit.u)) * present

    def _maximise(
        self, fit: Mixture, plain: Floats, shares: FloatGrid
    ) -> tuple[Mixture, dict[int, Floats]]:
        evidence, levels = self._evidence, self._levels
        by_slot = evidence.tally(shares).T
        masses = shares.sum(axis=0) * evidence.scale
        matched = evidence.by_level(fit.matching @ by_slot)
        unmatched = np.maximum(evidence.totals - matched, 0)
        # A few matches are always mistaken, so no level is ever certain.
        u = levels.normalised(unmatched + 0.5 + 0.002 * matched)
        u = np.where(np.isnan(self._fixed[1]), u, self._fixed[1])
        if self._default_pairs is None:  # a few pairs, halfway between strangers and the default
            imaginary = PRIOR_MATCHES * levels.normalised(np.sqrt(u * self._default_m))
        else:
            imaginary = self._default_pairs * self._default_m
        matching = shares[:, 0] * evidence.influence(shares[:, 0])
        m = levels.normalised(self._confident(fit, plain, matching) + imaginary)
        m = np.where(np.isnan(self._fixed[0]), m, self._fixed[0])
        # A rare value counts as far as agreement on it could be chance. The offset keeps the
        # level's weight the average of its slots'.
        slopes = np.maximum(unmatched / np.maximum(evidence.totals, 1), LEAST_SLOPE)
        gains = slopes[evidence.slot_level] * evidence.slot_rarity
        counted = by_slot[0] + 1e-6
        offsets = (
            evidence.by_level(counted * np.exp2(-gains))[evidence.slot_level]
            / evidence.by_level(counted)[evidence.slot_level]
        )
        gains += np.log2(offsets)
        trust = 1 / (1 / (m * masses[0] + 0.3) + 1 / (unmatched + 0.3))
        by_level = levels.smoothed(np.log2(m / u), trust)
        weights = gains + by_level[evidence.slot_level]
        change = max(
            float(np.abs(m - fit.m).max()), abs(masses[0] - fit.matches) / (fit.matches + 10)
        )
        new = Mixture(
            m, u, float(masses[0]), by_level, slopes, weights, {}, {}, fit.changed, change
        )
        tables, rarities = {}, self._within_level(by_slot[0] + 1)
        for anchor, counts, mass in zip(fit.related_pairs, by_slot[1:], masses[1:], strict=True):
            free = levels.normalised(evidence.by_level(counts) + PRIOR_RELATED * u)
            own = levels.comparison == anchor
            common = own & levels.graded & (u > COMMON_LEVEL) & (m < 4 * u)
            free[common] *= u[common].sum() / max(free[common].sum(), 1e-300)
            free[own & ~common] = u[own & ~common]
            new.related[anchor] = free
            new.related_pairs[anchor] = float(mass)
            tilt = np.log2(self._within_level(counts + PRIOR_RELATED * rarities) / rarities)
            table = np.where(self._slot_comparison == anchor, 0, gains + tilt)
            tables[anchor] = table + np.log2(free / u)[evidence.slot_level]
        return new, tables

    def _within_level(self, by_slot: Floats) -> Floats:
        return by_slot / self._evidence.by_level(by_slot)[self._evidence.slot_level]

    def _confident(self, fit: Mixture, plain: Floats, matching: Floats) -> Floats:
        """Each comparison's levels among the matches that the other comparisons are surest of."""
        likely = np.flatnonzero(matching > 0.002)
        slots, matching = self._evidence.slots[likely].T, matching[likely] * self._evidence.scale
        counts = np.zeros(len(fit.slot_weights))
        for line in slots:
            others = plain[likely] - fit.slot_weights[line]
            steps = (np.clip(CONFIDENT_WEIGHT - others, 0, 64) * 4).astype(np.int64)
            reached = np.cumsum(np.bincount(steps, matching, 1))
            last = np.searchsorted(reached, CONFIDENT_SHARE * reached[-1])
            counts += np.bincount(line, matching * (steps <= last), len(counts))
        return self._evidence.by_level(counts)


def doubts_about(
    evidence: Evidence, fit: Mixture, personal: Bools, names: Sequence[str]
) -> list[str]:
    """Reasons not to believe what the mixture calls matches, and so to keep to the default m.

    EM always finds the most alike class of pairs. Where there are no duplicates, that is households
    or neighbours.
    """
    if fit.all_matches < FEW_MATCHES:
        return [f"Too few matches were found to learn from, {_INSTEAD}"]
    if len(names) < 2:
        return [f"One comparison is too little to learn from, {_INSTEAD}"]
    levels, first = evidence.levels, evidence.levels.first
    # What agreeing outright could say, up to the point where it singles out one record.
    bits = np.minimum(-np.log2(fit.u[first]), np.log2(evidence.possible) / 2)
    bits *= levels.total(evidence.totals) / evidence.possible
    agreement = levels.total(np.maximum(fit.m - fit.u, 0)) / np.maximum(1 - fit.u[first], 1e-9)
    overall, telling = bits @ agreement / max(bits.sum(), 1e-9), bits > TELLING_BITS
    differing = np.flatnonzero(personal & telling & (agreement < BY_CHANCE))
    if len(differing) and overall < MOSTLY:
        listed = ", ".join(names[at] for at in differing.tolist())
        return [f"The most alike rows differ in {listed}, as relatives do, {_INSTEAD}"]
    if overall < PARTLY and (fit.m[first][telling] < SELDOM_THE_SAME).all():
        return [f"The most alike rows have too little in common to be duplicates, {_INSTEAD}"]
    return []

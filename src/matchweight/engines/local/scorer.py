"""Levels and weights of pairs, with no work on those that cannot reach the threshold."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from matchweight.engines.local.chunk import Chunk, Effort
from matchweight.engines.local.conditions import CHEAP, Test
from matchweight.kernel.compiling import Bools, ByteGrid, Bytes, Floats
from matchweight.kernel.pairs import add_rarity, add_weights
from matchweight.model.weights import Adjustment, Weights

# Bounds are summed in another order than weights, so they may differ by rounding.
MARGIN = 1e-6
# Dropping hopeless pairs costs a copy of the rest, which pays once this share is all that is left.
WORTH_DROPPING, WORTH_DROPPING_FROM_RUNS = 0.6, 0.15


def add_adjustments(
    totals: Floats,
    adjustments: Iterable[Adjustment],
    rarities: Mapping[str, tuple[Floats, Floats]],
    levels: Bytes,
    chunk: Chunk,
) -> None:
    for level, column, scale, log_u, most in adjustments:
        sides = *rarities[column], chunk.left, chunk.right
        add_rarity(totals, levels, level, *sides, scale, log_u, most)


def rarity_gains(
    weights: Weights, rarity: Callable[[str], tuple[Floats, Floats]], levels: Bytes, pairs: Chunk
) -> Floats:
    """What one comparison adds to each pair's weight for the rarity of the values that agree.

    `rarity` gives a column's rarities by row, for the left records and for the right.
    """
    gains = np.zeros(len(levels))
    applying = [each for each in weights.adjustments if each.level in levels]
    rarities = {each.column: rarity(each.column) for each in applying}
    add_adjustments(gains, applying, rarities, levels, pairs)
    return gains


class Judge:
    """One comparison: a test for each level but the last, and the weights."""

    def __init__(
        self, tests: list[Test], weights: Weights, rarities: Mapping[str, tuple[Floats, Floats]]
    ) -> None:
        self.tests, self.weights, self._rarities = tests, weights, rarities
        self.cost = max(test.cost for test in tests)
        self.costly = np.array([test.cost != CHEAP for test in tests] + [False])
        best = weights.by_level.copy()
        for each in weights.adjustments:
            known = np.concatenate([_extremes(side) for side in rarities[each.column]])
            gains = each.scale * (each.log_u + np.minimum(known, each.most_rarity))
            best[each.level] += np.fmax.reduce(gains, initial=0)
        self.best = float(best.max())
        # A pair that only may be at a level can end at that one or at any later one.
        best_from_here = np.maximum.accumulate(best[::-1])[::-1]
        self._shortfall = np.where(self.costly, best_from_here, weights.by_level) - self.best

    def levels(self, chunk: Chunk, effort: Effort = Effort.EXACT) -> Bytes:
        chunk = Chunk(chunk.left, chunk.right, chunk.runs, effort)
        levels, undecided = np.zeros(len(chunk), np.uint8), np.ones(len(chunk), np.bool_)
        for test in self.tests:
            undecided = undecided > test.passes(chunk, undecided)
            if not undecided.any():
                break
            levels += undecided.view(np.uint8)
        return levels

    def add_weight(self, totals: Floats, levels: Bytes, chunk: Chunk) -> None:
        add_weights(totals, levels, self.weights.by_level)
        self.add_adjustment(totals, levels, chunk)

    def add_adjustment(self, totals: Floats, levels: Bytes, chunk: Chunk) -> None:
        add_adjustments(totals, self.weights.adjustments, self._rarities, levels, chunk)

    def add_shortfall(self, totals: Floats, levels: Bytes, chunk: Chunk) -> None:
        """Add how far below the best weight each pair is sure to be, given its hopeful level."""
        add_weights(totals, levels, self._shortfall)
        certain = [each for each in self.weights.adjustments if not self.costly[each.level]]
        add_adjustments(totals, certain, self._rarities, levels, chunk)

    def settle(self, slack: Floats, levels: Bytes, chunk: Chunk) -> None:
        """Replace hopeful levels with true ones, and take what that loses off the slack."""
        doubtful = np.flatnonzero(self.costly.take(levels))
        chunk = chunk.take(doubtful)
        change = -self.best - self._shortfall.take(levels.take(doubtful))
        levels[doubtful] = true = self.levels(chunk)
        self.add_weight(change, true, chunk)
        slack[doubtful] += change


class Scorer:
    def __init__(self, prior: float, judges: Sequence[Judge]) -> None:
        self.prior, self.judges = prior, judges
        positions = range(len(judges))
        self._weightiest_first = sorted(positions, key=lambda at: -judges[at].best)
        costly = [at for at in self._weightiest_first if judges[at].cost != CHEAP]
        self._cheapest_first = sorted(costly, key=lambda at: judges[at].cost)
        self._efforts = [Effort.BOUNDS] * len(judges)
        if len(costly) > 2:  # the others rule out most pairs before the weightiest reads a string
            self._efforts[costly[0]] = Effort.NONE
            self._cheapest_first.sort(key=lambda at: (judges[at].cost, at != costly[0]))

    def levels(self, chunk: Chunk) -> ByteGrid:
        grid = np.empty((len(self.judges), len(chunk)), np.uint8)
        for line, judge in zip(grid, self.judges, strict=True):
            line[:] = judge.levels(chunk)
        return grid

    def weight(self, levels: ByteGrid, chunk: Chunk) -> Floats:
        totals = np.full(len(chunk), self.prior)
        for line, judge in zip(levels, self.judges, strict=True):
            judge.add_weight(totals, line, chunk)
        return totals

    def adjustment(self, levels: ByteGrid, chunk: Chunk) -> Floats | None:
        if not any(judge.weights.adjustments for judge in self.judges):
            return None
        totals = np.zeros(len(chunk))
        for line, judge in zip(levels, self.judges, strict=True):
            judge.add_adjustment(totals, line, chunk)
        return totals

    def score(
        self, chunk: Chunk, wanted: Bools, threshold: float
    ) -> tuple[Chunk, ByteGrid, Floats]:
        """The wanted pairs that reach the threshold, with their levels and weights."""
        if threshold == -math.inf:
            levels = self.levels(chunk := chunk.only(wanted))
            return chunk, levels, self.weight(levels, chunk)
        chunk, levels = self._contenders(chunk, wanted, threshold)
        weight = self.weight(levels, chunk)
        kept = np.flatnonzero(weight >= threshold)
        return chunk.take(kept), levels.take(kept, axis=1), weight.take(kept)

    def _contenders(self, chunk: Chunk, wanted: Bools, threshold: float) -> tuple[Chunk, ByteGrid]:
        """Start each pair at the best weight, and drop it once it has lost all it can spare."""
        best = self.prior + sum(judge.best for judge in self.judges)
        slack = np.full(len(chunk), best - threshold + MARGIN)
        found: dict[int, Bytes] = {}

        def drop_hopeless(share: float) -> None:
            nonlocal chunk, wanted, slack, found
            alive = wanted & (slack >= 0)
            if np.count_nonzero(alive) < share * len(alive):
                kept = np.flatnonzero(alive)
                chunk, wanted, slack = chunk.take(kept), alive.take(kept), slack.take(kept)
                found = {at: levels.take(kept) for at, levels in found.items()}

        for at in self._weightiest_first:
            drop_hopeless(WORTH_DROPPING_FROM_RUNS if chunk.runs else WORTH_DROPPING)
            found[at] = self.judges[at].levels(chunk, self._efforts[at])
            self.judges[at].add_shortfall(slack, found[at], chunk)
        drop_hopeless(1)
        for at in self._cheapest_first:
            self.judges[at].settle(slack, found[at], chunk)
            drop_hopeless(1)
        grid = np.array([found[at] for at in sorted(found)], np.uint8)
        return chunk, grid.reshape(len(found), len(chunk))


def _extremes(values: Floats) -> Floats:
    return np.array(
        [np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)]
    )

"""What joint training sees: the likelier pairs one by one, and all others as counts of levels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from matchweight.kernel.compiling import Bools, FloatGrid, Floats, Longs, RowGrid, Rows
from matchweight.kernel.tallies import add_up, tally
from matchweight.model.comparisons import Comparison
from matchweight.plan.pairs import Scored

RARITY_BINS = 32
# Bending by a bit costs as much as that distance from the weight that this many pairs show.
STIFFNESS = 8.0


@dataclass(frozen=True)
class Levels:
    """Every level of a model in one list."""

    comparison: Longs
    graded: Bools
    starts: Longs
    # A row for each three successive thresholds of one measure: how far their weights bend.
    bends: FloatGrid
    # A row for each two levels of which the first is the closer: how much more it weighs.
    # Agreeing is likewise closer than no evidence, and that is closer than disagreeing.
    drops: FloatGrid

    @classmethod
    def of(cls, comparisons: Sequence[Comparison]) -> "Levels":
        sizes = [len(each.levels) for each in comparisons]
        graded = np.array([gamma >= 0 for each in comparisons for gamma in each.gammas])
        forms = [(at, level.form) for at, c in enumerate(comparisons) for level in c.levels]
        ladders = [forms[at] == forms[at + 1] == forms[at + 2] for at in range(len(forms) - 2)]
        bends = np.diff(np.eye(len(forms)), 2, axis=0)[ladders]
        owners, each = np.repeat(np.arange(len(sizes)), sizes), np.eye(len(forms))
        ordered = [(at, at + 1) for at in range(len(forms) - 1) if forms[at] == forms[at + 1]]
        signs = []
        for owner in range(len(sizes)):
            first, *rest = np.flatnonzero(graded & (owners == owner)).tolist()
            signs += [each[first], -each[rest[-1]]]
            ordered += [(first, at) for at in rest] + [(at, rest[-1]) for at in rest[:-1]]
        drops = np.array(signs + [each[closer] - each[further] for closer, further in ordered])
        return cls(owners, graded, np.cumsum([0, *sizes]), bends, drops)

    def __len__(self) -> int:
        return len(self.graded)

    @property
    def first(self) -> Longs:
        """Each comparison's closest level."""
        graded = np.flatnonzero(self.graded)
        return graded[np.unique(self.comparison[graded], return_index=True)[1]]

    def count(self, scored: Scored) -> Floats:
        flat = (scored.levels + self.starts[:-1, None]).ravel()
        return np.bincount(flat, minlength=len(self)).astype(np.float64)

    def total(self, values: Floats) -> Floats:
        """For each comparison, the sum over its non-null levels."""
        return np.add.reduceat(values * self.graded, self.starts[:-1])

    def smoothed(self, weights: Floats, trust: Floats) -> Floats:
        """Weights that change steadily along each measure, where too few pairs say otherwise.

        Whittaker's smoother: x minimises sum trust * (x - weights)^2 + STIFFNESS * |bends x|^2.
        """
        stiffness = STIFFNESS * self.bends.T @ self.bends
        return np.asarray(np.linalg.solve(np.diag(trust) + stiffness, trust * weights))

    def normalised(self, counts: Floats) -> Floats:
        """Shares among each comparison's non-null levels, and 1 for null, which is no evidence."""
        return np.where(self.graded, counts / self.total(counts)[self.comparison], 1)


@dataclass(frozen=True)
class Evidence:
    """A slot is a level and, if the level weighs frequencies, a whole number of bits of rarity.

    Each listed pair stands for `scale` pairs. `totals` counts all possible pairs by level.
    """

    levels: Levels
    left: Rows
    right: Rows
    slots: RowGrid
    slot_level: Longs
    slot_rarity: Floats
    scale: float
    totals: Floats
    possible: int

    @classmethod
    def of(
        cls,
        comparisons: Sequence[Comparison],
        pairs: Scored,
        scale: float,
        others: Floats,
        rarity: Callable[[str], Floats],
        possible: int,
    ) -> "Evidence":
        levels = Levels.of(comparisons)
        rarities = np.zeros(pairs.levels.shape[::-1], np.float32)
        for at, comparison in enumerate(comparisons):
            for position, level in enumerate(comparison.levels):
                if level.tf_adjustment_column and level.condition is not None:
                    by_row = rarity(level.tf_adjustment_column)
                    chosen = np.flatnonzero(pairs.levels[at] == position)
                    found = np.fmin(by_row[pairs.left[chosen]], by_row[pairs.right[chosen]])
                    rarities[chosen, at] = np.nan_to_num(found)
        codes = (pairs.levels.T + levels.starts[:-1]) * RARITY_BINS
        codes += np.minimum(rarities, RARITY_BINS - 1).astype(np.int64)
        counts = np.bincount(codes.ravel(), minlength=len(levels) * RARITY_BINS)
        used = np.flatnonzero(counts)
        means = np.bincount(codes.ravel(), rarities.ravel(), len(counts))[used] / counts[used]
        slots = np.ascontiguousarray((np.cumsum(counts > 0) - 1).astype(np.uint32)[codes])
        totals = others + scale * counts.reshape(-1, RARITY_BINS).sum(axis=1)
        return cls(
            levels,
            pairs.left,
            pairs.right,
            slots,
            used // RARITY_BINS,
            means,
            scale,
            totals,
            possible,
        )

    def add_up(self, by_slot: FloatGrid) -> FloatGrid:
        return add_up(self.slots, np.ascontiguousarray(by_slot))

    def tally(self, by_pair: FloatGrid) -> FloatGrid:
        return tally(self.slots, np.ascontiguousarray(by_pair), len(self.slot_level)) * self.scale

    def influence(self, matching: Floats) -> Floats:
        """How much each pair counts in learning what matches look like.

        A group of look-alikes has many pairs for its records, and would otherwise take over. So a
        pair counts 1 / (the expected partners of whichever record has more), scaled to keep the
        total of `matching`.
        """
        partners = np.bincount(np.append(self.left, self.right), np.tile(matching, 2))
        influence = 1 / np.maximum(np.maximum(partners[self.left], partners[self.right]), 1)
        return np.asarray(influence * (matching.sum() / max(influence @ matching, 1e-9)))

    def by_level(self, by_slot: Floats) -> Floats:
        return np.bincount(self.slot_level, by_slot, len(self.levels)).astype(np.float64)

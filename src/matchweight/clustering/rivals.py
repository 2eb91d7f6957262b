"""Link probabilities where a record can have only one partner in a duplicate-free table."""

from collections.abc import Sequence

import numpy as np

from matchweight.kernel.compiling import Floats, Longs, Rows

# However many records find a partner, this share is taken to have none.
LEAST_UNPARTNERED = 0.01
MOST_GAIN = float(-2 * np.log2(LEAST_UNPARTNERED))


class Rivals:
    """Belief propagation over the matchings, in which a record's candidates share its odds.

    It follows Williams and Lau (2014), "Approximate evaluation of marginal association
    probabilities with belief propagation", and is exact where the pairs form no cycle. For records
    i and j whose pair has odds o_ij = 2^weight * gain:

        from i to j:  a_ij = 1 / (1 + sum over i's other candidates k of o_ik * a_ki)
        P(i is j)  =  x / (1 + x),  where x = o_ij * a_ij * a_ji

    The gain is the product, over the two records, of 1 / (the share of its table with no partner).
    If nearly all records have a partner, the best candidate is likely right even when it is weak.
    """

    def __init__(
        self, sources: Longs, duplicate_free: Sequence[int], left: Rows, right: Rows
    ) -> None:
        sizes = np.bincount(sources, minlength=max(duplicate_free, default=0) + 1)
        free = np.isin(np.arange(len(sizes)), duplicate_free)
        ends = [(left, sources[left], sources[right]), (right, sources[right], sources[left])]
        self.possible = ~((ends[0][1] == ends[0][2]) & free[ends[0][1]])
        self._limited = [free[other] & self.possible for _, _, other in ends]
        # A contest is one record's choice among the records of one other table.
        self._contests = [
            np.unique_inverse(other * len(sources) + row)[1] for row, _, other in ends
        ]
        self._tables = [own * len(sizes) + other for _, own, other in ends]
        self._sizes = np.repeat(np.maximum(sizes, 1), len(sizes))
        self._gain = np.ones(len(left))
        self._from_right = np.ones(len(left))

    def probabilities(self, weights: Floats, rounds: int = 40) -> Floats:
        """Each call carries on from the last, so a few rounds do while the weights settle."""
        plain = np.exp2(np.clip(weights, -60, 40)) * self.possible
        for round_ in range(rounds):
            odds = plain * self._gain
            from_left = self._spared(0, odds * self._from_right)
            self._from_right = self._spared(1, odds * from_left)
            if round_ % 4 == 3 or round_ == rounds - 1:
                odds = odds * from_left * self._from_right
                found: Floats = odds / (1 + odds)
                self._gain = self._scarcity(0, found) * self._scarcity(1, found)
        return found

    def _spared(self, side: int, odds: Floats) -> Floats:
        """The chance that the record is not taken by any of its other candidates."""
        contests = self._contests[side]
        others = np.maximum(np.bincount(contests, odds)[contests] - odds, 0)
        return np.asarray(1 / (1 + others * self._limited[side]))

    def _scarcity(self, side: int, found: Floats) -> Floats:
        tables = self._tables[side]
        partnered = self.partnered(np.bincount(tables, found, len(self._sizes)).astype(float))
        return np.where(
            self._limited[side], 1 / np.maximum(1 - partnered, LEAST_UNPARTNERED)[tables], 1
        )

    def partnered(self, links: Floats) -> Floats:
        """For each two tables, the share of the first that has a partner in the second.

        It is all that one connected component needs to know of the others.
        """
        return np.asarray(links / (self._sizes + 2))

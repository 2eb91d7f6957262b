"""What must and must not share a cluster, and what gives way when those contradict each other."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from matchweight.kernel.compiling import Bools, Longs, Rows, WordGrid
from matchweight.kernel.graphs import join_clusters
from matchweight.tables.pair_keys import pair_keys

KEPT = -1


class Constraints(NamedTuple):
    """Rows that must be together, rows that must not, and bits that no cluster may hold twice.

    `values` has a row for each record, and no cluster may hold two codes in one of its columns.
    A code of -1 goes with any.
    """

    must_link: tuple[Rows, Rows]
    cannot_link: tuple[Rows, Rows]
    marks: WordGrid
    values: NDArray[np.int32]

    @classmethod
    def none(cls, count: int) -> "Constraints":
        nobody = np.zeros(0, np.uint32)
        marks, values = np.zeros((count, 0), np.uint64), np.zeros((count, 0), np.int32)
        return cls((nobody, nobody), (nobody, nobody), marks, values)

    def of_clusters(self, labels: Rows) -> "Constraints":
        """The same, with each cluster's least row standing for all of its rows."""
        moved = np.flatnonzero(labels != np.arange(len(labels)))
        marks, values = self.marks.copy(), self.values.copy()
        np.bitwise_or.at(marks, labels[moved], marks[moved])
        np.maximum.at(values, labels[moved], values[moved])
        left, right = self.cannot_link
        return Constraints(self.must_link, (labels[left], labels[right]), marks, values)

    def bar(self, a: Rows, b: Rows) -> Bools:
        x, y = self.values[a], self.values[b]
        return np.asarray(
            (self.marks[a] & self.marks[b]).any(axis=1)
            | ((x != y) & (x >= 0) & (y >= 0)).any(axis=1)
            | np.isin(pair_keys(a, b), pair_keys(*self.cannot_link))
        )

    def restricted(self) -> Bools:
        """The rows that some other row may be barred from."""
        restricted = np.asarray(self.marks.any(axis=1) | (self.values >= 0).any(axis=1))
        restricted[np.concatenate(self.cannot_link)] = True
        return restricted

    def follow(self, left: Rows, right: Rows) -> tuple[Rows, Longs]:
        """Clusters from following each edge in turn, unless that would join what is barred.

        Also gives, for each edge, KEPT or what refused it: the number of a cannot-link, or after
        those the number of a column of values, or after those one number for all the marks.
        """
        rows, unmarked = np.arange(len(self.marks), dtype=np.uint32), self.marks[:, :0].copy()
        labels, reasons = join_clusters(rows, left, right, unmarked), np.full(len(left), KEPT)
        disputed = np.flatnonzero(self._broken(labels)[labels[left]])
        if not len(disputed):
            return labels, reasons
        reasons[disputed] = self._arbitrate(left[disputed].tolist(), right[disputed].tolist())
        kept = reasons == KEPT
        return join_clusters(rows, left[kept], right[kept], unmarked), reasons

    def _broken(self, labels: Rows) -> Bools:
        """By least row, the clusters that hold something barred."""
        whole, broken = self.of_clusters(labels), np.zeros(len(labels), np.bool_)
        a, b = whole.cannot_link
        broken[a[a == b]] = True
        broken[labels[((self.values >= 0) & (self.values != whole.values[labels])).any(1)]] = True
        marked = np.bincount(labels, np.bitwise_count(self.marks).sum(axis=1), len(labels))
        return np.asarray(broken | (marked > np.bitwise_count(whole.marks).sum(axis=1)))

    def _arbitrate(self, left: list[int], right: list[int]) -> list[int]:
        """One edge at a time, which is slow, so only clusters with a contradiction come here.

        Each constraint is a claim on a cluster, and two clusters clash if they differ on one.
        """
        pairs, columns = len(self.cannot_link[0]), self.values.shape[1]
        claims: dict[int, dict[int, int]] = defaultdict(dict)
        for side, ends in enumerate(self.cannot_link):
            for number, row in enumerate(ends.tolist()):
                claims[row][number] = side
        parents = {row: row for row in (*left, *right)}
        for row in parents:
            codes = enumerate(self.values[row].tolist(), pairs)
            claims[row] |= {number: code for number, code in codes if code >= 0}
            if marks := int.from_bytes(self.marks[row].tobytes()):
                claims[row][pairs + columns + marks] = row

        def root(row: int) -> int:
            while parents[row] != row:
                parents[row] = parents[parents[row]]
                row = parents[row]
            return row

        reasons = []
        for edge in zip(left, right, strict=True):
            a, b = sorted(map(root, edge), key=lambda row: len(claims[row]))
            clashes = [at for at, claim in claims[a].items() if claims[b].get(at, claim) != claim]
            reasons.append(min(*clashes, pairs + columns) if clashes else KEPT)
            if a != b and not clashes:
                parents[a] = b
                claims[b] |= claims.pop(a)
        return reasons

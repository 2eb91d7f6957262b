"""Finding one's way among a run's pairs and clusters."""

from functools import cached_property

import numpy as np

from matchweight.kernel.compiling import Longs
from matchweight.linkage.resolution import Resolution
from matchweight.metrics.groups import Integers
from matchweight.tables.pair_keys import look_up, pair_keys


class PairGraph:
    """Records are rows, and edges are positions among the scored pairs."""

    def __init__(self, resolution: Resolution) -> None:
        self.resolution, self.labels = resolution, resolution.labels
        self.left, self.right, self.weight = resolution.edges

    @cached_property
    def sizes(self) -> Longs:
        """By label."""
        return np.bincount(self.labels, minlength=1)

    def size_of(self, row: int) -> int:
        return int(self.sizes[self.labels[row]])

    def members(self, row: int) -> Longs:
        return np.flatnonzero(self.labels == self.labels[row])

    def touching(self, row: int) -> Longs:
        """A record's edges, the strongest first."""
        edges = np.flatnonzero((self.left == row) | (self.right == row))
        return edges[np.argsort(-self.weight[edges], kind="stable")]

    def neighbours(self, row: int) -> Longs:
        edges = self.touching(row)
        return np.where(self.left[edges] == row, self.right[edges], self.left[edges]).astype(int)

    def around(self, row: int, most: int) -> Longs:
        """Up to `most` of a record's cluster: itself, those most like it, and then the rest."""
        near = self.neighbours(row)
        rows = np.concatenate([[row], near[self.labels[near] == self.labels[row]]])
        rest = self.members(row)[: most + len(rows)]
        return np.append(rows, rest[~np.isin(rest, rows)])[:most]

    def edges(self, left: Integers, right: Integers) -> Longs:
        """The edge of each of these pairs, or -1."""
        wanted = np.zeros(len(self.labels), np.bool_)
        wanted[left] = wanted[right] = True
        edges = np.flatnonzero(wanted.take(self.left))
        numbers = pair_keys(self.left[edges], self.right[edges])
        order = np.argsort(numbers)
        places, found = look_up(pair_keys(left, right), numbers[order])
        return np.where(found, np.append(edges[order], -1)[places], -1)

    def inside(self, row: int) -> Longs:
        """The edges within a record's cluster."""
        edges = np.flatnonzero(self._homes == self.labels[row])
        return edges[self.resolution.linked[edges]]

    def leaving(self, row: int) -> Longs:
        """The edges between a record's cluster and others, the strongest first."""
        ours, edges = self.labels == self.labels[row], self._unlinked
        edges = edges[ours.take(self.left[edges]) | ours.take(self.right[edges])]
        return np.asarray(edges[np.argsort(-self.weight[edges], kind="stable")])

    def path(self, start: int, end: int, edges: Longs) -> list[int]:
        """The fewest records between two by these edges, the strongest first. Empty if no way."""
        edges = np.repeat(edges[np.argsort(-self.weight[edges], kind="stable")], 2)
        turned = np.arange(len(edges)) % 2 == 1
        tails = np.where(turned, self.right[edges], self.left[edges])
        heads = np.where(turned, self.left[edges], self.right[edges])
        came_from = np.full(len(self.labels), -1)
        came_from[start] = start
        while came_from[end] < 0:
            out = (came_from[tails] >= 0) & (came_from[heads] < 0)
            if not out.any():
                return []
            reached, firsts = np.unique(heads[out], return_index=True)
            came_from[reached] = tails[out][firsts]
        rows = [end]
        while rows[-1] != start:
            rows.append(int(came_from[rows[-1]]))
        return rows[-2:0:-1]

    @cached_property
    def _homes(self) -> Longs:
        return np.asarray(self.labels[self.left])

    @cached_property
    def _unlinked(self) -> Longs:
        return np.flatnonzero(~self.resolution.linked)

"""Which scenarios and clusters deserve a person's time."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.evaluation.pairs import Decided
from matchweight.evaluation.records import graph_of
from matchweight.evaluation.scenarios import LEAST_DOUBT, Scenarios
from matchweight.explain.waterfall import percent
from matchweight.kernel.compiling import Floats, Longs
from matchweight.linkage.resolution import Resolution
from matchweight.metrics.groups import Integers
from matchweight.plan.pairs import Scored
from matchweight.report.graph import PairGraph
from matchweight.report.page_data import Group, Plain
from matchweight.tables.arrays import from_numpy


class ScenarioSamples:
    """Scenarios by their codes. What is `at_stake` in one is the errors to expect in it."""

    def __init__(self, scenarios: Scenarios, scored: Scored, resolution: Resolution) -> None:
        self.scenarios, self._scored = scenarios, scored
        codes, chances = scenarios.codes, resolution.link_probability
        self._pairs = np.bincount(codes)
        self._linked = np.bincount(codes, resolution.linked)
        self._chances = np.bincount(codes, chances) / self._pairs
        doubts = np.bincount(codes, np.minimum(chances, 1 - chances))
        # A run holds masses of pairs that are plainly different, so only links get the floor.
        self.at_stake: Floats = np.maximum(doubts, LEAST_DOUBT * self._linked)
        self._member = np.empty(len(self._pairs), np.int64)
        self._member[codes] = np.arange(len(codes))

    @property
    def orders(self) -> list[Callable[[int], Longs]]:
        return [self.commonest, self.most_at_stake]

    def commonest(self, count: int) -> Longs:
        return top(self._pairs, count)

    def most_at_stake(self, count: int) -> Longs:
        return top(self.at_stake, count)

    def codes_of(self, names: Collection[str]) -> dict[str, int]:
        """Leaves out any scenario that no pair has."""
        known = self.scenarios.names
        codes = pc.indices_nonzero(pc.is_in(known, pa.array([*names], known.type)))
        return dict(zip(known.take(codes).to_pylist(), codes.to_pylist(), strict=True))

    def describe(self, codes: Longs) -> list[Plain]:
        names = self.scenarios.names.take(from_numpy(codes)).to_pylist()
        return [
            {
                "name": name,
                "levels": self._scored.levels[:, self._member[code]].tolist(),
                "pairs": int(self._pairs[code]),
                "linked": int(self._linked[code]),
                "probability": percent(self._chances[code]),
                "atStake": round(float(self.at_stake[code]), 3),
            }
            for name, code in zip(names, codes.tolist(), strict=True)
        ]

    def examples(self, names: Sequence[str], count: int) -> list[list[Group]]:
        """Random pairs of each of these scenarios."""
        if not names:
            return []
        places, scored = self.scenarios.example_places(*names, n=count), self._scored
        owners = self.scenarios.names.take(from_numpy(self.scenarios.codes[places])).to_pylist()
        groups: dict[str, list[Group]] = {name: [] for name in names}
        for name, at in zip(owners, places, strict=True):
            groups[name].append(Group.whole([int(scored.left[at]), int(scored.right[at])]))
        return list(groups.values())


class Clusters:
    """Clusters by their labels. `suspects` are those of two or more, the worst first."""

    def __init__(self, scored: Scored, graph: PairGraph) -> None:
        shapes = graph_of(
            Decided.of(scored), graph.labels.view(np.int32), graph.resolution.threshold
        )
        self._graph, self.suspects, self._suspicion = graph, shapes.worst_first(2), shapes.suspicion

    def largest(self, count: int) -> Longs:
        labels = top(self._graph.sizes, count)
        return labels[self._graph.sizes[labels] > 1]

    def describe(self, labels: Integers) -> list[Plain]:
        sizes, suspicion = self._graph.sizes[labels].tolist(), self._suspicion[labels].round(3)
        ids = self._graph.resolution.entity_ids  # without these, a record's key names its cluster
        return [
            {"id": None if ids is None else int(ids[label]), "size": size, "suspicion": each}
            for label, size, each in zip(labels, sizes, suspicion.tolist(), strict=True)
        ]

    def members(self, labels: Integers, most: int) -> list[list[int]]:
        """Of a larger cluster, its surest records and its least sure, half and half."""
        graph, chosen = self._graph, []
        wanted = np.zeros(len(graph.sizes), np.bool_)
        wanted[labels] = True
        rows = np.flatnonzero(wanted.take(graph.labels))
        rows = rows[np.argsort(-graph.resolution.confidence[rows], kind="stable")]
        homes = graph.labels[rows]
        for label in labels:
            own = rows[homes == label]
            chosen.append(np.delete(own, slice(most // 2, max(len(own) - most // 2, 0))).tolist())
        return chosen


def top(values: Floats | Longs, count: int) -> Longs:
    """The places of the greatest values, in order, and of ties the earliest."""
    if not 0 < count < len(values):
        return np.argsort(-values, kind="stable")[:count]
    places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[np.argsort(-values[places], kind="stable")[:count]]

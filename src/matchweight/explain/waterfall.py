"""A pair's weight taken apart: the prior, and a bar for each comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from matchweight.engines.local.chunk import Chunk
from matchweight.engines.local.scorer import add_adjustments
from matchweight.explain.layout import Layout, Value
from matchweight.explain.wording import heading_of
from matchweight.linkage.job import Job
from matchweight.model.comparisons import Comparison
from matchweight.model.levels import Level
from matchweight.model.weights import probabilities, to_probability, to_weight
from matchweight.plan.pairs import Scored

# Other records get a bar of their own if they move a pair's probability by this much.
NOTICEABLE = 0.01
SUREST = 1e-6


class Bar(NamedTuple):
    """One comparison. `rarity` is the part of `weight` that comes from how rare the value is.

    `level` is a position in the comparison, and `agreement` is Same, Close, Different or Missing.
    """

    comparison: str
    level: int
    finding: str
    agreement: str
    weight: float
    rarity: float
    left: tuple[Value, ...] = ()
    right: tuple[Value, ...] = ()
    is_closest: bool = False  # no level of the comparison is nearer agreement


@dataclass(frozen=True)
class Waterfall:
    """The prior and the bars sum to `match_weight`. `link_probability` allows for other records."""

    prior: float
    bars: tuple[Bar, ...]
    match_weight: float
    link_probability: float | None = None

    @property
    def match_probability(self) -> float:
        return float(to_probability(self.match_weight))

    @property
    def context(self) -> float | None:
        """The weight that other records add, as rivals or as members of the two clusters."""
        link = self.link_probability
        if link is None or abs(link - self.match_probability) < NOTICEABLE:
            return None
        return to_weight(min(max(link, SUREST), 1 - SUREST)) - self.match_weight

    def with_values(
        self, layout: Layout, left: Sequence[Value], right: Sequence[Value]
    ) -> "Waterfall":
        bars = (
            bar._replace(left=tuple(left[at] for at in own), right=tuple(right[at] for at in own))
            for bar, own in zip(self.bars, layout.behind, strict=True)
        )
        return replace(self, bars=tuple(bars))


def waterfalls(job: Job, scored: Scored) -> list[Waterfall]:
    """For a few pairs of the job's records, with no values."""
    scoring, columns = job.scoring, []
    pairs = Chunk(scored.left, scored.right)
    for weights, levels in zip(scoring.weights, scored.levels, strict=True):
        rarities = {a.column: (job.workspace.rarity(a.column),) * 2 for a in weights.adjustments}
        gains = np.zeros(len(levels))
        add_adjustments(gains, weights.adjustments, rarities, levels, pairs)
        name, words = weights.comparison.name, findings(weights.comparison)
        base, gammas = weights.by_level.tolist(), weights.comparison.gammas
        closest = gammas.index(max(gammas))
        columns.append(
            [
                Bar(
                    name,
                    at,
                    words[at][0],
                    words[at][1],
                    base[at] + gain,
                    gain,
                    (),
                    (),
                    at == closest,
                )
                for at, gain in zip(levels.tolist(), gains.tolist(), strict=True)
            ]
        )
    return [
        Waterfall(scoring.prior, tuple(bars), weight)
        for weight, *bars in zip(scored.weight.tolist(), *columns, strict=True)
    ]


def findings(comparison: Comparison) -> list[tuple[str, str]]:
    """For each level, what it found in words, and how far that is agreement."""

    def words(level: Level) -> tuple[str, str]:
        heading = heading_of(comparison, level)
        label = level.label_for_charts.removeprefix(comparison.name + " ")
        return (label if heading == "Close" else heading), heading

    return list(map(words, comparison.levels))


def m_and_u(comparison: Comparison) -> list[tuple[float, float]]:
    """For each level but the null ones. An m that was fitted beats one that a weight implies."""
    both = zip(
        comparison.graded, *(each.tolist() for each in probabilities(comparison)), strict=True
    )
    return [(level.m_probability or min(m, 1), u) for level, m, u in both]


def percent(probability: float) -> str:
    """Never 0% or 100%, which no evidence can give."""
    if not 0.001 <= probability <= 0.999:
        return "over 99.9%" if probability > 0.5 else "under 0.1%"
    return f"{probability:.0%}" if 0.01 <= probability <= 0.99 else f"{probability:.1%}"


def odds(prior: float) -> str:
    """A prior weight as a share of all pairs."""
    return f"1 in {1 / float(to_probability(prior)):,.0f} pairs match"

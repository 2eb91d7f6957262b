"""A pair's weight taken apart: the prior, and a bar for each comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from matchweight.engines.local.chunk import Chunk
from matchweight.engines.local.scorer import rarity_gains
from matchweight.explain.layout import Layout, Value
from matchweight.explain.wording import heading_of
from matchweight.kernel.compiling import Floats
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


class WaterfallBuilder:
    """It words a job's levels once, which takes longer than a search does."""

    def __init__(self, job: Job) -> None:
        self._workspace, self._scoring = job.workspace, job.scoring
        comparisons = job.settings.comparisons
        self._words = list(map(findings, comparisons))
        self._closest = [each.gammas.index(max(each.gammas)) for each in comparisons]

    def bar(self, at: int, level: int, gain: float) -> Bar:
        """For the comparison at this position: its level's weight plus a gain for rarity."""
        weights, words = self._scoring.weights[at], self._words[at][level]
        weight, is_closest = float(weights.by_level[level]) + gain, level == self._closest[at]
        return Bar(weights.comparison.name, level, *words, weight, gain, is_closest=is_closest)

    def build(
        self, scored: Scored, right_rarities: Mapping[str, Floats] | None = None
    ) -> list[Waterfall]:
        """For a few pairs, with no values. Right records from outside bring their rarities."""
        scoring, columns, pairs = self._scoring, [], Chunk(scored.left, scored.right)

        def rarity(column: str) -> tuple[Floats, Floats]:
            own = self._workspace.rarity(column)
            return own, right_rarities[column] if right_rarities else own

        for at, levels in enumerate(scored.levels):
            gains = rarity_gains(scoring.weights[at], rarity, levels, pairs)
            columns.append(list(map(partial(self.bar, at), levels.tolist(), gains.tolist())))
        return [
            Waterfall(scoring.prior, tuple(bars), weight)
            for weight, *bars in zip(scored.weight.tolist(), *columns, strict=True)
        ]


def waterfalls(job: Job, scored: Scored) -> list[Waterfall]:
    return WaterfallBuilder(job).build(scored)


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

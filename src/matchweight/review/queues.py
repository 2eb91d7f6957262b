"""The pairs to put to a reviewer, and what the answers say about the run."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from matchweight.evaluation.scenarios import Estimate, Scenarios
from matchweight.explain.layout import Layout
from matchweight.kernel.compiling import Longs
from matchweight.plan.pairs import DEFAULT_SEED
from matchweight.report.samples import top
from matchweight.runs.decisions import Decision
from matchweight.runs.run import Run
from matchweight.tables.naming import Key

MOST_SAMPLED, MOST_DOUBTFUL = 2000, 10_000

Pair = tuple[Key, Key]
Decided = Mapping[Pair, Decision]


def pair_of(a: tuple[str, str], b: tuple[str, str]) -> Pair:
    return Key(*min(a, b)), Key(*max(a, b))


@dataclass(frozen=True)
class Queue:
    """Some of a run's edges in the order to ask about them, each with its rows and its keys."""

    edges: Longs
    rows: list[tuple[int, int]]
    keys: list[Pair]

    @classmethod
    def of(cls, run: Run, layout: Layout, edges: Longs) -> "Queue":
        left, right = run.scored.left[edges].tolist(), run.scored.right[edges].tolist()
        keys = list(map(pair_of, layout.keys(left), layout.keys(right)))
        return cls(edges, list(zip(left, right, strict=True)), keys)

    @classmethod
    def doubtful(cls, run: Run, layout: Layout) -> "Queue":
        """The least certain first."""
        resolution = run.resolution
        edges = np.flatnonzero(resolution.doubtful(*run.review_between))
        gaps = np.abs(resolution.link_probability[edges] - resolution.threshold)
        return cls.of(run, layout, edges[top(-gaps.round(6), MOST_DOUBTFUL)])

    @classmethod
    def sample(cls, run: Run, layout: Layout, scenarios: Scenarios) -> "Queue":
        """Drawn afresh once decisions are applied, or the corrected pairs would flatter the run."""
        seed = DEFAULT_SEED + run.applied
        return cls.of(run, layout, scenarios.sample_places(MOST_SAMPLED, seed=seed))

    def waiting(self, decided: Decided) -> list[int]:
        return [at for at, pair in enumerate(self.keys) if pair not in decided]


def estimate(
    sample: Queue, scenarios: Scenarios, decided: Decided, wholes: Mapping[str, Decision]
) -> Estimate:
    """From whole scenarios, and from the sample up to its first gap.

    Pairs that a reviewer picked, or that were asked about for being doubtful, would bias it.
    """
    verdicts = np.array(
        [decided[pair].verdict for pair in takewhile(decided.__contains__, sample.keys)], str
    )
    sure = np.flatnonzero(verdicts != "unsure")
    stated = {
        name: float(each.verdict == "match")
        for name, each in wholes.items()
        if each.verdict != "unsure"
    }
    return scenarios.estimate_at(sample.edges[sure], verdicts[sure] == "match", stated)

"""Weights for a table with too few rows, or too few columns, to learn from."""

import numpy as np

from matchweight.kinds.kind import Field
from matchweight.kinds.text import LONE_LADDER
from matchweight.linkage.job import Job
from matchweight.model.comparisons import Comparison
from matchweight.model.weights import Scoring, to_weight
from matchweight.plan.pairs import Blocked

PRIOR = 0.001
# For a lone text: the weight that a whole unit of similarity is worth, and where even odds may lie.
BITS_PER_SIMILARITY = 25
LOWEST_KNEE, HIGHEST_KNEE = 5, 8
STILL_FALLING = 0.75


def use_default_weights(field: Field, comparison: Comparison) -> None:
    """The levels between the first and the last step evenly from one's weight to the other's."""
    weights = np.linspace(*field.kind.default_weights, len(comparison.graded))
    for level, weight in zip(comparison.graded, weights, strict=True):
        level.configure(match_weight=round(float(weight), 1), tf_adjustment_column=None)


def weigh_lone_text(job: Job) -> float:
    """Put even odds at the knee: the similarity above which pairs stop growing rarer.

    Chance likeness dies away steadily, so what is left beyond it is taken for matches.
    """
    text = job.settings.comparisons[0]
    scoring = Scoring.of([text]).without_frequencies()
    levels, pairs = job.workspace.count_patterns(scoring, Blocked(job.settings.rules), "Training")
    scores = np.array([1, *LONE_LADDER, 0])
    by_level = np.bincount(levels[0], pairs, len(text.levels))[1:]
    tenths = np.bincount((scores * 10 + 0.01).astype(int), by_level)
    flat = (
        at
        for at in range(LOWEST_KNEE, HIGHEST_KNEE)
        if tenths[at] >= STILL_FALLING * tenths[at - 1]
    )
    knee = next(flat, HIGHEST_KNEE) / 10
    middles = np.minimum(scores + 0.025, 1.1)
    for level, score in zip(text.graded, middles, strict=True):
        level.match_weight = round(
            float((score - knee) * BITS_PER_SIMILARITY - to_weight(PRIOR)), 1
        )
    return knee

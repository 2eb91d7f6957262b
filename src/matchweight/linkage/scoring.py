"""Scoring a job's own pairs, and making entities of them."""

import math
from collections.abc import Iterator

from matchweight.clustering.components import Edges
from matchweight.errors import warn
from matchweight.kernel.compiling import Bools
from matchweight.linkage.job import Job
from matchweight.linkage.resolution import Resolution, least_useful_weight, resolve
from matchweight.model.settings import DEFAULT_PRIOR, SettingsCreator
from matchweight.plan.pairs import Blocked, Scored


def scored_pairs(job: Job, threshold: float, touching: Bools | None = None) -> Iterator[Scored]:
    """The blocked pairs that reach the threshold, then those of rows set aside as copies.

    With `touching`, only the pairs that hold one of those rows.
    """
    rules, scoring = job.settings.rules, job.scoring

    def wanted(part: Scored) -> Scored:
        return part if touching is None else part.where(touching[part.left] | touching[part.right])

    blocked = Blocked(rules, touching=touching)
    yield from map(wanted, job.workspace.score(scoring, blocked, threshold, "Scoring pairs"))
    for part in job.workspace.score(scoring, job.copies, threshold, "Scoring copies"):
        yield wanted(part._replace(rule=part.rule + len(rules)))


def predict_and_resolve(job: Job) -> tuple[Scored, Resolution]:
    """Every pair that could matter, and the entities that the model makes of them."""
    settings = job.settings
    parts = scored_pairs(job, least_useful_weight(job)) if settings.comparisons else ()
    scored = Scored.concat(job.held(parts), len(settings.comparisons))
    edges = Edges(scored.left, scored.right, scored.weight)
    return scored, resolve(job, edges, settings.threshold_match_probability, settings.clusterer)


def warn_of_defaults(settings: SettingsCreator) -> None:
    untrained = [
        f"{comparison.name}: {level.label_for_charts}"
        for comparison in settings.comparisons
        for level in comparison.graded
        if level.weight is None
    ]
    if settings.probability_two_random_records_match == DEFAULT_PRIOR:
        untrained.append("probability_two_random_records_match")
    if untrained:
        warn(f"These are not trained, and take default values: {'; '.join(untrained)}.")


def warn_of_no_pairs(threshold: float) -> None:
    reached = " that reach the threshold" if threshold > -math.inf else ""
    warn(f"The blocking rules pick no pairs{reached}, so each record stands alone.")

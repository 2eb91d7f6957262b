"""`linker.inference`: scoring pairs."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from matchweight.clustering.components import Edges
from matchweight.engines.local.columns import Column
from matchweight.errors import MatchweightError, warn
from matchweight.kernel.compiling import Bools
from matchweight.linker.facing import by_own_keys, facing
from matchweight.linker.job import Job
from matchweight.linker.predictions import Predictions
from matchweight.linker.resolution import Resolution, least_useful_weight, resolve
from matchweight.model.expressions import SIDES
from matchweight.model.frequencies import Frequencies
from matchweight.model.settings import DEFAULT_PRIOR, LinkType, SettingsCreator
from matchweight.model.weights import Scoring, threshold_weight
from matchweight.plan.pairs import Blocked, Scored
from matchweight.tables.arrays import as_text, whole
from matchweight.tables.frames import to_arrow
from matchweight.tables.result import Result


class Inference:
    def __init__(self, job: Job) -> None:
        self._job = job

    def predict(
        self,
        threshold_match_probability: float | None = None,
        threshold_match_weight: float | None = None,
        *,
        warning_mode: Literal["auto", "always", "never"] = "auto",
    ) -> Predictions:
        """Score the pairs that the blocking rules pick, and keep those at or above a threshold."""
        job, scoring = self._job, self._job.scoring
        threshold = threshold_weight(threshold_match_probability, threshold_match_weight)
        if not scoring.weights:
            raise MatchweightError("The model has no comparisons. Use deterministic_link().")
        if threshold == -math.inf:
            job.check_disk()
        if warning_mode != "never":
            self._name_defaults()
        return self._stated(Predictions(job, scoring, scored_pairs(job, threshold), threshold))

    def predict_within(
        self,
        table_or_tables: Any,
        *,
        link_type: LinkType | None = None,
        blocking_rules_to_generate_predictions: Any = None,
        threshold_match_probability: float | None = None,
        threshold_match_weight: float | None = None,
        warning_mode: Literal["auto", "always", "never"] = "auto",
    ) -> Predictions:
        """As `predict`, on other records, with this linker's cleaning and term frequencies."""
        settings = self._overridden(link_type, blocking_rules_to_generate_predictions)
        job = self._weighed_alike(Job.open(table_or_tables, settings, self._job.engine))
        return Inference(job).predict(
            threshold_match_probability, threshold_match_weight, warning_mode=warning_mode
        )

    def predict_between(
        self,
        left: Any,
        right: Any,
        *,
        link_type: LinkType | None = None,
        blocking_rules_to_generate_predictions: Any = None,
        threshold_match_probability: float | None = None,
        threshold_match_weight: float | None = None,
        warning_mode: Literal["auto", "always", "never"] = "auto",
    ) -> Result:
        """As `predict_within`, for the pairs of a left and a right record, such as old and new.

        Each side is a table or several. Under link_only, a pair is also of two sources.
        """
        threshold = threshold_weight(threshold_match_probability, threshold_match_weight)
        settings = self._overridden(link_type, blocking_rules_to_generate_predictions)
        if not settings.comparisons:
            raise MatchweightError("The model has no comparisons. Use deterministic_link().")
        if warning_mode != "never":
            self._name_defaults()
        job, keys = facing(left, right, settings, self._job.engine)
        parts = scored_pairs(self._weighed_alike(job), threshold)
        if settings.link_type == "link_only":
            sources = Column.encode(job.records.column(keys[0])).codes
            parts = (part.where(sources[part.left] != sources[part.right]) for part in parts)
        return by_own_keys(
            Predictions(job, job.scoring, parts, threshold), keys, settings.link_type
        )

    def deterministic_link(self) -> Predictions:
        """The pairs that the blocking rules pick, with no scores."""
        job = self._job
        if not job.settings.rules:
            raise MatchweightError(
                "With no blocking rules, every record would link to every other."
            )
        job.check_disk()
        pairs = job.workspace.score(
            Scoring.of([]), Blocked(job.settings.rules), -math.inf, "Pairing"
        )
        return self._stated(Predictions(job, None, pairs))

    def score_pair(
        self, record_left: Any, record_right: Any, include_found_by_blocking_rules: bool = False
    ) -> Result:
        """Score two records, each a dictionary or a table of one row."""
        sides = [to_arrow([r] if isinstance(r, dict) else r) for r in (record_left, record_right)]
        if any(len(side) != 1 for side in sides):
            raise MatchweightError("score_pair takes one record a side. For more, use score_pairs.")
        return self.score_pairs(sides[0], sides[1], include_found_by_blocking_rules)

    def score_pairs(
        self, records_left: Any, records_right: Any, include_found_by_blocking_rules: bool = False
    ) -> Result:
        """Score every left record against every right one, with the linker's term frequencies."""
        job = self.between(
            to_arrow(records_left), to_arrow(records_right), include_found_by_blocking_rules
        )
        scoring = job.scoring
        scored = job.workspace.score(scoring, Blocked(()), -math.inf, "Scoring pairs")
        pairs = Predictions(job, scoring, scored)
        ours = [f"{job.records.source_column}_{side}" for side in SIDES]
        table = pairs.as_pyarrow_table().drop_columns(ours)
        if include_found_by_blocking_rules:
            blocked = job.workspace.score(
                Scoring.of([]), Blocked(job.settings.rules), -math.inf, "Pairing"
            )
            found = np.isin(_numbered(pairs.parts()), _numbered(blocked))
            table = table.append_column("found_by_blocking_rules", pa.array(found))
        return Result.of(table)

    def between(self, left: pa.Table, right: pa.Table, with_rules: bool = False) -> Job:
        """A job that links the two tables, whose records may bring frequencies in `tf_` columns."""
        home = self._job
        settings = replace(
            home.settings,
            link_type="link_only",
            max_identical_rows=None,
            source_dataset_column_name="matchweight_side",
            blocking_rules_to_generate_predictions=list(home.settings.rules) if with_rules else [],
            additional_columns_to_retain=[
                name
                for name in home.settings.additional_columns_to_retain
                if name in left.column_names
            ],
            retain_matching_columns=True,
            retain_intermediate_calculation_columns=True,
        )
        sides, ids = [left, right], home.records.id_column
        if not all(ids in side.column_names for side in sides):
            sides = [side.select([n for n in side.column_names if n != ids]) for side in sides]
        return self._weighed_alike(Job.open(sides, settings, home.engine))

    def _overridden(self, link_type: LinkType | None, rules: Any) -> SettingsCreator:
        own = self._job.settings
        return replace(
            own,
            link_type=link_type or own.link_type,
            blocking_rules_to_generate_predictions=list(own.rules) if rules is None else rules,
        )

    def _weighed_alike(self, job: Job) -> Job:
        """The job, given the linker's frequencies and any that its records bring."""
        home, settings = self._job, job.settings
        for name in home.settings.counted:
            known = home.workspace.frequencies(name)
            stated = settings.term_frequency_adjustment_column_prefix + name
            if {name, stated} <= set(job.records.table.column_names):
                given = job.records.table.select([name, stated]).drop_null()
                values = pa.concat_arrays([as_text(given[0]), known.values])
                shares = pa.concat_arrays([whole(given[1].cast(pa.float64())), known.shares])
                known = Frequencies(values, shares, known.unseen)
            job.workspace.use_frequencies({name: known})
        return job

    def _name_defaults(self) -> None:
        settings = self._job.settings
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

    @staticmethod
    def _stated(pairs: Predictions) -> Predictions:
        if not len(pairs):
            reached = " that reach the threshold" if pairs.threshold > -math.inf else ""
            warn(f"The blocking rules pick no pairs{reached}, so each record stands alone.")
        return pairs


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


def _numbered(parts: Any) -> np.ndarray:
    numbers = [part.left.astype(np.int64) << 32 | part.right for part in parts]
    return np.concatenate([np.zeros(0, np.int64), *numbers])

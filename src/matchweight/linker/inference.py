"""`linker.inference`: scoring pairs."""

import math
from dataclasses import replace
from typing import Any, Literal

from matchweight.errors import MatchweightError
from matchweight.linkage.backend import Backend
from matchweight.linkage.job import Job
from matchweight.linkage.local import LocalBackend
from matchweight.linkage.outside import score_between, score_every_pair, weighed_alike
from matchweight.linkage.scoring import warn_of_defaults
from matchweight.model.settings import LinkType, SettingsCreator
from matchweight.model.weights import threshold_weight
from matchweight.tables.frames import to_arrow
from matchweight.tables.result import Result


class Inference:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def predict(
        self,
        threshold_match_probability: float | None = None,
        threshold_match_weight: float | None = None,
        *,
        warning_mode: Literal["auto", "always", "never"] = "auto",
    ) -> Result:
        """Score the pairs that the blocking rules pick, and keep those at or above a threshold."""
        job = self._backend.job
        threshold = threshold_weight(threshold_match_probability, threshold_match_weight)
        self._check_model(warning_mode)
        return self._backend.predict(job.scoring, threshold)

    def predict_within(
        self,
        table_or_tables: Any,
        *,
        link_type: LinkType | None = None,
        blocking_rules_to_generate_predictions: Any = None,
        threshold_match_probability: float | None = None,
        threshold_match_weight: float | None = None,
        warning_mode: Literal["auto", "always", "never"] = "auto",
    ) -> Result:
        """As `predict`, on other records, with this linker's cleaning and term frequencies."""
        home = self._backend.whole("predict_within")
        settings = self._overridden(link_type, blocking_rules_to_generate_predictions)
        job = weighed_alike(home, Job.open(table_or_tables, settings, home.engine))
        return Inference(LocalBackend(job)).predict(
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
        self._check_model(warning_mode)
        home = self._backend.whole("predict_between")
        return score_between(home, left, right, settings, threshold)

    def deterministic_link(self) -> Result:
        """The pairs that the blocking rules pick, with no scores."""
        if not self._backend.job.settings.rules:
            raise MatchweightError(
                "With no blocking rules, every record would link to every other."
            )
        return self._backend.predict(None, -math.inf)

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
        left, right = to_arrow(records_left), to_arrow(records_right)
        home = self._backend.informed_pilot()
        return score_every_pair(home, left, right, include_found_by_blocking_rules)

    def _check_model(self, warning_mode: str) -> None:
        settings = self._backend.job.settings
        if not settings.comparisons:
            raise MatchweightError("The model has no comparisons. Use deterministic_link().")
        if warning_mode != "never":
            warn_of_defaults(settings)

    def _overridden(self, link_type: LinkType | None, rules: Any) -> SettingsCreator:
        own = self._backend.job.settings
        return replace(
            own,
            link_type=link_type or own.link_type,
            blocking_rules_to_generate_predictions=list(own.rules) if rules is None else rules,
        )

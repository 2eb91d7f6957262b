"""All that a `Linker` asks of an engine. One machine, Spark and Trino each implement it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from matchweight.errors import MatchweightError
from matchweight.linkage.job import AnyJob, Job
from matchweight.model.weights import Scoring, threshold_weight, to_probability
from matchweight.tables.result import Result


class Threshold(NamedTuple):
    """As the user gave it: as a probability, as a weight, or not at all."""

    given_probability: float | None = None
    given_weight: float | None = None

    @property
    def weight(self) -> float:
        return threshold_weight(*self)

    @property
    def probability(self) -> float:
        return float(to_probability(self.weight))

    def check(self, predicted_at: float | None) -> None:
        """Of pairs that were kept from a weight of `predicted_at`, or None if they have none."""
        weight = self.weight
        if predicted_at is None:
            if weight > -math.inf:
                raise MatchweightError(
                    "These pairs have no scores, so cluster them with no threshold."
                )
        elif self != Threshold() and weight < predicted_at:
            raise MatchweightError(
                "These pairs were predicted at a probability of "
                f"{to_probability(predicted_at):.6g} (weight {predicted_at:.4g}), so weaker ones "
                "are gone. Cluster at that threshold or above, or predict again with a lower one."
            )


class Backend(Protocol):
    """A method that an engine cannot run raises an error that names both."""

    @property
    def job(self) -> AnyJob: ...

    @property
    def pilot(self) -> Job:
        """The model on at least a few of the records, on this machine."""

    def informed_pilot(self) -> Job:
        """The pilot, with the term frequencies of all the records."""

    def sample(self) -> Job:
        """As many of the records as joint training needs, on this machine."""

    def named_by(self, pairs: pa.Table) -> Job:
        """At least the records that these pairs name, on this machine."""

    def whole(self, purpose: str) -> Job:
        """All the records on this machine, for a `purpose` that nothing less will serve."""

    def predict(self, scoring: Scoring | None, threshold: float) -> Result:
        """The blocked pairs whose weight reaches the threshold. No `scoring` means no weights."""

    def components(self, pairs: Any, threshold: Threshold) -> Result: ...

    def entities(self, pairs: Any, probability: float) -> Result: ...

    def best_links(
        self, pairs: Any, threshold: Threshold, duplicate_free: Sequence[str], drop_ties: bool
    ) -> Result: ...

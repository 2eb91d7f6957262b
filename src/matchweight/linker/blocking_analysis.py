"""`linker.blocking_analysis`: what blocking rules will cost, before any pair is made."""

from itertools import accumulate
from typing import TYPE_CHECKING, Any

from matchweight.cleaning.recipe import made_from
from matchweight.linkage.backend import Backend
from matchweight.model.rules import RuleLike
from matchweight.tables.result import Result

if TYPE_CHECKING:
    from matchweight.charts.style import Chart


class BlockingAnalysis:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def count_comparisons_from_blocking_rules(
        self, blocking_rules: Any = None, *, record_sample_proportion: float = 1
    ) -> list[dict[str, Any]]:
        """For each rule (by default the model's), exactly how many pairs it adds.

        Splink's `record_sample_proportion` changes nothing, since no sample is needed.
        """
        job = self._backend.job
        rules = job.settings.rules if blocking_rules is None else job.rules(blocking_rules)
        counts = job.workspace.count_pairs(rules)
        return [
            {
                "blocking_rule": str(rules[at]),
                "marginal_comparison_count": counts[at],
                "cumulative_comparison_count": total,
                "total_possible_comparison_count": job.possible_pairs,
                "match_key": at,
            }
            for at, total in enumerate(accumulate(counts))
        ]

    def chart_comparisons_from_blocking_rules(
        self, blocking_rules: Any = None, *, record_sample_proportion: float = 1
    ) -> "Chart":
        from matchweight.charts.data import blocking_chart
        from matchweight.explain.wording import in_words

        job = self._backend.job
        rules = job.settings.rules if blocking_rules is None else job.rules(blocking_rules)
        words = [in_words(rule, made_from(job.settings)) for rule in rules]
        return blocking_chart(self.count_comparisons_from_blocking_rules(rules), words)

    def n_largest_blocks(self, blocking_rule: RuleLike, *, n_largest: int = 5) -> Result:
        """The keys that make most pairs: their records on each side, and `block_count` pairs."""
        return Result.of(
            self._backend.job.workspace.largest_blocks(
                self._backend.job.rules(blocking_rule)[0], n_largest
            )
        )

"""All that a run's report says, as plain data."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from matchweight.errors import MatchweightError
from matchweight.evaluation.evaluator import Evaluator
from matchweight.explain.wording import in_words
from matchweight.kernel.compiling import Bools, Floats
from matchweight.linkage.job import Job
from matchweight.linkage.resolution import Resolution
from matchweight.plan.pairs import Scored
from matchweight.report.explainer import Explainer
from matchweight.report.page_data import Group, PageData, Plain, cut, model_of
from matchweight.report.samples import Clusters, ScenarioSamples

if TYPE_CHECKING:
    from matchweight.auto.rationale import Rationale

SCENARIOS, EXAMPLES = 40, 3
SUSPECT_CLUSTERS, LARGE_CLUSTERS, CLUSTER_RECORDS = 30, 10, 10
LONGEST_VALUE = 300
SIZES = (1, 2, 3, 4, 5, 10, 20, 100)
BINS = 40
UNKNOWN_RULE = -1


class Contents:
    def __init__(
        self,
        job: Job,
        scored: Scored,
        resolution: Resolution,
        rationale: "Rationale | None",
        with_records: bool,
        review_between: tuple[float, float],
    ) -> None:
        self._review_between = review_between
        self._job, self._scored, self._resolution = job, scored, resolution
        self._choosing, self._with_records = rationale, with_records
        self._explainer = Explainer(job, scored, resolution)
        self._evaluator = Evaluator.of_run(job, scored, resolution)

    def overview(self) -> Plain:
        """The parts whose size depends only on the model."""
        rationale, job = self._choosing, self._job
        return {
            "withRecords": self._with_records,
            "model": model_of(job, self._explainer.layout),
            "summary": self._summary(),
            "leftOut": list(rationale.left_out.items()) if rationale else [],
            "notes": rationale.notes if rationale else [],
            "doubts": rationale.fit.doubts if rationale and rationale.fit else [],
            "cleaning": self._cleaning(),
            "blocking": self._blocking(),
            "adversarial": self._adversarial(),
            "scenarioCount": len(self._situations.scenarios) if len(self._scored.left) else 0,
        }

    def samples(self, share: float) -> Plain:
        """The scenarios and clusters on show, or this share of them."""
        if not len(self._scored.left):
            return {"scenarios": [], "clusters": []}
        situations, clusters = self._situations, self._clusters
        shown = situations.describe(
            np.union1d(*(order(int(SCENARIOS * share)) for order in situations.orders))
        )
        examples = situations.examples([each["name"] for each in shown], EXAMPLES)
        labels = clusters.suspects[: int(SUSPECT_CLUSTERS * share)]
        labels = np.append(labels, clusters.largest(int(LARGE_CLUSTERS * share)))
        labels = np.array(list(dict.fromkeys(labels.tolist())), np.int64)
        members = [Group.whole(rows) for rows in clusters.members(labels, CLUSTER_RECORDS)]
        exhibits = PageData(self._explainer, LONGEST_VALUE * self._with_records)
        groups = iter(exhibits.groups([*(g for own in examples for g in own), *members]))
        for scenario, own in zip(shown, examples, strict=True):
            scenario["examples"] = [next(groups) for _ in own]
        return {
            "scenarios": shown,
            "clusters": [about | next(groups) for about in clusters.describe(labels)],
        }

    @cached_property
    def _situations(self) -> ScenarioSamples:
        return ScenarioSamples(self._evaluator.scenarios(), self._scored, self._resolution)

    @cached_property
    def _clusters(self) -> Clusters:
        return Clusters(self._scored, self._explainer.graph)

    def _summary(self) -> Plain:
        records, resolution = self._job.records, self._resolution
        sizes, chances = self._explainer.graph.sizes, resolution.link_probability
        sizes = sizes[sizes > 0]
        tops = [*(size - 1 for size in SIZES[1:]), None]
        counts = np.bincount(np.searchsorted(SIZES, sizes, "right") - 1).tolist()
        tables = np.diff(records.source_ends, prepend=0).tolist()
        return {
            "tables": list(zip(records.sources, tables, strict=False)),
            "records": len(records),
            "entities": len(sizes),
            "clustered": int(sizes[sizes > 1].sum()),
            "clusters": int((sizes > 1).sum()),
            "largest": int(sizes.max(initial=0)),
            "sizes": list(zip(SIZES, tops, counts, strict=False)),
            "pairs": len(chances),
            "doubtful": int(resolution.doubtful(*self._review_between).sum()),
            "doubtfulRange": [f"{100 * each:g}%" for each in self._review_between],
            "histogram": histogram(self._scored.weight, resolution.linked),
        }

    def _adversarial(self) -> Plain:
        """An invented record that the model refuses must not cost the user the run."""
        try:
            return self._evaluator.adversarial_tests().to_dict()
        except MatchweightError as error:
            why = str(error) if self._with_records else "the model refused an invented record"
            return {"cases": [], "skipped": {"any case": why}}

    def _cleaning(self) -> list[Plain]:
        return [
            {
                "rule": line.rule,
                "column": line.column,
                "changed": line.changed,
                "nulled": line.nulls_after - line.nulls_before,
                "note": line.note,
                "examples": [
                    [each and cut(each, LONGEST_VALUE // 5) for each in example]
                    for example in (line.examples if self._with_records else ())
                ],
            }
            for line in self._job.audit or ()
            if (line.changed or line.note) and line.column not in self._job.settings.ignored_columns
        ]

    def _blocking(self) -> Plain:
        job, rules = self._job, self._job.settings.rules
        chosen = self._choosing.blocking if self._choosing else []
        counts = [each.pairs for each in chosen] or job.workspace.count_pairs(rules)
        made_by = self._scored.rule[self._resolution.linked]
        links = [None] * len(rules)
        if UNKNOWN_RULE not in made_by:
            links = np.bincount(made_by, minlength=len(rules)).tolist()
        origins = self._explainer.layout.origins
        return {
            "possible": job.possible_pairs,
            "rules": [
                {"words": in_words(rule, origins), "sql": str(rule), "pairs": n, "links": found}
                for rule, n, found in zip(rules, counts, links, strict=False)
            ],
        }


def histogram(weights: Floats, linked: Bools, bins: int = BINS) -> Plain:
    """Counts in bins of a round width, one of which starts at 0."""
    low, high = float(weights.min(initial=0)), float(weights.max(initial=0))
    rough = max(high - low, 1) / bins
    unit = 10 ** np.floor(np.log10(rough))
    width = float(next(step * unit for step in (1, 2, 5, 10) if step * unit >= 0.7 * rough))
    first = int(np.floor(low / width))
    places = np.floor(weights / width).astype(np.int64) - first
    counts = np.bincount(places)
    return {
        "start": first * width,
        "width": width,
        "pairs": counts.tolist(),
        "linked": np.bincount(places[linked], minlength=len(counts)).tolist(),
    }

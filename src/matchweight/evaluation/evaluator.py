"""`linker.evaluation`: how good a model is, and where it fails."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pyarrow.compute as pc

from matchweight.errors import MatchweightError, check_names
from matchweight.evaluation import accuracy, records, summary
from matchweight.evaluation.adversarial import AdversarialReport, adversarial_report
from matchweight.evaluation.cases import Case
from matchweight.evaluation.labels import gold_of, gold_of_column, judged_pairs, truth_of
from matchweight.evaluation.pairs import Decided, clusters_by_row
from matchweight.evaluation.scenarios import Scenarios
from matchweight.kernel.compiling import Codes
from matchweight.linkage.job import Job
from matchweight.linkage.predictions import Predictions
from matchweight.linkage.resolution import Resolution, least_useful_weight
from matchweight.linkage.scoring import predict_and_resolve
from matchweight.metrics.graphs import GraphMetrics
from matchweight.metrics.truth import Truth
from matchweight.model.levels import check_probability
from matchweight.model.weights import to_probability, to_weight
from matchweight.plan.pairs import Scored
from matchweight.tables.result import Result

if TYPE_CHECKING:
    from matchweight.charts.style import Chart

# LabeledPairs, the name of an input column that says each record's entity, or a table of either.
Gold = Any
Output = Literal["threshold_selection", "roc", "precision_recall", "accuracy", "table"]


class Evaluator:
    """Where the pairs have a `link_probability`, that decides, and otherwise `match_probability`.

    The threshold is by default the model's. Pairs and clusters that are not given are the
    run's own, or else are made with the model.
    """

    def __init__(self, job: Job, run: tuple[Scored, Resolution] | None = None) -> None:
        self._job, self._run = job, run

    @classmethod
    def of_run(cls, job: Job, scored: Scored, resolution: Resolution) -> "Evaluator":
        return cls(job, (scored, resolution))

    def evaluate(
        self,
        df_predict: Any = None,
        df_clustered: Any = None,
        *,
        gold: Gold,
        threshold_match_probability: float | None = None,
    ) -> summary.Evaluation:
        """Score clusters, and say how much recall blocking, scoring and clustering each lost."""
        threshold = self._threshold(threshold_match_probability, df_predict)
        truth, clusters = self._truth(gold), self._clusters(df_clustered)
        pairs = self._pairs(df_predict, threshold, by_weight=True)
        return summary.evaluation(self._job, pairs, clusters, truth, threshold)

    def self_assessment(
        self,
        df_predict: Any = None,
        df_clustered: Any = None,
        *,
        threshold_match_probability: float | None = None,
    ) -> summary.SelfAssessment:
        """With no truth: the model's own estimates, unlinkable records and adversarial cases."""
        threshold = self._threshold(threshold_match_probability, df_predict)
        clusters, pairs = self._clusters(df_clustered), self._pairs(df_predict, threshold)
        return summary.self_assessment(
            pairs.probability
            if df_predict is None
            else summary.with_weak_pairs(self._job, pairs, threshold),
            clusters,
            threshold,
            len(self.unlinkables(threshold)),
            self.adversarial_tests(threshold_match_probability=threshold),
        )

    def graph_metrics(
        self,
        df_predict: Any = None,
        df_clustered: Any = None,
        *,
        threshold_match_probability: float | None = None,
    ) -> GraphMetrics:
        """Degrees, bridges and density, with the most suspect clusters first."""
        threshold = self._threshold(threshold_match_probability, df_predict)
        clusters = self._clusters(df_clustered)
        pairs = self._pairs(df_predict, threshold, by_weight=True)
        names = self._run[1].cluster_ids if self._run and df_clustered is None else None
        return records.graphs(self._job, pairs, clusters, threshold, names)

    def suspects(
        self,
        df_predict: Any = None,
        df_clustered: Any = None,
        *,
        threshold_match_probability: float | None = None,
    ) -> Result:
        """The clusters of two or more, the likeliest to hold a wrong record first."""
        metrics = self.graph_metrics(
            df_predict, df_clustered, threshold_match_probability=threshold_match_probability
        )
        clusters = metrics.clusters.as_pyarrow_table()
        return Result.of(clusters.filter(pc.greater(clusters["n_nodes"], 1)))

    def accuracy_analysis_from_labels_column(
        self,
        labels_column_name: str,
        *,
        match_weight_round_to_nearest: float | None = 0.1,
        output_type: Output = "threshold_selection",
        add_metrics: Sequence[str] = (),
    ) -> Any:
        """A chart by threshold of weight, or a table of every ratio, whatever `add_metrics` is."""
        return self._accuracy(labels_column_name, match_weight_round_to_nearest, output_type)

    def accuracy_analysis_from_labels_table(
        self,
        labels: Any,
        *,
        threshold_match_probability: float = 0.5,
        match_weight_round_to_nearest: float | None = 0.1,
        output_type: Output = "threshold_selection",
        add_metrics: Sequence[str] = (),
    ) -> Any:
        """The same over labelled pairs, which match if their score reaches the threshold."""
        gold = judged_pairs(self._job, labels, threshold_match_probability)
        return self._accuracy(gold, match_weight_round_to_nearest, output_type)

    def prediction_errors(
        self,
        df_predict: Any = None,
        *,
        gold: Gold,
        include_false_positives: bool = True,
        include_false_negatives: bool = True,
        threshold_match_probability: float | None = None,
    ) -> Result:
        """The wrong pairs side by side, each with its `truth_status` and an `explanation`."""
        threshold = self._threshold(threshold_match_probability, df_predict)
        kinds = ["FP"] * include_false_positives + ["FN"] * include_false_negatives
        pairs = self._pairs(df_predict, threshold)
        return accuracy.prediction_errors(self._job, self._truth(gold), pairs, threshold, kinds)

    def prediction_errors_from_labels_column(
        self,
        label_colname: str,
        include_false_positives: bool = True,
        include_false_negatives: bool = True,
        threshold_match_probability: float | None = None,
    ) -> Result:
        return self.prediction_errors_from_labels_table(
            gold_of_column(self._job, label_colname),
            include_false_positives,
            include_false_negatives,
            threshold_match_probability,
        )

    def prediction_errors_from_labels_table(
        self,
        labels: Any,
        include_false_positives: bool = True,
        include_false_negatives: bool = True,
        threshold_match_probability: float | None = None,
    ) -> Result:
        return self.prediction_errors(
            gold=judged_pairs(self._job, labels),
            include_false_positives=include_false_positives,
            include_false_negatives=include_false_negatives,
            threshold_match_probability=threshold_match_probability,
        )

    def blocking_recall(self, blocking_rules: Any = None, *, gold: Gold) -> Result:
        """For each rule (by default the model's), its own recall and what it adds to the rest."""
        job = self._job
        rules = job.settings.rules if blocking_rules is None else job.rules(blocking_rules)
        return accuracy.rule_recall(job, rules, self._truth(gold))

    def unlinkables(self, threshold_match_probability: float | None = None) -> Result:
        """The records that hold too little to reach the threshold even against an exact copy."""
        return records.unlinkables(
            self._job, to_weight(self._threshold(threshold_match_probability))
        )

    def unlinkables_chart(
        self, x_col: str = "match_weight", name_of_data_in_title: str | None = None
    ) -> "Chart":
        """The share of records that are unlinkable at each threshold."""
        from matchweight.charts.accuracy import unlinkables_chart

        weights = records.against_themselves(self._job).weight
        threshold = to_weight(self._threshold(None))
        return unlinkables_chart(weights, threshold, x_col, name_of_data_in_title)

    def subgroups(self, column: str, df_clustered: Any = None, *, gold: Gold = None) -> Result:
        """For each value of an input column, how often its records are matched, and wrongly."""
        truth = None if gold is None else self._truth(gold)
        return records.subgroups(self._job, column, self._clusters(df_clustered), truth)

    def scenarios(
        self, df_predict: Any = None, *, threshold_match_probability: float | None = None
    ) -> Scenarios:
        """Pairs by comparison vector. By default a run's, or all of probability 0.001 or more."""
        threshold = self._threshold(threshold_match_probability, df_predict)
        return Scenarios(self._job, self._pairs(df_predict, threshold), threshold)

    def adversarial_tests(
        self,
        cases: Sequence[Case] = (),
        *,
        threshold_match_probability: float | None = None,
        roles: Mapping[str, str] | None = None,
        pairs_per_case: int = 25,
    ) -> AdversarialReport:
        """Score twins, namesakes and other hard pairs made from the records, and your own `cases`.

        `roles` corrects what a column is taken for. With no pairs per case, only yours are run.
        """
        threshold = self._threshold(threshold_match_probability)
        return adversarial_report(self._job, cases, threshold, roles or {}, pairs_per_case)

    def _accuracy(self, gold: Gold, step: float | None, output_type: str) -> "Result | Chart":
        check_names([output_type], get_args(Output), "output_type")
        table = accuracy.accuracy_table(self._job, self._truth(gold), step)
        if output_type == "table":
            return table
        from matchweight.charts.accuracy import accuracy_chart

        return accuracy_chart(table.as_pyarrow_table(), output_type)

    def _truth(self, gold: Gold) -> Truth:
        return truth_of(self._job, gold_of(self._job, gold))

    def _threshold(self, given: float | None, pairs: Any = None) -> float:
        """Never below the one that the pairs were cut at, which would claim too few accepted."""
        weight = pairs.threshold if isinstance(pairs, Predictions) else -math.inf
        if pairs is None and self._run is not None:
            weight = least_useful_weight(self._job)
        least = round(float(to_probability(np.array(weight))), 12)
        if given is None:
            return max(self._job.settings.threshold_match_probability, least)
        check_probability(given, "threshold_match_probability")
        if given < least - 1e-12:
            raise MatchweightError(
                f"Pairs below a probability of {least:.3g} were not kept, so they cannot be judged "
                f"at {given:g}. Predict again at that threshold."
            )
        return given

    def _pairs(self, given: Any, threshold: float, by_weight: bool = False) -> Decided:
        if given is not None:
            return Decided.read(self._job, given, by_weight)
        if self._run is None:
            return summary.likely_pairs(self._job, threshold)
        scored, resolution = self._run
        if by_weight:
            return Decided.of(scored)
        return Decided(scored.left, scored.right, resolution.link_probability, True, scored)

    def _clusters(self, given: Any) -> Codes:
        if given is not None:
            return clusters_by_row(self._job, given)
        return (self._run or predict_and_resolve(self._job))[1].labels.view(np.int32)

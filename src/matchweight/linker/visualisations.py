"""`linker.visualisations`: charts of a model, explanations of pairs, and the report."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.atomic import check_target
from matchweight.errors import MatchweightError, find_column, warn
from matchweight.linkage.backend import Backend
from matchweight.linkage.predictions import Predictions
from matchweight.model.weights import Adjustment, to_weight
from matchweight.report.contents import histogram
from matchweight.report.explainer import Explainer
from matchweight.report.explanation import Explanation
from matchweight.report.given import resolved, waterfalls_of
from matchweight.report.page import write_report
from matchweight.tables.arrays import to_numpy
from matchweight.tables.frames import to_arrow
from matchweight.training.em import TrainingSession

if TYPE_CHECKING:
    from matchweight.charts.style import Chart

Target = str | os.PathLike[str]


class Visualisations:
    """Charts are Altair's, show in a notebook, and `save` as .html, .png or .svg, all offline."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def explain(
        self,
        left: Any,
        right: Any,
        df_predict: Any = None,
        df_clustered: Any = None,
        *,
        hide_values: bool = False,
    ) -> Explanation:
        """Why two records are linked or not. Pairs and clusters that are not given are made."""
        explainer = Explainer(*resolved(self._backend.whole("explain"), df_predict, df_clustered))
        return explainer.explain(left, right, hide_values=hide_values)

    def write_report(
        self,
        out_path: Target,
        df_predict: Any = None,
        df_clustered: Any = None,
        *,
        records: bool = True,
        overwrite: bool = False,
        section: str = "summary",
    ) -> None:
        """The report that a run folder has. Without `records`, it holds no value and no id."""
        check_target(Path(out_path), overwrite=overwrite)
        found = resolved(self._backend.whole("write_report"), df_predict, df_clustered)
        write_report(out_path, *found, records=records, overwrite=overwrite, section=section)

    def comparison_viewer_dashboard(
        self, df_predict: Any, out_path: Target, overwrite: bool = False
    ) -> None:
        """The report, opening at its scenarios."""
        self.write_report(out_path, df_predict, overwrite=overwrite, section="scenarios")

    def cluster_studio_dashboard(
        self, df_predict: Any, df_clustered: Any, out_path: Target, *, overwrite: bool = False
    ) -> None:
        """The report, opening at its clusters."""
        self.write_report(
            out_path, df_predict, df_clustered, overwrite=overwrite, section="clusters"
        )

    def waterfall_chart(
        self, records: Any, filter_nulls: bool = True, remove_sensitive_data: bool = False
    ) -> "Chart":
        """Some rows of `predict` or `score_pairs`, whatever columns the settings retain."""
        from matchweight.charts.waterfall import waterfall_chart

        falls, names = waterfalls_of(self._backend.whole("waterfall_chart"), records)
        if remove_sensitive_data:
            names = [("", "")] * len(falls)
            falls = [
                replace(fall, bars=tuple(bar._replace(left=(), right=()) for bar in fall.bars))
                for fall in falls
            ]
        return waterfall_chart(falls, names, filter_nulls=filter_nulls)

    def match_weights_chart(self, record: Any = None) -> "Chart":
        """Every level's weight. Given one scored pair, its levels stand out."""
        from matchweight.charts.model import match_weights_chart

        falls = [] if record is None else waterfalls_of(self._backend.informed_pilot(), record)[0]
        if len(falls) > 1:
            raise MatchweightError(f"Give one pair to highlight, not {len(falls)}.")
        active = [bar.level for bar in falls[0].bars] if falls else None
        return match_weights_chart(self._backend.job.scoring, active)

    def m_u_parameters_chart(self) -> "Chart":
        from matchweight.charts.model import m_u_chart

        return m_u_chart(self._backend.job.settings.comparisons)

    def parameter_estimate_comparisons_chart(
        self, include_m: bool = True, include_u: bool = False
    ) -> "Chart":
        from matchweight.charts.model import estimates_chart

        return estimates_chart(self._sessions(), "m" * include_m + "u" * include_u)

    def training_history_chart(self) -> "Chart":
        from matchweight.charts.model import history_chart

        return history_chart(self._sessions())

    def match_weights_histogram(
        self, df_predict: Any, target_bins: int = 30, width: int = 600, height: int = 250
    ) -> "Chart":
        from matchweight.charts.data import histogram_chart

        job = self._backend.whole("match_weights_histogram")
        if isinstance(df_predict, Predictions) and df_predict.scoring:
            weights = np.concatenate([np.zeros(0), *(part.weight for part in df_predict.parts())])
        else:
            table = to_arrow(df_predict)
            column = table[find_column("match_weight", table.column_names, "the pairs")]
            weights = to_numpy(column.cast(pa.float64()), math.nan)
            weights = weights[np.isfinite(weights)]
        threshold = to_weight(job.settings.threshold_match_probability)
        bins = histogram(weights, weights >= threshold, max(target_bins, 1))
        return histogram_chart(bins, threshold, width, height)

    def tf_adjustment_chart(
        self,
        output_column_name: str,
        n_most_freq: int = 10,
        n_least_freq: int = 10,
        vals_to_include: str | Sequence[str] | None = None,
    ) -> "Chart":
        """What agreeing on a comparison's commonest values weighs, and on its rarest repeated."""
        from matchweight.charts.model import frequencies_chart

        adjusted = {
            w.comparison.name: w for w in self._backend.job.scoring.weights if w.adjustments
        }
        if not adjusted:
            raise MatchweightError("No comparison is adjusted by term frequencies.")
        weights = adjusted[find_column(output_column_name, adjusted, "the adjusted comparisons")]
        named = [vals_to_include] if isinstance(vals_to_include, str) else vals_to_include or []
        levels = {}
        for each in {a.column: a for a in reversed(weights.adjustments)}.values():
            usual = float(weights.by_level[each.level])
            rows = [
                {"value": value, "share": share, "weight": usual + _gain(each, share)}
                for value, share in self._shares(each.column, n_most_freq, n_least_freq, named)
            ]
            levels[weights.comparison.levels[each.level].label_for_charts] = usual, rows
        return frequencies_chart(weights.comparison.name, levels)

    def _shares(
        self, column: str, most: int, least: int, named: Sequence[str]
    ) -> list[tuple[str, float]]:
        known = self._backend.job.workspace.frequencies(column)
        table = pa.table({"value": known.values, "share": known.shares})
        table = table.sort_by([("share", "descending"), ("value", "ascending")])
        asked = table.filter(pc.is_in(table[0], pa.array(map(str, named), known.values.type)))
        parts = table[:most], asked, table[max(len(table) - least, 0) :]
        shares = {row["value"]: row["share"] for part in parts for row in part.to_pylist()}
        if absent := [value for value in map(str, named) if value not in shares]:
            warn(f"{absent} are in at most one record of {column!r}, as it is compared.")
        if math.isfinite(known.unseen):
            shares |= dict.fromkeys([*absent, "(any value seen once)"], known.unseen)
        return sorted(shares.items(), key=lambda item: -item[1])

    def _sessions(self) -> list[TrainingSession]:
        if not self._backend.job.sessions:
            raise MatchweightError("This linker has run no EM, so it has no history to draw.")
        return self._backend.job.sessions


def _gain(adjustment: Adjustment, share: float) -> float:
    _, _, scale, log_u, most_rarity = adjustment
    return scale * (log_u + min(-math.log2(share), most_rarity))

"""A run's explanation of two records, with whatever a reviewer decided about them."""

from dataclasses import replace
from typing import Any

from matchweight.report.explainer import Explainer
from matchweight.report.explanation import Explanation
from matchweight.runs.decisions import StandingDecisions

_SAID = {"match": "a match", "no_match": "no match", "unsure": "unsure"}


def explain(
    explainer: Explainer,
    standing: StandingDecisions,
    applied: int,
    left: Any,
    right: Any,
    hide_values: bool,
) -> Explanation:
    """`applied` is the last decision that the run's clusters honour."""
    found = explainer.explain(left, right, hide_values=hide_values)
    layout, model = explainer.layout, explainer.job.settings
    a, b = sorted(layout.keys(layout.find([left, right])))
    decision, about = standing.pairs().get((a, b)), "this pair"
    if decision is None and found.link_probability is not None:
        bars = zip(model.comparisons, found.waterfall.bars, strict=True)
        scenario = ",".join(str(comparison.gammas[bar.level]) for comparison, bar in bars)
        decision, about = standing.scenarios(model).get(scenario), "this pair's scenario"
    if decision is None:
        return found
    said = f"{decision.who} marked {about} {_SAID[decision.verdict]} on {decision.at[:10]}"
    if decision.verdict == "unsure":
        return replace(found, why=f"{found.why} {said}.")
    if decision.number > applied:
        return replace(found, why=f"{found.why} {said}, which the next update will apply.")
    if found.linked == (decision.verdict == "match"):
        return replace(found, reason="decided", why=f"{said}.", others=())
    return replace(found, why=f"{found.why} {said}, but a conflicting constraint won.")

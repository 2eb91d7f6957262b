"""What a model has learnt, and how it got there."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np

from matchweight.charts.style import (
    AGAINST,
    FOR,
    HEIGHT,
    INK,
    NEUTRAL,
    PLAIN,
    WIDTH,
    Chart,
    Rows,
    by_sign,
    finished,
    marker,
    numbered,
    plot,
    row_axis,
    slider,
    tips,
)
from matchweight.explain.waterfall import findings, m_and_u, odds
from matchweight.kernel.compiling import Floats
from matchweight.model.comparisons import Comparison
from matchweight.model.weights import Scoring, probabilities
from matchweight.training.em import TrainingSession

ROW = 16
_WEIGHT = "Match weight (each +1 doubles the odds)"
_LEVEL_TIPS = tips(comparison="", level="", weight="+.2f", m=".3~g", u=".3~g")


def match_weights_chart(scoring: Scoring, active: Sequence[int] | None = None) -> Chart:
    """`active` is a pair's level in each comparison, by position."""
    lit = {
        comparison.name: comparison.gammas[at]
        for comparison, at in zip(scoring.comparisons, active or (), strict=False)
    }
    rows = [
        row | {"active": active is None or row["gamma"] == lit[row["comparison"]]}
        for row in _levels(scoring.comparisons)
    ]
    about = f"Every pair starts at {scoring.prior:+.1f}, since {odds(scoring.prior)}."
    about += " The pair's own levels are the strong ones." * (active is not None)
    return finished("Match weights", about, _by_comparison(_weights(), rows))


def m_u_chart(comparisons: Sequence[Comparison]) -> Chart:
    about = "How often each level is seen. The wider the gap between the two, the more it tells."
    return finished("m and u", about, _by_comparison(_m_and_u(), _levels(comparisons)))


def estimates_chart(sessions: Sequence[TrainingSession], parameters: str) -> Chart:
    """`parameters` is "m", "u" or "mu"."""
    rows = [
        row | {"session": numbered(at, session.name), "probability": row[name], "of": name}
        for at, session in enumerate(sessions)
        for row in _at_iteration(session, -1, _order(sessions))
        for name in parameters
    ]
    legend = alt.Legend(labelExpr="slice(datum.label, 6)", direction="vertical", labelLimit=WIDTH)
    points = (
        alt.Chart()
        .mark_point(size=50)
        .encode(
            x=alt.X(
                "probability:Q",
                title=" and ".join(parameters).replace("u", "u (faint)"),
                scale=alt.Scale(padding=8),
            ),
            y=row_axis(),
            shape=alt.Shape("session:N", legend=legend),
            color=alt.Color("session:N", legend=legend).scale(range=[FOR, AGAINST, INK, NEUTRAL]),
            opacity=alt.when(of="m").then(alt.value(1)).otherwise(alt.value(0.35)),
            tooltip=_LEVEL_TIPS,
        )
    )
    about = "Sessions that disagree suggest a rule that picks unusual matches, or linked columns."
    return finished("Estimates from each training session", about, _by_comparison(points, rows))


def history_chart(sessions: Sequence[TrainingSession]) -> Chart:
    """For each session, the share of matches and each comparison's outermost weights."""
    parts = []
    for session in sessions:
        rows = [
            row | {"iteration": at, "line": f"{row['group']} {row['gamma']}"}
            for at in range(len(session.history))
            for row in _at_iteration(session, at)
            if row["gamma"] == 0 or row["is_first"]
        ]
        lines = (
            plot(rows)
            .mark_line(strokeWidth=1.5)
            .encode(
                x=_iterations(session),
                y=alt.Y("weight:Q", title="Weight of the first and last level"),
                detail="line:N",
                color=alt.when(is_first=True).then(alt.value(FOR)).otherwise(alt.value(AGAINST)),
                tooltip=_LEVEL_TIPS,
            )
        )
        ends = [row for row in rows if row["iteration"] == session.iterations]
        names = plot(_spaced(ends, rows)).mark_text(align="left", dx=6, color=INK, limit=140)
        names = names.encode(x=alt.value(300), y="weight:Q", text="comparison:N")
        title = alt.Title(_about(session), fontSize=12, limit=2 * WIDTH)
        drawn = [
            each.properties(width=300, height=HEIGHT) for each in (_share(session), lines + names)
        ]
        parts.append(alt.hconcat(*drawn, title=title))
    return finished("Training history", "Lines that have levelled off have converged.", *parts)


def share_history_chart(session: TrainingSession) -> Chart:
    drawn = _share(session).properties(width=WIDTH, height=HEIGHT)
    return finished("Matches among the pairs, by iteration", _about(session), drawn)


def levels_history_chart(session: TrainingSession, as_weights: bool) -> Chart:
    rows = [
        row | {"iteration": at, "active": True}
        for at in range(len(session.history))
        for row in _at_iteration(session, at)
    ]
    drawn = _by_comparison(_weights() if as_weights else _m_and_u(), rows)
    title = f"{'Match weights' if as_weights else 'm and u'}, by iteration"
    chart: Chart = finished(
        title, _about(session), drawn.transform_filter("datum.iteration == iteration")
    ).add_params(slider("iteration", session.iterations, value=session.iterations))
    return chart


def frequencies_chart(name: str, levels: Mapping[str, tuple[float, Rows]]) -> Chart:
    """For each adjusted level, its weight for an average value and rows for some values."""
    parts = []
    for level, (usual, values) in levels.items():
        rows = [row | {"key": numbered(at, row["value"])} for at, row in enumerate(values)]
        base = plot(rows).encode(y=row_axis(), tooltip=tips(value="", share=".3~%", weight="+.2f"))
        stems = base.mark_rule(color=PLAIN).encode(
            x=alt.X("weight:Q", title=_WEIGHT, scale=alt.Scale(zero=False)), x2=alt.datum(usual)
        )
        dots = base.mark_circle(size=60, opacity=1, color=FOR).encode(x="weight:Q")
        drawn = alt.layer(stems, marker(usual, "before the adjustment"), dots)
        title = alt.Title(level, fontSize=12)
        parts.append(drawn.properties(width=WIDTH, height=alt.Step(ROW + 2), title=title))
    about = "Agreeing on a rare value is stronger evidence than agreeing on a common one."
    return finished(f"Term frequencies in {name}", about, *parts)


def _levels(
    comparisons: Sequence[Comparison],
    given: Sequence[tuple[Floats, Floats]] | None = None,
    order: Sequence[str] = (),
) -> Iterator[dict[str, Any]]:
    for place, comparison in enumerate(comparisons):
        name = comparison.name
        m, u = given[place] if given else probabilities(comparison)
        weights, fitted = np.log2(m / u), m_and_u(comparison)
        words = [finding for finding, agreement in findings(comparison) if agreement != "Missing"]
        for at, level in enumerate(comparison.graded):
            label = words[at] + " (default)" * (not given and level.weight is None)
            yield {
                "group": numbered(order.index(name) if order else place, name),
                "key": numbered(at, label),
                "comparison": name,
                "level": label,
                "gamma": len(m) - 1 - at,
                "is_first": at == 0,
                "weight": float(weights[at]),
                "m": float(m[at]) if given else fitted[at][0],
                "u": float(u[at]),
            }


def _at_iteration(session: TrainingSession, at: int, order: Sequence[str] = ()) -> Rows:
    _, m, u = session.history[at]
    return _levels(
        session.comparisons, [(m[c.name], u[c.name]) for c in session.comparisons], order
    )


def _order(sessions: Sequence[TrainingSession]) -> list[str]:
    return list(dict.fromkeys(each.name for session in sessions for each in session.comparisons))


def _by_comparison(drawn: Any, rows: Rows) -> Any:
    header = alt.Header(labelExpr="slice(datum.value, 6)", labelAngle=0, labelAlign="left")
    return (
        drawn.properties(width=WIDTH - 100, height=alt.Step(ROW))
        .facet(row=alt.Row("group:N", header=header), data={"values": list(rows)}, spacing=10)
        .resolve_scale(y="independent")
    )


def _weights() -> Any:
    base = alt.Chart().encode(
        x=alt.X("weight:Q", title=_WEIGHT, scale=alt.Scale(padding=30)),
        y=row_axis(),
        opacity=alt.when(active=True).then(alt.value(1)).otherwise(alt.value(0.3)),
        tooltip=_LEVEL_TIPS,
    )
    numbers = base.mark_text(
        align=alt.expr("datum.weight < 0 ? 'right' : 'left'"),
        dx=alt.expr("datum.weight < 0 ? -4 : 4"),
        color=INK,
        fontSize=10,
    ).encode(text=alt.Text("weight:Q", format="+.1f"))
    return base.mark_bar(size=11, cornerRadius=2).encode(color=by_sign("weight")) + numbers


def _m_and_u() -> Any:
    base = alt.Chart().encode(y=row_axis(), tooltip=_LEVEL_TIPS)
    axis = alt.Axis(format="~%", values=[10.0**power for power in range(-12, 1, 2)], tickCount=99)
    x = alt.X("m:Q", title="Share of pairs", scale=alt.Scale(type="log"), axis=axis)
    among = alt.Scale(domain=["m", "u"], range=[FOR, AGAINST])
    labels = "datum.label == 'm' ? 'm: among matches' : 'u: among other pairs'"
    points = base.transform_fold(["m", "u"], ["of", "share"]).mark_point(
        filled=True, size=55, opacity=1
    )
    points = points.encode(
        x="share:Q",
        color=alt.Color("of:N", scale=among).legend(labelExpr=labels),
        shape=alt.Shape("of:N").scale(domain=["m", "u"]).legend(labelExpr=labels),
    )
    return base.mark_rule(color=PLAIN).encode(x=x, x2="u:Q") + points


def _share(session: TrainingSession) -> Any:
    rows = [{"iteration": at, "share": each[0]} for at, each in enumerate(session.history)]
    return (
        plot(rows)
        .mark_line(color=INK, point={"color": INK, "size": 14})
        .encode(
            x=_iterations(session),
            y=alt.Y("share:Q", title="Matches among the pairs", axis=alt.Axis(format=".3~p")),
            tooltip=tips(iteration="d", share=".3~p"),
        )
    )


def _iterations(session: TrainingSession) -> alt.X:
    axis = alt.Axis(format="d", tickCount=max(min(session.iterations, 8), 1), grid=False)
    return alt.X("iteration:Q", title="Iteration", axis=axis, scale=alt.Scale(nice=False))


def _about(session: TrainingSession) -> str:
    return f"On {session.name}: {session.outcome} after {session.iterations} iterations"


def _spaced(ends: Sequence[dict[str, Any]], rows: Rows) -> Iterator[dict[str, Any]]:
    """The ends of lines that have room for a label. The rest have their tooltips."""
    room, last = np.ptp([0, *(row["weight"] for row in rows)]) * 12 / HEIGHT, -np.inf
    for end in sorted(ends, key=lambda row: row["weight"]):
        if (place := max(end["weight"], last + room)) - end["weight"] <= 2 * room:
            yield end | {"weight": (last := place)}

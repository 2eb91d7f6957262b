"""Tables, blocking rules and scored pairs, in outline."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from matchweight.charts.style import (
    FAINT,
    FOR,
    INK,
    NEUTRAL,
    PLAIN,
    ROW,
    WIDTH,
    Chart,
    Rows,
    finished,
    marker,
    numbered,
    plot,
    row_axis,
    tips,
)

Counted = Sequence[tuple[str, int]]


def histogram_chart(bins: Mapping[str, Any], threshold: float, width: int, height: int) -> Chart:
    start, step = bins["start"], bins["width"]
    rows = [
        {"from": start + at * step, "to": start + (at + 1) * step, "pairs": pairs}
        for at, pairs in enumerate(bins["pairs"])
    ]
    bars = (
        plot(rows)
        .mark_bar(binSpacing=1)
        .encode(
            x=alt.X("from:Q", bin="binned", title="Match weight", axis=alt.Axis(grid=False)),
            x2="to:Q",
            y=alt.Y("pairs:Q", title="Pairs"),
            color=alt.when(alt.datum["to"] > threshold)
            .then(alt.value(FOR))
            .otherwise(alt.value(PLAIN)),
            tooltip=tips(**{"from": "~g", "to": "~g", "pairs": ","}),
        )
    )
    drawn = bars + marker(threshold, "threshold") if abs(threshold) < 100 else bars
    about = f"{sum(bins['pairs']):,} pairs. A dip at the threshold means few close calls."
    return finished("Pairs by match weight", about, drawn.properties(width=width, height=height))


def blocking_chart(counts: Sequence[Mapping[str, Any]], words: Sequence[str]) -> Chart:
    rows = [
        {
            "key": numbered(at, label),
            "rule": each["blocking_rule"],
            "pairs": each["marginal_comparison_count"],
            "so_far": each["cumulative_comparison_count"],
            "before": each["cumulative_comparison_count"] - each["marginal_comparison_count"],
        }
        for at, (each, label) in enumerate(zip(counts, words, strict=True))
    ]
    y = row_axis().axis(labelExpr="slice(datum.label, 6)", labelLimit=420)
    base = plot(rows).encode(y=y, tooltip=tips(rule="", pairs=",", so_far=","))
    bars = base.mark_bar(color=FOR, size=14).encode(
        x=alt.X("before:Q", title="Pairs so far", axis=alt.Axis(format=",", tickCount=4)),
        x2="so_far:Q",
    )
    numbers = base.mark_text(align="left", dx=5, color=INK)
    drawn = bars + numbers.encode(x="so_far:Q", text=alt.Text("pairs:Q", format="+,"))
    about = "There are no rules, so every pair is compared."
    if counts:
        made, possible = rows[-1]["so_far"], counts[-1]["total_possible_comparison_count"]
        about = f"{made:,} of {possible:,} possible. A rule counts what it adds to those above."
    drawn = drawn.properties(width=WIDTH - 100, height=alt.Step(ROW + 4))
    return finished("Pairs from each blocking rule", about, drawn)


def completeness_chart(rows: Rows) -> Chart:
    """Rows of `table`, `column`, and the counts `filled` and `rows`."""
    rows = list(rows)
    places = {name: at for at, name in enumerate(dict.fromkeys(row["column"] for row in rows))}
    base = plot(
        row
        | {"key": numbered(places[row["column"]], row["column"])}
        | {"share": row["filled"] / max(row["rows"], 1)}
        for row in rows
    ).encode(y=row_axis(), tooltip=tips(table="", column="", filled=",", rows=","))
    x = alt.X("share:Q", axis=None, scale=alt.Scale(domain=[0, 1]))
    drawn = alt.layer(
        base.transform_calculate(share="1").mark_bar(color=FAINT, size=13).encode(x=x),
        base.mark_bar(color=FOR, size=13).encode(x=x),
        base.mark_text(align="right", color=INK).encode(
            x=alt.value(262), text=alt.Text("share:Q", format=".1%")
        ),
    ).properties(width=220, height=alt.Step(ROW))
    about = "The share of rows with a value. Blank text and empty lists count as missing."
    return finished("Completeness", about, drawn.facet(column=alt.Column("table:N", sort=None)))


def profile_chart(columns: Mapping[str, tuple[str, Counted, Counted]]) -> Chart:
    """For each column, a line about it, and its commonest and rarest values."""

    def bars(values: Counted, title: str, colour: str, most: int) -> Any:
        rows = [
            {"key": numbered(at, value), "value": value, "rows": count}
            for at, (value, count) in enumerate(values)
        ]
        base = plot(rows).encode(
            x=alt.X("rows:Q", axis=None, scale=alt.Scale(domain=[0, 1.25 * most])),
            y=row_axis().axis(labelExpr="slice(datum.label, 6)", labelLimit=150, minExtent=156),
            tooltip=tips(value="", rows=","),
        )
        numbers = base.mark_text(align="left", dx=4, color=INK, fontSize=10)
        drawn = base.mark_bar(color=colour, size=11) + numbers.encode(
            text=alt.Text("rows:Q", format=",")
        )
        heading = alt.Title(title, fontSize=11, fontWeight="normal", color=NEUTRAL, frame="group")
        return drawn.properties(width=200, height=alt.Step(ROW - 4), title=heading)

    parts = [
        alt.hconcat(
            bars(top, "Commonest", FOR, most),
            *[bars(bottom, "Rarest", PLAIN, most)] * bool(bottom),
            title=alt.Title(name, subtitle=about, fontSize=13, limit=700),
        )
        for name, (about, top, bottom) in columns.items()
        for most in [max((count for _, count in [*top, *bottom]), default=1)]
    ]
    return finished("Profile", "A value far commoner than the rest is often a placeholder.", *parts)

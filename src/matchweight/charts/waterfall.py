"""A pair's weight, bar by bar, beside the values that earned it."""

from collections.abc import Iterator, Sequence
from typing import Any

import altair as alt

from matchweight.charts.style import (
    AGAINST,
    FOR,
    INK,
    NEUTRAL,
    PLAIN,
    Chart,
    finished,
    numbered,
    plot,
    row_axis,
    slider,
    tips,
)
from matchweight.explain.layout import Value
from matchweight.explain.waterfall import Waterfall, odds, percent

ROW, BARS_WIDTH, CHARACTER, WIDEST_TEXT = 24, 300, 6.6, 220
_COLOURS = {"start": PLAIN, "for": FOR, "against": AGAINST, "total": INK, "context": NEUTRAL}


def waterfall_chart(
    falls: Sequence[Waterfall],
    names: Sequence[tuple[str, str]],
    title: str = "How the match weight adds up",
    why: str = "",
    filter_nulls: bool = False,
) -> Chart:
    """One pair, or several behind a slider. `names` says what to call each pair's records."""
    rows: list[dict[str, Any]] = [
        row | {"pair": pair, "key": numbered(at, row["comparison"])}
        for pair, (fall, (left, right)) in enumerate(zip(falls, names, strict=True), 1)
        for at, row in enumerate([_heading(left, right), *_rows(fall, filter_nulls)])
    ]
    base = plot(rows).transform_filter("datum.pair == pair").encode(y=row_axis())
    steps = base.transform_filter("isValid(datum.weight)")
    layers, x = [], 8.0
    strong = alt.expr("datum.kind == 'total' || datum.kind == 'heading' ? 'bold' : 'normal'")
    has_values = any(bar.left or bar.right for fall in falls for bar in fall.bars)
    for field in ["left", "right"] * has_values + ["finding"]:
        width = min(CHARACTER * max(len(row.get(field, "")) for row in rows) + 6, WIDEST_TEXT)
        text = base.mark_text(align="left", color=INK, limit=width, fontWeight=strong)
        layers.append(text.encode(x=alt.value(x), text=f"{field}:N", tooltip=f"{field}:N"))
        x += width + 12
    text = base.mark_text(align="right", color=INK, fontWeight=strong)
    layers.append(text.encode(x=alt.value(x + 40), text="written:N"))
    axis = alt.Axis(title="Weight so far (0 is an even chance)", tickCount=6)
    bars = steps.mark_bar(size=14, cornerRadius=2).encode(
        x=alt.X("start:Q", axis=axis),
        x2="end:Q",
        y=row_axis().axis(None),
        color=alt.Color("kind:N", legend=None).scale(
            domain=list(_COLOURS), range=list(_COLOURS.values())
        ),
        tooltip=tips(comparison="", finding="", weight="+.2f", of_which_rarity="+.2f"),
    )
    joints = steps.transform_filter("datum.kind != 'total' && datum.kind != 'context'")
    joints = joints.mark_tick(color=PLAIN, size=ROW + 14, yOffset=ROW / 2, thickness=1)
    spacer = base.mark_text().encode(y=row_axis().axis(None))
    even = plot([{"start": 0}]).mark_rule(color=NEUTRAL, strokeDash=[4, 3]).encode(x="start:Q")
    drawn = alt.layer(spacer, joints.encode(x="end:Q", y=row_axis().axis(None)), even, bars)
    both = alt.hconcat(
        alt.layer(*layers).properties(width=x + 40, height=alt.Step(ROW)),
        drawn.properties(width=BARS_WIDTH, height=alt.Step(ROW)),
        spacing=16,
    )
    chosen = slider("pair", len(falls), 1) if len(falls) > 1 else alt.param("pair", value=1)
    chart: Chart = finished(title, why, both).add_params(chosen)
    return chart


def _heading(left: str, right: str) -> dict[str, Any]:
    texts = {"left": left, "right": right, "finding": "Finding", "written": "Weight"}
    return {"comparison": "", "kind": "heading"} | texts


def _rows(fall: Waterfall, filter_nulls: bool) -> Iterator[dict[str, Any]]:
    def row(name: str, kind: str, finding: str, start: float, weight: float) -> dict[str, Any]:
        return {
            "comparison": name,
            "kind": kind,
            "finding": finding,
            "start": start,
            "end": start + weight,
            "weight": weight,
            "written": f"{weight:+z.1f}".replace("-", "−").replace("+0.0", "0.0"),
            "of_which_rarity": 0,
            "left": "",
            "right": "",
        }

    yield row("Start", "start", odds(fall.prior), 0, total := fall.prior)
    for bar in fall.bars:
        if not (filter_nulls and bar.agreement == "Missing"):
            kind = "for" if bar.weight >= 0 else "against"
            more = {
                "of_which_rarity": bar.rarity,
                "left": _text(bar.left),
                "right": _text(bar.right),
            }
            yield row(bar.comparison, kind, bar.finding, total, bar.weight) | more
            total += bar.weight
    yield row("Match weight", "total", percent(fall.match_probability), 0, fall.match_weight)
    if fall.context is not None and fall.link_probability is not None:
        made = f"make it {percent(fall.link_probability)}"
        yield row("Other records", "context", made, fall.match_weight, fall.context)


def _text(values: Sequence[Value]) -> str:
    return " ".join(", ".join(value.raw for value in values if value.raw).split())[:500]

"""The look that all charts share, and how they reach a notebook or a file with no network."""

import json
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import altair as alt

from matchweight.errors import MatchweightError
from matchweight.extras import import_extra

# Blue against orange, which every common kind of colour blindness tells apart.
FOR, AGAINST, NEUTRAL, INK, FAINT = "#1f6cb0", "#d9700a", "#6b7686", "#1c2430", "#e3e7ed"
PLAIN = "#aab3c0"
WIDTH, HEIGHT, ROW = 460, 240, 20
FORMATS = ("html", "png", "svg", "pdf", "json")
Rows = Iterable[dict[str, Any]]
# Every picture is drawn as SVG first, and the renderer aborts on what XML does not allow.
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Chart(alt.VConcatChart):
    """An Altair chart that needs no network, whether in a notebook or saved."""

    def to_dict(self, *args: Any, **options: Any) -> dict[str, Any]:
        """The Vega-Lite specification, from which every format is drawn."""
        spec: dict[str, Any] = _drawable(super().to_dict(*args, **options))
        return spec

    def save(self, fp: Any, *args: Any, **options: Any) -> None:
        """Write .html, .png, .svg, .pdf or .json, by the name's ending."""
        kind: Any = check_format(fp, options.get("format") or (args[0] if args else None))
        if kind == "html":
            given: Any = options.get("json_kwds")
            # Vega's online editor would be sent the chart, with any values in it.
            options = {"inline": True, "embed_options": {"actions": {"editor": False}}} | options
            options["json_kwds"] = {"cls": _InertJSON, **(given or {})}
        if kind == "png":
            options = {"scale_factor": 2} | options
        super().save(fp, kind, *args[1:], **{k: v for k, v in options.items() if k != "format"})

    def _repr_mimebundle_(self, *_: Any, **__: Any) -> Any:
        """Altair's own would fetch scripts. A notebook without Vega-Lite gets a picture."""
        spec, major = self.to_dict(), alt.VEGALITE_VERSION.split(".")[0]
        bundle: dict[str, Any] = {f"application/vnd.vegalite.v{major}+json": spec}
        try:
            return bundle | {"image/svg+xml": _renderer("A picture").vegalite_to_svg(spec)}
        except MatchweightError as missing:
            # Many notebooks draw only Vega-Lite 5, which has all that these charts use.
            return bundle | {"application/vnd.vegalite.v5+json": spec, "text/plain": str(missing)}


def check_format(path: object, kind: str | None = None) -> str:
    """The format to save in, unless it is unknown or needs an extra that is not installed."""
    kind = kind or Path(str(path)).suffix[1:].lower()
    if kind not in FORMATS:
        raise MatchweightError(
            f"Cannot write {path}: end its name in .html, .png, .svg, .pdf or .json."
        )
    if kind != "json":  # a page needs it too, for the scripts that make it work offline
        _renderer(f"Saving a chart as .{kind}, unlike .json,")
    return kind


def _renderer(purpose: str) -> Any:
    return import_extra("vl_convert", "charts", purpose)


def _drawable(part: Any) -> Any:
    if isinstance(part, dict):
        return {name: _drawable(value) for name, value in part.items()}
    if isinstance(part, list):
        return [_drawable(value) for value in part]
    return _NOT_IN_XML.sub(" ", part) if isinstance(part, str) else part


class _InertJSON(json.JSONEncoder):
    """A value that holds "</script>" must not end the page's script."""

    def encode(self, o: Any) -> str:
        return super().encode(o).replace("<", r"\u003c")


def finished(title: str, subtitle: str, *parts: Any) -> Chart:
    chart: Chart = (
        Chart(vconcat=list(parts), spacing=24)
        .properties(
            title=alt.Title(title, subtitle=textwrap.wrap(subtitle, 110), offset=14, limit=900),
            padding=16,
        )
        .configure(font="Helvetica, Arial, sans-serif", background="white")
        .configure_view(stroke=None)
        .configure_title(
            anchor="start", color=INK, fontSize=16, subtitleColor=NEUTRAL, subtitleFontSize=12
        )
        .configure_axis(
            domain=False,
            ticks=False,
            gridColor=FAINT,
            labelColor=INK,
            labelFontSize=11,
            labelFlush=False,
            labelLimit=260,
            labelSeparation=12,
            labelPadding=6,
            titleColor=NEUTRAL,
            titleFontWeight="normal",
        )
        .configure_legend(orient="top", title=None, labelFontSize=11)
        .configure_header(labelFontSize=12, labelFontWeight="bold", labelLimit=200, title=None)
    )
    return chart


def plot(rows: Rows) -> alt.Chart:
    """Fields are always named by us, so that no user's text is read as an expression."""
    return alt.Chart({"values": list(rows)})


def by_sign(field: str) -> Any:
    return alt.when(alt.datum[field] >= 0).then(alt.value(FOR)).otherwise(alt.value(AGAINST))


def row_axis(field: str = "key") -> alt.Y:
    """An axis in the order of the rows, whose values are `numbered` so that none can collide."""
    axis = alt.Axis(labelExpr="slice(datum.label, indexof(datum.label, ' ') + 1)")
    return alt.Y(f"{field}:N", title=None, axis=axis)


def numbered(at: int, label: str) -> str:
    return f"{at:05} {label}"


def tips(**fields: str) -> list[alt.Tooltip]:
    """Tooltips titled by their fields. Each value is a number's format, or "" for text."""
    return [
        alt.Tooltip(f"{name}:{'Q' if form else 'N'}", title=name.replace("_", " "), format=form)
        for name, form in fields.items()
    ]


def slider(name: str, last: int, first: int = 0, value: int | None = None) -> Any:
    """A parameter that is also the name of the field that it filters by."""
    bound = alt.binding_range(min=first, max=last, step=1, name=f"{name.capitalize()} ")
    return alt.param(name, value=first if value is None else value, bind=bound)


def marker(at: float, label: str) -> Any:
    """A dashed line at this x, with a label above the plot."""
    line = plot([{"at": at, "label": label}]).encode(x="at:Q")
    words = line.mark_text(color=NEUTRAL, dy=-8, align="left", dx=-2).encode(
        text="label:N", y=alt.value(0)
    )
    return line.mark_rule(color=NEUTRAL, strokeDash=[4, 3]) + words

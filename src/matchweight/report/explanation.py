"""The verdict on two records, as text for a terminal and as a chart for a notebook."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from matchweight.explain.layout import Value
from matchweight.explain.waterfall import Bar, Waterfall, odds, percent

if TYPE_CHECKING:
    from matchweight.charts.style import Chart

Reason = Literal[
    "matched",
    "joined",
    "unrivalled",
    "weak",
    "not_blocked",
    "not_kept",
    "rival",
    "split",
    "constraint",
    "decided",
]
WIDTH = 100


@dataclass(frozen=True, repr=False)
class Explanation:
    """Whether two records are in one cluster, why, and the arithmetic of the pair.

    `others` names the records that joined them, or that kept them apart.
    """

    left: str
    right: str
    linked: bool
    reason: Reason
    why: str
    waterfall: Waterfall
    others: tuple[str, ...] = ()

    @property
    def match_weight(self) -> float:
        return self.waterfall.match_weight

    @property
    def match_probability(self) -> float:
        return self.waterfall.match_probability

    @property
    def link_probability(self) -> float | None:
        """None for a pair that the run did not keep."""
        return self.waterfall.link_probability

    def waterfall_chart(self) -> "Chart":
        from matchweight.charts.waterfall import waterfall_chart

        return waterfall_chart(
            [self.waterfall], [(self.left, self.right)], self._headline, self.why
        )

    def __repr__(self) -> str:
        return self.text()

    def text(self, width: int = WIDTH) -> str:
        """Values too long for a table this wide are wrapped, never cut."""
        from io import StringIO

        from rich import box
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        fall = self.waterfall
        has_values = any(bar.left for bar in fall.bars)
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for title in ["", *[self.left, self.right] * has_values, "Finding"]:
            table.add_column(Text(_printable(title)), overflow="fold")
        table.add_column("Weight", justify="right", no_wrap=True)

        def add(title: str, values: list[str], finding: str, weight: float) -> None:
            cells = [_printable(title), *values * has_values, finding, f"{weight:+.2f}"]
            table.add_row(*map(Text, cells))

        add("Start", ["", ""], odds(fall.prior), fall.prior)
        for bar in fall.bars:
            add(bar.comparison, [_cell(bar.left), _cell(bar.right)], _finding(bar), bar.weight)
        table.add_section()
        add("Match weight", ["", ""], percent(fall.match_probability), fall.match_weight)
        if fall.context is not None and fall.link_probability is not None:
            add(
                "Other records", ["", ""], f"make it {percent(fall.link_probability)}", fall.context
            )
        Console(file=(drawn := StringIO()), width=width, force_jupyter=False).print(table)
        lines = [line.rstrip() for line in drawn.getvalue().splitlines()]
        why = textwrap.wrap(_printable(self.why), width)
        return "\n".join([_printable(self._headline), *why, "", *lines])

    @property
    def _headline(self) -> str:
        return f"{self.left} and {self.right} are {'' if self.linked else 'not '}linked."


def _cell(values: tuple[Value, ...]) -> str:
    lines = []
    for raw, cleaned in values:
        lines.append(raw or "")
        if (cleaned or "").lower() != (raw or "").lower():
            lines.append(f"> {cleaned or '(missing)'}")
    return "\n".join(map(_printable, lines))


def _finding(bar: Bar) -> str:
    if abs(bar.rarity) < 0.5:
        return _printable(bar.finding)
    return f"{_printable(bar.finding)} ({'rare' if bar.rarity > 0 else 'common'} {bar.rarity:+.2f})"


def _printable(text: str) -> str:
    """Control characters would command the terminal."""
    return "".join(char if char.isprintable() else " " for char in text)

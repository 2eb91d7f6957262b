"""Records and their pairs as plain data, which the report and the review app draw alike."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from matchweight.explain.layout import Layout, Value
from matchweight.explain.waterfall import Waterfall, findings, m_and_u, odds, percent
from matchweight.linkage.job import Job
from matchweight.report.explainer import Explainer
from matchweight.report.explanation import Explanation

Plain = dict[str, Any]
# The precision of weights in a page: a thousand rounded bars still sum to within 0.001.
DIGITS = 6


class Group(NamedTuple):
    """Some rows, and pairs of them by their places."""

    rows: Sequence[int]
    pairs: Sequence[tuple[int, int]]

    @classmethod
    def whole(cls, rows: Sequence[int]) -> "Group":
        return cls(rows, list(combinations(range(len(rows)), 2)))


class PageData:
    """Values are cut at `longest` characters. With `longest` of 0 there are none, and no ids."""

    def __init__(self, explainer: Explainer, longest: int) -> None:
        self._explainer, self._layout, self._longest = explainer, explainer.layout, longest

    def groups(self, groups: Sequence[Group]) -> list[Plain]:
        ends = [(rows[a], rows[b]) for rows, pairs in groups for a, b in pairs]
        distinct = list(dict.fromkeys((min(pair), max(pair)) for pair in ends))
        found = self._explainer.of_pairs(*np.array(distinct, np.int64).reshape(-1, 2).T)
        shown = dict(zip(distinct, map(verdict, found), strict=True))
        records = iter(self.records([row for group in groups for row in group.rows]))
        return [
            {
                "records": [next(records) for _ in rows],
                "pairs": [
                    {"ends": (a, b)} | shown[min(rows[a], rows[b]), max(rows[a], rows[b])]
                    for a, b in pairs
                ],
            }
            for rows, pairs in groups
        ]

    def records(self, rows: Sequence[int]) -> list[Plain]:
        if not self._longest:
            return [{} for _ in rows]
        names, values = self._layout.names(rows), self._layout.values(rows)
        return [
            {"row": int(row), "name": cut(name, self._longest), "values": self.values(own)}
            for row, name, own in zip(rows, names, values, strict=True)
        ]

    def values(self, values: Sequence[Value]) -> list[list[str | None]]:
        """Each as it came and then, if that differs, as it was compared."""
        return [
            [each and cut(each, self._longest) for each in dict.fromkeys(value)] for value in values
        ]


def cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def verdict(found: Explanation) -> Plain:
    return {"linked": found.linked, "why": found.why} | arithmetic(found.waterfall)


def arithmetic(fall: Waterfall) -> Plain:
    """A bar is its level, its weight, and the part of that which comes from rarity."""
    shown = {
        "bars": [(b.level, round(b.weight, DIGITS), round(b.rarity, 1)) for b in fall.bars],
        "weight": round(fall.match_weight, DIGITS),
        "probability": percent(fall.match_probability),
    }
    if fall.context is not None and fall.link_probability is not None:
        shown |= {"context": round(fall.context, DIGITS), "link": percent(fall.link_probability)}
    return shown


def model_of(job: Job, layout: Layout) -> Plain:
    """What every exhibit of a run is drawn against."""
    scoring, comparisons = job.scoring, []
    for weights, behind in zip(scoring.weights, layout.behind, strict=True):
        comparison = weights.comparison
        chances = iter(m_and_u(comparison))
        adjusted = {each.level for each in weights.adjustments if each.scale}
        levels = [
            {
                "finding": finding,
                "agreement": agreement,
                "weight": round(float(weights.by_level[at]), DIGITS),
                "rare": at in adjusted,
                "trained": level.is_null_level or level.weight is not None,
                "mu": None if level.is_null_level else [float(f"{p:.3g}") for p in next(chances)],
            }
            for at, (level, (finding, agreement)) in enumerate(
                zip(comparison.levels, findings(comparison), strict=True)
            )
        ]
        comparisons.append({"name": comparison.name, "fields": behind, "levels": levels})
    return {
        "fields": [field.column for field in layout.fields],
        "comparisons": comparisons,
        "prior": round(scoring.prior, DIGITS),
        "odds": odds(scoring.prior),
        "jointlyFitted": any(each.jointly_fitted for c in scoring.comparisons for each in c.levels),
        "threshold": job.settings.threshold_match_probability,
    }

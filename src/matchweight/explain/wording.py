"""Comparison vectors and blocking rules in words."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from matchweight.kernel.compiling import ByteGrid
from matchweight.metrics.groups import Integers
from matchweight.model.comparisons import Comparison, matched_value
from matchweight.model.expressions import Expr, columns_of, on_side, operands, to_sql
from matchweight.model.functions import NEIGHBOURS, as_call
from matchweight.model.levels import Level
from matchweight.model.rules import Rule
from matchweight.tables.arrays import from_numpy

_HEADINGS = ("Same", "Close", "Different", "Missing")


def describe(comparisons: Sequence[Comparison], levels: ByteGrid) -> pa.Array:
    """For each column of the grid, text like "Same: surname, dob. Different: city." """
    sentences = []
    for heading in _HEADINGS:
        phrases = [
            picked([_phrase(comparison, level, heading) for level in comparison.levels], line)
            for comparison, line in zip(comparisons, levels, strict=True)
        ]
        listed = joined([picked([""], np.zeros(levels.shape[1], np.uint8)), *phrases])
        sentences.append(pc.replace_substring_regex(listed, r"(?s)^, (.*)$", rf"{heading}: \1. "))
    return pc.utf8_rtrim(joined(sentences), " ")


def picked(texts: Sequence[str], places: Integers) -> pa.Array:
    return pa.array(texts, pa.large_string()).take(from_numpy(places))


def joined(columns: Sequence[pa.Array], separator: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*columns, pa.scalar(separator, pa.large_string()))


def heading_of(comparison: Comparison, level: Level) -> str:
    """One of "Same", "Close", "Different" and "Missing"."""
    if level.is_null_level:
        return "Missing"
    if level.condition is None:
        return "Different"
    return "Same" if level is comparison.graded[0] and matched_value(level) else "Close"


def _phrase(comparison: Comparison, level: Level, heading: str) -> str:
    own = heading_of(comparison, level)
    if own != heading:
        return ""
    if own != "Close":
        return f", {comparison.name}"
    return f", {comparison.name} ({level.label_for_charts.removeprefix(comparison.name + ' ')})"


def in_words(rule: Rule, origins: Mapping[str, str]) -> str:
    """`origins` gives the input column behind each cleaned one. Odd conditions stay as SQL."""
    parts = [_condition(part, origins) for part in operands(rule.condition, exp.And)]
    return " and ".join(parts)


def _condition(part: Expr, origins: Mapping[str, str]) -> str:
    names = ", ".join(dict.fromkeys(origins.get(name, name) for name in columns_of(part)))
    call, arguments = as_call(part)
    if call == NEIGHBOURS:
        return f"among the {to_sql(arguments[-1])} most alike in {names}"
    if not isinstance(part, exp.EQ) or on_side(part.left, None) != on_side(part.right, None):
        return to_sql(part)
    value = part.left.unnest()
    if isinstance(value, exp.Column):
        return f"same {names}"
    if isinstance(value, exp.Left | exp.Right) and isinstance(value.this, exp.Column):
        end, count = "first" if isinstance(value, exp.Left) else "last", to_sql(value.expression)
        letters = "character" if count == "1" else f"{count} characters"
        return f"same {end} {letters} of {names}"
    if value.find(exp.Least) and value.find(exp.Greatest):
        return f"same {names} in either order"
    return f"same band of {names}" if value.find(exp.Floor) else f"same part of {names}"

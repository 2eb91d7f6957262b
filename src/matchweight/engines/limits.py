"""Refusing, before it starts, work that could not finish."""

import re
from collections.abc import Iterable, Sequence

from matchweight.errors import MatchweightError
from matchweight.model.rules import Rule

_UNITS = {"mb": 10**6, "gb": 10**9, "tb": 10**12, "mib": 2**20, "gib": 2**30, "tib": 2**40}


def check_pairs(rules: Sequence[Rule], sizes: Iterable[tuple[int, float]], most: float) -> None:
    """`sizes` has a rule's number and the pairs in its blocks, once for each of its joins."""
    by_rule = [0.0] * max(len(rules), 1)
    for rule, size in sizes:
        by_rule[rule] += size
    if sum(by_rule) > most:
        worst = max(by_rule)
        cause = (
            f"The rule {rules[by_rule.index(worst)]} makes {worst:,.0f} of them. Tighten it"
            if rules
            else "There is no blocking rule. Add some"
        )
        raise MatchweightError(
            f"This would compare {sum(by_rule):,.0f} pairs, and the limit is {most:,.0f}. "
            f"{cause}. In Python, an engine's max_pairs sets the limit."
        )


def check_memory(needed: float, limit: float, what: str, remedy: str) -> None:
    if needed > limit:
        raise MatchweightError(
            f"{what} would take about {needed / 1e9:,.2f} GB of memory, and the limit is "
            f"{limit / 1e9:,.2f} GB. {remedy}, raise --memory-limit (an engine's memory_limit in "
            "Python), or use Spark."
        )


def to_bytes(size: str) -> float:
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*", str(size).lower())
    if not found or found[2] not in _UNITS or not float(found[1]):
        raise MatchweightError(
            f"The memory limit (memory_limit) must be a size such as '8GB', not {size!r}."
        )
    return float(found[1]) * _UNITS[found[2]]


def at_least_one(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not value >= 1:
            raise MatchweightError(f"{name} must be at least 1, not {value}.")

"""One outcome of a comparison, and the evidence that it carries."""

import math
import re
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, Self

from matchweight.errors import MatchweightError, check_names
from matchweight.model.expressions import Expr, parse_condition, to_sql
from matchweight.model.freezing import Freezable
from matchweight.model.functions import fold


@dataclass
class Level(Freezable):
    """A condition on a pair; None is the last level, which takes every remaining pair.

    Its weight is log2(m / u), unless `match_weight` states it. A `jointly_fitted` weight allows for
    overlap with other comparisons, so it may differ from what its m and u alone would give.
    """

    condition: Expr | None
    label_for_charts: str
    is_null_level: bool = False
    m_probability: float | None = None
    u_probability: float | None = None
    match_weight: float | None = None
    jointly_fitted: bool = False
    fix_m_probability: bool = False
    fix_u_probability: bool = False
    tf_adjustment_column: str | None = None
    tf_adjustment_weight: float = 1.0
    tf_minimum_u_value: float = 0.0
    disable_tf_exact_match_detection: bool = False

    def __post_init__(self) -> None:
        for name in ("m_probability", "u_probability", "tf_minimum_u_value"):
            if getattr(self, name) is not None:
                check_probability(getattr(self, name), f"{name} of {self.label_for_charts!r}")
        for name in ("match_weight", "tf_adjustment_weight"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
                raise MatchweightError(
                    f"{name} of {self.label_for_charts!r} must be a finite number, not {value!r}."
                )

    def configure(self, **options: Any) -> Self:
        """Set any field but the condition, such as `m_probability` or `tf_adjustment_column`."""
        check_names(options, [field.name for field in fields(self)][1:], "level option")
        if {"m_probability", "u_probability"} & options.keys():
            self.match_weight, self.jointly_fitted = None, False
        for name, value in options.items():
            setattr(self, name, value)
        self.__post_init__()
        return self

    @property
    def weight(self) -> float | None:
        if self.match_weight is None and self.m_probability and self.u_probability:
            return math.log2(self.m_probability / self.u_probability)
        return self.match_weight

    @property
    def form(self) -> str:
        """The condition without its numbers, which is the same for every threshold of a measure."""
        return "" if self.condition is None else re.sub(r"\b[\d.]+\b", "", to_sql(self.condition))

    def to_dict(self) -> dict[str, Any]:
        stated = {
            field.name: getattr(self, field.name)
            for field in fields(self)[1:]
            if getattr(self, field.name) != field.default
        }
        if self.weight is not None:
            stated["match_weight"] = self.weight
        sql = "ELSE" if self.condition is None else to_sql(self.condition)
        return {"sql_condition": sql, **stated}

    @classmethod
    def of(cls, level: "Level | dict[str, Any]", dialect: str | None = None) -> "Level":
        """A copy of a level, or the level that a dictionary describes."""
        if isinstance(level, Level):
            return replace(level)
        if not isinstance(level, dict) or not isinstance(level.get("sql_condition"), str):
            raise MatchweightError(f"Expected a level or a dict with sql_condition, not {level!r}.")
        options = {name: value for name, value in level.items() if value is not None}
        sql, dialect = options.pop("sql_condition"), options.pop("base_dialect_str", dialect)
        condition = None if sql.strip().upper() == "ELSE" else fold(parse_condition(sql, dialect))
        made = cls(condition, sql).configure(**options)
        implied = made.m_probability and made.u_probability and not made.jointly_fitted
        if made.match_weight is not None and made.m_probability and made.u_probability and implied:
            stated, made.match_weight = made.match_weight, None
            if abs(stated - math.log2(made.m_probability / made.u_probability)) > 1e-6:
                raise MatchweightError(
                    f"The match_weight of {made.label_for_charts!r} is not log2(m / u). Remove "
                    "either its match_weight or its m_probability."
                )
        return made


def check_probability(value: Any, name: str) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise MatchweightError(f"{name} must be a number from 0 to 1, not {value!r}.")

"""A stack of levels, of which a pair takes the first that fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlglot import exp

from matchweight.errors import MatchweightError, check_names
from matchweight.model.column_expression import text_of
from matchweight.model.expressions import columns_of, on_side, sides_of
from matchweight.model.freezing import Freezable
from matchweight.model.levels import Level

MAX_LEVELS = 100


@dataclass
class Comparison(Freezable):
    levels: list[Level]
    name: str = ""
    description: str = ""

    def __post_init__(self) -> None:
        self.name = self.name or "_".join(self.columns)
        catch_alls = [level.condition is None for level in self.levels]
        if len(self.graded) < 2 or not catch_alls[-1] or any(catch_alls[:-1]):
            raise MatchweightError(
                f"The comparison {self.name!r} needs at least one level with a condition, and "
                "then ElseLevel() as its last."
            )
        if len(self.levels) > MAX_LEVELS:
            raise MatchweightError(f"The comparison {self.name!r} has over {MAX_LEVELS} levels.")

    @property
    def columns(self) -> tuple[str, ...]:
        conditions = [level.condition for level in self.levels if level.condition is not None]
        return tuple(dict.fromkeys(name for tree in conditions for name in columns_of(tree)))

    @property
    def graded(self) -> list[Level]:
        """The levels that carry evidence: all but the null ones."""
        return [level for level in self.levels if not level.is_null_level]

    @property
    def gammas(self) -> list[int]:
        """Each level's number in results: -1 for null, and counting down to 0 for the rest."""
        numbers = iter(range(len(self.graded) - 1, -1, -1))
        return [-1 if level.is_null_level else next(numbers) for level in self.levels]

    def configure(
        self,
        *,
        term_frequency_adjustments: bool | None = None,
        m_probabilities: Sequence[float] | None = None,
        u_probabilities: Sequence[float] | None = None,
    ) -> Self:
        """Weigh exact matches by how rare the value is, or set m and u for the non-null levels."""
        if term_frequency_adjustments is not None:
            exact = [level for level in self.graded if matched_value(level)]
            if term_frequency_adjustments and not exact:
                raise MatchweightError(
                    f"The comparison {self.name!r} has no exact match level to adjust. Set "
                    "tf_adjustment_column on one of its levels."
                )
            # Parts of a value, such as a postcode's area, are adjusted only if nothing else is.
            whole = [level for level in exact if matched_value(level) in self.columns]
            for level in (whole or exact) if term_frequency_adjustments else self.levels:
                adjusted = matched_value(level) if term_frequency_adjustments else None
                level.tf_adjustment_column = adjusted
        for option, values in (
            ("m_probability", m_probabilities),
            ("u_probability", u_probabilities),
        ):
            if values is None:
                continue
            if len(values) != len(self.graded):
                raise MatchweightError(
                    f"The comparison {self.name!r} has {len(self.graded)} levels besides null, "
                    f"but got {len(values)} values of {option}."
                )
            for level, value in zip(self.graded, values, strict=True):
                level.configure(**{option: value})
        return self

    def to_dict(self) -> dict[str, Any]:
        return {
            "output_column_name": self.name,
            "comparison_description": self.description,
            "comparison_levels": [level.to_dict() for level in self.levels],
        }

    @classmethod
    def of(cls, given: "Comparison | dict[str, Any]", dialect: str | None = None) -> "Comparison":
        """A copy of a comparison, or the comparison that a dictionary describes."""
        if isinstance(given, Comparison):
            return cls([Level.of(level) for level in given.levels], given.name, given.description)
        if not isinstance(given, dict) or "comparison_levels" not in given:
            raise MatchweightError(
                f"Expected a comparison or a dict with comparison_levels, not {given!r}."
            )
        known = ["comparison_levels", "output_column_name", "comparison_description"]
        check_names(given, known, "comparison option")
        return cls(
            [Level.of(level, dialect) for level in given["comparison_levels"]],
            given.get("output_column_name") or "",
            given.get("comparison_description") or "",
        )


def matched_value(level: Level) -> str | None:
    """The column or expression that this level requires to be equal, if that is all it does."""
    tree = level.condition.unnest() if level.condition is not None else None
    if not isinstance(tree, exp.EQ):
        return None
    left, right = tree.left.unnest(), tree.right.unnest()
    if sorted([*sides_of(left), *sides_of(right)]) != ["l", "r"]:
        return None
    value = on_side(left, None)
    return text_of(value) if value == on_side(right, None) else None

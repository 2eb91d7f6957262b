"""Counts, years and amounts."""

from collections.abc import Iterator

import pyarrow as pa

from matchweight.cleaning.arrays import Counts, Mask, matches
from matchweight.cleaning.numbers import ParseNumbers, find_decimal_mark, parse_numbers
from matchweight.cleaning.rule import CleaningRule
from matchweight.errors import warn
from matchweight.kinds.clues import Clues, Sample
from matchweight.kinds.kind import (
    BAND_SHIFTS,
    ColumnProfile,
    Distinct,
    Field,
    Finding,
    Hint,
    Kind,
    Parsed,
    Topic,
    Wishes,
    sign,
)
from matchweight.kinds.placeholders import spikes
from matchweight.model.levels import Level


class Number(Kind, name="number"):
    """As compared: whole numbers that are small or few, such as ages and years."""

    hint = Hint(110, "amount|price|total|cost|salary|income|balance|quantity|count")
    is_vague = may_number_rows = has_notation = True
    description, default_weights = "number", (3, -3)

    @sign(150)
    def is_headed_so(self, clues: Clues) -> bool:
        return clues.hint is self and clues.is_integers

    @sign(152)
    def is_years_or_small(self, clues: Clues) -> bool:
        return clues.is_integers and (
            clues.sample.share_matching(r"^(1[5-9]|20)\d\d(\.0)?$") > 0.9 or clues.mean_digits < 2.5
        )

    @sign(159)
    def is_other_integers(self, clues: Clues) -> bool:
        return clues.is_integers

    @sign(171)
    def is_decimals(self, clues: Clues) -> bool:
        return clues.is_numbers

    def fillers(self, values: pa.Array, counts: Counts) -> Mask:
        return spikes(matches(values, r"^(?:-9{2,}|9{4,})(?:\.0+)?$"), counts)

    def parse(self, column: Distinct) -> Parsed:
        mark, is_proved = find_decimal_mark(column.values) if column.is_text else (".", True)
        doubts = () if is_proved else (Finding(Topic.AMBIGUOUS_NUMBERS, _ambiguity(column.name)),)
        return Parsed(
            self, parse_numbers(column.values, mark), column.missing, doubts, decimal=mark
        )

    def findings(self, column: ColumnProfile, sample: Sample) -> Iterator[Finding]:
        yield from ()  # 1.23E+12 is a number like any other

    def rules(self, column: ColumnProfile, wishes: Wishes) -> Iterator[CleaningRule]:
        mark = column.decimal
        if column.has(Topic.AMBIGUOUS_NUMBERS):
            if wishes.decimal is None:
                warn(_ambiguity(column.name))
            mark = "," if wishes.decimal == "," else "."
        yield ParseNumbers(column.name, mark)

    def is_personal(self, column: ColumnProfile) -> bool:
        """Years that span over half a century are taken for years of birth."""
        return 1800 < float(column.min or 0) < float(column.max or 0) - 50 < 2050

    def compared_as(self, column: ColumnProfile) -> Kind:
        is_fine = column.mostly(r"[.,]\d*[1-9]", 0) or float(column.max or 0) > 2100
        return Kind.AMOUNT if is_fine and column.distinct > min(50, column.filled / 3) else self

    def levels(self, field: Field) -> Iterator[Level]:
        yield from (field.same(), field.level("One apart", "abs($l - $r) <= 1"))
        if field.column.distinct > 15:
            yield field.typos(1)


class Amount(Number, name="amount"):
    """A measured quantity, whose errors are in proportion to it."""

    is_only_compared = True
    description, default_weights, exact_share = "amount", (6, -2), 0.3

    def levels(self, field: Field) -> Iterator[Level]:
        yield field.same()
        for share in (0.0025, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32):
            label = f"Within {share * 100:g}%"
            yield field.level(label, f"abs(relative_difference($l, $r)) < {share}")

    def keys(self, field: Field) -> Iterator[tuple[str, float]]:
        yield from super().keys(field)
        for shift in BAND_SHIFTS:
            yield f"floor(ln(abs($x) + 1) * 5 + {shift})", 0.75


def _ambiguity(name: str) -> str:
    return (
        f"In {name!r}, a comma is read as thousands and a point as decimals, but no value proves "
        "it. For the reverse, set --decimal ',' (decimal in Python)."
    )

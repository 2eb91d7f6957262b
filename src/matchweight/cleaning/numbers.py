"""Numbers as people write them."""

from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import (
    Counts,
    Mask,
    matches,
    null_where,
    rewrite_where,
    substitute,
    to_mask,
)
from matchweight.cleaning.rule import CLEAN, Parts, ValueRule

Decimal = Literal[".", ","]

# What a spreadsheet makes of a long code that it takes for a number.
ROUNDED_CODE = r"^\d[.,]\d+e\+1\d$"


def _bare(values: pa.Array) -> pa.Array:
    """Without currency signs, and with accountants' negatives as plain ones."""
    edits = (
        (r"[\s\pZ]*[\p{Sc}%][\s\pZ]*|^[\s\pZ]+|[\s\pZ]+$", ""),
        ("−", "-"),
        (r"^\((.*[.,]\d+)\)$|^(.*\d)-$", r"-\1\2"),
    )
    return rewrite_where(
        values,
        matches(values, r"[^\d.,]"),
        lambda decorated: substitute(pc.utf8_normalize(decorated, "NFKC"), *edits),
    )


def is_number(values: pa.Array, decimal: Decimal) -> Mask:
    mark, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    # Threes, or the Indian 12,34,567.
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group}'’\pZ]\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    pattern = rf"^[-+]?(?:(?:{whole})(?:{mark}\d+)?|{mark}\d+)(?:[eE][-+]?\d\d?)?$"
    return matches(_bare(values), pattern)


def parse_numbers(values: pa.Array, decimal: Decimal) -> pa.Array:
    readable = null_where(values, ~is_number(values, decimal))
    plain = substitute(_bare(readable), (rf"[^-+\deE{decimal}]|^\+", ""))
    return pc.replace_substring(plain, ",", ".").cast(pa.float64())


def find_decimal_mark(values: pa.Array) -> tuple[Decimal, bool]:
    """The mark that reads most values, and whether the values prove it: 1,234 proves nothing."""
    point, comma = is_number(values, "."), is_number(values, ",")
    if point.sum() != comma.sum():
        return "." if point.sum() > comma.sum() else ",", True
    return ".", not (point & matches(values, "[.,]")).any()


@dataclass(frozen=True)
class ParseNumbers(ValueRule):
    """Text such as "£1,234.50" as a float. What is not a number becomes null, and is counted."""

    decimal: Decimal = "."

    def convert(self, values: pa.Array) -> Parts:
        return {CLEAN: parse_numbers(values, self.decimal)}

    def remark(self, values: pa.Array, parts: Parts, counts: Counts) -> str:
        failed = counts[to_mask(pc.and_(values.is_valid(), parts[CLEAN].is_null()))].sum()
        return f"{failed:,} not numbers" if failed else ""

"""The JMBG: thirteen digits, of which the first seven are a birth date and the last a check."""

from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import Coded, Mask, matches, null_where, substitute, to_mask
from matchweight.cleaning.dates import DATE, read_dates
from matchweight.cleaning.missing import filled_from
from matchweight.cleaning.rule import CLEAN, AuditLine, CleaningRule, CleaningState
from matchweight.cleaning.text import compact
from matchweight.cleaning.validation import VALID, passes_scheme


@dataclass(frozen=True)
class CheckJmbg(CleaningRule):
    """Flag each JMBG as `valid`, and keep, null or repair an invalid one.

    A valid one fills a null in the `birth_date` column, which ParseDates must have read, or
    `contradicts` it. A repair restores a lost leading zero or takes the first seven digits from
    the birth date, and stands only if the check digit then agrees.
    """

    column: str
    birth_date: str | None = None
    invalid: Literal["keep", "null", "repair"] = "keep"

    def outputs(self) -> list[tuple[str, str]]:
        own = [(self.column, CLEAN), (self.column, VALID)]
        if self.birth_date is None:
            return own
        return [*own, (self.column, "contradicts"), *((self.birth_date, p) for p in (CLEAN, DATE))]

    def run(self, state: CleaningState) -> AuditLine:
        if self.birth_date is not None and not state.has(self.birth_date, DATE):
            raise self.error(f"put ParseDates({self.birth_date}) before this rule.")
        before = state.read_text(self.column)
        numbers = compact(before.values).take(before.codes)
        valid = _is_valid(numbers)
        invalid = to_mask(numbers.is_valid()) & ~valid
        notes = [f"{(invalid & state.kept).sum():,} invalid"]
        if self.invalid == "null":
            numbers = null_where(numbers, invalid)
        elif self.invalid == "repair":
            for attempt in self._repairs(null_where(numbers, valid), state):
                works = _is_valid(attempt) & ~valid
                numbers, valid = pc.if_else(works, attempt, numbers), valid | works
            notes.append(f"{(invalid & valid & state.kept).sum():,} repaired")
        after = Coded.of(numbers)
        state.write(self.column, CLEAN, after)
        flags = pa.array(valid, pa.bool_(), mask=~(valid | invalid))
        state.write(self.column, VALID, Coded.of(flags))
        if self.birth_date is not None:
            notes += self._use_dates(null_where(numbers, ~valid), self.birth_date, state)
        note = ", ".join(notes)
        return AuditLine.comparing(self.name, self.column, before, after, state.kept, note)

    def _repairs(self, numbers: pa.Array, state: CleaningState) -> list[pa.Array]:
        padded = substitute(numbers, (r"^(\d{12})$", r"0\1"))
        if self.birth_date is None:
            return [padded]
        born = state.read(self.birth_date, DATE).rows().cast(pa.string())
        start = substitute(born, (r"^\d(\d{3})-(\d\d)-(\d\d)$", r"\3\2\1"))
        return [padded, pc.binary_join_element_wise(start, pc.utf8_slice_codeunits(numbers, 7), "")]

    def _use_dates(self, numbers: pa.Array, birth_date: str, state: CleaningState) -> list[str]:
        # The year has three digits: 984 is 1984, and 004 is 2004.
        days = substitute(
            numbers, (r"^(\d{4})([89]\d\d)\d{6}$", r"\11\2"), (r"^(\d{4})(\d{3})\d{6}$", r"\12\2")
        )
        encoded = read_dates(days, ["%d%m%Y"])
        text, dates = state.read(birth_date), state.read(birth_date, DATE)
        contradicts = pc.not_equal(encoded.text, text.rows())
        missing = text.is_null()
        state.write(self.column, "contradicts", Coded.of(contradicts))
        state.write(birth_date, CLEAN, filled_from(text, encoded.text))
        state.write(birth_date, DATE, filled_from(dates, null_where(encoded.date, ~missing)))
        filled = missing & to_mask(encoded.date.is_valid())
        return [
            f"{(filled & state.kept).sum():,} filled in {birth_date}",
            f"{(to_mask(contradicts) & state.kept).sum():,} at odds with it",
        ]


def _is_valid(numbers: pa.Array) -> Mask:
    return to_mask(passes_scheme(null_where(numbers, ~matches(numbers, r"^\d{13}$")), "jmbg"))

"""Values that are matched character by character: identifiers, phone numbers and emails."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import Counts, Mask, matches, to_mask
from matchweight.cleaning.contacts import NormaliseEmail, NormalisePhone
from matchweight.cleaning.jmbg import CheckJmbg
from matchweight.cleaning.missing import FILLERS
from matchweight.cleaning.numbers import ROUNDED_CODE
from matchweight.cleaning.rule import CleaningRule
from matchweight.cleaning.text import NormaliseText, compact
from matchweight.cleaning.validation import ValidateEmail, ValidateIdentifier, passes_scheme
from matchweight.kinds.clues import Clues, Sample
from matchweight.kinds.kind import (
    ColumnProfile,
    Distinct,
    Field,
    Hint,
    Kind,
    Parsed,
    Profile,
    Wishes,
    sign,
)
from matchweight.kinds.placeholders import is_filler_code
from matchweight.kinds.text import BagOfWords
from matchweight.model.levels import Level

# What a code must look like before its check digit is worth trying.
_SCHEME_SHAPES = {"jmbg": r"^\d{12,13}$", "nhs": r"^\d{10}$", "iban": r"^[a-z]{2}\d\d\w{11,30}$"}


class Code(Kind):
    description, default_weights = "code", (12, -4)
    may_be_joined = True

    def fillers(self, values: pa.Array, counts: Counts) -> Mask:
        return is_filler_code(values, counts)

    def rules(self, column: ColumnProfile, wishes: Wishes) -> Iterator[CleaningRule]:
        yield NormaliseText(column.name, "remove")

    def levels(self, field: Field) -> Iterator[Level]:
        yield from (field.same(), field.typos(1, rare=True))
        if field.column.lengths.mean > 4.5:
            yield field.typos(2)

    def keys(self, field: Field) -> Iterator[tuple[str, float]]:
        half = max(round(field.column.lengths.mean / 2), 2)
        yield from (*super().keys(field), (f"left($x, {half})", 0.35), (f"right($x, {half})", 0.35))


class Identifier(Code, name="identifier"):
    hint = Hint(40, "id|code|ref|account|ssn|jmbg|iban|nhs")
    is_vague = may_number_rows = True

    @sign(100)
    def is_headed_so_though_like_dates(self, clues: Clues) -> bool:
        return clues.hint is self and clues.is_integers and clues.is_dates

    @sign(130)
    def has_check_digits_or_was_rounded(self, clues: Clues) -> bool:
        return clues.has_digits and (
            _scheme_of(clues.sample) is not None or clues.sample.share_matching(ROUNDED_CODE) > 0.5
        )

    @sign(142)
    def is_headed_so(self, clues: Clues) -> bool:
        return clues.hint is self and clues.is_short_code

    @sign(154)
    def is_unlike_quantities(self, clues: Clues) -> bool:
        sample = clues.sample
        return clues.is_integers and (
            clues.is_fixed_length
            or clues.mean_digits > 8
            or sample.share_matching(r"^0\d") > 0.01
            or (sample.distinct == sample.rows >= 100 and clues.share_of_usual_length > 0.45)
        )

    @sign(170)
    def is_spaced_in_threes(self, clues: Clues) -> bool:
        return clues.is_numbers and clues.sample.share_matching(r"^\d{3}( \d{3}){2,}$") > 0.9

    @sign(180)
    def is_social_security_or_internet_address(self, clues: Clues) -> bool:
        return clues.sample.share_matching(r"^\d{3}-\d\d-\d{4}$|^\d+(\.\d+){3}$") > 0.6

    @sign(183)
    def is_one_varied_token(self, clues: Clues) -> bool:
        is_one_token = (
            clues.has_digits and clues.sample.share_matching(r"^[a-z\d][-/\w]{4,}$") > 0.9
        )
        return is_one_token and not clues.has_few_values

    def parse(self, column: Distinct) -> Parsed:
        return super().parse(column)._replace(scheme=_scheme_of(column.sample))

    def checks(self, column: ColumnProfile, table: Profile) -> Iterator[CleaningRule]:
        if column.scheme == "jmbg":
            births = [each.name for each in table if each.is_birth_date]
            # With two of either, whose date is whose would be a guess.
            is_clear = len(births) == sum(each.scheme == "jmbg" for each in table) == 1
            yield CheckJmbg(column.name, births[0] if is_clear else None)
        elif column.scheme:
            yield ValidateIdentifier(column.name, column.scheme)

    def why_useless(self, values: pa.ChunkedArray) -> str | None:
        is_unique = pc.count_distinct(values).as_py() == len(values)
        return "no two rows share a value" if is_unique else None


class Phone(Code, name="phone"):
    hint = Hint(20, "(tele)?phone|tel|telefon|mobile|fax")

    @sign(140)
    def is_headed_so(self, clues: Clues) -> bool:
        return clues.hint is self and clues.is_short_code

    @sign(151)
    def has_trunk_prefix(self, clues: Clues) -> bool:
        return clues.is_integers and clues.sample.share_matching(r"^0\d{8,10}$") > 0.8

    @sign(160)
    def has_country_code(self, clues: Clues) -> bool:
        return clues.has_digits and clues.sample.share_matching(r"^\+\d{8,15}$") > 0.3

    @sign(181)
    def is_punctuated_so(self, clues: Clues) -> bool:
        shape = r"^[+(]*(?:\d[-/.() ]*){9,15}(?:(?:x|ext\.?) ?\d+)?$"
        return clues.sample.share_matching(shape) > 0.7

    def rules(self, column: ColumnProfile, wishes: Wishes) -> Iterator[CleaningRule]:
        yield NormalisePhone(column.name)

    def levels(self, field: Field) -> Iterator[Level]:
        same, one_typo, *looser = super().levels(field)
        yield from (same, one_typo)
        if field.column.lengths.mean > 7:
            yield field.level("Same last 7 digits", "right($l, 7) = right($r, 7)")
        yield from looser


class Email(BagOfWords, name="email"):
    hint = Hint(10, "e ?mail")
    description, default_weights = "email", (14, -3)
    may_be_joined = True

    @sign(10)
    def has_at_signs(self, clues: Clues) -> bool:
        return (
            clues.sample.share_matching(r"\S@\S+\.|\S@\S+$") > 0.6 and clues.sample.mean_words < 8
        )

    def fillers(self, values: pa.Array, counts: Counts) -> Mask:
        return matches(values, FILLERS["email"])

    def rules(self, column: ColumnProfile, wishes: Wishes) -> Iterator[CleaningRule]:
        yield NormaliseEmail(column.name)

    def checks(self, column: ColumnProfile, table: Profile) -> Iterator[CleaningRule]:
        yield ValidateEmail(column.name)

    def compared_as(self, column: ColumnProfile) -> Kind:
        as_words = super().compared_as(column)
        return as_words if as_words is Kind.CATEGORY or column.mostly(r"\S \S+ \S") else self

    def levels(self, field: Field) -> Iterator[Level]:
        user = replace(field, value=field.value.regex_extract("^[^@]+"))
        yield from (field.same(), field.typos(1), field.typos(2))
        yield user.level("Same username", "$l = $r", rare=True)
        yield user.level("Username with one typo", "damerau_levenshtein($l, $r) <= 1")
        yield field.typos(4)
        yield user.level("Similar username", "jaro_winkler_similarity($l, $r) >= 0.88")

    def keys(self, field: Field) -> Iterator[tuple[str, float]]:
        yield from (*super().keys(field), ("split_part($x, '@', 1)", 0.3), ("left($x, 5)", 0.55))


def _scheme_of(sample: Sample) -> str | None:
    """The check-digit scheme that most values pass; one in ten or so would by chance."""
    codes = compact(sample.values)
    for scheme, shape in _SCHEME_SHAPES.items():
        has_shape = sample.share(matches(codes, shape)) > 0.7
        if has_shape and sample.share(to_mask(passes_scheme(codes, scheme))) >= 0.5:
            return scheme
    return None

"""Where something is: addresses, towns, postcodes and coordinates."""

import re
from collections.abc import Iterator
from dataclasses import replace

from matchweight import comparison_level_library as cll
from matchweight.cleaning.arrays import matches
from matchweight.cleaning.contacts import (
    LETTERED_POSTCODE,
    STREET_WORD,
    NormalisePostcode,
    SplitAddress,
)
from matchweight.cleaning.rule import CleaningRule
from matchweight.cleaning.text import NormaliseText
from matchweight.kinds.clues import Clues
from matchweight.kinds.codes import Code
from matchweight.kinds.kind import (
    BAND_SHIFTS,
    ColumnProfile,
    Field,
    Hint,
    Kind,
    Trait,
    Wishes,
    sign,
)
from matchweight.kinds.names import ProperNoun
from matchweight.kinds.text import BagOfWords
from matchweight.model.column_expression import ColumnExpression
from matchweight.model.expressions import fill
from matchweight.model.levels import Level

_PLACE_WORD = (
    r"(?:ton|ham|ford|pool|bury|ville|burgh?|borough|field|chester|mouth|bridge|wood|grad|ovo|vac)$"
    r"|\b(?:north|south|east|west|new|san|los|upon|park|hills?|heights|beach|bay|city|port)\b"
)


class Address(BagOfWords, name="address"):
    hint = Hint(60, "addr(ess)?|street|adresa|adresse|ulica")
    trait = Trait.HOME

    @sign(210)
    def has_streets(self, clues: Clues) -> bool:
        sample = clues.sample
        on_a_street = sample.share(matches(sample.words, STREET_WORD))
        numbered = sample.share_matching(r"^\d+[a-z]?,? [a-z]|^[a-z][a-z .]+ \d{1,3}[a-z]?,")
        is_like = on_a_street > 0.5 or (numbered > 0.7 and not clues.has_few_values)
        return is_like and sample.mean_words < 12

    @sign(221)
    def is_headed_so(self, clues: Clues) -> bool:
        return clues.hint is self

    def rules(self, column: ColumnProfile, wishes: Wishes) -> Iterator[CleaningRule]:
        if not wishes.for_linkage:
            yield SplitAddress(column.name)
        yield NormaliseText(column.name)


class Place(ProperNoun, name="place"):
    hint = Hint(70, "city|town|suburb|place|county|grad|mesto|ville")
    trait = Trait.HOME

    @sign(310)
    def is_headed_so(self, clues: Clues) -> bool:
        return clues.is_names and clues.hint is self and clues.forenames < 0.5

    @sign(380)
    def has_place_words(self, clues: Clues) -> bool:
        return clues.is_names and clues.sample.share(matches(clues.names, _PLACE_WORD)) > 0.25


class Postcode(Code, name="postcode"):
    hint = Hint(30, "post(al)? ?code|zip( ?code)?|plz|postanski broj")
    trait, may_number_rows = Trait.HOME, True

    @sign(110)
    def has_letters(self, clues: Clues) -> bool:
        shape = rf"^(?:{LETTERED_POSTCODE}|[a-z]{{1,2}}\d{{1,3}} ?\d[a-z]{{2}})$"
        return clues.has_digits and clues.sample.share_matching(shape) > 0.6

    @sign(141)
    def is_headed_so(self, clues: Clues) -> bool:
        return clues.hint is self and clues.is_short_code

    @sign(153)
    def is_short_and_shared(self, clues: Clues) -> bool:
        is_shared = clues.sample.distinct < 0.7 * clues.sample.rows
        return clues.is_fixed_length and clues.mean_digits < 5.5 and is_shared

    @sign(182)
    def has_hyphens(self, clues: Clues) -> bool:
        return clues.sample.share_matching(r"^\d{5}(-\d{4})?$|^\d\d-\d{3}$") > 0.9

    def rules(self, column: ColumnProfile, wishes: Wishes) -> Iterator[CleaningRule]:
        if wishes.for_linkage:
            yield from super().rules(column, wishes)
        else:
            yield NormalisePostcode(column.name)

    def levels(self, field: Field) -> Iterator[Level]:
        yield from super().levels(field)
        if field.column.lengths.mean > 5.5:
            yield field.level("Same district", "left($l, -3) = left($r, -3)")
            yield field.level("Same area", "left($l, 2) = left($r, 2)")


class Coordinates(Kind, name="coordinates"):
    """Latitude and longitude, in one column or in two side by side."""

    trait = Trait.HOME
    description, default_weights = "point", (12, -4)
    exact_share, is_searched = 0.3, False

    @sign(120)
    def is_two_decimals(self, clues: Clues) -> bool:
        return clues.sample.share_matching(r"^\(?-?\d+\.\d{2,}[,; ]+-?\d+\.\d{2,}\)?$") > 0.8

    def rules(self, column: ColumnProfile, wishes: Wishes) -> Iterator[CleaningRule]:
        yield NormaliseText(column.name, "keep")

    def regrouped(self, fields: list[Field]) -> list[Field]:
        joined: list[Field] = []
        for field in fields:
            last = joined[-1] if joined else None
            if field.column.kind is self:
                lat, long = (_number_at(field, at) for at in (r"(-?[\d.]+)", r"(-?[\d.]+)\)?$"))
                joined.append(replace(field, value=lat, other=long))
            elif last and last.kind is not self and _is_degrees(last) and _is_degrees(field):
                backwards = not _is_degrees(last, 90) or bool(re.search("lon|lng", last.name, re.I))
                north, east = (field, last) if backwards else (last, field)
                name = f"{last.name} {field.name}"
                joined[-1] = replace(north, name=name, kind=self, other=east.value)
            else:
                joined.append(field)
        return joined

    def missing(self, field: Field) -> Level:
        assert field.other
        return cll.Or(super().missing(field), cll.NullLevel(field.other))

    def levels(self, field: Field) -> Iterator[Level]:
        assert field.other
        for km in (0.01, 0.05, 0.2, 1, 5, 25):
            yield cll.DistanceInKMLevel(field.value, field.other, km)

    def keys(self, field: Field) -> Iterator[tuple[str, float]]:
        for shift in BAND_SHIFTS:
            yield f"floor($x * 100 + {shift}) * 100000 + floor($other * 100 + {shift})", 0.8


def _number_at(field: Field, pattern: str) -> ColumnExpression:
    text = field.value.regex_extract(pattern, 1).tree
    return ColumnExpression.of(fill("try_cast($x as double)", x=text))


def _is_degrees(field: Field, most: int = 180) -> bool:
    column = field.column
    return (
        column.kind is Kind.NUMBER
        and column.mostly(r"[.,]\d{3}", 0.7)
        and all(abs(float(end or 0)) <= most for end in (column.min, column.max))
        and not 0 <= float(column.min or 0) <= float(column.max or 0) <= 1
    )

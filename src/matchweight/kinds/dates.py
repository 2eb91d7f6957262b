"""Dates, and birth dates among them."""

import re
from collections.abc import Iterator
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import Counts, Mask, null_where, to_mask
from matchweight.cleaning.date_formats import (
    DateEvidence,
    examine_dates,
    looks_like_date,
    looks_like_day_number,
)
from matchweight.cleaning.dates import ISO, LONG_SERIAL, ParseDates, layout_of
from matchweight.cleaning.rule import CleaningRule
from matchweight.errors import MatchweightError, warn
from matchweight.kinds.clues import Clues, Sample, header_words
from matchweight.kinds.kind import (
    BAND_SHIFTS,
    ColumnProfile,
    Distinct,
    Field,
    Finding,
    Kind,
    Parsed,
    Topic,
    Wishes,
    sign,
)
from matchweight.kinds.placeholders import SPIKE, is_blank_date
from matchweight.model.levels import Level

BIRTH_HEADER = r"\bd ?o ?b\b|birth|born|rodj|naissance|geburt|nacimiento"
_DATE_HEADER = r"\b(?:(?:birth)?date|birthday|dob|datum|born)\b"
_DAY = 86400

# Where databases and spreadsheets start and end their calendars.
_CALENDAR_EDGES = [
    date(1, 1, 1),
    date(1753, 1, 1),
    date(1800, 1, 1),
    date(1899, 12, 30),
    date(1899, 12, 31),
    date(1900, 1, 1),
    date(2099, 12, 31),
    date(2999, 12, 31),
    date(9999, 1, 1),
    date(9999, 9, 9),
    date(9999, 12, 31),
]
# Defaults on which real people were also born.
_LIVED_DEFAULTS = [
    date(1901, 1, 1),
    date(1904, 1, 1),
    date(1911, 11, 11),
    date(1970, 1, 1),
    date(2000, 1, 1),
]
_NEARBY_DAYS = 5 * 366


class Date(Kind, name="date"):
    """As compared: the date of an event, which two records may give some days apart."""

    has_notation = True
    description, default_weights, exact_share = "date", (5, -3), 0.3

    @sign(20)
    def has_day_numbers(self, clues: Clues) -> bool:
        """Five digits could be any code, so it takes a header or other dates to make them dates."""
        sample = clues.sample
        if clues.hint or not (numbers := sample.share(looks_like_day_number(sample.values))):
            return False
        dates = sample.share(looks_like_date(sample.values))
        is_headed_so = re.search(_DATE_HEADER, clues.header) is not None
        return dates + numbers > 0.7 and (dates > 0.2 or is_headed_so)

    @sign(101)
    def has_dates(self, clues: Clues) -> bool:
        return clues.is_dates

    def fillers(self, values: pa.Array, counts: Counts) -> Mask:
        return is_blank_date(values)

    def parse(self, column: Distinct) -> Parsed:
        missing = column.missing
        evidence, dates = examine_dates(null_where(column.values, missing), column.counts)
        if (defaults := _default_dates(dates, column.counts)).any():
            # Again without them, since a default may be written unlike the real dates.
            return self.parse(column._replace(missing=missing | defaults))
        dates, half = dates.cast(pa.string()), (~missing).sum() / 2
        if not column.is_kind_given and len(dates) - dates.null_count < half:
            # Each value may be a date, but no formats read them together.
            return Parsed(Kind.FREE_TEXT, column.values, missing)
        is_past = to_mask(pc.less_equal(dates, date.today().isoformat())).sum() >= half
        is_headed_so = re.search(BIRTH_HEADER, header_words(column.name)) is not None
        is_birth_date = bool(is_past) and (is_headed_so or evidence.like_birth_dates)
        return Parsed(self, dates, missing, dates=evidence, is_birth_date=is_birth_date)

    def findings(self, column: ColumnProfile, sample: Sample) -> Iterator[Finding]:
        yield from super().findings(column, sample)
        assert column.dates
        formats = column.dates.formats
        if formats == (LONG_SERIAL,):
            message = (
                "Numbers are read as a spreadsheet's dates, so that 30753 is 12 March 1984. "
                f"If they are not, set --kind '{column.name}=number'."
            )
            yield Finding(Topic.SERIAL_DATES, message)
        if column.dates.other_formats:
            yield Finding(Topic.AMBIGUOUS_DATES, _ambiguity(column.name, column.dates))
        elif any("%y" in each for each in formats):
            message = f"Years have two digits, read as {', '.join(formats)}."
            yield Finding(Topic.TWO_DIGIT_YEARS, message)
        if len(set(map(layout_of, formats))) > 1:
            message = f"Date formats are mixed: {', '.join(formats)}."
            yield Finding(Topic.MIXED_DATE_FORMATS, message)

    def rules(self, column: ColumnProfile, wishes: Wishes) -> Iterator[CleaningRule]:
        found = column.dates or DateEvidence((), (), False, False)
        formats, other_formats = found.formats, found.other_formats
        if chosen := wishes.date_formats:
            # The user's formats go first; those that the values prove still read the rest.
            unproved = [a for a, b in zip(formats, other_formats, strict=False) if a != b]
            taken = set(map(layout_of, [*chosen, *unproved]))
            formats = (*chosen, *(each for each in formats if layout_of(each) not in taken))
            other_formats = ()
        elif other_formats and not wishes.for_linkage:
            raise MatchweightError(_ambiguity(column.name, found))
        elif other_formats:
            warn(f"{_ambiguity(column.name, found)} Until then, both readings are compared.")
        yield ParseDates(
            column.name,
            formats or (ISO,),
            birth=column.is_birth_date,
            other_formats=other_formats,
            keep_time=found.has_times,
        )

    def is_personal(self, column: ColumnProfile) -> bool:
        return self.compared_as(column) is Kind.BIRTH_DATE

    def compared_as(self, column: ColumnProfile) -> Kind:
        years = [int(str(end)[:4]) for end in (column.min, column.max) if end]
        spans_a_generation = not years or years[-1] - years[0] > 30
        return Kind.BIRTH_DATE if column.is_birth_date or spans_a_generation else self

    def levels(self, field: Field) -> Iterator[Level]:
        yield from (*_same_day(field), _within(field, 1, "a day"))
        yield from (_within(field, days, f"{days} days") for days in (2, 4, 7, 14, 31))
        yield from (field.typos(1), _within(field, 366, "a year"))

    def keys(self, field: Field) -> Iterator[tuple[str, float]]:
        yield from super().keys(field)
        for days, recall in (14, 0.6), (56, 0.85):
            for shift in BAND_SHIFTS:
                yield f"floor(epoch($date) / {days * _DAY} + {shift})", recall


class BirthDate(Date, name="birth_date"):
    """It is copied and not measured, so its errors are wrong digits."""

    is_only_compared = True
    description, default_weights, exact_share = "birth date", (12, -6), 0.7

    def levels(self, field: Field) -> Iterator[Level]:
        yield from _same_day(field)
        yield field.level("One digit wrong", "levenshtein($l, $r) <= 1", rare=True)
        yield field.level("Two digits swapped", "damerau_levenshtein($l, $r) <= 1", rare=True)
        turned = "left($r, 5) || right($r, 2) || substring($r, 5, 3)"
        yield from (field.level("Day and month swapped", f"$l = {turned}"), field.typos(2))
        for days, label in (31, "a month"), (400, "13 months"), (3653, "10 years"):
            yield _within(field, days, label)

    def keys(self, field: Field) -> Iterator[tuple[str, float]]:
        yield from (("$x", 0), ("left($x, 4)", 0.5), ("right($x, 5)", 0.4))


def _same_day(field: Field) -> Iterator[Level]:
    if "time" in field.parts:
        yield field.level("Same time", "$l = $r and $time_l = $time_r")
    yield field.same()
    if "other" in field.parts:
        either = "$other_l = $other_r or $l = $other_r or $r = $other_l"
        yield field.level("Same under another reading", either)


def _within(field: Field, days: int, label: str) -> Level:
    readings = [part for part in ("date", "other_date") if part in field.parts]
    gaps = (f"abs(epoch(${part}_l) - epoch(${part}_r)) <= {days * _DAY}" for part in readings)
    return field.level(f"Within {label}", " or ".join(gaps))


def _ambiguity(name: str, dates: DateEvidence) -> str:
    rivals = zip(dates.formats, dates.other_formats, strict=True)
    day_first, month_first = next(pair for pair in rivals if pair[0] != pair[1])
    return (
        f"Day and month cannot be told apart in {name!r}. Choose with "
        f"--date-format '{name}={day_first}' or '{name}={month_first}' (date_formats in Python)."
    )


def _default_dates(dates: pa.Array, counts: Counts) -> Mask:
    """Well-known default dates that tower over their neighbours.

    Where only the year is known, every 1 January is common, and so 1900-01-01 is no default.
    """
    real = to_mask(dates.is_valid())
    days = np.asarray(dates.fill_null(date.min))
    known = np.array([*_CALENDAR_EDGES, *_LIVED_DEFAULTS], "datetime64[D]")
    suspects = real & np.isin(days, known)
    found = np.zeros(len(dates), bool)
    for day in np.unique(days[suspects]):
        nearby = real & ~suspects & (np.abs((days - day).astype(int)) < _NEARBY_DAYS)
        usual = counts[nearby].max(initial=int(day.item() in _LIVED_DEFAULTS))
        same = real & (days == day)
        if counts[same].sum() > SPIKE * usual:
            found |= same
    return found

"""Dates read by explicit formats."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import Counts, extract, matches, null_where, substitute, to_mask
from matchweight.cleaning.rule import CLEAN, Parts, ValueRule
from matchweight.cleaning.text import fold_text
from matchweight.errors import MatchweightError

ISO = "%Y-%m-%d"
SERIAL = "excel"  # Days since 30 December 1899, as a spreadsheet counts them.
LONG_SERIAL = "excel5"  # Those of five digits, from 1927 on. A shorter number may be a year.
DATE = "date"

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_NAME = rf"(?P<name>{'|'.join(MONTHS)})[a-z]*\.?"
_TIME = (
    r"(?:,? |t)(?P<time>\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)?$"
)


class Dates(NamedTuple):
    text: pa.Array  # Year-month-day wherever a format fits, even if there is no such day.
    date: pa.Array  # Null unless there is.


@cache
def pattern_of(date_format: str) -> str:
    """A format as a regular expression over folded text. A time of day in it is ignored."""
    if date_format == SERIAL:
        return r"^(?P<serial>\d{1,5})(?:[.,]\d+)?$"
    if date_format == LONG_SERIAL:
        return r"^(?P<serial>[1-5]\d{4})(?:[.,]\d+)?$"
    day_part = re.sub(r"[ T,]*%[HI].*", "", date_format).rstrip(".")
    pieces = re.findall(r"%.?|[^%]", day_part)
    digits = r"\d\d" if re.search(r"%[dmyY]%[dmyY]", day_part) else r"\d\d?"
    groups = {
        "%d": rf"(?P<day>{digits})(?:st|nd|rd|th)?",
        "%m": rf"(?P<month>{digits})",
        "%b": _MONTH_NAME,
        "%B": _MONTH_NAME,
        "%Y": r"(?P<year>\d{4})",
        "%y": r"(?P<short_year>\d\d)",
        " ": "[ ,]+",
        ",": ",?",
        ".": r"\. ?",
    }
    used = "".join(sorted(piece[1:].lower() for piece in pieces if piece[0] == "%"))
    if used not in ("dmy", "bdy") or "%D" in pieces or "%M" in pieces:
        raise MatchweightError(
            f"The date format {date_format!r} needs one each of %d, %m (or %b) and %Y (or %y), "
            "as in %d/%m/%Y."
        )
    return "^" + "".join(groups.get(piece, re.escape(piece.lower())) for piece in pieces) + r"\.?$"


def without_time(values: pa.Array) -> pa.Array:
    return substitute(fold_text(values), (_TIME, ""))


def time_of(values: pa.Array) -> pa.Array:
    """The time of day as written, in the form HH:MM:SS."""
    found = extract(fold_text(values), _TIME)
    clock = substitute(found["time"], (r"^(\d+:\d+)$", r"\1:00"))
    twelve_hour = pc.binary_join_element_wise(clock, found["half"], " ")
    times = pc.coalesce(
        pc.strptime(twelve_hour, "%I:%M:%S %p", "s", error_is_null=True),
        pc.strptime(clock, "%H:%M:%S", "s", error_is_null=True),
    )
    return times.cast(pa.time32("s")).cast(pa.string())


def read_dates(days: pa.Array, formats: Sequence[str], pivot: str | None = None) -> Dates:
    """Read `without_time` values by the first format that gives a real date, else that fits."""
    text, dates = pa.nulls(len(days), pa.string()), pa.nulls(len(days), pa.date32())
    for date_format in formats:
        pattern = pattern_of(date_format)
        if not matches(days, pattern).any():
            continue
        reading = _reorder(extract(days, pattern), pivot or date.today().isoformat())
        real = _real_dates(reading)
        is_better = pc.and_(dates.is_null(), real.is_valid())
        text = pc.if_else(is_better, reading, pc.coalesce(text, reading))
        dates = pc.coalesce(dates, real)
    return Dates(text, dates)


def _reorder(found: dict[str, pa.Array], pivot: str) -> pa.Array:
    if "serial" in found:
        since_1970 = pc.subtract(found["serial"].cast(pa.int32()), 25_569).cast(pa.int32())
        return since_1970.cast(pa.date32()).cast(pa.string())
    if "name" in found:
        found["month"] = pc.add(pc.index_in(found["name"], pa.array(MONTHS)), 1).cast(pa.string())
    month, day = (pc.utf8_lpad(found[part], 2, "0") for part in ("month", "day"))
    year = found["year"] if "year" in found else found["short_year"]
    text = pc.binary_join_element_wise(year, month, day, "-")
    if "year" in found:
        return text
    century = pc.if_else(pc.greater(text, pivot[2:]), f"{int(pivot[:2]) - 1:02}", pivot[:2])
    return pc.binary_join_element_wise(century, text, "")


def _real_dates(text: pa.Array) -> pa.Array:
    # By arithmetic, since strptime differs between platforms on 30 February and early years.
    number = np.asarray(pc.replace_substring(text, "-", "").cast(pa.int64()).fill_null(0))
    year, month, day = number // 10_000, number // 100 % 100, number % 100
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    real = (year > 0) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return pa.array(days, pa.date32(), mask=~real)


def layout_of(date_format: str) -> str:
    """The same for two formats that differ only in which number is which."""
    return re.sub("%[my]", "%d", date_format)


def is_iso_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


@dataclass(frozen=True)
class ParseDates(ValueRule):
    """Read dates by `formats`, tried in order, into ISO text and a `date` part.

    A mistyped date keeps its text, in ISO order where a format fits, and has no `date`.
    Two-digit years fall in the hundred years that end on `pivot`. A `birth` date cannot be in
    the future. `other_formats` give a second reading, as `other` and `other_date`.
    """

    formats: tuple[str, ...] = (ISO,)
    pivot: str | None = None
    birth: bool = False
    other_formats: tuple[str, ...] = ()
    keep_time: bool = False

    def check(self) -> None:
        patterns = [pattern_of(each) for each in (*self.formats, *self.other_formats)]
        if self.pivot is None and any("short_year" in pattern for pattern in patterns):
            # Fixed now, so that the saved recipe reads a year the same way ever after.
            today = date.today()
            pivot = today if self.birth else date(today.year + 20, 12, 31)
            object.__setattr__(self, "pivot", pivot.isoformat())
        if self.pivot is not None and not is_iso_date(self.pivot):
            raise self.error(f"the pivot must be a date such as 2030-12-31, not {self.pivot!r}.")

    def parts(self) -> tuple[str, ...]:
        other = ("other", "other_date") if self.other_formats else ()
        return (CLEAN, DATE, *other, *(("time",) if self.keep_time else ()))

    def convert(self, values: pa.Array) -> Parts:
        days = without_time(values)
        parts = dict(zip((CLEAN, DATE), self._read(days, self.formats), strict=True))
        if self.other_formats:
            parts["other"], parts["other_date"] = self._read(days, self.other_formats)
        if self.keep_time:
            parts["time"] = time_of(values)
        return parts

    def _read(self, days: pa.Array, formats: tuple[str, ...]) -> Dates:
        # ISO has only one meaning, so it is read whatever the formats.
        text, dates = read_dates(days, list(dict.fromkeys([*formats, ISO])), self.pivot)
        if self.birth:
            dates = null_where(dates, to_mask(pc.greater(dates, date.today())))
        return Dates(pc.coalesce(text, days), dates)

    def remark(self, values: pa.Array, parts: Parts, counts: Counts) -> str:
        is_given = to_mask(parts[CLEAN].is_valid())
        is_unread = is_given & to_mask(parts[DATE].is_null())
        given, failed = counts[is_given].sum(), counts[is_unread].sum()
        # Distinct values too, since one bad value in many rows does not make the format wrong.
        if failed > given / 2 and is_unread.sum() > is_given.sum() / 2:
            raise self.error(
                f"{failed:,} of {given:,} values are not dates in the form "
                f"{' or '.join(self.formats)}. Give the right one with --date-format, or edit "
                "a saved model or recipe."
            )
        notes = [f"{failed:,} not possible dates, kept as text"] if failed else []
        if self.other_formats:
            notes.append("day and month cannot be told apart, so both readings are kept")
        return "; ".join(notes)

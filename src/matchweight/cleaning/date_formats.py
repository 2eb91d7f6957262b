"""Which date formats a column's values prove."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import Counts, Mask, matches, to_mask
from matchweight.cleaning.dates import LONG_SERIAL, pattern_of, read_dates, time_of, without_time

_UNSEPARATED = ("%d%m%Y", "%m%d%Y", "%Y%m%d")
# Each layout lists its rival readings, day first where that is one.
_LAYOUTS = (
    *((f"%Y{mark}%m{mark}%d",) for mark in "-/. "),
    *((f"%d{mark}%m{mark}%Y", f"%m{mark}%d{mark}%Y") for mark in "/.- "),
    *((f"%d{mark}%m{mark}%y", f"%m{mark}%d{mark}%y", f"%y{mark}%m{mark}%d") for mark in "/.-"),
    _UNSEPARATED,
    *((f"%d{mark}%b{mark}{year}",) for mark in " -/" for year in ("%Y", "%y")),
    ("%b %d %Y",),
    ("%d%b%Y",),
)
# Typos make a few values fit only the wrong reading, so a few prove nothing.
TYPO_SHARE = 0.03
_DAYS_IN_A_GENERATION = 25 * 365
_DAYS_OF_SLACK = 5 * 365


@dataclass(frozen=True)
class DateEvidence:
    """Where day and month cannot be told apart, `other_formats` is the month-first reading."""

    formats: tuple[str, ...]
    other_formats: tuple[str, ...]
    has_times: bool
    like_birth_dates: bool


def examine_dates(values: pa.Array, counts: Counts) -> tuple[DateEvidence, pa.Array]:
    """The evidence, and the date of each value under the first reading."""
    days = without_time(values)
    formats, other_formats = _find_formats(pc.unique(days).drop_null())
    dates = read_dates(days, formats).date
    if _are_day_numbers(numbered := read_dates(days, [LONG_SERIAL]).date, dates):
        formats, other_formats = (*formats, LONG_SERIAL), (*other_formats, LONG_SERIAL)
        dates = pc.coalesce(dates, numbered)
    has_times = bool(pc.any(pc.not_equal(time_of(values), "00:00:00")).as_py())
    other_formats = other_formats if other_formats != formats else ()
    return DateEvidence(formats, other_formats, has_times, _like_birth_dates(dates, counts)), dates


def looks_like_date(values: pa.Array) -> Mask:
    """True where some format gives a date. Eight bare digits must also give a likely year."""
    days = without_time(values)
    shaped = matches(days, "|".join(pattern_of(layout[0]) for layout in _LAYOUTS))
    if not shaped.any():
        return shaped
    dates = read_dates(days, [each for layout in _LAYOUTS for each in layout]).date
    unlikely = matches(days, r"^\d{8}$") & ~matches(days, r"^(\d{4})?(1[7-9]|20)\d\d(\d{4})?$")
    return to_mask(dates.is_valid()) & ~unlikely


def looks_like_day_number(values: pa.Array) -> Mask:
    """True for what a spreadsheet shows of a date that has lost its format."""
    return matches(values, pattern_of(LONG_SERIAL))


def _are_day_numbers(numbered: pa.Array, written: pa.Array) -> bool:
    """Nearly all of them fall among the dates that are written out, if there are more than few."""
    numbers, others = (
        np.asarray(each.drop_null()).astype(np.int64) for each in (numbered, written)
    )
    if len(others) <= TYPO_SHARE * len(numbers):
        return len(numbers) > 0
    among = (numbers >= others.min() - _DAYS_OF_SLACK) & (numbers <= others.max() + _DAYS_OF_SLACK)
    return bool(among.sum() > 0.8 * len(numbers))


def _find_formats(days: pa.Array) -> tuple[tuple[str, ...], tuple[str, ...]]:
    first: list[str] = []
    second: list[str] = []
    for layout in _LAYOUTS:
        fits = matches(days, pattern_of(layout[0]))
        if fits.any():
            readings = _possible_readings(days.filter(fits), layout)
            first += readings
            second += reversed(readings)
            days = days.filter(~fits)
    return tuple(first), tuple(second)


def _possible_readings(days: pa.Array, layout: tuple[str, ...]) -> list[str]:
    """The one reading that the values prove, or both of day first and month first."""
    real = [_is_likely_date(days, each) for each in layout]
    best = int(np.argmax([mask.sum() for mask in real]))
    if not real[best].any():
        return []
    if len(layout) == 1 or best == 2:
        return [layout[best]]
    in_favour, against = (real[best] & ~real[1 - best]).sum(), (real[1 - best] & ~real[best]).sum()
    is_proved = in_favour > TYPO_SHARE * len(days) and against <= TYPO_SHARE * in_favour
    return [layout[best]] if is_proved else list(layout[:2])


def _is_likely_date(days: pa.Array, date_format: str) -> Mask:
    dates = read_dates(days, [date_format]).date
    # 19120304 also reads as 19 December 304.
    earliest = date(1300, 1, 1) if date_format in _UNSEPARATED else date.min
    return to_mask(pc.greater_equal(dates, earliest))


def _like_birth_dates(dates: pa.Array, counts: Counts) -> bool:
    """Nearly all in the past, and spread over more than a generation."""
    real = to_mask(dates.is_valid())
    if not real.any():
        return False
    days = np.asarray(dates.drop_null())
    early, late, latest = np.quantile(
        days.astype(np.int64), [0.1, 0.9, 0.98], weights=counts[real], method="inverted_cdf"
    )
    today = (date.today() - date(1970, 1, 1)).days
    return bool(late - early > _DAYS_IN_A_GENERATION and latest <= today)

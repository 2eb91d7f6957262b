"""Find the values that stand for "no value". Being common is never enough."""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.clean.arrays import Counts, Mask, is_among, matches, to_mask
from matchweight.clean.kinds import Kind
from matchweight.clean.missing import FILLERS
from matchweight.clean.sample import Sample

# Words for "no value" that may also be a name, a code or an answer.
_WORDS = r"(?i)^\s*(?:null|na|n\.a\.?|nan|none|nil|missing|undefined|tb[acd]|unk|x{3,}|test)\s*$"
_CODES = (Kind.IDENTIFIER, Kind.PHONE, Kind.POSTCODE)
_ZEROS = r"^[-0 /.()+:]*0$"
_RUNS = (
    "|".join(rf"(?:{digit}[- ]?){{4,}}" for digit in "123456789") + "|0?12345(?:6(?:7(?:89?0?)?)?)?"
)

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
_SPIKE = 5
_NEARBY_DAYS = 5 * 366


def is_missing_word(values: pa.Array) -> Mask:
    return matches(values, _WORDS)


def find_missing_words(
    values: pa.Array, counts: Counts, kind: Kind, others: Sample, has_blanks: bool
) -> list[bool]:
    """Which of the `is_missing_word` values are not real, judged by the column's `others`."""
    # An export marks missing values in one way, so blanks speak for a common word being real.
    suspect = (counts >= 3) & (counts > others.rows / 100) & (not has_blanks)
    return [
        not _may_be_real(value.strip(), kind, others, is_suspect)
        for value, is_suspect in zip(values.to_pylist(), suspect, strict=True)
    ]


def _may_be_real(word: str, kind: Kind, others: Sample, is_suspect: bool) -> bool:
    lower = word.lower()
    if word in ("Null", "Na", "Nan") and kind in (Kind.CATEGORY, Kind.FREE_TEXT):
        return True
    if kind.is_name or kind is Kind.PLACE:
        if lower not in ("null", "na", "nan", "nil", "test", "n.a.", "n.a"):
            return False
        if word.istitle():
            return True
        same_case = pc.utf8_is_upper if word.isupper() else pc.utf8_is_lower
        return others.share(to_mask(same_case(others.values))) > 0.9 and not is_suspect
    if lower == "na":
        # Namibia, North America, sodium.
        return others.share_matching("^[a-z]{2}$") > 0.7
    if kind is Kind.CATEGORY:
        return lower in ("none", "nil", "missing", "test") or lower.startswith("xxx")
    return kind in (Kind.FREE_TEXT, Kind.COMPANY) and lower == "test"


def find_filler_values(values: pa.Array, counts: Counts, kind: Kind) -> Mask:
    """Values typed to get past a required field, such as 0000000000."""
    if kind is Kind.EMAIL:
        return matches(values, FILLERS["email"])
    if kind is Kind.NUMBER:
        return _spikes(matches(values, r"^(?:-9{2,}|9{4,})(?:\.0+)?$"), counts)
    if kind is Kind.DATE or kind.is_name:
        return matches(values, rf"{_ZEROS}|^99[-/.]?99[-/.]?9+$|^9999[-/.]99[-/.]99$")
    if kind not in (*_CODES, Kind.EMPTY):
        return np.zeros(len(values), bool)
    sure = matches(values, rf"{_ZEROS}|^(?:9[- ]?){{7,}}$|{FILLERS['postcode']}")
    # Where codes count up from small numbers, 0 is only the first of them.
    if is_among(values, ["1", "2"]).any():
        sure &= ~is_among(values, ["0"])
    return sure | _spikes(matches(values, f"^(?:0|{_RUNS})$") & ~sure, np.where(sure, 0, counts))


def _spikes(suspects: Mask, counts: Counts) -> Mask:
    """The suspects that are far commoner than any other value."""
    usual = int(counts[~suspects].max(initial=1))
    return suspects & (counts >= _SPIKE * usual)


def find_default_dates(dates: pa.Array, counts: Counts) -> Mask:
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
        if counts[same].sum() > _SPIKE * usual:
            found |= same
    return found

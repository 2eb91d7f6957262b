"""Values that stand for "no value" in several kinds of column. Being common is never enough."""

import numpy as np
import pyarrow as pa

from matchweight.cleaning.arrays import Counts, Mask, is_among, matches
from matchweight.cleaning.missing import FILLERS

# Words for "no value" that may also be a name, a code or an answer.
_WORDS = r"(?i)^\s*(?:null|na|n\.a\.?|nan|none|nil|missing|undefined|tb[acd]|unk|x{3,}|test)\s*$"
_ZEROS = r"^[-0 /.()+:]*0$"
_RUNS = (
    "|".join(rf"(?:{digit}[- ]?){{4,}}" for digit in "123456789") + "|0?12345(?:6(?:7(?:89?0?)?)?)?"
)
# How many times commoner than any true value a placeholder must be, if it could be one itself.
SPIKE = 5


def is_missing_word(values: pa.Array) -> Mask:
    return matches(values, _WORDS)


def is_blank_date(values: pa.Array) -> Mask:
    """All zeros or all nines, as in 00/00/0000. These turn up in columns of names too."""
    return matches(values, rf"{_ZEROS}|^99[-/.]?99[-/.]?9+$|^9999[-/.]99[-/.]99$")


def is_filler_code(values: pa.Array, counts: Counts) -> Mask:
    """Zeros and nines always, and runs such as 1111 and 123456 if they are far too common."""
    sure = matches(values, rf"{_ZEROS}|^(?:9[- ]?){{7,}}$|{FILLERS['postcode']}")
    # Where codes count up from small numbers, 0 is only the first of them.
    if is_among(values, ["1", "2"]).any():
        sure &= ~is_among(values, ["0"])
    return sure | spikes(matches(values, f"^(?:0|{_RUNS})$") & ~sure, np.where(sure, 0, counts))


def spikes(suspects: Mask, counts: Counts) -> Mask:
    """The suspects that are far commoner than any other value."""
    usual = int(counts[~suspects].max(initial=1))
    return suspects & (counts >= SPIKE * usual)

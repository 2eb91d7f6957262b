"""Text in one script, case and spacing."""

import html
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import (
    empty_to_null,
    map_distinct,
    matches,
    rewrite_where,
    substitute,
    to_mask,
)
from matchweight.cleaning.rule import CLEAN, Parts, ValueRule
from matchweight.tables.arrays import LIST_SEPARATOR

_ENTITY = r"&#?\w+;"
_TAG = r"(?i:</?(?:b|i|u|p|br|em|strong|span|div|li|ul|sub|sup)(?: [^<>]*=[^<>]*)? ?/?>)"
SINGLE_SPACES = ((r"  +", " "), (r"^ | $", ""))


class _Spellings(dict[int, str]):
    """The ASCII spelling of each character, looked up when first met."""

    def __missing__(self, code: int) -> str:
        from anyascii import anyascii
        from cyrtranslit import to_latin

        character = chr(code)
        if code > 127 and unicodedata.category(character)[0] in "SZ" and character not in "´−":
            # "Acme™" is not "acmetm".
            self[code] = " "
        else:
            # anyascii alone spells one name as both Dordevic and Djordjevic.
            self[code] = anyascii(to_latin(character.lower(), "sr").replace("đ", "dj"))
        return self[code]


_spellings = cache(_Spellings)


def _transliterate(value: str) -> str:
    return unicodedata.normalize("NFC", value).translate(_spellings())


def _unescape(value: str) -> str:
    # Twice, for exports that escape what was escaped already.
    return html.unescape(html.unescape(value))


def fold_text(values: pa.Array) -> pa.Array:
    """Lower-case ASCII with single spaces, punctuation kept."""

    def fold_untidy(untidy: pa.Array) -> pa.Array:
        untidy = rewrite_where(
            untidy, matches(untidy, _ENTITY), lambda v: map_distinct(v, _unescape)
        )
        foreign = to_mask(pc.invert(pc.string_is_ascii(untidy)))
        untidy = rewrite_where(untidy, foreign, lambda v: map_distinct(v, _transliterate))
        return substitute(untidy, (rf"[\x00-\x1f\x7f]|{_TAG}", " "), *SINGLE_SPACES)

    values = rewrite_where(values, matches(values, rf"[^ -~]|^ | $|  |<|{_ENTITY}"), fold_untidy)
    return empty_to_null(pc.utf8_lower(values))


def words(values: pa.Array, keep: str = "") -> pa.Array:
    """Folded words. Decimal points, plus signs and the characters in `keep` stay."""
    edits = (
        (r"['`]", ""),
        (rf"[^a-z0-9.+ {keep}]", " "),
        (r"(^|\D)\.+", r"\1 "),
        (r"\.+(\D|$)", r" \1"),
        *SINGLE_SPACES,
    )
    folded = fold_text(values)
    punctuated = matches(folded, r"[^a-z0-9 ]")
    return empty_to_null(rewrite_where(folded, punctuated, lambda v: substitute(v, *edits)))


def compact(values: pa.Array) -> pa.Array:
    """Folded letters and digits alone, less the ".0" that a float column leaves on a code."""
    unspaced = pc.replace_substring(fold_text(values), " ", "")
    return empty_to_null(substitute(unspaced, (r"^(\d+)\.0$", r"\1"), (r"[^a-z0-9]+", "")))


@dataclass(frozen=True)
class NormaliseText(ValueRule):
    """Trim, lower-case, decode HTML entities, transliterate and fold_text accents.

    Punctuation becomes a "space", or is left ("keep"), or goes along with spaces ("remove").
    """

    punctuation: Literal["space", "keep", "remove"] = "space"

    def convert(self, values: pa.Array) -> Parts:
        if self.punctuation == "space":
            return {CLEAN: words(values)}
        return {CLEAN: fold_text(values) if self.punctuation == "keep" else compact(values)}


@dataclass(frozen=True)
class SplitList(ValueRule):
    """Several values in one field, as a list of folded items."""

    separator: str = LIST_SEPARATOR.strip()

    def check(self) -> None:
        if not self.separator:
            raise self.error("the separator is empty.")

    def convert(self, values: pa.Array) -> Parts:
        lists = pc.split_pattern(values, self.separator)
        items = fold_text(lists.flatten())
        owners = np.asarray(pc.list_parent_indices(lists))[to_mask(items.is_valid())]
        sizes = np.bincount(owners, minlength=len(values))
        offsets = pa.array(np.r_[0, sizes.cumsum()], pa.int32())
        empty = pa.array(sizes == 0, pa.bool_())
        return {CLEAN: pa.ListArray.from_arrays(offsets, items.drop_null(), mask=empty)}

"""What a column's kind is judged by: its header, and a sample of its values."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import Coded, Counts, Mask, matches, substitute
from matchweight.cleaning.date_formats import looks_like_date
from matchweight.cleaning.names import is_known_forename, is_like_surname, without_titles
from matchweight.cleaning.numbers import is_number
from matchweight.cleaning.text import compact, fold_text, words
from matchweight.tables.arrays import in_duckdb

_SIZE = 2_000


@dataclass(frozen=True)
class Sample:
    """Distinct values, each weighted by the rows that it stands for, whatever their order."""

    values: pa.Array
    weights: Counts
    rows: int
    distinct: int

    @classmethod
    def draw(cls, values: pa.Array, counts: Counts) -> Self:
        rows, distinct = int(counts.sum()), len(values)
        if distinct <= _SIZE:
            return cls(values, counts, rows, distinct)
        # Priority sampling (Duffield, Lund and Thorup): keep the values with the greatest
        # count / uniform draw, each weighing max(count, the first priority left out). Common
        # values are all but sure to be drawn, and shares stay unbiased.
        priority = counts / ((np.asarray(in_duckdb("hash(value)", values)) + 1.0) / 2.0**64)
        bar = np.partition(priority, -_SIZE - 1)[-_SIZE - 1]
        drawn = priority > bar
        return cls(values.filter(drawn), np.maximum(counts[drawn], round(bar)), rows, distinct)

    @cached_property
    def folded(self) -> pa.Array:
        return fold_text(self.values)

    @cached_property
    def words(self) -> pa.Array:
        return words(self.folded)

    def share(self, mask: Mask) -> float:
        return float(self.weights[mask].sum() / max(self.weights.sum(), 1))

    def share_matching(self, pattern: str) -> float:
        return self.share(matches(self.folded, pattern))

    def top_share(self, traits: pa.Array) -> float:
        """The share of the commonest trait, given one for each value, such as its length."""
        return float(np.bincount(Coded.of(traits).codes, self.weights).max() / self.weights.sum())

    @cached_property
    def mean_words(self) -> float:
        spaces = np.asarray(pc.count_substring(self.words, " ").fill_null(0))
        return float((spaces + 1) @ self.weights / max(self.weights.sum(), 1))


def header_words(header: str) -> str:
    """A header as lower-case words.

    >>> header_words("dateOfBirth_2")
    'date of birth 2'
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", header)
    return words(pa.array([spaced]))[0].as_py() or ""


@dataclass(frozen=True)
class Clues:
    """Facts that the signs of several kinds need, each worked out at most once.

    `header` is in words, and `hint` is the kind that it suggests, if any.
    """

    sample: Sample
    header: str
    hint: str | None

    @cached_property
    def has_digits(self) -> bool:
        return self.sample.share_matching(r"\d") > 0.6

    @cached_property
    def is_integers(self) -> bool:
        return self.has_digits and self.sample.share_matching(r"^\d+(\.0)?$") > 0.9

    @cached_property
    def is_numbers(self) -> bool:
        """Under either decimal mark."""
        values = self.sample.values
        return self.has_digits and (
            self.sample.share(is_number(values, ".") | is_number(values, ",")) > 0.95
        )

    @cached_property
    def is_dates(self) -> bool:
        least = 0.8 if self.is_integers else 0.6
        return self.has_digits and self.sample.share(looks_like_date(self.sample.values)) > least

    @cached_property
    def is_short_code(self) -> bool:
        """Digits among a few words at most, which make no phrase."""
        is_short = self.has_digits and self.sample.mean_words < 6
        return is_short and self.sample.share_matching(r"[a-z]{4,} [a-z]{3}") < 0.3

    @cached_property
    def mean_digits(self) -> float:
        return float(np.average(np.asarray(self._digits), weights=self.sample.weights))

    @cached_property
    def share_of_usual_length(self) -> float:
        return self.sample.top_share(self._digits)

    @cached_property
    def is_fixed_length(self) -> bool:
        """Integers of one length, as codes are and quantities are not."""
        return self.is_integers and self.share_of_usual_length > 0.9 and self.mean_digits > 3.5

    @property
    def has_few_values(self) -> bool:
        return self.sample.distinct <= min(100, self.sample.rows / 10)

    @cached_property
    def is_names(self) -> bool:
        """A few words of letters alone, as the names of people and places are."""
        is_short = self.sample.mean_words < 4.5
        return is_short and self.sample.share_matching(r"^[a-z][-a-z .,'`]*$") > 0.75

    @cached_property
    def is_long_names(self) -> bool:
        """Names of several words."""
        return self.is_names and self.sample.share(matches(self.names, " ")) > 0.6

    @cached_property
    def forenames(self) -> float:
        """The share that begin or end with a known forename."""
        first, last = map(is_known_forename, self._outer_words)
        return self.sample.share((first | last) & matches(self.names, "..."))

    @cached_property
    def surnames(self) -> float:
        """The share that begin or end with a word like a surname."""
        first, last = map(is_like_surname, self._outer_words)
        return self.sample.share(first | last)

    @cached_property
    def _digits(self) -> pa.Array:
        return pc.utf8_length(compact(self.sample.values)).fill_null(0)

    @cached_property
    def names(self) -> pa.Array:
        return words(without_titles(self.sample.folded), keep=r"\-")

    @cached_property
    def _outer_words(self) -> list[pa.Array]:
        return [substitute(self.names, (rest, "")) for rest in (" .*", ".* ")]

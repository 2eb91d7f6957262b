"""What every kind of column is, and the values that its methods pass around."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from matchweight import comparison_level_library as cll
from matchweight.cleaning.arrays import Counts, Mask
from matchweight.cleaning.date_formats import DateEvidence
from matchweight.cleaning.numbers import ROUNDED_CODE, Decimal
from matchweight.cleaning.rule import CleaningRule, show
from matchweight.cleaning.text import NormaliseText
from matchweight.errors import MatchweightError, find_column
from matchweight.kinds.clues import Clues, Sample, header_words
from matchweight.model.column_expression import ColumnExpression
from matchweight.model.comparisons import Comparison
from matchweight.model.expressions import SIDES, Expr, column, fill
from matchweight.model.levels import Level
from matchweight.tables.reading import count_of

# Keys that are bands of a quantity come in two sets, half a band apart, so that a close pair which
# one set parts is together in the other.
BAND_SHIFTS = (0, 0.5)

_KINDS: dict[str, "Kind"] = {}

SignMethod = TypeVar("SignMethod", bound=Callable[..., bool])


def sign(rank: int) -> Callable[[SignMethod], SignMethod]:
    """Marks a method that tells from `Clues` whether a column is of its class's kind.

    The signs of all kinds are tried from the lowest rank up, and the first that holds decides.

    | Ranks | Are for |
    |---|---|
    | Under 100 | Shapes that nothing else has, such as an email's |
    | 100 to 199 | Values with digits |
    | 200 to 299 | Phrases, such as addresses |
    | 300 to 399 | Names |
    | From 900 | Whatever is left |
    """

    def mark(test: SignMethod) -> SignMethod:
        vars(test)["rank"] = rank
        return test

    return mark


class Hint(NamedTuple):
    """A pattern for the words of a header. Where several fit, the lowest rank wins."""

    rank: int
    words: str


class Trait(StrEnum):
    """What a column says about a person, from which hard cases such as twins are made."""

    FORENAME = "forename"
    SURNAME = "surname"
    FULL_NAME = "full_name"
    BIRTH = "birth"
    HOME = "home"
    SEX = "sex"
    OTHER = "other"


class _Listing(type):
    """Lets `Kind` be used as an enumeration is: `Kind.DATE`, and `for kind in Kind`."""

    def __getattr__(cls, name: str) -> "Kind":
        if not (name.isupper() and name.lower() in _KINDS):
            raise AttributeError(name)
        return _KINDS[name.lower()]

    def __iter__(cls) -> Iterator["Kind"]:
        return (kind for kind in _KINDS.values() if not kind.is_only_compared)


class Kind(str, metaclass=_Listing):
    r"""A kind of column. Its one instance is its name, so that `column.kind == "date"`.

    A subclass that is given a name is a kind. It overrides whatever is special to it:

        class Doi(Identifier, name="doi"):
            hint = Hint(35, "doi")

            @sign(5)
            def has_prefix(self, clues: Clues) -> bool:
                return clues.sample.share_matching(r"^10[.]\d{4,}/") > 0.8

    Signs and hints are not inherited. All else is.
    """

    # Detection.
    hint: ClassVar[Hint | None] = None
    # It is never a column's kind, but is what `compared_as` gives for some columns of another.
    is_only_compared: ClassVar[bool] = False
    # Two tables may each have such a column that are not the same thing, as with numbers.
    is_vague: ClassVar[bool] = False
    # Such a column may do no more than count the rows, and is then left out.
    may_number_rows: ClassVar[bool] = False
    # Tables may write it in different notations, so each is read by its own.
    has_notation: ClassVar[bool] = False
    trait: ClassVar[Trait] = Trait.OTHER

    # Comparison. These are read from the kind that a column is compared as.
    description: ClassVar[str]
    # The weights of the closest level and of the last, where there is too little to learn from.
    default_weights: ClassVar[tuple[float, float]]
    # The share of matches that are expected to agree on the whole value.
    exact_share: ClassVar[float] = 0.7
    # Whether it goes into the text by which nearest neighbours are found.
    is_searched: ClassVar[bool] = True
    # Whether its matches often share no blocking key, and so depend on that search.
    needs_neighbours: ClassVar[bool] = False
    # Whether a cell may hold several values, parted by ; or |.
    may_be_joined: ClassVar[bool] = False

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            _KINDS[name] = cls(name)

    def __reduce__(self) -> tuple[Callable[[str], "Kind"], tuple[str]]:
        return Kind.named, (str(self),)

    @staticmethod
    def named(name: str) -> "Kind":
        kind = _KINDS.get(re.sub("[ -]", "_", name.lower()))
        if kind is None or kind.is_only_compared:
            raise MatchweightError(f"There is no kind {name!r}, only {', '.join(sorted(Kind))}.")
        return kind

    @staticmethod
    def detect(sample: Sample, header: str) -> "Kind":
        """The values decide. A header only settles what they leave open."""
        spelt, own = header_words(header), [(kind, vars(type(kind))) for kind in Kind]
        hints = sorted((members["hint"], kind) for kind, members in own if "hint" in members)
        hinted = (kind for hint, kind in hints if re.search(rf"\b(?:{hint.words})\b", spelt))
        clues = Clues(sample, spelt, next(hinted, None))
        signs = sorted(
            (member.rank, kind, name)
            for kind, members in own
            for name, member in members.items()
            if callable(member) and hasattr(member, "rank")
        )
        return next(kind for _, kind, name in signs if getattr(kind, name)(clues))

    def fillers(self, values: pa.Array, counts: Counts) -> Mask:
        """Which distinct values were typed to get past a required field, as 0000000000 is."""
        return np.zeros(len(values), np.bool_)

    def may_be_real(self, word: str, others: Sample, is_suspect: bool) -> bool:
        """Whether a word for "no value", such as NA or None, could be a true value here.

        `others` are the column's other values. A suspect word is common, in a column of no blanks.
        """
        return word.lower() == "na" and others.share_matching("^[a-z]{2}$") > 0.7  # as for Namibia

    def unseen_markers(self, column: "ColumnProfile") -> tuple[str, ...]:
        """Words for "no value" that a later export may bring, and that no true value could be."""
        return ("NULL", "null")

    def parse(self, column: "Distinct") -> "Parsed":
        """What the values are once they are read as this kind."""
        return Parsed(self, column.values, column.missing)

    def findings(self, column: "ColumnProfile", sample: Sample) -> Iterator["Finding"]:
        """What a person should know about such a column before cleaning it."""
        if sample.share_matching(ROUNDED_CODE):
            message = "Values such as 1.23E+12 were rounded by a spreadsheet. Export them as text."
            yield Finding(Topic.ROUNDED_CODES, message)

    def rules(self, column: "ColumnProfile", wishes: "Wishes") -> Iterator[CleaningRule]:
        """How to clean the column, once its placeholders are null."""
        yield NormaliseText(column.name)

    def checks(self, column: "ColumnProfile", table: "Profile") -> Iterator[CleaningRule]:
        """Rules that flag invalid values, which run after all cleaning and not for linkage."""
        yield from ()

    def aids(self, column: "ColumnProfile") -> Iterator[CleaningRule]:
        """Rules that make parts which only an automatic model's levels read."""
        yield from ()

    def why_useless(self, values: pa.ChunkedArray) -> str | None:
        """Any reason of this kind's own to leave out a column of many rows."""
        return None

    def is_personal(self, column: "ColumnProfile") -> bool:
        """Whether the column tells the members of a household apart."""
        return False

    def compared_as(self, column: "ColumnProfile") -> "Kind":
        """The kind whose levels, keys and weights suit this column's values."""
        return self

    def alone(self, field: "Field") -> list["Field"]:
        """What to compare if this is the table's only field."""
        return [field]

    def extra_fields(self, field: "Field") -> list["Field"]:
        """Parts of the value that deserve a comparison of their own."""
        return []

    def regrouped(self, fields: list["Field"]) -> list["Field"]:
        """All of a table's fields, with any of this kind that belong together joined or paired."""
        return fields

    def missing(self, field: "Field") -> Level:
        return cll.NullLevel(field.value)

    def levels(self, field: "Field") -> Iterator[Level]:
        """How two values can agree, closest first. Missing and different are added."""
        raise NotImplementedError

    def keys(self, field: "Field") -> Iterator[tuple[str, float]]:
        """Blocking keys, as SQL over the value `$x`.

        Each comes with its recall among the matches that do not agree on the whole value.
        """
        yield "$x", 0


class Topic(StrEnum):
    PLACEHOLDER = "placeholder"
    NEARLY_EMPTY = "nearly_empty"
    CONSTANT = "constant"
    UNIQUE = "unique"
    MIXED_CASE = "mixed_case"
    MIXED_SCRIPTS = "mixed_scripts"
    MIXED_DATE_FORMATS = "mixed_date_formats"
    AMBIGUOUS_DATES = "ambiguous_dates"
    TWO_DIGIT_YEARS = "two_digit_years"
    SERIAL_DATES = "serial_dates"
    AMBIGUOUS_NUMBERS = "ambiguous_numbers"
    ROUNDED_CODES = "rounded_codes"
    UNREADABLE = "unreadable"


class Finding(NamedTuple):
    topic: Topic
    message: str


class Lengths(NamedTuple):
    shortest: int
    mean: float
    longest: int


@dataclass(frozen=True)
class ColumnProfile:
    """Exact duplicate rows count once.

    `nulls`, `distinct` and `top` describe the values as they came. `filled`, `min`, `max` and
    `lengths` leave out blanks and placeholders; `placeholders` lists those that need naming.
    """

    name: str
    kind: Kind
    rows: int
    nulls: int
    filled: int
    distinct: int
    top: tuple[tuple[str, int], ...]
    min: str | float | None
    max: str | float | None
    lengths: Lengths
    mean_words: float
    findings: tuple[Finding, ...]
    placeholders: tuple[str, ...]
    real_markers: tuple[str, ...]  # Such as "-" beside "+".
    dates: DateEvidence | None
    is_birth_date: bool
    decimal: Decimal
    scheme: str | None

    def has(self, topic: Topic) -> bool:
        return any(finding.topic is topic for finding in self.findings)

    def mostly(self, pattern: str, share: float = 0.5) -> bool:
        """Whether over this share of the commonest values hold the pattern."""
        return sum(bool(re.search(pattern, value)) for value, _ in self.top) > share * len(self.top)

    @property
    def bits(self) -> float:
        """Roughly the evidence that it gives a match: log2(distinct) * P(both are filled)."""
        return float(np.log2(max(self.distinct, 1))) * (self.filled / max(self.rows, 1)) ** 2

    def __str__(self) -> str:
        kind = f"{self.kind} ({self.scheme})" if self.scheme else self.kind
        lines = [f"{show(self.name, 200)}: {kind}, {self.nulls:,} null, {self.distinct:,} distinct"]
        if self.filled:
            lines += [
                f"from {show(self.min)} to {show(self.max)}; "
                f"length {self.lengths.shortest} to {self.lengths.longest}, "
                f"mean {self.lengths.mean:.1f}"
            ]
        if self.top:
            lines += ["top: " + ", ".join(f"{show(value)} {count:,}" for value, count in self.top)]
        lines += [f"! {finding.message}" for finding in self.findings]
        return "\n  ".join(lines)


@dataclass(frozen=True)
class Profile:
    """Iterate over it for the columns, or look one up by name."""

    rows: int
    duplicate_rows: int
    columns: tuple[ColumnProfile, ...]
    ignored: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[ColumnProfile]:
        return iter(self.columns)

    def __getitem__(self, name: str) -> ColumnProfile:
        by_name = {column.name: column for column in self.columns}
        return by_name[find_column(name, by_name, "the profile")]

    def __str__(self) -> str:
        summary = (
            f"{count_of(self.rows, 'row')}, {count_of(self.duplicate_rows, 'exact duplicate')}"
        )
        if self.duplicate_rows:
            summary += " (left out of the figures below)"
        return "\n\n".join([summary, *map(str, self.columns)])


class Distinct(NamedTuple):
    """A column's distinct values, the rows that hold each, and which stand for no value."""

    name: str
    values: pa.Array
    counts: Counts
    missing: Mask
    sample: Sample
    is_text: bool  # as it was stored, so that its decimal mark is in question
    is_kind_given: bool


class Parsed(NamedTuple):
    """`values` sort as they should, and are null where unreadable. `kind` may be a correction."""

    kind: Kind
    values: pa.Array
    missing: Mask
    findings: tuple[Finding, ...] = ()
    dates: DateEvidence | None = None
    is_birth_date: bool = False
    decimal: Decimal = "."
    scheme: str | None = None


class Wishes(NamedTuple):
    """What the user asked of a proposed recipe. `date_formats` are those for one column."""

    for_linkage: bool
    date_formats: tuple[str, ...] | None
    decimal: str | None


@dataclass(frozen=True)
class Field:
    """Something to compare: a cleaned column, a part of one, or two that make a point.

    `kind` is what it is compared as. `parts` names the columns that cleaning made, such as
    {"date": "dob_date"}. `other` is the name that it may be swapped with, or a point's longitude.
    """

    name: str
    kind: Kind
    value: ColumnExpression
    column: ColumnProfile
    parts: dict[str, str]
    other: ColumnExpression | None = None

    @property
    def is_personal(self) -> bool:
        return self.column.kind.is_personal(self.column)

    def comparison(self) -> Comparison:
        missing = self.kind.missing(self).configure(label_for_charts="Missing")
        levels = [missing, *self.kind.levels(self), Level(None, "Different")]
        return Comparison(levels, self.name, self.kind.description)

    def level(self, label: str, template: str, rare: bool = False, **parts: Expr) -> Level:
        """From SQL over the two values, `$l` and `$r`, and over any part, as in `$date_l`.

        A `rare` level weighs more for a rarer value.
        """
        for part, name in self.parts.items():
            if f"${part}_" in template:
                parts |= {f"{part}_{side}": column(name, side) for side in SIDES}
        condition = fill(template, l=self.value.left, r=self.value.right, **parts)
        return Level(condition, label, tf_adjustment_column=self.value.text if rare else None)

    def same(self) -> Level:
        return self.level("Same", "$l = $r", rare=True)

    def typos(self, count: int, rare: bool = False) -> Level:
        label = "One typo" if count == 1 else f"{count} typos"
        return self.level(label, f"damerau_levenshtein($l, $r) <= {count}", rare)

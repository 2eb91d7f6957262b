"""Words of no special meaning: free text, categories, companies and lists."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa

from matchweight.cleaning.arrays import Counts, Mask
from matchweight.cleaning.dates import MONTHS
from matchweight.cleaning.names import SplitLegalForm, has_legal_form
from matchweight.cleaning.rule import CleaningRule
from matchweight.cleaning.text import NormaliseText, SplitList
from matchweight.kinds.clues import Clues, Sample
from matchweight.kinds.kind import ColumnProfile, Field, Hint, Kind, Wishes, sign
from matchweight.kinds.placeholders import is_filler_code
from matchweight.model.column_expression import ColumnExpression
from matchweight.model.expressions import fill
from matchweight.model.levels import Level

# The TF-IDF cosines at which text has a level, and the finer steps for a table of one text.
LADDER = (0.9, 0.8, 0.7, 0.6, 0.55, 0.5, 0.45, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05)
LONE_LADDER = tuple(step / 20 for step in range(19, 1, -1))


class BagOfWords(Kind):
    """Whatever they mean, words are compared by how varied and how long they are."""

    # Values of fewer words than this, on average, are compared as names are.
    most_words: ClassVar[float] = 1.5

    def compared_as(self, column: ColumnProfile) -> Kind:
        few = min(8 if column.filled < 1000 else 20, column.filled / 20)
        if column.lengths.mean < 3 or column.distinct < few:
            return Kind.CATEGORY
        is_short = column.mean_words < self.most_words and column.lengths.mean < 20
        return Kind.NAME if is_short else Kind.FREE_TEXT


class FreeText(BagOfWords, name="free_text"):
    may_number_rows = True
    description, default_weights = "text", (13, -6)
    exact_share, needs_neighbours = 0.3, True

    @sign(351)
    def is_phrases(self, clues: Clues) -> bool:
        return clues.is_long_names

    @sign(999)
    def is_nothing_else(self, clues: Clues) -> bool:
        return True

    def may_be_real(self, word: str, others: Sample, is_suspect: bool) -> bool:
        is_word = word in ("Null", "Na", "Nan") or word.lower() == "test"
        return is_word or super().may_be_real(word, others, is_suspect)

    def alone(self, field: Field) -> list[Field]:
        """EM has nothing to check a lone text against, but a person's name has two parts."""

        def part(title: str, pattern: str, kind: Kind) -> Field:
            value, column = field.value.regex_extract(pattern, 1), replace(field.column, kind=kind)
            return Field(f"{field.name} {title}", Kind.NAME, value, column, {})

        if field.column.kind is Kind.FULL_NAME:
            return [
                part("first word", r"^(\S+)", Kind.FORENAME),
                part("last word", r" (\S+)$", Kind.SURNAME),
            ]
        return [replace(field, kind=Kind.LONE_TEXT), *self.extra_fields(field)]

    def extra_fields(self, field: Field) -> list[Field]:
        """A house or model number tells apart texts that are otherwise alike."""
        column = field.column
        if not (column.mostly(r"\d") and column.distinct > max(0.1 * column.rows, 10)):
            return []
        digits = fill(r"nullif(trim(regexp_replace($x, '\D+', ' ', 'g')), '')", x=field.value.tree)
        value = ColumnExpression.of(digits)
        return [Field(f"{field.name} numbers", Kind.NUMBERS_IN_TEXT, value, column, {})]

    def levels(self, field: Field) -> Iterator[Level]:
        yield from (field.same(), field.typos(1, rare=True))
        if field.column.kind is Kind.FULL_NAME:
            yield field.level("Same words", "word_cosine($l, $r) >= 0.999")
        yield from _ladder(field, "ngram_cosine", LADDER[:3])
        yield field.level("All words of one in the other", "word_containment($l, $r) >= 0.999")
        yield from _ladder(field, "ngram_cosine", LADDER[3:])

    def keys(self, field: Field) -> Iterator[tuple[str, float]]:
        yield from super().keys(field)
        yield from (("left($x, 1)", 0.75), ("left($x, 3)", 0.65), ("left($x, 8)", 0.45))
        yield "right($x, 6)", 0.3


class LoneText(FreeText, name="lone_text"):
    """A text that is all there is to compare."""

    is_only_compared = True
    description, default_weights = "lone text", (20, -6)

    def levels(self, field: Field) -> Iterator[Level]:
        yield from (field.same(), *_ladder(field, "ngram_cosine", LONE_LADDER))


class NumbersInText(Kind, name="numbers_in_text"):
    is_only_compared, is_searched = True, False
    description, default_weights = "numbers", (2, -4)

    def levels(self, field: Field) -> Iterator[Level]:
        yield field.level("Same, or all of one in the other", "word_containment($l, $r) >= 0.999")
        yield from _ladder(field, "word_cosine", (0.7, 0.5, 0.3, 0.1))

    def keys(self, field: Field) -> Iterator[tuple[str, float]]:
        yield from ()


class Category(BagOfWords, name="category"):
    is_vague = may_number_rows = True
    description, default_weights = "category", (1, -3)

    @sign(300)
    def is_months(self, clues: Clues) -> bool:
        months = rf"^(?:{'|'.join(MONTHS)})[a-z]*\.?$"
        return (
            clues.is_names
            and clues.sample.share_matching(months) > 0.7
            and clues.sample.distinct > 5
        )

    @sign(340)
    def is_answers(self, clues: Clues) -> bool:
        return clues.is_names and (
            clues.sample.share_matching("^(?:.{0,2}|true|false|yes|male|female)$") > 0.7
            or (clues.has_few_values and max(clues.forenames, clues.surnames) < 0.6)
        )

    @sign(900)
    def is_few_or_short(self, clues: Clues) -> bool:
        return clues.has_few_values or clues.sample.share_matching("^.{0,3}$") > 0.9

    def may_be_real(self, word: str, others: Sample, is_suspect: bool) -> bool:
        is_answer = re.fullmatch("Null|Na|Nan|(?i:none|nil|missing|test|xxx.*)", word) is not None
        return is_answer or super().may_be_real(word, others, is_suspect)

    def rules(self, column: ColumnProfile, wishes: Wishes) -> Iterator[CleaningRule]:
        has_signs = column.mostly(r"^[<>]|^\w{0,2}[-+#*]$", 0)  # as in A-, C# and <5
        yield NormaliseText(column.name, "keep" if has_signs else "space")

    def levels(self, field: Field) -> Iterator[Level]:
        yield field.same()
        if field.column.lengths.mean > 6:
            yield field.level("One within the other", "ngram_containment($l, $r) >= 0.6")


class Company(BagOfWords, name="company"):
    hint = Hint(50, "company|firma?|employer|organi[sz]ation|business|supplier")

    @sign(200)
    def has_legal_forms(self, clues: Clues) -> bool:
        return (
            clues.sample.share(has_legal_form(clues.sample.words)) > 0.25
            and clues.sample.mean_words < 8
        )

    @sign(220)
    def is_headed_so(self, clues: Clues) -> bool:
        return clues.hint is self

    def may_be_real(self, word: str, others: Sample, is_suspect: bool) -> bool:
        return word.lower() == "test" or super().may_be_real(word, others, is_suspect)

    def rules(self, column: ColumnProfile, wishes: Wishes) -> Iterator[CleaningRule]:
        yield SplitLegalForm(column.name)


class List(Kind, name="list"):
    """It has no sign: a column is a list by its type, and a cell may join several values."""

    description, default_weights = "list", (8, -2)
    needs_neighbours = True

    def rules(self, column: ColumnProfile, wishes: Wishes) -> Iterator[CleaningRule]:
        yield SplitList(column.name)

    def levels(self, field: Field) -> Iterator[Level]:
        yield field.level("Several shared", "list_shared($l, $r) >= 2")
        yield field.level("One shared", "list_shared($l, $r) >= 1")
        yield field.level("One with a typo", "closest_damerau_levenshtein($l, $r) <= 1")

    def keys(self, field: Field) -> Iterator[tuple[str, float]]:
        yield from ()


class Empty(BagOfWords, name="empty"):
    is_vague = True

    @sign(0)
    def has_no_value(self, clues: Clues) -> bool:
        return not clues.sample.rows

    def fillers(self, values: pa.Array, counts: Counts) -> Mask:
        return is_filler_code(values, counts)


def _ladder(field: Field, measure: str, scores: Sequence[float]) -> Iterator[Level]:
    for score in scores:
        yield field.level(f"{score:.0%} alike", f"{measure}($l, $r) >= {score}")

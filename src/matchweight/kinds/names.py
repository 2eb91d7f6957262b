"""The names of people."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import Counts, Mask, to_mask
from matchweight.cleaning.names import (
    AddFormalName,
    AddNameForms,
    AddPhoneticKey,
    RemoveTitles,
    SplitName,
)
from matchweight.cleaning.rule import CleaningRule
from matchweight.cleaning.text import NormaliseText
from matchweight.kinds.clues import Clues, Sample
from matchweight.kinds.kind import ColumnProfile, Field, Hint, Kind, Trait, Wishes, sign
from matchweight.kinds.placeholders import is_blank_date
from matchweight.kinds.text import BagOfWords
from matchweight.model.levels import Level


class ProperNoun(BagOfWords):
    """Null, Na and Nan are people's names, and places' too."""

    most_words = 2.5

    def may_be_real(self, word: str, others: Sample, is_suspect: bool) -> bool:
        if word.lower() not in ("null", "na", "nan", "nil", "test", "n.a.", "n.a"):
            return False
        if word.istitle():
            return True
        same_case = pc.utf8_is_upper if word.isupper() else pc.utf8_is_lower
        return others.share(to_mask(same_case(others.values))) > 0.9 and not is_suspect

    def unseen_markers(self, column: ColumnProfile) -> tuple[str, ...]:
        """Each could be a name only in a column that writes names in its letter case."""
        cases, top = {"NULL": str.isupper, "null": str.islower}, [value for value, _ in column.top]
        return tuple(word for word, has in cases.items() if sum(map(has, top)) < 0.7 * len(top))


class Name(ProperNoun, name="name"):
    """A name of a word or so. The values do not say which, or even that it is a person's."""

    hint = Hint(120, "name")
    description, default_weights = "name", (7, -5)
    may_be_joined = True

    @sign(390)
    def is_letters(self, clues: Clues) -> bool:
        return clues.is_names

    def fillers(self, values: pa.Array, counts: Counts) -> Mask:
        return is_blank_date(values)

    def rules(self, column: ColumnProfile, wishes: Wishes) -> Iterator[CleaningRule]:
        yield from (RemoveTitles(column.name), NormaliseText(column.name))
        if not wishes.for_linkage:
            yield AddPhoneticKey(column.name)

    def regrouped(self, fields: list[Field]) -> list[Field]:
        """The forename and the surname are each told of the other, since they get swapped."""
        names = [f for f in fields if f.kind is self and f.column.filled > 0.3 * f.column.rows]

        def of(kind: Kind) -> list[Field]:
            return [field for field in names if field.column.kind is kind]

        known = [*of(Kind.FORENAME)[:1], *of(Kind.SURNAME)[:1]]
        both = [*known, *of(Kind.NAME)][:2]
        if not known or len(both) < 2:
            return fields
        others = {both[0].name: both[1].value, both[1].name: both[0].value}
        return [replace(field, other=others.get(field.name, field.other)) for field in fields]

    def levels(self, field: Field) -> Iterator[Level]:
        def alike(score: float) -> Level:
            label = f"Similar spelling ({score:.0%})"
            return field.level(label, f"jaro_winkler_similarity($l, $r) >= {score}", rare=True)

        initial = "left($l, 1) = left($r, 1)"
        yield field.same()
        if isinstance(field.column.kind, Name):
            yield field.level("Initial only", f"{initial} and (length($l) = 1 or length($r) = 1)")
        yield field.typos(1, rare=True)
        if other := field.other:
            swapped = "$l = $theirs or $r = $ours"
            yield field.level("Swapped names", swapped, True, ours=other.left, theirs=other.right)
        yield alike(0.92)
        if "forms" in field.parts:
            yield field.level("Nickname", "list_shared($forms_l, $forms_r) >= 1", rare=True)
        two = "damerau_levenshtein($l, $r) <= 2 and jaro_winkler_similarity($l, $r) >= 0.75"
        yield field.level("2 typos", two, rare=True)
        yield from map(alike, (0.85, 0.78, 0.7))
        yield field.level("Same initial", initial)

    def keys(self, field: Field) -> Iterator[tuple[str, float]]:
        yield from super().keys(field)
        yield from (("left($x, 1)", 0.7), ("left($x, 3)", 0.45), ("right($x, 3)", 0.35))
        if field.other and field.value.text < field.other.text:
            yield "least($x, $other) || ' ' || greatest($x, $other)", 0


class Forename(Name, name="forename"):
    hint = Hint(100, "(fore|first|given|middle) ?names?|ime|prenom|vorname")
    trait = Trait.FORENAME

    @sign(330)
    def is_headed_so(self, clues: Clues) -> bool:
        return _is_hinted(self, clues) and not (clues.surnames > 0.6 and clues.sample.distinct > 20)

    @sign(370)
    def has_known_forenames(self, clues: Clues) -> bool:
        return clues.is_names and clues.forenames > 0.35

    def rules(self, column: ColumnProfile, wishes: Wishes) -> Iterator[CleaningRule]:
        yield from (RemoveTitles(column.name), NormaliseText(column.name))
        if not wishes.for_linkage:
            yield from (AddFormalName(column.name), AddPhoneticKey(column.name))

    def aids(self, column: ColumnProfile) -> Iterator[CleaningRule]:
        yield AddNameForms(column.name)

    def is_personal(self, column: ColumnProfile) -> bool:
        return True


class Surname(Name, name="surname"):
    hint = Hint(90, "(sur|last|family|maiden) ?name|prezime|nom|nachname")
    trait = Trait.SURNAME

    @sign(331)
    def is_headed_so(self, clues: Clues) -> bool:
        return _is_hinted(self, clues) and not (
            clues.forenames > 0.6 and clues.sample.distinct > 20
        )

    @sign(360)
    def has_surname_endings(self, clues: Clues) -> bool:
        is_likely = clues.is_names and clues.surnames > max(0.06, clues.forenames / 4)
        return is_likely and clues.forenames < 0.4


class FullName(Name, name="full_name"):
    hint = Hint(80, "full ?name|ime i prezime")
    trait, most_words = Trait.FULL_NAME, 1.5

    @sign(320)
    def has_known_names(self, clues: Clues) -> bool:
        least = 0.25 if clues.hint is Kind.NAME else 0.4
        return clues.is_long_names and (
            clues.hint is self or clues.forenames + clues.surnames > least
        )

    @sign(350)
    def is_two_words(self, clues: Clues) -> bool:
        is_varied = clues.sample.distinct > clues.sample.rows / 4
        return (
            clues.is_long_names and clues.sample.share_matching(r"^\S+ \S+$") > 0.85 and is_varied
        )

    def rules(self, column: ColumnProfile, wishes: Wishes) -> Iterator[CleaningRule]:
        yield RemoveTitles(column.name)
        if not wishes.for_linkage:
            yield SplitName(column.name)
        yield NormaliseText(column.name)

    def is_personal(self, column: ColumnProfile) -> bool:
        return True


def _is_hinted(kind: Kind, clues: Clues) -> bool:
    return clues.is_names and clues.hint is kind

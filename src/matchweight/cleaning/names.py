"""The names of people and of companies."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from types import MappingProxyType
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import Mask, extract, is_among, map_distinct, matches, substitute
from matchweight.cleaning.rule import CLEAN, Parts, ValueRule
from matchweight.cleaning.text import words

_TITLES = "mr|mrs|ms|miss|mx|dr|prof|professor|rev|sir|dame|mme|mlle|herr|frau|gdja|gđa|др|проф"
_PARTICLES = "van|von|der|den|de|del|della|di|da|dos|du|la|le|el|al|bin|ibn|mac|mc|st|ten|ter"
_SURNAME_ENDING = (
    r"\w\w(?:[vnlkjtsdrgzcmbp]ic|[oe]va?|[sc]k(?:i|a|y|yi|ii)|enko|[cy]?uk|ez|escu|yan)"
)
_COMMON_SURNAMES = (
    "smith|jones|williams|brown|johnson|davies|davis|evans|wilson|roberts|walker|wright|robinson"
    "|thompson|white|hughes|edwards|green|hall|wood|harris|clarke|miller|moore|campbell|murphy"
    "|garcia|silva|santos|rossi|muller|schmidt|dubois|nguyen|patel|singh|khan|wang|zhang|chen"
)
# The full table is too generous for a rewrite: it has Peter as short for Patrick.
_PLAIN_NICKNAMES = {
    "andrew": "andy drew",
    "anthony": "tony",
    "barbara": "barb babs",
    "benjamin": "ben benny",
    "charles": "chuck chas",
    "daniel": "dan danny",
    "david": "dave davy",
    "deborah": "deb debbie",
    "donald": "don donnie",
    "dorothy": "dot dottie",
    "douglas": "doug",
    "elizabeth": "liz lizzie beth betty betsy",
    "gregory": "greg",
    "james": "jim jimmy",
    "jennifer": "jen jenny",
    "john": "johnny",
    "joseph": "joe joey",
    "kenneth": "ken kenny",
    "margaret": "maggie meg peggy",
    "matthew": "matt",
    "michael": "mike mick mickey",
    "nicholas": "nick",
    "pamela": "pam",
    "patricia": "patty trish",
    "peter": "pete",
    "rebecca": "becky becca",
    "richard": "dick rich richie rick",
    "robert": "bob bobby rob robbie",
    "ronald": "ron",
    "susan": "sue susie",
    "thomas": "tom tommy",
    "timothy": "tim timmy",
    "victoria": "vicky",
    "william": "bill billy will willie",
}

_SHORT_FORMS = "ltd plc llp llc lp inc corp ag kg sa sas sarl srl spa sl bv nv ab oy ad dd sro"
# No name holds these as words, so they count anywhere, as in "Telekom d.o.o. Beograd".
_DISTINCT_FORMS = "doo gmbh spzoo"
_LONG_FORMS = {
    "limited": "ltd",
    "public limited company": "plc",
    "incorporated": "inc",
    "corporation": "corp",
    "pty ltd": "pty ltd",
    "drustvo sa ogranicenom odgovornoscu": "doo",
}


@cache
def formal_names() -> Mapping[str, frozenset[str]]:
    """Each English nickname, in lower case, with all the names that it may stand for."""
    from nicknames import NickNamer

    lookup = NickNamer().canonical_lookup
    return MappingProxyType({nickname: frozenset(names) for nickname, names in lookup.items()})


@cache
def _forenames() -> frozenset[str]:
    return frozenset(formal_names()).union(*formal_names().values()) - set(
        _COMMON_SURNAMES.split("|")
    )


def is_known_forename(word: pa.Array) -> Mask:
    return is_among(word, _forenames())


def is_like_surname(word: pa.Array) -> Mask:
    has_ending = matches(word, f"{_SURNAME_ENDING}$") & ~is_known_forename(word)
    return has_ending | is_among(word, _COMMON_SURNAMES.split("|"))


def without_titles(values: pa.Array) -> pa.Array:
    # Only before another word: alone, "Dame" may be the name.
    return substitute(values, (rf"(?i)(^|, ?)\s*(?:(?:{_TITLES})(?:\.\s*|\s+))+(\pL)", r"\1\2"))


@dataclass(frozen=True)
class RemoveTitles(ValueRule):
    """Take Mr, Dr and the like from the front of a name."""

    def convert(self, values: pa.Array) -> Parts:
        return {CLEAN: without_titles(values)}


@dataclass(frozen=True)
class AddFormalName(ValueRule):
    """A `formal` part: Robert for Bob. A nickname with several meanings stays as it is."""

    def parts(self) -> tuple[str, ...]:
        return ("formal",)

    def convert(self, values: pa.Array) -> Parts:
        sure = {
            short: name for name, shorts in _PLAIN_NICKNAMES.items() for short in shorts.split()
        }
        names = words(values)
        formal = pa.array(list(sure.values())).take(pc.index_in(names, pa.array(list(sure))))
        return {"formal": pc.coalesce(formal, names)}


@dataclass(frozen=True)
class AddNameForms(ValueRule):
    """A `forms` part: a list of the name and each formal name that it may stand for."""

    def parts(self) -> tuple[str, ...]:
        return ("forms",)

    def convert(self, values: pa.Array) -> Parts:
        names = substitute(words(values), (" .*", ""))
        forms = map_distinct(
            names, lambda name: " ".join([name, *sorted(formal_names().get(name, ()))])
        )
        return {"forms": pc.utf8_split_whitespace(forms)}


@dataclass(frozen=True)
class AddPhoneticKey(ValueRule):
    """A `phonetic` part, which names that sound alike in English share."""

    algorithm: Literal["metaphone", "soundex", "nysiis"] = "metaphone"

    def parts(self) -> tuple[str, ...]:
        return ("phonetic",)

    def convert(self, values: pa.Array) -> Parts:
        import jellyfish

        encode = getattr(jellyfish, self.algorithm)
        return {"phonetic": map_distinct(words(values), lambda name: encode(name) or None)}


@dataclass(frozen=True)
class SplitName(ValueRule):
    """`forename` and `surname` parts. Run it before NormaliseText, which removes commas.

    "Smith, John" is always surname first. With the order "either", so is a name whose words
    show it, such as "Smith J" or "Pavlović Marko".
    """

    order: Literal["either", "forename_first", "surname_first"] = "either"

    def parts(self) -> tuple[str, ...]:
        return ("surname", "forename")

    def convert(self, values: pa.Array) -> Parts:
        names = words(without_titles(values), keep=r",\-")
        names = substitute(without_titles(names), (r",? (?:jr|sr|ii|iii|phd|esq)$", ""))
        surname = rf"(?P<surname>(?:(?:{_PARTICLES}) )*\S+)"
        usual = extract(names, rf"^(?:(?P<forename>.+?) )??{surname}$")
        turned = extract(names, rf"^{surname}(?: (?P<forename>.+))?$")
        listed = extract(names, r"^(?P<surname>[^,]*),(?P<forename>.*)$")
        if self.order == "either":
            is_turned = _signs_of_order(turned) > _signs_of_order(usual)
        else:
            is_turned = pa.repeat(self.order == "surname_first", len(names))
        has_comma = matches(names, ",")
        return {
            part: words(
                pc.if_else(
                    has_comma, listed[part], pc.if_else(is_turned, turned[part], usual[part])
                )
            )
            for part in self.parts()
        }


def _signs_of_order(split: dict[str, pa.Array]) -> pa.Array:
    """How many signs say that a split has its parts the right way round."""
    forename = substitute(split["forename"], (" .*", ""))
    is_forename = is_known_forename(forename) | matches(split["forename"], r"^\w( \w)*$")
    return is_forename.astype(int) + is_like_surname(split["surname"])


def _spaced(forms: str) -> str:
    """A pattern for "doo" that also takes the "d o o" left by "d.o.o."."""
    return "|".join(" ?".join(form) for form in forms.split())


_ANY_FORM = "|".join([*_LONG_FORMS, _spaced(_SHORT_FORMS), _spaced(_DISTINCT_FORMS)])
_AT_THE_END = rf"^(?P<before>.+?) (?P<form>{_ANY_FORM})$"
_ANYWHERE = rf"^(?:(?P<before>.+?) )?(?P<form>{_spaced(_DISTINCT_FORMS)}) (?P<after>.+)$"


def has_legal_form(names: pa.Array) -> Mask:
    return matches(names, f"{_AT_THE_END}|{_ANYWHERE}")


@dataclass(frozen=True)
class SplitLegalForm(ValueRule):
    """The normalised name without its legal form, which goes to a `legal_form` part."""

    def parts(self) -> tuple[str, ...]:
        return (CLEAN, "legal_form")

    def convert(self, values: pa.Array) -> Parts:
        names = words(values)
        last, inner = extract(names, _AT_THE_END), extract(names, _ANYWHERE)
        around = pc.binary_join_element_wise(inner["before"], inner["after"], " ")
        form = pc.coalesce(last["form"], inner["form"])
        return {
            CLEAN: pc.coalesce(last["before"], around, inner["after"], names),
            "legal_form": map_distinct(form, lambda f: _LONG_FORMS.get(f, f.replace(" ", ""))),
        }

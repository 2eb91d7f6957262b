"""Postal addresses, postcodes, email addresses and phone numbers."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import empty_to_null, extract, matches, rewrite_where, substitute
from matchweight.cleaning.rule import CLEAN, Parts, ValueRule
from matchweight.cleaning.text import compact, fold_text, words

# Shapes of folded postcodes, with or without their space or hyphen.
POSTCODES = {
    "GB": r"[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}",
    "CA": r"[a-z]\d[a-z] ?\d[a-z]\d",
    "NL": r"\d{4} ?[a-z]{2}",
    "US": r"\d{5}(?:[- ]?\d{4})?",
    "PL": r"\d\d[- ]?\d{3}",
    **dict.fromkeys(["BA", "DE", "ES", "FI", "FR", "HR", "IT", "ME", "RS", "UA"], r"\d{5}"),
    **dict.fromkeys(["AT", "AU", "BE", "CH", "DK", "HU", "MK", "NO", "NZ", "SI"], r"\d{4}"),
}
LETTERED_POSTCODE = "|".join(POSTCODES[country] for country in ("GB", "CA", "NL"))

_ABBREVIATIONS = {
    "st": "street",
    "rd": "road",
    "ave": "avenue",
    "blvd": "boulevard",
    "dr": "drive",
    "ln": "lane",
    "pl": "place",
    "ct": "court",
    "sq": "square",
    "cres": "crescent",
}
_STREET_TYPES = "|".join([*_ABBREVIATIONS, *_ABBREVIATIONS.values(), "close|way|terrace|circuit"])
_LEADING_TYPES = "rue|via|calle|ulica|ul|bulevar|trg"
STREET_WORD = rf"\w (?:{_STREET_TYPES})\b|\b(?:{_LEADING_TYPES}) \w|(?:strasse|straat|weg)\b"
_NUMBER = r"\d+[a-z]?(?:[-/]\d+[a-z]?)?|bb"

EMAIL = r"^[^@\s]+@[^@\s.]+(?:\.[^@\s.]+)+$"


@dataclass(frozen=True)
class NormalisePostcode(ValueRule):
    """Letters and digits alone, but for the one space of a British or Canadian code."""

    def convert(self, values: pa.Array) -> Parts:
        spacing = (r"^([a-z]{1,2}\d[a-z\d]?)(\d[a-z][a-z\d])$", r"\1 \2")
        return {CLEAN: substitute(compact(values), spacing)}


@dataclass(frozen=True)
class SplitAddress(ValueRule):
    """`number`, `street`, `city` and `postcode` parts. Run it before NormaliseText.

    The number may come before the street or after it, and the postcode likewise with the city.
    """

    def parts(self) -> tuple[str, ...]:
        return ("street", "number", "city", "postcode")

    def convert(self, values: pa.Array) -> Parts:
        text = substitute(
            words(pc.replace_substring(values, "\n", ","), keep=r",/\-"),
            (r" ?,[ ,]*", ","),
            (r"^(?:flat|apt|apartment|unit|suite) \w+,|,$", ""),
            (rf"^({_NUMBER}),", r"\1 "),
        )
        text, postcode = _take_postcode(text)
        # Without a comma, the city is what follows "Street", or a number that follows the street.
        unmarked = rf"^(\d\S* [^,]+ (?:{_STREET_TYPES})|[^,\d]+ (?:{_NUMBER})) ([a-z][^,\d]{{2,}})$"
        lines = extract(
            substitute(text, (unmarked, r"\1,\2")), r"^(?P<first>[^,]*)(?:.*,(?P<city>[^,]+))?"
        )
        leading = extract(lines["first"], rf"^(?P<number>{_NUMBER}) (?P<street>.*\D)$")
        trailing = extract(lines["first"], rf"^(?P<street>.+?) (?:br |no )?(?P<number>{_NUMBER})$")
        street = words(pc.coalesce(leading["street"], trailing["street"], lines["first"]))
        in_full = ((f" {short}$", f" {long}") for short, long in _ABBREVIATIONS.items())
        return {
            "street": substitute(street, (r"^(?:ul|ulica) ", ""), *in_full),
            "number": pc.coalesce(leading["number"], trailing["number"]),
            "city": words(lines["city"]),
            "postcode": NormalisePostcode(self.column).convert(postcode)[CLEAN],
        }


def _take_postcode(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    # Four digits after a street's name are its number, unless a comma came before.
    code = rf"{LETTERED_POSTCODE}|\d{{5}}(?:-\d{{4}})?|\d\d-\d{{3}}"
    found = [
        extract(text, rf"^(?P<before>{before})(?P<code>{shape})(?P<after>(?:[ ,]\D*)?)$")
        for before, shape in ((".+?[ ,]", code), (".+,(?:.* )?", r"\d{4}"))
    ]
    before, postcode, after = (pc.coalesce(*(f[part] for f in found)) for part in found[0])
    # In "Springfield, IL 62704" the two letters are not the city.
    before = substitute(before, (r"(,.+)[ ,](?:[a-z]{2}|nsw|vic|qld) $", r"\1"))
    # Nor is the country, which follows it.
    after = substitute(after, (r"^( [^,]+),.*|^[ ,](?:uk|usa?|united \w+|england)$", r"\1"))
    rest = pc.binary_join_element_wise(before, after.fill_null(""), "")
    rest = substitute(rest, (r"[ ,]*,[ ,]*", ","), (" +", " "), (r"[ ,]$", ""))
    return pc.coalesce(rest, text), postcode


@dataclass(frozen=True)
class NormaliseEmail(ValueRule):
    """The folded address alone, without "mailto:", a display name or stray spaces."""

    def convert(self, values: pa.Array) -> Parts:
        edits = ((r"^[^<]*<([^<>]+@[^<>]+)>$", r"\1"), (r"^mailto:|[;,]$", ""), (" ?@ ?", "@"))
        folded = fold_text(values)
        bare = rewrite_where(folded, matches(folded, "[ <:;,]"), lambda v: substitute(v, *edits))
        return {CLEAN: empty_to_null(bare)}


@dataclass(frozen=True)
class NormalisePhone(ValueRule):
    """The national number, as digits: +44 20 7946 0000 and 020 7946 0000 are 2079460000.

    With a `region` such as "GB" for the numbers that name none, the result is +442079460000.
    """

    region: str | None = None

    def check(self) -> None:
        if self.region is not None:
            import phonenumbers

            if self.region.upper() not in phonenumbers.SUPPORTED_REGIONS:
                raise self.error(f"{self.region!r} is not a country code such as GB or RS.")

    def convert(self, values: pa.Array) -> Parts:
        digits = substitute(
            fold_text(values),
            (r"\(0\)|\.0$| ?(?:ext\.?|x) ?\d+$", ""),
            (r"[^\d+]+", ""),
            (r"^00", "+"),
            (r"(.)\++", r"\1"),
        )
        digits = empty_to_null(substitute(digits, (r"^\+$", "")))
        if self.region is not None:
            return {CLEAN: _international(digits, self.region.upper())}
        national = rewrite_where(digits, matches(digits, r"^\+"), _without_country)
        return {CLEAN: empty_to_null(substitute(national, (r"^0|^1(\d{10})$", r"\1")))}


def _without_country(digits: pa.Array) -> pa.Array:
    import phonenumbers

    # No calling code begins with another, so at most one fits.
    codes = "|".join(map(str, phonenumbers.COUNTRY_CODE_TO_REGION_CODE))
    return substitute(digits, (rf"^\+(?:{codes})?", ""))


def _international(digits: pa.Array, region: str) -> pa.Array:
    import phonenumbers

    code = phonenumbers.country_code_for_region(region)
    trunk = phonenumbers.ndd_prefix_for_region(region, True) or ""

    def add_country(national: pa.Array) -> pa.Array:
        bare = substitute(national, (rf"^(?:{code}(\d{{9,}})$|{trunk})", r"\1"))
        return pc.binary_join_element_wise(f"+{code}", bare, "")

    return rewrite_where(digits, matches(digits, r"^\d"), add_country)

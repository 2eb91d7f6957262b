"""From a profile to a cautious recipe."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import pyarrow as pa

from matchweight.clean import rules
from matchweight.clean.arrays import matches
from matchweight.clean.dates import ISO, layout_of
from matchweight.clean.findings import ambiguous_dates, ambiguous_numbers
from matchweight.clean.kinds import Kind
from matchweight.clean.missing import FILLERS
from matchweight.clean.profiles import ColumnProfile, Profile, Topic
from matchweight.clean.recipe import Recipe
from matchweight.clean.rule import Rule
from matchweight.errors import MatchweightError, warn

_OWN_RULES = {
    Kind.EMAIL: rules.NormaliseEmail,
    Kind.PHONE: rules.NormalisePhone,
    Kind.COMPANY: rules.SplitLegalForm,
    Kind.LIST: rules.SplitList,
}


def propose(
    profile: Profile,
    *,
    for_linkage: bool = False,
    date_formats: Mapping[str, str | Sequence[str]] | None = None,
    decimal: str | None = None,
    drop_duplicates: bool = False,
) -> Recipe:
    """A recipe that does only what the profile gives grounds for.

    Dates whose day and month cannot be told apart are an error until `date_formats` settles
    them. `for_linkage` keeps both readings instead and warns; it also leaves out the split,
    phonetic and validity columns.
    """
    if for_linkage and drop_duplicates:
        raise MatchweightError("A recipe for linkage keeps every row, so it drops no duplicates.")
    if decimal not in (None, ".", ","):
        raise MatchweightError(f"The decimal mark is '.' or ',', not {decimal!r}.")
    formats = {
        profile[name].name: (given,) if isinstance(given, str) else tuple(given)
        for name, given in (date_formats or {}).items()
    }
    steps: list[Rule] = [rules.DropDuplicates(profile.ignored)] if drop_duplicates else []
    for column in profile:
        steps.append(_placeholder_rule(column))
        if column.name in formats or column.kind is Kind.DATE:
            steps.append(_date_rule(column, formats.get(column.name), for_linkage))
        elif column.kind is Kind.NUMBER:
            steps.append(_number_rule(column, decimal))
        else:
            steps += _text_rules(column, for_linkage)
    for column in profile:
        for topic, message in column.findings:
            if topic in (Topic.SERIAL_DATES, Topic.ROUNDED_CODES) and column.name not in formats:
                warn(f"In {column.name!r}: {message}")
    if not for_linkage:
        steps += _checks(profile)
    return Recipe(steps).avoiding([*profile.ignored, *(column.name for column in profile)])


def _placeholder_rule(column: ColumnProfile) -> Rule:
    """It lists only values that say nothing of anyone, such as NULL, 0000 and 1900-01-01."""
    listed, fillers = {*column.placeholders, *_unseen_markers(column)}, None
    for name, pattern in FILLERS.items():
        values = pa.array(listed, pa.string())
        if found := values.filter(matches(values, pattern)).to_pylist():
            listed, fillers = listed - set(found), name
    return rules.NullPlaceholders(column.name, tuple(sorted(listed)), column.real_markers, fillers)


def _unseen_markers(column: ColumnProfile) -> tuple[str, ...]:
    """Words that tomorrow's export may bring, and that this kind of column cannot really hold."""
    if not (column.kind.is_name or column.kind is Kind.PLACE):
        return ("NULL", "null")
    # It could be the surname only in a column that writes names in that case.
    cases = {"NULL": str.isupper, "null": str.islower}
    top = [value for value, _ in column.top]
    return tuple(word for word, has in cases.items() if sum(map(has, top)) < 0.7 * len(top))


def _date_rule(column: ColumnProfile, chosen: tuple[str, ...] | None, for_linkage: bool) -> Rule:
    found = column.dates
    formats, other_formats = (found.formats, found.other_formats) if found else ((), ())
    if chosen:
        # The user's formats go first; those that the values prove still read the rest.
        unproved = [a for a, b in zip(formats, other_formats, strict=False) if a != b]
        taken = set(map(layout_of, [*chosen, *unproved]))
        formats = (*chosen, *(each for each in formats if layout_of(each) not in taken))
        other_formats = ()
    elif other_formats and not for_linkage:
        raise MatchweightError(ambiguous_dates(column))
    elif other_formats:
        warn(f"{ambiguous_dates(column)} Until then, both readings are compared.")
    return rules.ParseDates(
        column.name,
        formats or (ISO,),
        birth=column.is_birth_date,
        other_formats=other_formats,
        keep_time=found is not None and found.has_times,
    )


def _number_rule(column: ColumnProfile, chosen: str | None) -> Rule:
    if not column.has(Topic.AMBIGUOUS_NUMBERS):
        return rules.ParseNumbers(column.name, column.decimal)
    if chosen is None:
        warn(ambiguous_numbers(column.name))
    return rules.ParseNumbers(column.name, "," if chosen == "," else ".")


def _text_rules(column: ColumnProfile, for_linkage: bool) -> Iterator[Rule]:
    name, kind = column.name, column.kind
    if kind.is_name:
        yield rules.RemoveTitles(name)
    if kind is Kind.FULL_NAME and not for_linkage:
        yield rules.SplitName(name)
    if kind is Kind.ADDRESS and not for_linkage:
        yield rules.SplitAddress(name)

    if kind in _OWN_RULES:
        yield _OWN_RULES[kind](name)
    elif kind is Kind.POSTCODE and not for_linkage:
        yield rules.NormalisePostcode(name)
    else:
        yield rules.NormaliseText(name, _punctuation(column))

    if kind is Kind.FORENAME and not for_linkage:
        yield rules.AddFormalName(name)
    if kind in (Kind.FORENAME, Kind.SURNAME, Kind.NAME) and not for_linkage:
        yield rules.AddPhoneticKey(name)


def _punctuation(column: ColumnProfile) -> Literal["space", "keep", "remove"]:
    if column.kind in (Kind.IDENTIFIER, Kind.POSTCODE):
        return "remove"
    # As in A-, C# and <5.
    has_signs = any(re.search(r"^[<>]|^\w{0,2}[-+#*]$", value) for value, _ in column.top)
    matters = column.kind is Kind.COORDINATES or (column.kind is Kind.CATEGORY and has_signs)
    return "keep" if matters else "space"


def _checks(profile: Profile) -> Iterator[Rule]:
    births = [column.name for column in profile if column.is_birth_date]
    jmbgs = [column.name for column in profile if column.scheme == "jmbg"]
    # With two of either, whose date is whose would be a guess.
    birth_date = births[0] if len(births) == len(jmbgs) == 1 else None
    for column in profile:
        if column.scheme == "jmbg":
            yield rules.CheckJmbg(column.name, birth_date)
        elif column.scheme:
            yield rules.ValidateIdentifier(column.name, column.scheme)
        elif column.kind is Kind.EMAIL:
            yield rules.ValidateEmail(column.name)

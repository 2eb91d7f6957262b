"""Hard pairs, made by mixing the values of two of the user's own records."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.date_formats import examine_dates
from matchweight.errors import check_names, find_column
from matchweight.explain.wording import joined
from matchweight.kernel.compiling import Floats
from matchweight.kinds.clues import header_words
from matchweight.kinds.dates import BIRTH_HEADER
from matchweight.kinds.kind import ColumnProfile, Kind, Trait
from matchweight.kinds.profiling import profile
from matchweight.metrics.groups import Integers, encode_ids
from matchweight.tables.arrays import as_text, from_numpy, tidy, to_numpy, whole

PROFILED_ROWS = 500
# The parts of a date or an address are plain numbers or categories, which only a header explains.
_OF_HEADER = {
    Trait.BIRTH: rf"{BIRTH_HEADER}|\b(?:[ym]ob|age)\b",
    Trait.SEX: r"\b(?:sex|gender)\b",
    Trait.HOME: r"\b(?:street|house|flat|state|region|province|lat|latitude|lo?ng?|longitude)\b",
}

DAYS_IN_A_YEAR = 365.25


def find_roles(table: pa.Table, stated: Mapping[str, str]) -> dict[str, Trait]:
    check_names(stated.values(), list(map(str, Trait)), "role")
    lists = [each.name for each in table.schema if pa.types.is_nested(each.type)]
    columns = list(profile(table[:PROFILED_ROWS], ignore=lists))
    roles = dict.fromkeys(table.column_names, Trait.OTHER) | {c.name: _role(c) for c in columns}
    roles |= {find_column(name, roles): Trait(role) for name, role in stated.items()}
    # Beside one half of a name, a name of no clear kind is the other half.
    vague = [c.name for c in columns if c.kind is Kind.NAME and c.name not in stated]
    absent = {Trait.FORENAME, Trait.SURNAME} - set(roles.values())
    if len(absent) == 1 and vague:
        roles[vague[0]] = absent.pop()
    return roles


def _role(column: ColumnProfile) -> Trait:
    header = header_words(column.name)
    hinted = (role for role, hint in _OF_HEADER.items() if re.search(hint, header))
    if column.is_birth_date:
        return Trait.BIRTH
    if re.search(r"\bbirth ?(?:place|town|city)|place of birth", header):
        return Trait.OTHER  # It does not change with a move, nor say when someone was born.
    return next(hinted, Trait.OTHER) if column.kind.trait is Trait.OTHER else column.kind.trait


@dataclass(frozen=True)
class Case:
    """Records, as dictionaries or as tables paired row by row, and whether they are one entity.

    A column that a record lacks is missing in it.
    """

    name: str
    left: Any
    right: Any
    is_match: bool
    description: str = ""


class _Recipe(NamedTuple):
    """The second record keeps the `shared` roles of the first, and takes the rest from a donor."""

    name: str
    description: str
    is_match: bool
    shared: set[Trait]
    needs: set[Trait]
    years_apart: float = 10


_FIRST, _LAST, _BIRTH, _HOME = Trait.FORENAME, Trait.SURNAME, Trait.BIRTH, Trait.HOME
_NAMES, _FAMILY, _ALL = {_FIRST, _LAST}, {_LAST, _HOME}, set(Trait)
SWAPPED = "swapped names"
_RECIPES = [
    _Recipe(
        "twins", "one surname, home and birth date", False, {*_FAMILY, _BIRTH}, {*_NAMES, _BIRTH}
    ),
    _Recipe(
        "parent and child", "one name and home", False, {*_NAMES, _HOME}, {*_NAMES, _BIRTH}, 28
    ),
    _Recipe("spouses", "one surname and home, of an age", False, _FAMILY, {*_NAMES, _HOME}, 0.5),
    _Recipe(
        "siblings", "one surname and home, 3 years apart", False, _FAMILY, {*_NAMES, _BIRTH}, 3
    ),
    _Recipe("namesakes", "one name and nothing else", False, _NAMES, _NAMES),
    _Recipe("changed surname", "only the surname differs", True, _ALL - {_LAST}, {_LAST}),
    _Recipe("moved", "only the home differs", True, _ALL - {_HOME}, {_HOME}),
    _Recipe(SWAPPED, "forename and surname change places", True, _ALL, _NAMES),
]


def built_cases(
    pool: pa.Table, roles: Mapping[str, Trait], count: int
) -> tuple[list[Case], dict[str, str]]:
    """Cases of up to `count` pairs each, and for those that cannot be built, the reason."""
    pool = pa.table({name: tidy(whole(pool[name])) for name in pool.column_names})
    present = {role for name, role in roles.items() if pool[name].null_count < len(pool)}
    present |= _NAMES if Trait.FULL_NAME in present else set()
    gaps = sum((to_numpy(column.is_null()) for column in pool.columns), np.zeros(len(pool)))
    bases = np.argsort(gaps, kind="stable")[:count]
    cost, years = _likeness(pool, roles, bases) + gaps, _years_of_birth(pool, roles)
    cost[np.arange(len(bases)), bases] = np.inf
    cases, skipped = [], {}
    for recipe in _RECIPES:
        if lacking := sorted(recipe.needs - present):
            skipped[recipe.name] = f"no column has the role {' or '.join(lacking)}"
        elif len(pool) < 2:
            skipped[recipe.name] = "there is only one record"
        else:
            # The donor is the least like the first record, and then the nearest the right age.
            miss = abs(abs(years - years[bases, None]) - recipe.years_apart)
            donors = np.argmin(cost + np.nan_to_num(miss, nan=100) / 1000, axis=1)
            left = pool.take(from_numpy(bases))
            right = dict(_mixed(recipe, roles, left, pool.take(from_numpy(donors))))
            cases.append(Case(recipe.name, left, right, recipe.is_match, recipe.description))
    return cases, skipped


def _likeness(pool: pa.Table, roles: Mapping[str, Trait], bases: Integers) -> Floats:
    """For each base and each record, how many telling values they share."""
    shared = np.zeros((len(bases), len(pool)))
    for name, role in roles.items():
        if role not in (Trait.OTHER, Trait.SEX) and not pa.types.is_nested(pool[name].type):
            codes = encode_ids(as_text(pool[name]))[0]
            shared += codes[bases, None] == codes
    return shared


def _years_of_birth(pool: pa.Table, roles: Mapping[str, Trait]) -> Floats:
    for name in (name for name, role in roles.items() if role is Trait.BIRTH):
        text = as_text(pool[name])
        if pc.all(pc.match_substring_regex(text, r"^\d{4}$")).as_py():
            return to_numpy(text.cast(pa.float64()), np.nan)
        dates = examine_dates(text.cast(pa.string()), np.ones(len(pool), np.int64))[1]
        if dates.null_count < len(pool) / 2:
            days = dates.cast(pa.date32()).cast(pa.int32()).cast(pa.float64())
            return np.asarray(to_numpy(days, np.nan) / DAYS_IN_A_YEAR)
    return np.full(len(pool), np.nan)


def _mixed(
    recipe: _Recipe, roles: Mapping[str, Trait], own: pa.Table, donor: pa.Table
) -> Iterator[tuple[str, Any]]:
    halves = [next((n for n, r in roles.items() if r is role), None) for role in (_FIRST, _LAST)]
    swaps = {}
    if recipe.name == SWAPPED and None not in halves:
        swaps = dict(zip(halves, halves[::-1], strict=True))
    for name, role in roles.items():
        if role is Trait.FULL_NAME:
            first, last = (
                _half_of_name((own if half in recipe.shared else donor)[name], half)
                for half in (_FIRST, _LAST)
            )
            parts = [last, first] if recipe.name == SWAPPED else [first, last]
            has_comma = pc.match_substring(as_text(own[name]), ",")
            yield name, pc.if_else(has_comma, joined(parts[::-1], ", "), joined(parts, " "))
        else:
            follows = _FIRST if role is Trait.SEX else role
            yield name, (own if follows in recipe.shared else donor)[swaps.get(name) or name]


def _half_of_name(names: Any, half: Trait) -> pa.Array:
    """The surname is what comes before a comma, or else the last word."""
    text = pc.replace_substring_regex(as_text(names), r"^([^,]*),\s*(.*)$", "\\2\t\\1")
    pattern = r"^(.*)\t(.*)$|^(.*?) *(\S*) *$"
    return pc.replace_substring_regex(
        text, pattern, r"\1\3" if half is _FIRST else r"\2\4", max_replacements=1
    )

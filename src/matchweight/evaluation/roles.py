"""What each input column says about a person, as far as building hard cases goes."""

import re
from collections.abc import Mapping

import pyarrow as pa

from matchweight.errors import check_names, find_column
from matchweight.kinds.clues import header_words
from matchweight.kinds.dates import BIRTH_HEADER
from matchweight.kinds.kind import ColumnProfile, Kind, Trait
from matchweight.kinds.profiling import profile

PROFILED_ROWS = 500
# The parts of a date or an address are plain numbers or categories, which only a header explains.
_OF_HEADER = {
    Trait.BIRTH: rf"{BIRTH_HEADER}|\b(?:[ym]ob|age)\b",
    Trait.SEX: r"\b(?:sex|gender)\b",
    Trait.HOME: r"\b(?:street|house|flat|state|region|province|lat|latitude|lo?ng?|longitude)\b",
}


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

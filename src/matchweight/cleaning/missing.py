"""Missing values, and rows to set aside."""

from dataclasses import dataclass, replace
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import Coded, Mask, first_copies, is_among, matches, null_where
from matchweight.cleaning.rule import (
    CLEAN,
    AuditLine,
    CleaningRule,
    CleaningState,
    Parts,
    ValueRule,
)
from matchweight.errors import find_column
from matchweight.tables.arrays import as_text

# Spellings of "no value" that are nobody's name.
_MARKERS = (
    r"[-–—?._*/]*|#?n/a|\\n|[<(\[](?:na|null|none|blank|empty|missing)[>)\]]|unknown"
    r"|not (?:known|available|applicable|given|stated|provided|specified|recorded)"
    r"|#(?:value!|ref!|null!|div/0!|name\?|num!)|(?-i:NaN|NaT)"
)


# What is typed to get past a required field. The rest of such a value may be someone's own, as in
# unknown@smith-family.org, so a recipe names the pattern and lists none of them.
Fillers = Literal["email", "postcode"]
FILLERS: dict[Fillers, str] = {
    "email": (
        r"(?i)^(?:none|no[-_.]?(?:e?mail|reply)|unknown|dummy)@"
        r"|^(?:no|na|null|test|x+)@(?:no|na|null|test|x+|none|e?mail|example)\."
    ),
    "postcode": r"(?i)^zz99",
}


def is_marker(values: pa.Array) -> Mask:
    return matches(values, rf"(?i)^[\s\pZ]*(?:{_MARKERS})[\s\pZ]*$")


@dataclass(frozen=True)
class NullPlaceholders(ValueRule):
    """Null blanks, markers such as N/A and "-", and the given `values`, except those in `keep`.

    Both lists are compared in exact case, since "NULL" may be missing where "Null" is a name.
    `fillers` also nulls emails such as noreply@..., or postcodes that begin ZZ99.
    """

    values: tuple[str, ...] = ("NULL",)
    keep: tuple[str, ...] = ()
    fillers: Fillers | None = None

    def convert(self, values: pa.Array) -> Parts:
        trimmed = pc.utf8_trim_whitespace(values)
        missing = is_marker(values) | is_among(trimmed, self.values)
        if self.fillers:
            missing |= matches(trimmed, FILLERS[self.fillers])
        return {CLEAN: null_where(values, missing & ~is_among(trimmed, self.keep))}


@dataclass(frozen=True)
class FillNulls(CleaningRule):
    """Fill a column's nulls from the cleaned value of `source`."""

    column: str
    source: str

    def outputs(self) -> list[tuple[str, str]]:
        return [(self.column, CLEAN)]

    def run(self, state: CleaningState) -> AuditLine:
        before = state.read(self.column)
        after = filled_from(before, state.read(self.source).rows())
        state.write(self.column, CLEAN, after)
        note = f"filled from {self.source}"
        return AuditLine.comparing(self.name, self.column, before, after, state.kept, note)


def filled_from(column: Coded, source: pa.Array) -> Coded:
    own = column.rows()
    if own.type != source.type or pa.types.is_nested(own.type):
        own, source = as_text(own, pa.string()), as_text(source, pa.string())
    return Coded.of(pc.coalesce(own, source))


@dataclass(frozen=True)
class DropNulls(CleaningRule):
    """Set aside the rows in which a column is null."""

    column: str

    def run(self, state: CleaningState) -> AuditLine:
        coded = state.read(self.column)
        line = AuditLine.comparing(self.name, self.column, coded, coded, state.kept)
        count = state.set_aside(coded.is_null())
        return replace(line, nulls_after=0, set_aside=count, note=f"no value in {self.column}")


@dataclass(frozen=True)
class DropDuplicates(CleaningRule):
    """Set aside each row that equals an earlier one in every original column but `ignore`."""

    ignore: tuple[str, ...] = ()

    def run(self, state: CleaningState) -> AuditLine:
        names = state.table.column_names
        ignored = {find_column(name, names) for name in self.ignore}
        columns = [state.original(name) for name in names if name not in ignored]
        # A row that was set aside already cannot stand for its copies.
        columns.append(Coded.of(pa.array(state.kept)))
        count = state.set_aside(~first_copies(columns, state.table.num_rows))
        return AuditLine(self.name, set_aside=count, note="exact copies of an earlier row")

"""Missing values, and rows to set aside."""

from dataclasses import dataclass, replace
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from matchweight.clean.arrays import Mask, is_among, matches, null_where
from matchweight.clean.audit import AuditLine
from matchweight.clean.coded import Coded, first_copies
from matchweight.clean.rule import Parts, Rule, ValueRule
from matchweight.clean.workspace import CLEAN, Workspace
from matchweight.errors import find_column
from matchweight.tables.text import as_text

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
class FillNulls(Rule):
    """Fill a column's nulls from the cleaned value of `source`."""

    column: str
    source: str

    def outputs(self) -> list[tuple[str, str]]:
        return [(self.column, CLEAN)]

    def run(self, workspace: Workspace) -> AuditLine:
        before = workspace.read(self.column)
        after = fill(before, workspace.read(self.source).rows())
        workspace.write(self.column, CLEAN, after)
        note = f"filled from {self.source}"
        return AuditLine.comparing(self.name, self.column, before, after, workspace.kept, note)


def fill(column: Coded, source: pa.Array) -> Coded:
    own = column.rows()
    if own.type != source.type or pa.types.is_nested(own.type):
        own, source = as_text(own), as_text(source)
    return Coded.of(pc.coalesce(own, source))


@dataclass(frozen=True)
class DropNulls(Rule):
    """Set aside the rows in which a column is null."""

    column: str

    def run(self, workspace: Workspace) -> AuditLine:
        coded = workspace.read(self.column)
        line = AuditLine.comparing(self.name, self.column, coded, coded, workspace.kept)
        count = workspace.set_aside(coded.is_null())
        return replace(line, nulls_after=0, set_aside=count, note=f"no value in {self.column}")


@dataclass(frozen=True)
class DropDuplicates(Rule):
    """Set aside each row that equals an earlier one in every original column but `ignore`."""

    ignore: tuple[str, ...] = ()

    def run(self, workspace: Workspace) -> AuditLine:
        names = workspace.table.column_names
        ignored = {find_column(name, names) for name in self.ignore}
        columns = [workspace.original(name) for name in names if name not in ignored]
        # A row that was set aside already cannot stand for its copies.
        columns.append(Coded.of(pa.array(workspace.kept)))
        count = workspace.set_aside(~first_copies(columns, workspace.table.num_rows))
        return AuditLine(self.name, set_aside=count, note="exact copies of an earlier row")

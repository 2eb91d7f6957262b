"""What every cleaning rule is: a frozen value that reads columns, writes new ones and audits it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import MISSING, asdict, dataclass, fields
from datetime import date
from types import UnionType
from typing import Any, Literal, Self, Union, get_args, get_origin

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import Coded, Counts, Mask, code_columns, to_mask
from matchweight.errors import MatchweightError, find_column
from matchweight.tables.arrays import as_text
from matchweight.tables.reading import count_of

_EXAMPLES = 3

CLEAN = "clean"

Parts = dict[str, pa.Array]


@dataclass(frozen=True)
class AuditLine:
    """Counts are of rows. `examples` are (before, after) values, and so are personal data."""

    rule: str
    column: str = ""
    changed: int = 0
    nulls_before: int = 0
    nulls_after: int = 0
    set_aside: int = 0
    note: str = ""
    examples: tuple[tuple[str | None, str | None], ...] = ()

    @classmethod
    def comparing(
        cls, rule: str, column: str, before: Coded, after: Coded, kept: Mask, note: str = ""
    ) -> Self:
        if before.codes is after.codes:
            old, new, counts = before.values, after.values, before.counts(kept)
        else:
            old, new, counts = before.rows(), after.rows(), kept.astype(np.int64)
        old, new = as_text(old, pa.string()), as_text(new, pa.string())
        was_null, is_null = to_mask(old.is_null()), to_mask(new.is_null())
        differs = (to_mask(pc.not_equal(old, new)) | (was_null != is_null)) & (counts > 0)
        changed = np.flatnonzero(differs)
        shown = changed[np.argsort(-counts[changed], kind="stable")[:_EXAMPLES]]
        examples = zip(old.take(shown).to_pylist(), new.take(shown).to_pylist(), strict=True)
        return cls(
            rule,
            column,
            changed=int(counts[changed].sum()),
            nulls_before=int(counts[was_null].sum()),
            nulls_after=int(counts[is_null].sum()),
            note=note,
            examples=tuple(dict.fromkeys(examples)),
        )

    def __str__(self) -> str:
        facts = []
        if self.column:
            facts += [f"{self.changed:,} changed"]
            facts += [f"nulls {self.nulls_before:,} -> {self.nulls_after:,}"]
        if self.set_aside or not self.column:
            facts += [f"{count_of(self.set_aside, 'row')} set aside"]
        if self.note:
            facts += [self.note]
        if self.examples:
            pairs = (f"{show(old)} -> {show(new)}" for old, new in self.examples)
            facts += [f"e.g. {', '.join(pairs)}"]
        return f"{self.rule}({self.column}): {'; '.join(facts)}"


class Audit(tuple[AuditLine, ...]):
    """One line for each rule, in the order that they ran."""

    def __str__(self) -> str:
        return "\n".join(map(str, self))


def show(value: object, longest: int = 40) -> str:
    """A value on one short line, with its control characters escaped."""
    if isinstance(value, str):
        return repr(value if len(value) <= longest else value[: longest - 1] + "…")
    return "null" if value is None else str(value)


@dataclass
class Naming:
    """The names of new columns: `dob_clean` for the cleaned value, `dob_date` for a part."""

    joiner: str

    def __post_init__(self) -> None:
        self.made: dict[tuple[str, str], str] = {}

    def make(self, column: str, part: str) -> str:
        # A column that the recipe made is nobody's original, so it is cleaned in place.
        if part == CLEAN and column in self.made.values():
            return column
        return self.made.setdefault((column, part), f"{column}{self.joiner}{part}")

    def clash(self, originals: Iterable[str]) -> str | None:
        """A new name that is taken already. SQL engines ignore case, so this does too."""
        taken = {name.casefold() for name in originals}
        names = list(self.made.values())
        return next((n for n in names if n.casefold() in taken or names.count(n) > 1), None)


class CleaningState:
    """Rules read a column as it has been cleaned so far, and write only new columns."""

    def __init__(self, table: pa.Table, joiner: str, needed: Iterable[str]) -> None:
        self.table = table
        self.kept: Mask = np.ones(table.num_rows, bool)
        self._naming = Naming(joiner)
        self._originals = code_columns(table, set(needed) & set(table.column_names))
        self._made: dict[str, Coded] = {}

    def read(self, column: str, part: str = CLEAN) -> Coded:
        name = self._naming.made.get((column, part), column)
        if name in self._made:
            return self._made[name]
        name = find_column(name, [*self.table.column_names, *self._made])
        return self._made[name] if name in self._made else self.original(name)

    def read_text(self, column: str) -> Coded:
        coded = self.read(column)
        return Coded(as_text(coded.values, pa.string()), coded.codes)

    def original(self, name: str) -> Coded:
        if name not in self._originals:
            self._originals |= code_columns(self.table, [name])
        return self._originals[name]

    def has(self, column: str, part: str) -> bool:
        return (column, part) in self._naming.made

    def write(self, column: str, part: str, coded: Coded) -> None:
        self._made[self._naming.make(column, part)] = coded

    def set_aside(self, rows: Mask) -> int:
        count = int((self.kept & rows).sum())
        self.kept = self.kept & ~rows
        return count

    def finish(self) -> pa.Table:
        """Every row, with the original columns and then the new ones."""
        if clash := self._naming.clash(self.table.column_names):
            raise MatchweightError(
                f"The recipe would write {clash!r}, and there is a column of that name already. "
                'Rename it, or give the recipe another "joiner", such as "__".'
            )
        table = self.table
        for name, coded in self._made.items():
            table = table.append_column(name, coded.rows())
        return table


@dataclass(frozen=True)
class CleaningRule(ABC):
    def __post_init__(self) -> None:
        # Recipes are edited by hand, so every setting is checked against its declared type.
        for field in fields(self):
            value = getattr(self, field.name)
            if get_origin(field.type) is tuple and isinstance(value, str | list | set):
                value = (value,) if isinstance(value, str) else tuple(value)
            elif isinstance(value, date):
                value = value.isoformat()[:10]
            if not _is_a(value, field.type):
                wanted = getattr(field.type, "__name__", "") if not get_args(field.type) else ""
                wanted = wanted or str(field.type).replace("typing.Literal", "one of ")
                raise self.error(f"{field.name} must be {wanted}, not {value!r}.")
            object.__setattr__(self, field.name, value)
        self.check()

    def check(self) -> None:  # noqa: B027
        """Raise if the settings make no sense."""

    def outputs(self) -> list[tuple[str, str]]:
        """The (column, part) of all that the rule writes."""
        return []

    @abstractmethod
    def run(self, state: CleaningState) -> AuditLine: ...

    @property
    def name(self) -> str:
        return type(self).__name__

    def error(self, message: str) -> MatchweightError:
        return MatchweightError(f"{self.name}({getattr(self, 'column', '')}): {message}")

    def to_dict(self) -> dict[str, Any]:
        settings = {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}
        return {"rule": self.name, **settings}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "CleaningRule":
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in settings if name not in known]:
            raise MatchweightError(f"{cls.__name__} has no setting {unknown[0]!r}, only {known}.")
        if lacking := [
            f.name for f in fields(cls) if f.default is MISSING and f.name not in settings
        ]:
            raise MatchweightError(f"{cls.__name__} needs the setting {lacking[0]!r}.")
        return cls(**settings)


@dataclass(frozen=True)
class ValueRule(CleaningRule):
    """A rule whose result for a row depends on one value alone."""

    column: str

    def parts(self) -> tuple[str, ...]:
        """The keys of what `convert` returns. The audit follows the first."""
        return (CLEAN,)

    @abstractmethod
    def convert(self, values: pa.Array) -> Parts:
        """Map distinct text values to each part."""

    def remark(self, values: pa.Array, parts: Parts, counts: Counts) -> str:
        """What the audit should add, given how many rows hold each value."""
        return ""

    def outputs(self) -> list[tuple[str, str]]:
        return [(self.column, part) for part in self.parts()]

    def run(self, state: CleaningState) -> AuditLine:
        before = state.read_text(self.column)
        parts = self.convert(before.values)
        for part in self.parts():
            state.write(self.column, part, Coded(parts[part], before.codes))
        after = Coded(parts[self.parts()[0]], before.codes)
        note = self.remark(before.values, parts, before.counts(state.kept))
        return AuditLine.comparing(self.name, self.column, before, after, state.kept, note)


def _is_a(value: object, kind: Any) -> bool:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        return value in arguments
    if origin in (UnionType, Union):
        return any(_is_a(value, option) for option in arguments)
    if origin is tuple:
        return isinstance(value, tuple) and all(_is_a(item, arguments[0]) for item in value)
    return isinstance(value, int | float if kind is float else kind)

"""Rules in order: run them on a table, a record or a model's records, and save them."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa

from matchweight.atomic import replacing
from matchweight.cleaning.arrays import Coded
from matchweight.cleaning.contacts import (
    NormaliseEmail,
    NormalisePhone,
    NormalisePostcode,
    SplitAddress,
)
from matchweight.cleaning.dates import ParseDates
from matchweight.cleaning.jmbg import CheckJmbg
from matchweight.cleaning.missing import DropDuplicates, DropNulls, FillNulls, NullPlaceholders
from matchweight.cleaning.names import (
    AddFormalName,
    AddNameForms,
    AddPhoneticKey,
    RemoveTitles,
    SplitLegalForm,
    SplitName,
)
from matchweight.cleaning.numbers import ParseNumbers
from matchweight.cleaning.rule import (
    CLEAN,
    Audit,
    AuditLine,
    CleaningRule,
    CleaningState,
    Naming,
    ValueRule,
)
from matchweight.cleaning.text import NormaliseText, SplitList
from matchweight.cleaning.validation import (
    AssertNullShare,
    AssertRange,
    ValidateEmail,
    ValidateIdentifier,
    ValidateInList,
    ValidatePostcode,
    ValidateRange,
)
from matchweight.errors import MatchweightError
from matchweight.model.settings import SettingsCreator
from matchweight.tables.arrays import as_text, plain
from matchweight.tables.frames import to_arrow
from matchweight.tables.records import Records

_VERSION = 2

# Every rule that a saved recipe may name.
RULES: dict[str, type[CleaningRule]] = {
    rule.__name__: rule
    for rule in (
        AddFormalName,
        AddNameForms,
        AddPhoneticKey,
        AssertNullShare,
        AssertRange,
        CheckJmbg,
        DropDuplicates,
        DropNulls,
        FillNulls,
        NormaliseEmail,
        NormalisePhone,
        NormalisePostcode,
        NormaliseText,
        NullPlaceholders,
        ParseDates,
        ParseNumbers,
        RemoveTitles,
        SplitAddress,
        SplitLegalForm,
        SplitList,
        SplitName,
        ValidateEmail,
        ValidateIdentifier,
        ValidateInList,
        ValidatePostcode,
        ValidateRange,
    )
}


class Cleaned(NamedTuple):
    """The original columns followed by the new ones, and what each rule did."""

    table: pa.Table
    audit: Audit
    set_aside: pa.Table


@dataclass(frozen=True, init=False)
class Recipe:
    """Each rule reads its column as the rules before it left it. Originals never change.

    A new column is named column, `joiner`, part: `dob_clean`, `dob_date`.
    """

    rules: tuple[CleaningRule, ...]
    joiner: str

    def __init__(self, rules: Iterable[CleaningRule] = (), joiner: str = "_") -> None:
        object.__setattr__(self, "rules", tuple(rules))
        object.__setattr__(self, "joiner", joiner)
        if strays := [rule for rule in self.rules if not isinstance(rule, CleaningRule)]:
            raise MatchweightError(f"{strays[0]!r} is not a cleaning rule.")

    def apply(self, table: Any) -> Cleaned:
        needed = [column for rule in self.rules for column, _ in rule.outputs()]
        state = CleaningState(to_arrow(table), self.joiner, needed)
        audit = Audit(rule.run(state) for rule in self.rules)
        whole = state.finish()
        if state.kept.all():
            return Cleaned(whole, audit, whole.slice(0, 0))
        return Cleaned(whole.filter(state.kept), audit, whole.filter(~state.kept))

    def cleaned(self, column: str) -> str:
        """The column that holds the cleaned values of `column`: itself, if no rule changes it."""
        return self.parts(column).get(CLEAN, column)

    def parts(self, column: str) -> dict[str, str]:
        """All that is made from `column`, such as {"clean": "dob_clean", "date": "dob_date"}."""
        return {part: name for (of, part), name in self._naming().made.items() if of == column}

    def avoiding(self, columns: Iterable[str]) -> Self:
        """The same rules, with a joiner long enough that no new column has one of these names."""
        taken = list(columns)
        recipe = self
        while recipe._naming().clash(taken):
            recipe = type(self)(self.rules, recipe.joiner + "_")
        return recipe

    def _naming(self) -> Naming:
        naming = Naming(self.joiner)
        for rule in self.rules:
            for column, part in rule.outputs():
                naming.make(column, part)
        return naming

    def to_dict(self) -> dict[str, Any]:
        rules = [rule.to_dict() for rule in self.rules]
        return {"version": _VERSION, "joiner": self.joiner, "rules": rules}

    @classmethod
    def from_dict(cls, saved: Any) -> Self:
        match saved:
            case {"version": version} if version not in range(1, _VERSION + 1):
                raise MatchweightError(
                    f"The recipe is version {version!r}, and this release reads up to {_VERSION}."
                )
            case {"version": _, "rules": list(rules)}:
                return cls(map(_rule_from_dict, rules), str(saved.get("joiner", "_")))
        raise MatchweightError('A recipe is an object with a "version" and a list of "rules".')

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write JSON with one rule on each line, for a person to read and edit."""
        saved = self.to_dict()
        rules = ",\n".join(f"  {json.dumps(r, ensure_ascii=False)}" for r in saved.pop("rules"))
        with replacing(Path(path), overwrite) as draft:
            draft.write_text(f'{json.dumps(saved)[:-1]}, "rules": [\n{rules}\n]}}\n', "utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            saved = json.loads(Path(path).read_bytes())
        except (ValueError, RecursionError) as error:
            raise MatchweightError(f"The recipe {path} is not valid JSON: {error}.") from None
        return cls.from_dict(saved)

    def __str__(self) -> str:
        return "\n".join(map(repr, self.rules))


def _rule_from_dict(saved: object) -> CleaningRule:
    settings = dict(saved) if isinstance(saved, dict) else {}
    name = settings.pop("rule", None)
    if name not in RULES:
        raise MatchweightError(f'Each rule needs a "rule" from {", ".join(RULES)}; found {name!r}.')
    return RULES[name].from_settings(settings)


class OneRecord:
    """A recipe for one record at a time, with none of the coding that pays on many.

    If it is `by_value`, what it makes of a column depends on that column's value alone.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, naming = recipe, Naming(recipe.joiner)
        self._steps: list[tuple[ValueRule, str, dict[str, str]]] = []
        self.by_value = all(isinstance(r, ValueRule) or not r.outputs() for r in recipe.rules)
        for rule in recipe.rules:
            if isinstance(rule, ValueRule):
                read = naming.made.get((rule.column, CLEAN), rule.column)
                made = {part: naming.make(rule.column, part) for part in rule.parts()}
                self._steps.append((rule, read, made))

    def __call__(self, given: dict[str, pa.Array]) -> dict[str, pa.Array]:
        """Each array holds one value. A column that is not given must be there as a null."""
        if not self.by_value:
            table = replay(self._recipe, pa.table(given))
            return {name: table[name].combine_chunks() for name in table.column_names}
        columns = dict(given)
        for rule, read, made in self._steps:
            if columns[read].null_count:
                columns |= dict.fromkeys(made.values(), columns[read])
                continue
            text = (
                columns[read]
                if columns[read].type == pa.string()
                else as_text(columns[read], pa.string())
            )
            parts = rule.convert(text)
            columns |= {name: parts[part] for part, name in made.items()}
        return columns


def replay(recipe: Recipe, table: pa.Table) -> pa.Table:
    """What `recipe.apply` makes, with no rule that only checks or sets rows aside."""
    needed = [column for rule in recipe.rules for column, _ in rule.outputs()]
    state = CleaningState(table, recipe.joiner, needed)
    for rule in recipe.rules:
        if isinstance(rule, ValueRule):
            before = state.read_text(rule.column)
            parts = rule.convert(before.values)
            for part in rule.parts():
                state.write(rule.column, part, Coded(parts[part], before.codes))
        elif rule.outputs():
            rule.run(state)
    return state.finish()


def cleaned(
    records: Records, settings: SettingsCreator, audited: bool = True
) -> tuple[Records, Audit | None]:
    if settings.cleaning_recipe is None:
        return records, None

    own = settings.source_recipes
    sizes = records.table_sizes if own.keys() & records.table_sizes else {"": len(records)}
    parts, start = [], 0
    lines: list[AuditLine] = []
    for name, size in sizes.items():
        recipe = Recipe.from_dict(own.get(name, settings.cleaning_recipe))
        used = {column for rule in recipe.rules for column, _ in rule.outputs()}
        records.require(used & set(records.unshared))
        table = records.given[start : start + size]
        if audited:
            table, audit, set_aside = recipe.apply(table)
            if len(set_aside):
                raise MatchweightError("A model's recipe cannot drop rows. Clean the table first.")
            lines += audit
        else:
            table = replay(recipe, table)
        new = table.select(range(records.given.num_columns, table.num_columns))
        parts.append(pa.table([plain(values) for values in new.columns], new.column_names))
        start += size
    return records.with_columns(pa.concat_tables(parts, promote_options="permissive")), Audit(lines)


def made_from(settings: SettingsCreator) -> dict[str, str]:
    """For each column that a model's recipes make, the input column that it is made from."""
    origins: dict[str, str] = {}
    for saved in filter(None, [settings.cleaning_recipe, *settings.source_recipes.values()]):
        recipe = Recipe.from_dict(saved)
        for column in dict.fromkeys(name for rule in recipe.rules for name, _ in rule.outputs()):
            origins |= dict.fromkeys(recipe.parts(column).values(), origins.get(column, column))
    return origins


def cleaned_name(settings: SettingsCreator, column: str, part: str = "clean") -> str | None:
    saved = settings.cleaning_recipe
    return Recipe.from_dict(saved).parts(column).get(part) if saved else None

"""Rules in order: run them, name what they make, and save them."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa

from matchweight.atomic import replacing
from matchweight.clean import rules as catalogue
from matchweight.clean.audit import Audit
from matchweight.clean.rule import Rule
from matchweight.clean.workspace import CLEAN, Naming, Workspace
from matchweight.errors import MatchweightError
from matchweight.tables.frames import to_arrow

_VERSION = 2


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

    rules: tuple[Rule, ...]
    joiner: str

    def __init__(self, rules: Iterable[Rule] = (), joiner: str = "_") -> None:
        object.__setattr__(self, "rules", tuple(rules))
        object.__setattr__(self, "joiner", joiner)
        if strays := [rule for rule in self.rules if not isinstance(rule, Rule)]:
            raise MatchweightError(f"{strays[0]!r} is not a cleaning rule.")

    def apply(self, table: Any) -> Cleaned:
        needed = [column for rule in self.rules for column, _ in rule.outputs()]
        workspace = Workspace(to_arrow(table), self.joiner, needed)
        audit = Audit(rule.run(workspace) for rule in self.rules)
        whole = workspace.finish()
        if workspace.kept.all():
            return Cleaned(whole, audit, whole.slice(0, 0))
        return Cleaned(whole.filter(workspace.kept), audit, whole.filter(~workspace.kept))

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


def _rule_from_dict(saved: object) -> Rule:
    settings = dict(saved) if isinstance(saved, dict) else {}
    name = settings.pop("rule", None)
    if name not in catalogue.__all__:
        raise MatchweightError(
            f'Each rule needs a "rule" from {", ".join(catalogue.__all__)}; found {name!r}.'
        )
    kind: type[Rule] = getattr(catalogue, name)
    return kind.from_settings(settings)

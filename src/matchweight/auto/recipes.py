"""The cleaning that an automatic model carries."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from matchweight.cleaning.dates import ParseDates
from matchweight.cleaning.recipe import Recipe
from matchweight.errors import find_column
from matchweight.kinds.kind import Profile
from matchweight.kinds.profiling import profile
from matchweight.kinds.proposal import propose
from matchweight.tables.records import Records

DateFormats = Mapping[str, str | Sequence[str]]


def propose_recipes(
    records: Records, found: Profile, date_formats: DateFormats, decimal: str | None
) -> tuple[Recipe, dict[str, Recipe]]:
    """A recipe for the first table, and for any other that writes dates or numbers its own way.

    A format is given for "column", or for one table's as "table.column".
    """
    sizes = records.table_sizes
    local = [c.name for c in found if c.kind.has_notation] if len(sizes) > 1 else []
    recipes, start = {}, 0
    for source, size in sizes.items():
        formats = {}
        for name, given in date_formats.items():
            owner = next((each for each in sizes if name.startswith(f"{each}.")), None)
            if owner in (None, source):
                formats[find_column(name.removeprefix(f"{owner}."), [c.name for c in found])] = (
                    given
                )
        own = found
        if local and size:
            table = records.given[start : start + size].select(local)
            here = profile(table, kinds={name: found[name].kind for name in local})
            columns = [
                replace(
                    c,
                    dates=here[c.name].dates,
                    decimal=here[c.name].decimal,
                    findings=here[c.name].findings,
                )
                if c.name in local
                else c
                for c in found
            ]
            own = replace(found, columns=tuple(columns))
        recipes[source] = propose(own, for_linkage=True, date_formats=formats, decimal=decimal)
        start += size
    aids = [rule for column in found for rule in column.kind.aids(column)]
    dated = [
        rule for recipe in recipes.values() for rule in recipe.rules if isinstance(rule, ParseDates)
    ]
    for source, recipe in recipes.items():
        steps = [
            _like(rule, dated) if isinstance(rule, ParseDates) else rule for rule in recipe.rules
        ]
        recipes[source] = Recipe([*steps, *aids]).avoiding(records.given.column_names)
    first = next(iter(recipes.values()))
    return first, {source: recipe for source, recipe in recipes.items() if recipe != first}


def _like(rule: ParseDates, every: list[ParseDates]) -> ParseDates:
    """The rule, making every part that any table's rule for its column makes."""
    peers = [each for each in every if each.column == rule.column]
    two_readings = any(each.other_formats for each in peers)
    return replace(
        rule,
        other_formats=rule.other_formats or (rule.formats if two_readings else ()),
        keep_time=any(each.keep_time for each in peers),
    )

"""From a profile to a cautious recipe, and to the fields that a model compares."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from matchweight.cleaning.arrays import matches
from matchweight.cleaning.missing import FILLERS, DropDuplicates, NullPlaceholders
from matchweight.cleaning.recipe import Recipe
from matchweight.cleaning.rule import CleaningRule
from matchweight.errors import MatchweightError, warn
from matchweight.kinds.kind import ColumnProfile, Field, Kind, Profile, Topic, Wishes
from matchweight.model.column_expression import ColumnExpression
from matchweight.model.expressions import fill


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
    steps: list[CleaningRule] = [DropDuplicates(profile.ignored)] if drop_duplicates else []
    for column in profile:
        steps.append(_placeholder_rule(column))
        kind = Kind.DATE if column.name in formats else column.kind
        steps += kind.rules(column, Wishes(for_linkage, formats.get(column.name), decimal))
    for column in profile:
        for topic, message in column.findings:
            if topic in (Topic.SERIAL_DATES, Topic.ROUNDED_CODES) and column.name not in formats:
                warn(f"In {column.name!r}: {message}")
    if not for_linkage:
        steps += (rule for column in profile for rule in column.kind.checks(column, profile))
    return Recipe(steps).avoiding([*profile.ignored, *(column.name for column in profile)])


def _placeholder_rule(column: ColumnProfile) -> CleaningRule:
    """It lists only values that say nothing of anyone, such as NULL, 0000 and 1900-01-01."""
    listed, fillers = {*column.placeholders, *column.kind.unseen_markers(column)}, None
    for name, pattern in FILLERS.items():
        values = pa.array(listed, pa.string())
        if found := values.filter(matches(values, pattern)).to_pylist():
            listed, fillers = listed - set(found), name
    return NullPlaceholders(column.name, tuple(sorted(listed)), column.real_markers, fillers)


def fields_of(columns: Sequence[ColumnProfile], recipe: Recipe) -> list[Field]:
    """What there is to compare in these columns, once the recipe has cleaned them."""
    fields = [_field(column, recipe) for column in columns]
    if len(fields) == 1:
        fields = fields[0].kind.alone(fields[0])
    else:
        fields += [extra for field in fields for extra in field.kind.extra_fields(field)]
    for kind in Kind:
        fields = kind.regrouped(fields)
    return fields


def _field(column: ColumnProfile, recipe: Recipe) -> Field:
    kind, value = column.kind.compared_as(column), ColumnExpression(recipe.cleaned(column.name))
    if kind.may_be_joined and column.mostly(r"\w\s*[;|]\s*\w", 0.1):
        # Several short values in one cell, as a file of text must hold them.
        joined = r"regexp_replace(lower(replace($raw, '|', ';')), '[^\pL\d;]', '', 'g')"
        template = f"string_split(case when $clean is not null then {joined} end, ';')"
        items = fill(template, raw=ColumnExpression(column.name).tree, clean=value.tree)
        kind, value = Kind.LIST, ColumnExpression.of(items)
    return Field(column.name, kind, value, column, recipe.parts(column.name))

"""Tie a model's names to the columns of real tables."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp

from matchweight.errors import MatchweightError, find_column, warn
from matchweight.model.column_expression import text_of
from matchweight.model.comparisons import Comparison
from matchweight.model.expressions import Expr, column, in_place_of, on_side, parse, with_fields
from matchweight.model.rules import Rule
from matchweight.model.settings import SettingsCreator

LEAST_PROBABILITY = 1e-9


def bind(tree: Expr, columns: Sequence[str]) -> Expr:
    """The tree with each name spelt as its column is. A name that is no column is read as SQL."""

    def resolve(node: Expr) -> Expr:
        if not isinstance(node, exp.Column):
            return node
        return in_place_of(node, on_side(bind_value(node.name, columns), node.table or None))

    return tree.transform(resolve)


def bind_value(text: str, columns: Sequence[str]) -> Expr:
    """The column or expression over one record that the text stands for."""
    try:
        return column(find_column(text, columns))
    except MatchweightError:
        tree = None
        with suppress(MatchweightError):
            tree = parse(text)
        if tree is None or not tree.find(exp.Column) or text.isidentifier():
            raise

    def resolve(node: Expr) -> Expr:
        if not isinstance(node, exp.Column):
            return node
        name, *fields = (part.name for part in node.parts)
        return in_place_of(node, with_fields(bind_value(name, columns), fields))

    return tree.transform(resolve)


def bind_rule(rule: Rule, columns: Sequence[str]) -> Rule:
    arrays = tuple(find_column(name, columns) for name in rule.arrays_to_explode)
    return Rule(bind(rule.condition, columns), arrays)


def bind_settings(settings: SettingsCreator, columns: Sequence[str]) -> SettingsCreator:
    """A copy of the settings, ready to run on tables with these columns."""
    retained = [find_column(name, columns) for name in settings.additional_columns_to_retain]
    spelt = {name.casefold(): name for name in columns}
    bound = replace(
        settings,
        blocking_rules_to_generate_predictions=[bind_rule(r, columns) for r in settings.rules],
        additional_columns_to_retain=retained,
        ignored_columns=[spelt.get(name.casefold(), name) for name in settings.ignored_columns],
    )
    for comparison in bound.comparisons:
        for level in comparison.levels:
            if level.condition is not None:
                level.condition = bind(level.condition, columns)
            if level.tf_adjustment_column:
                level.tf_adjustment_column = text_of(
                    bind_value(level.tf_adjustment_column, columns)
                )
        _lift_zeros(comparison)
    return bound


def _lift_zeros(comparison: Comparison) -> None:
    for level in comparison.graded:
        for name in ("m_probability", "u_probability"):
            if getattr(level, name) == 0:
                setattr(level, name, LEAST_PROBABILITY)
                warn(
                    f"The {name} of {level.label_for_charts!r} is 0, which no other evidence "
                    f"could outweigh. It is now {LEAST_PROBABILITY}."
                )

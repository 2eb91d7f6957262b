"""New rows' dates and numbers, rewritten where the run would misread them or fail to read them.

A run reads each table by one recipe. A later file may write the same values another way, even one
that the recipe reads as other values, as with 03/04/1980 and 1.250.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.auto.recipes import DateFormats
from matchweight.cleaning.arrays import matches, null_where, to_mask
from matchweight.cleaning.date_formats import TYPO_SHARE, examine_dates
from matchweight.cleaning.dates import ISO, ParseDates, layout_of, read_dates, without_time
from matchweight.cleaning.missing import is_marker
from matchweight.cleaning.numbers import ParseNumbers, find_decimal_mark, parse_numbers
from matchweight.cleaning.recipe import Recipe
from matchweight.cleaning.rule import CLEAN
from matchweight.errors import MatchweightError, find_column
from matchweight.kernel.compiling import Bools
from matchweight.runs.state import State
from matchweight.tables.reading import count_of
from matchweight.tables.text import as_text


def in_run_notation(
    state: State, rows: pa.Table, source: str, date_formats: DateFormats
) -> tuple[pa.Table, list[str]]:
    """The rows, and a sentence on each column that was rewritten."""
    stated = {
        find_column(name, rows.column_names, "the new rows"): (
            (formats,) if isinstance(formats, str) else tuple(formats)
        )
        for name, formats in date_formats.items()
    }
    rules, notes = {rule.column: rule for rule in _parsing_rules(state, source)}, []
    for name in (name for name in stated if not isinstance(rules.get(name), ParseDates)):
        raise MatchweightError(f"This run does not read {name!r} as dates, so it takes no format.")
    for at, name in enumerate(rows.column_names):
        if name not in rules or rows[name].type != pa.large_string():
            continue
        rule, coded = rules[name], rows[name].combine_chunks().cast(pa.string()).dictionary_encode()
        given = null_where(coded.dictionary, is_marker(coded.dictionary))
        if isinstance(rule, ParseDates):
            written, how = _dates(rule, given, stated.get(name, ())), "as 2024-12-31 is"
        else:
            written, how = _numbers(rule, given), f"with {rule.decimal!r} as the decimal mark"
        written = written.take(coded.indices).cast(pa.large_string())
        if count := len(written) - written.null_count:
            rows = rows.set_column(at, name, pc.coalesce(written, rows[name]))
            notes.append(f"Rewrote {count_of(count, 'value')} of {name} {how}.")
    return rows, notes


def date_rules(state: State, source: str) -> dict[str, ParseDates]:
    rules = _parsing_rules(state, source)
    return {rule.column: rule for rule in rules if isinstance(rule, ParseDates)}


def is_short_of_century(rule: ParseDates, old: pa.Array, new: pa.Array) -> Bools:
    """Whether a new value is the old date with a two-digit year, which would be misread."""
    formats = examine_dates(new, np.ones(len(new), np.int64))[0]
    known, found = rule.convert(old)[CLEAN], np.zeros(len(new), np.bool_)
    for short in (each for each in (*formats.formats, *formats.other_formats) if "%y" in each):
        read = replace(rule, formats=(short,), other_formats=()).convert(new)[CLEAN]
        is_alike = pc.equal(*(pc.utf8_slice_codeunits(each, 2) for each in (known, read)))
        found |= to_mask(is_alike) & to_mask(pc.not_equal(known, read))
    return np.asarray(found & ~matches(new, r"\d{4}-\d\d-"))


def _parsing_rules(state: State, source: str) -> Iterator[ParseDates | ParseNumbers]:
    """How the run reads text as dates and numbers: by its recipe, or else as its columns' types."""
    for field in state.records.given.schema:
        if pa.types.is_date(field.type) or pa.types.is_timestamp(field.type):
            yield ParseDates(field.name)
        elif pa.types.is_floating(field.type):
            yield ParseNumbers(field.name)
    settings, records = state.settings, state.records
    home = records.table_of(source) if source in records.sources else source
    saved = settings.source_recipes.get(home, settings.cleaning_recipe)
    for rule in Recipe.from_dict(saved).rules if saved else ():
        if isinstance(rule, ParseDates | ParseNumbers):
            yield rule


def _dates(rule: ParseDates, values: pa.Array, stated: tuple[str, ...]) -> pa.Array:
    """Each value as an ISO date, or null where the rule reads it rightly already."""
    formats = (*stated, *_other_formats(rule, values, stated), *rule.formats)
    own = replace(rule, formats=formats, other_formats=(), keep_time=True).convert(values)
    is_misread = to_mask(pc.not_equal(own[CLEAN], rule.convert(values)[CLEAN]))
    written = pc.coalesce(pc.binary_join_element_wise(own[CLEAN], own["time"], " "), own[CLEAN])
    written = pc.replace_substring(written, " 00:00:00", "")
    return null_where(written, ~is_misread)


def _other_formats(rule: ParseDates, values: pa.Array, stated: tuple[str, ...]) -> Iterator[str]:
    """The formats that read values which the rule cannot, more often than typos would."""
    evidence, _ = examine_dates(values, to_mask(values.is_valid()).astype("int64"))
    days, settled = without_time(values), {layout_of(each) for each in (*stated, *rule.formats)}
    is_unread = to_mask(read_dates(days, [*stated, *rule.formats, ISO]).date.is_null())
    for first, second in zip(
        evidence.formats, evidence.other_formats or evidence.formats, strict=True
    ):
        one, other = (read_dates(days, [each]).date for each in (first, second))
        is_read, is_open = to_mask(one.is_valid()), to_mask(pc.not_equal(one, other))
        if not is_open.any():
            if (is_read & is_unread).sum() > TYPO_SHARE * is_read.sum():
                yield first
        elif layout_of(first) not in settled and is_open.sum() > TYPO_SHARE * len(values):
            name = rule.column
            raise MatchweightError(
                f"Day and month cannot be told apart in the new rows' {name!r}, as in "
                f"{values.filter(is_open)[0].as_py()!r}. Choose with --date-format "
                f"'{name}={first}' or '{name}={second}' (date_formats in Python)."
            )


def _numbers(rule: ParseNumbers, values: pa.Array) -> pa.Array:
    """Each value with the rule's decimal mark, or null where the rule reads it rightly already."""
    mark, is_proved = find_decimal_mark(values)
    own, ours = (parse_numbers(values, each) for each in (mark, rule.decimal))
    is_right = to_mask(pc.equal(own, ours)) | (not is_proved)
    return null_where(pc.replace_substring(as_text(own), ".", rule.decimal), is_right)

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
from matchweight.cleaning.arrays import matches, null_where, substitute, to_mask
from matchweight.cleaning.date_formats import TYPO_SHARE, examine_dates
from matchweight.cleaning.dates import ISO, ParseDates, layout_of, read_dates, without_time
from matchweight.cleaning.missing import is_marker
from matchweight.cleaning.numbers import (
    ROUNDED_CODE,
    ParseNumbers,
    find_decimal_mark,
    parse_numbers,
)
from matchweight.cleaning.recipe import Recipe
from matchweight.cleaning.rule import CLEAN
from matchweight.errors import MatchweightError, find_column
from matchweight.kernel.compiling import Bools
from matchweight.runs.snapshot import Snapshot
from matchweight.tables.arrays import as_text, to_numpy
from matchweight.tables.reading import count_of


def in_run_notation(
    snapshot: Snapshot, rows: pa.Table, source: str, date_formats: DateFormats
) -> tuple[pa.Table, list[str]]:
    """The rows, and a sentence on each column that was rewritten."""
    stated = {
        find_column(name, rows.column_names, "the new rows"): (
            (formats,) if isinstance(formats, str) else tuple(formats)
        )
        for name, formats in date_formats.items()
    }
    rules, notes = {rule.column: rule for rule in _parsing_rules(snapshot, source)}, []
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


def date_rules(snapshot: Snapshot, source: str) -> dict[str, ParseDates]:
    rules = _parsing_rules(snapshot, source)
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


def _parsing_rules(snapshot: Snapshot, source: str) -> Iterator[ParseDates | ParseNumbers]:
    """How the run reads text as dates and numbers: by its recipe, or else as its columns' types."""
    for field in snapshot.records.given.schema:
        if pa.types.is_date(field.type) or pa.types.is_timestamp(field.type):
            yield ParseDates(field.name)
        elif pa.types.is_floating(field.type):
            yield ParseNumbers(field.name)
    settings, records = snapshot.settings, snapshot.records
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
    return null_where(pc.replace_substring(as_text(own, pa.string()), ".", rule.decimal), is_right)


def undamaged(
    snapshot: Snapshot, rows: pa.Table, stored: pa.Table, source: str
) -> tuple[pa.Table, list[str]]:
    """The rows with each damaged value as it is in `stored`, and a sentence on each such column."""
    rules, notes = date_rules(snapshot, source), []
    for at, name in enumerate(rows.column_names):
        if name not in stored.column_names or stored[name].null_count == len(stored):
            continue
        if rows[name].type != pa.large_string() or pa.types.is_nested(stored[name].type):
            continue
        old, new = (as_text(each[name], pa.string()) for each in (stored, rows))
        is_damaged = to_mask(pc.not_equal(old, new))
        if not is_damaged.any():
            continue
        differing = old.filter(is_damaged), new.filter(is_damaged)
        is_damaged[is_damaged] = (
            is_short_of_century(rules[name], *differing) if name in rules else _is_cut(*differing)
        )
        if count := int(is_damaged.sum()):
            rows = rows.set_column(at, name, pc.if_else(is_damaged, old, new).cast(rows[name].type))
            notes.append(
                f"Kept {count_of(count, 'stored value')} of {name} that came back as a spreadsheet "
                "leaves them. To overwrite them, give --if-unlike update."
            )
    return rows, notes


def _is_cut(old: pa.Array, new: pa.Array) -> Bools:
    """Whether digits have lost a plus or leading zeros, or were rounded, or text gained a quote."""
    is_code = matches(old, r"^\+?\d+$")
    shortened = pc.equal(substitute(old, (r"^\+?0*", "")), substitute(new, (r"\.0$", "")))
    exact = null_where(substitute(old, (r"^\+", "")), ~is_code)
    rounded = null_where(substitute(new, (",", ".")), ~matches(new, f"(?i){ROUNDED_CODE}"))
    a, b = (to_numpy(each.cast(pa.float64()), np.nan) for each in (exact, rounded))
    is_quoted = to_mask(pc.equal(pc.utf8_replace_slice(old, 0, 0, "'"), new))
    # A spreadsheet shows at least three digits of a long number.
    return np.asarray((is_code & to_mask(shortened)) | np.isclose(a, b, rtol=0.005) | is_quoted)

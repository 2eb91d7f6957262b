"""Measure a table before anything touches it."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import (
    Coded,
    Counts,
    Mask,
    code_columns,
    first_copies,
    is_among,
    matches,
    null_where,
    to_mask,
)
from matchweight.cleaning.missing import is_marker
from matchweight.cleaning.rule import show
from matchweight.errors import find_column
from matchweight.kinds.clues import Sample
from matchweight.kinds.kind import (
    ColumnProfile,
    Distinct,
    Finding,
    Kind,
    Lengths,
    Parsed,
    Profile,
    Topic,
)
from matchweight.kinds.placeholders import is_missing_word
from matchweight.tables.arrays import is_list
from matchweight.tables.frames import to_arrow
from matchweight.tables.reading import count_of

_TOP = 20


def profile(
    table: Any, *, kinds: Mapping[str, Kind | str] | None = None, ignore: Iterable[str] = ()
) -> Profile:
    """Describe each column and judge its kind, whatever the order of the rows.

    `kinds` overrides the judgement. Columns in `ignore`, such as a row id, are not profiled and
    do not keep two rows from being exact duplicates.
    """
    data = to_arrow(table)
    names = data.column_names
    ignored = [
        find_column(name, names) for name in ([ignore] if isinstance(ignore, str) else ignore)
    ]
    chosen = {field.name: Kind.LIST for field in data.schema if is_list(field.type)}
    chosen |= {find_column(name, names): Kind.named(kind) for name, kind in (kinds or {}).items()}
    columns = code_columns(data, [name for name in names if name not in ignored])
    first = first_copies(list(columns.values()), data.num_rows)

    def measure(name: str) -> ColumnProfile:
        stored = data.schema.field(name).type
        is_text = not (pa.types.is_floating(stored) or pa.types.is_decimal(stored))
        return _profiled(name, columns[name], first, chosen.get(name), is_text)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        profiles = tuple(pool.map(measure, columns))
    return Profile(data.num_rows, int((~first).sum()), profiles, tuple(ignored))


def _profiled(
    name: str, coded: Coded, rows: Mask, kind: Kind | None, is_text: bool
) -> ColumnProfile:
    """More of the values are found to be missing as the column's kind emerges."""
    counts, values = coded.counts(rows), coded.values.drop_null()
    total, counts = int(counts.sum()), counts[to_mask(coded.values.is_valid())]
    nulls = total - int(counts.sum())
    real_markers = ("-",) if is_among(values, ["+"]).any() else ()  # an answer, where "+" is one
    markers, suspects = is_marker(values) & ~is_among(values, real_markers), is_missing_word(values)
    sound = ~(markers | suspects | matches(values, "^0[-0 /.]{4,}$"))
    sample = Sample.draw(values.filter(sound), counts[sound])
    guess = kind or Kind.detect(sample, name)

    missing = guess.fillers(values, counts)
    # An export marks missing values in one way, so blanks speak for a common word being real.
    is_common = (counts[suspects] >= 3) & (counts[suspects] > sample.rows / 100) & (not nulls)
    doubtful = zip(values.filter(suspects).to_pylist(), is_common, strict=True)
    missing[suspects] = [not guess.may_be_real(word.strip(), sample, so) for word, so in doubtful]
    distinct = Distinct(name, values, counts, missing | markers, sample, is_text, kind is not None)
    parsed = guess.parse(distinct)

    extremes = pc.min_max(null_where(parsed.values, parsed.missing)).as_py()
    named = pc.utf8_trim_whitespace(values.filter(parsed.missing & ~markers))
    column = ColumnProfile(
        name=name,
        kind=parsed.kind,
        rows=total,
        nulls=nulls,
        filled=int(counts[~parsed.missing].sum()),
        distinct=len(values),
        top=_commonest(values, counts, _TOP),
        min=extremes["min"],
        max=extremes["max"],
        lengths=_lengths(values, counts, ~parsed.missing),
        mean_words=sample.mean_words,
        findings=(),
        placeholders=tuple(sorted(set(named.to_pylist()))),
        real_markers=real_markers,
        dates=parsed.dates,
        is_birth_date=parsed.is_birth_date,
        decimal=parsed.decimal,
        scheme=parsed.scheme,
    )
    findings = (*parsed.findings, *_losses(distinct, parsed), *_oddities(column, sample))
    return replace(column, findings=(*findings, *parsed.kind.findings(column, sample)))


def _losses(column: Distinct, parsed: Parsed) -> Iterator[Finding]:
    unreadable = to_mask(parsed.values.is_null()) & ~parsed.missing
    for topic, label, mask in (
        (Topic.PLACEHOLDER, "Placeholders", parsed.missing),
        (Topic.UNREADABLE, f"Not a {parsed.kind}", unreadable),
    ):
        if mask.any():
            top = _commonest(column.values.filter(mask), column.counts[mask], 5)
            examples = ", ".join(show(value) for value, _ in top)
            rows = count_of(int(column.counts[mask].sum()), "row")
            yield Finding(topic, f"{label} in {rows}: {examples}.")


def _oddities(column: ColumnProfile, sample: Sample) -> Iterator[Finding]:
    if column.filled <= 0.05 * column.rows:
        filled = f"{column.filled:,} of {column.rows:,} rows"
        yield Finding(Topic.NEARLY_EMPTY, f"Nearly empty: a value in {filled}.")
    if sample.distinct == 1 < sample.rows:
        yield Finding(Topic.CONSTANT, "Every value is the same.")
    if sample.distinct == column.rows >= 20:
        yield Finding(Topic.UNIQUE, "No value repeats.")
    is_upper = to_mask(pc.utf8_is_upper(sample.values))
    if min(sample.share(is_upper), sample.share(matches(sample.values, r"\p{Ll}"))) > 0.05:
        yield Finding(Topic.MIXED_CASE, "Some values are in capitals and others are not.")
    if all(matches(sample.values, rf"\p{{{script}}}").any() for script in ("Latin", "Cyrillic")):
        yield Finding(Topic.MIXED_SCRIPTS, "Latin and Cyrillic are mixed.")


def _lengths(values: pa.Array, counts: Counts, filled: Mask) -> Lengths:
    lengths = np.asarray(pc.utf8_length(values))[filled]
    if not lengths.size:
        return Lengths(0, 0.0, 0)
    mean = float(np.average(lengths, weights=counts[filled]))
    return Lengths(int(lengths.min()), mean, int(lengths.max()))


def _commonest(values: pa.Array, counts: Counts, limit: int) -> tuple[tuple[str, int], ...]:
    """Ties go to the value that sorts first."""
    if not len(values):
        return ()
    order = [("count", "descending"), ("value", "ascending")]
    top = pc.select_k_unstable(pa.table({"value": values, "count": counts}), limit, order)
    return tuple(zip(values.take(top).to_pylist(), counts[np.asarray(top)].tolist(), strict=True))

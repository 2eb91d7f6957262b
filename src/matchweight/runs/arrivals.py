"""New rows made to fit a run's columns and types, and set among its records."""

import re
import shlex
from bisect import bisect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.auto.columns import SAMPLE_ROWS, earlier_results
from matchweight.auto.mapping import guess_mapping
from matchweight.cleaning.arrays import matches, null_where
from matchweight.cleaning.missing import is_marker
from matchweight.cleaning.recipe import made_from
from matchweight.errors import MatchweightError, find_column
from matchweight.kernel.compiling import Bools, Longs
from matchweight.linkage.job import read_columns
from matchweight.model.settings import SettingsCreator
from matchweight.runs.snapshot import Snapshot
from matchweight.runs.stored import Stored
from matchweight.tables.arrays import as_text, from_numpy, plain, tidy, to_numpy, whole
from matchweight.tables.records import Records
from matchweight.tables.stacking import stack


class Arrivals(NamedTuple):
    """A run's records with the new ones. `origins` is each one's earlier place, or -1.

    `places` are those of the rows that were added or updated, and `lines` says which of the new
    rows each is. All of them are in the table called `home`.
    """

    records: Stored
    origins: Longs
    places: Longs
    lines: Longs
    home: str

    @property
    def is_added(self) -> Bools:
        """For each of the `places`, whether it holds a new record and not an updated one."""
        return self.origins[self.places] < 0


def source_for(snapshot: Snapshot, named: str | None, file: str | None) -> str:
    """Which of the run's tables new rows belong to."""
    sources = snapshot.records.sources
    if named is not None:
        folded = named.strip().casefold()
        ways = folded, re.sub(r"\.(csv|tsv|txt|parquet|xlsx?)(\.gz)?$", "", folded)
        alike = [each for way in ways for each in sources if each.casefold() == way]
        if not named.strip():
            raise MatchweightError("The name of a source cannot be blank.")
        return named if named in sources else alike[0] if alike else named.strip()
    if len(sources) > 1 and file not in sources:
        raise MatchweightError(
            f"Say which table these rows belong to with --source: one of {sources}, or a new name."
        )
    return file if file in sources else sources[0]


def with_run_names(
    snapshot: Snapshot, table: pa.Table, source: str, mapping: Mapping[str, str]
) -> pa.Table:
    """The rows under the run's names for their columns, and with no column of sources."""
    old, names, ours = snapshot.records, table.column_names, snapshot.records.given.column_names
    saved = {a: b for a, b in snapshot.settings.column_mapping.items() if b not in names}
    saved |= {find_column(a, names): find_column(b, ours, "the run") for a, b in mapping.items()}
    spelt = {name.casefold(): name for name in ours}
    names = [saved.get(name, name) for name in names]
    names = [name if name in ours else spelt.get(name.casefold(), name) for name in names]
    made = {name.casefold() for name in made_from(snapshot.settings)}
    if taken := [name for name in names if name.casefold() in made]:
        raise MatchweightError(f"Cleaning makes a column called {taken[0]!r}. Rename the new one.")
    table = stack({source: table.rename_columns(names)}, [])[0]
    table = table.drop_columns([n for n in earlier_results(names, {}) if n not in ours])
    column = old.source_column or snapshot.settings.source_dataset_column_name
    if (old.source_column or source not in old.sources) and column in names:
        if others := set(as_text(table[column]).unique().to_pylist()) - {source}:
            raise MatchweightError(
                f"{column!r} is {others.pop()!r} in some new rows, not {source!r}. Add each "
                "source's rows by themselves, with --source."
            )
        table = table.drop_columns(column)
    _check_not_renamed(snapshot, table)
    return table


def lacking_columns(snapshot: Snapshot, rows: pa.Table) -> list[str]:
    """The columns that the model reads and these rows do not have."""
    return [name for name in read_columns(snapshot.settings) if name not in rows.column_names]


def in_run_types(records: Records, rows: pa.Table) -> pa.Table:
    names = rows.column_names
    return pa.table([as_kept(plain(rows[name]), records.given, name) for name in names], names)


def as_kept(values: pa.ChunkedArray, kept: pa.Table, name: str) -> pa.ChunkedArray:
    """In the run's type where that loses nothing, as when a CSV is added to a run from Parquet."""
    if name not in kept.column_names or kept[name].null_count == len(kept):
        return values
    kind = kept[name].type
    if values.type == kind or pa.types.is_nested(kind) or pa.types.is_nested(values.type):
        return values
    if kind == pa.large_string():
        return pa.chunked_array([as_text(values, kind)])
    if values.type == pa.large_string():
        written = tidy(pc.utf8_trim_whitespace(whole(values))).cast(pa.large_string())
        is_blank = is_marker(written.cast(pa.string())) & ~matches(written, r"\d")
        written = null_where(written, is_blank)
        if pa.types.is_integer(kind):
            written = pc.replace_substring_regex(written, r"\.0$", "")
        with suppress(pa.ArrowException):
            read = written.cast(kind)
            if not pa.types.is_integer(kind) or as_text(read).equals(written):
                return pa.chunked_array([read])
    return values


def arrive(snapshot: Snapshot, table: pa.Table, source: str) -> Arrivals:
    """A row whose id the source has updates that record, in the columns that it brings."""
    old = snapshot.records if source in snapshot.records.sources else _with_source(snapshot, source)
    if old.source_column:
        table = table.append_column(old.source_column, pa.repeat(source, len(table)))
    brought = table.column_names
    both, faults = stack({"the run": old.given, "the new rows": table}, [])
    for name, fault in faults.items():
        if not fault.lacking and name != old.id_column:
            raise MatchweightError(_misfit(table[name], old.given, name) or fault.message)
    count, own, ids = len(old), old.places_in(source), both[old.id_column]
    matches = to_numpy(pc.index_in(ids[:count], whole(ids[count:])), -1)[own]
    places, rows = own[matches >= 0], matches[matches >= 0].astype(np.int64) + count
    added = np.setdiff1d(np.arange(count, len(both)), rows)
    changed = differ(both, brought, places, rows)
    places, rows = places[changed], rows[changed]

    sizes, home = dict(old.table_sizes), old.table_of(source)
    end = np.cumsum(list(sizes.values()))[list(sizes).index(home)]
    sizes[home] += len(added)
    order = np.concatenate([np.arange(end), added, np.arange(end, count)])
    origins = np.where(order < count, order, -1)
    places = places + (places >= end) * len(added)
    updated = order.copy()
    updated[places] = rows
    if len(added) < len(table) or end < count:
        picks = {name: updated if name in brought else order for name in both.column_names}
        both = pa.table({name: both[name].take(from_numpy(pick)) for name, pick in picks.items()})
    places = np.union1d(places, np.arange(end, end + len(added)))
    records = Stored.like(old, both.combine_chunks(), sizes)
    return Arrivals(records, origins, places, updated[places] - count, home)


def differ(
    table: pa.Table, names: list[str], ours: Longs, theirs: Longs, *, blanks: bool = True
) -> Bools:
    """Whether each two rows differ in these columns. Without `blanks`, filling one is no change."""
    found = np.zeros(len(ours), np.bool_)
    for name in names if len(ours) else ():
        a, b = (as_text(table[name].take(from_numpy(rows)), pa.string()) for rows in (ours, theirs))
        found |= to_numpy(pc.not_equal(a.fill_null("") if blanks else a, b.fill_null("")))
    return found


def linking(settings: SettingsCreator, records: Records) -> SettingsCreator:
    """The model, for a run that may just have gained its second table."""
    gained = records.source_column and settings.link_type == "dedupe_only"
    return replace(settings, link_type="link_and_dedupe") if gained else settings


def _misfit(values: pa.ChunkedArray, kept: pa.Table, name: str) -> str | None:
    """Which text keeps a column from being read as the run's type."""
    if values.type != pa.large_string() or pa.types.is_nested(kind := kept[name].type):
        return None
    at = bisect(
        range(len(values)), False, key=lambda n: as_kept(values[: n + 1], kept, name).type != kind
    )
    return (
        f"The run holds {name!r} as {kind}, so it cannot take {values[at].as_py()!r}, in new row "
        f"{at + 1:,}. Correct or empty such cells."
    )


def _with_source(snapshot: Snapshot, source: str) -> Stored:
    old, given = snapshot.records, snapshot.records.given
    column = old.source_column or snapshot.settings.source_dataset_column_name
    if not old.source_column:
        if column.casefold() in map(str.casefold, given.column_names):
            raise MatchweightError(
                f"This run has one table, with a {column!r} column of its own. Leave out --source."
            )
        names = pa.repeat(pa.scalar(old.sources[0], pa.large_string()), len(old))
        given = given.append_column(column, names)
    sources, sizes = sorted([*old.sources, source]), old.table_sizes | {source: 0}
    return Stored(given, old.id_column, column, sources, sizes, old.generated_ids)


def _check_not_renamed(snapshot: Snapshot, rows: pa.Table) -> None:
    """An update may lack any column, so one under another name would be kept beside the old."""
    stored = snapshot.records.given
    extra = [name for name in rows.column_names if name not in stored.column_names]
    if extra and (lacking := lacking_columns(snapshot, rows)):
        samples = [stored.select(lacking)[:SAMPLE_ROWS], rows.select(extra)[:SAMPLE_ROWS]]
        for theirs, ours in guess_mapping(samples, []).items():
            raise MatchweightError(
                f"The new rows have no column {ours!r}, which the model compares. If it is their "
                f"{theirs!r}, give --map {shlex.quote(f'{theirs}={ours}')}. If not, include both."
            )

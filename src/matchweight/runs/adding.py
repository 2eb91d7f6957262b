"""Adding rows to a run, so that no record is lost, doubled or overwritten unasked."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pyarrow as pa

from matchweight.auto.recipes import DateFormats
from matchweight.errors import MatchweightError, check_names, warn
from matchweight.kernel.compiling import Longs, load_kernel
from matchweight.linkage.job import Job
from matchweight.runs import arrivals, changes, recognising, strangers
from matchweight.runs.arrivals import Arrivals
from matchweight.runs.changes import Change, Step
from matchweight.runs.decisions import StandingDecisions
from matchweight.runs.notation import in_run_notation, undamaged
from matchweight.runs.settling import rearranged, settle
from matchweight.runs.snapshot import Snapshot, keys_of
from matchweight.tables.arrays import from_numpy
from matchweight.tables.naming import Key, RecordNames
from matchweight.tables.reading import count_of
from matchweight.tables.records import Records

# Fewer new rows than this are too few to call a column wrong because most of its values are.
FEWEST_JUDGED = 10

IfUnlike = Literal["refuse", "update", "replace"]


@dataclass(frozen=True)
class Request:
    """The arguments of `Run.add`."""

    source: str
    mapping: Mapping[str, str]
    date_formats: DateFormats
    if_unlike: IfUnlike
    restore: bool

    def __post_init__(self) -> None:
        check_names([self.if_unlike], get_args(IfUnlike), "value of if_unlike")


def add(before: Snapshot, table: pa.Table, request: Request, standing: StandingDecisions) -> Step:
    snapshot, source, erased = before, request.source, list[Key]()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(load_kernel)  # which is all Python, while Arrow copies the records
        rows, has_ids, notes = _fitted(before, table, request)
        found = arrivals.arrive(snapshot, rows, source)

    if has_ids and request.if_unlike != "update":
        reused = request.if_unlike == "replace"
        unlike = strangers.find_strangers(snapshot, found, rows.column_names, reused)
        if len(unlike) and not reused:
            raise strangers.refusal(snapshot, unlike)
        if len(unlike):
            step = changes.erase(snapshot, unlike, standing)
            # The rows that replace them may hold the same values, so none is forgotten yet.
            snapshot, erased = (
                replace(step.snapshot, frequencies=snapshot.frequencies),
                list(step.erased),
            )
            found = arrivals.arrive(snapshot, rows, source)

    held_back = 0
    if snapshot.removed and found.is_added.any():
        snapshot, lines = _returning(snapshot, found, has_ids, request.restore)
        if held_back := len(lines):
            warn(_left_out(rows, lines, snapshot.records.id_column if has_ids else None))
            rows = rows.take(from_numpy(np.delete(np.arange(len(rows)), lines)))
            found = arrivals.arrive(snapshot, rows, source)
    _check_whole(snapshot, rows, found)

    added = int(found.is_added.sum())
    counts = added, len(found.places) - added, len(rows) - len(found.places), len(erased)
    if added and not has_ids:
        new = snapshot.job(found.records.at(found.places[found.is_added]))
        notes += recognising.check_not_respelt(snapshot, new, source)
    if added and source not in before.records.sources:
        notes.append(f"{source} is a new table, beside {', '.join(before.records.sources)}.")
    change = Change(*counts, held_back=held_back, notes=tuple(notes))
    # A log that was put back from a copy may name ids that only now come to these records.
    if standing.keys:
        keys = RecordNames(found.records).keys(found.places[found.is_added])
        erased = list({*erased, *standing.keys.intersection(keys)})
    whole = None
    if len(found.places):
        snapshot, whole, drift = _settled(snapshot, found, standing.without(erased))
        change = replace(change, drift=drift)
    if change.removed:
        snapshot, whole = changes.without_unheld_values(snapshot)
    return Step(snapshot, change.between(before, snapshot), whole, erased)


def _fitted(
    snapshot: Snapshot, table: pa.Table, request: Request
) -> tuple[pa.Table, bool, list[str]]:
    """The rows as the run would store them, whether they came with ids, and what to tell."""
    records, source = snapshot.records, request.source
    rows = arrivals.with_run_names(snapshot, table, source, request.mapping)
    rows = arrivals.in_run_types(records, rows)
    has_ids, notes = records.id_column in rows.column_names, list[str]()
    if has_ids:
        rows = recognising.with_own_ids(records, rows, source)
    if has_ids and request.if_unlike != "update":
        stored = recognising.stored_versions(records, rows, source)
        rows, notes = undamaged(snapshot, rows, stored, source)
    rows, rewritten = in_run_notation(snapshot, rows, source, request.date_formats)
    if notes := notes + rewritten:
        rows = arrivals.in_run_types(records, rows)
    if has_ids:
        return rows, True, notes
    if not records.generated_ids:
        recognising.check_ids_not_renamed(records, rows)
    if lacking := arrivals.lacking_columns(snapshot, rows):
        raise _incomplete(lacking[0], f"With no {records.id_column!r}, they update no record.")
    if not records.generated_ids and len(rows):
        warn(
            f"The new rows have no {records.id_column!r}, so they get generated ids and update no "
            f"record. Ids under another name need --map NAME={records.id_column}."
        )
    rows, identical = recognising.with_generated_ids(snapshot, rows, source)
    if identical:
        notes.append(
            f"Added {count_of(identical, 'row')} identical to a stored record as new, since the "
            "table has as many such copies of its own."
        )
    return rows, False, notes


def _check_whole(snapshot: Snapshot, rows: pa.Table, found: Arrivals) -> None:
    """An update may lack any column, and a new record none that the model reads."""
    if found.is_added.any() and (lacking := arrivals.lacking_columns(snapshot, rows)):
        first = rows[snapshot.records.id_column][found.lines[found.is_added][0]].as_py()
        raise _incomplete(
            lacking[0], f"Only an update can do without, and id {first!r} is a new record."
        )


def _incomplete(column: str, why: str) -> MatchweightError:
    return MatchweightError(
        f"The new rows have no column {column!r}, which the model compares. {why} If the column "
        f"has another name, give --map THAT_NAME={column}. Otherwise put the new records in a file "
        "of their own, with that column empty."
    )


def _returning(
    snapshot: Snapshot, found: Arrivals, has_ids: bool, restore: bool
) -> tuple[Snapshot, Longs]:
    """The new rows that were removed before. If they are to be restored, that is forgotten."""
    new = found.records.at(found.places[found.is_added])
    marks = recognising.marks_of(snapshot.job(new), snapshot.removed.columns)
    marks[0] *= has_ids
    if restore:
        return replace(snapshot, removed=snapshot.removed.without(marks)), found.lines[:0]
    return snapshot, found.lines[found.is_added][snapshot.removed.holds(marks)]


def _left_out(rows: pa.Table, lines: Longs, id_column: str | None) -> str:
    first = np.sort(lines)[:3]
    some = rows[id_column].take(from_numpy(first)).to_pylist() if id_column else first + 1
    return (
        f"Left out {count_of(len(lines), 'row')} that had been removed from this run, such as "
        f"{'id' if id_column else 'row'} {', '.join(map(str, some))}. To add them, give --restore."
    )


def _settled(
    before: Snapshot, found: Arrivals, standing: StandingDecisions
) -> tuple[Snapshot, Job | None, tuple[str, ...]]:
    """The snapshot with the new rows paired and clustered, any job on it all, and their drift."""
    records, origins, places = found[:3]
    snapshot = replace(before, settings=arrivals.linking(before.settings, records))
    new = _judged(snapshot, records.at(places).in_key_order())
    snapshot, fresh, touched = rearranged(
        snapshot, records, origins, origins[places[~found.is_added]]
    )
    fresh[places] = True
    keys = keys_of(new, snapshot.options)
    members = snapshot.members.with_arrivals(places, before.members.next_arrival, keys)
    snapshot = replace(snapshot, members=members)
    snapshot, whole = settle(snapshot, fresh, touched, standing)
    return snapshot, whole, tuple(snapshot.baseline.drift(new, len(records)))


def _judged(snapshot: Snapshot, records: Records) -> Job:
    """The new rows, refused if cleaning finds that they do not fit the recipe."""
    try:
        return snapshot.job(records, audited=len(records) >= FEWEST_JUDGED)
    except MatchweightError as error:
        raise MatchweightError(f"The new rows do not fit this run. {error}") from error

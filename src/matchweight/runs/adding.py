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
from matchweight.runs.damage import undamaged
from matchweight.runs.decisions import Standing
from matchweight.runs.notation import in_run_notation
from matchweight.runs.settling import rearranged, settle
from matchweight.runs.state import State, keys_of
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


def add(before: State, table: pa.Table, request: Request, standing: Standing) -> Step:
    state, source, erased = before, request.source, list[Key]()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(load_kernel)  # which is all Python, while Arrow copies the records
        rows, has_ids, notes = _fitted(before, table, request)
        found = arrivals.arrive(state, rows, source)

    if has_ids and request.if_unlike != "update":
        reused = request.if_unlike == "replace"
        unlike = strangers.find_strangers(state, found, rows.column_names, reused)
        if len(unlike) and not reused:
            raise strangers.refusal(state, unlike)
        if len(unlike):
            step = changes.erase(state, unlike, standing)
            # The rows that replace them may hold the same values, so none is forgotten yet.
            state, erased = replace(step.state, frequencies=state.frequencies), list(step.erased)
            found = arrivals.arrive(state, rows, source)

    held_back = 0
    if state.removed and found.is_added.any():
        state, lines = _returning(state, found, has_ids, request.restore)
        if held_back := len(lines):
            warn(_left_out(rows, lines, state.records.id_column if has_ids else None))
            rows = rows.take(from_numpy(np.delete(np.arange(len(rows)), lines)))
            found = arrivals.arrive(state, rows, source)
    _check_whole(state, rows, found)

    added = int(found.is_added.sum())
    counts = added, len(found.places) - added, len(rows) - len(found.places), len(erased)
    if added and not has_ids:
        new = state.job(found.records.at(found.places[found.is_added]))
        notes += recognising.check_not_respelt(state, new, source)
    if added and source not in before.records.sources:
        notes.append(f"{source} is a new table, beside {', '.join(before.records.sources)}.")
    change = Change(*counts, held_back=held_back, notes=tuple(notes))
    # A log that was put back from a copy may name ids that only now come to these records.
    if standing.keys:
        keys = RecordNames(found.records).keys(found.places[found.is_added])
        erased = list({*erased, *standing.keys.intersection(keys)})
    whole = None
    if len(found.places):
        state, whole, drift = _settled(state, found, standing.without(erased))
        change = replace(change, drift=drift)
    if change.removed:
        state, whole = changes.without_unheld_values(state)
    return Step(state, change.between(before, state), whole, erased)


def _fitted(state: State, table: pa.Table, request: Request) -> tuple[pa.Table, bool, list[str]]:
    """The rows as the run would store them, whether they came with ids, and what to tell."""
    records, source = state.records, request.source
    rows = arrivals.with_run_names(state, table, source, request.mapping)
    rows = arrivals.in_run_types(records, rows)
    has_ids, notes = records.id_column in rows.column_names, list[str]()
    if has_ids:
        rows = recognising.with_own_ids(records, rows, source)
    if has_ids and request.if_unlike != "update":
        stored = recognising.stored_versions(records, rows, source)
        rows, notes = undamaged(state, rows, stored, source)
    rows, rewritten = in_run_notation(state, rows, source, request.date_formats)
    if notes := notes + rewritten:
        rows = arrivals.in_run_types(records, rows)
    if has_ids:
        return rows, True, notes
    if not records.generated_ids:
        recognising.check_ids_not_renamed(records, rows)
    if lacking := arrivals.lacking_columns(state, rows):
        raise _incomplete(lacking[0], f"With no {records.id_column!r}, they update no record.")
    if not records.generated_ids and len(rows):
        warn(
            f"The new rows have no {records.id_column!r}, so they get generated ids and update no "
            f"record. Ids under another name need --map NAME={records.id_column}."
        )
    rows, identical = recognising.with_generated_ids(state, rows, source)
    if identical:
        notes.append(
            f"Added {count_of(identical, 'row')} identical to a stored record as new, since the "
            "table has as many such copies of its own."
        )
    return rows, False, notes


def _check_whole(state: State, rows: pa.Table, found: Arrivals) -> None:
    """An update may lack any column, and a new record none that the model reads."""
    if found.is_added.any() and (lacking := arrivals.lacking_columns(state, rows)):
        first = rows[state.records.id_column][found.lines[found.is_added][0]].as_py()
        raise _incomplete(
            lacking[0], f"Only an update can do without, and id {first!r} is a new record."
        )


def _incomplete(column: str, why: str) -> MatchweightError:
    return MatchweightError(
        f"The new rows have no column {column!r}, which the model compares. {why} If the column "
        f"has another name, give --map THAT_NAME={column}. Otherwise put the new records in a file "
        "of their own, with that column empty."
    )


def _returning(state: State, found: Arrivals, has_ids: bool, restore: bool) -> tuple[State, Longs]:
    """The new rows that were removed before. If they are to be restored, that is forgotten."""
    new = found.records.at(found.places[found.is_added])
    marks = recognising.marks_of(state.job(new), state.removed.columns)
    marks[0] *= has_ids
    if restore:
        return replace(state, removed=state.removed.without(marks)), found.lines[:0]
    return state, found.lines[found.is_added][state.removed.holds(marks)]


def _left_out(rows: pa.Table, lines: Longs, id_column: str | None) -> str:
    first = np.sort(lines)[:3]
    some = rows[id_column].take(from_numpy(first)).to_pylist() if id_column else first + 1
    return (
        f"Left out {count_of(len(lines), 'row')} that had been removed from this run, such as "
        f"{'id' if id_column else 'row'} {', '.join(map(str, some))}. To add them, give --restore."
    )


def _settled(
    before: State, found: Arrivals, standing: Standing
) -> tuple[State, Job | None, tuple[str, ...]]:
    """The state with the new rows paired and clustered, any job on it all, and their drift."""
    records, origins, places = found[:3]
    state = replace(before, settings=arrivals.linking(before.settings, records))
    new = _judged(state, records.at(places).in_key_order())
    state, fresh, touched = rearranged(state, records, origins, origins[places[~found.is_added]])
    fresh[places] = True
    state.members.arrival[places] = before.members.next_arrival
    for stored, keys in zip(state.members.keys, keys_of(new, state.options), strict=True):
        stored[places] = keys
    state, whole = settle(state, fresh, touched, standing)
    return state, whole, tuple(state.baseline.drift(new, len(records)))


def _judged(state: State, records: Records) -> Job:
    """The new rows, refused if cleaning finds that they do not fit the recipe."""
    try:
        return state.job(records, audited=len(records) >= FEWEST_JUDGED)
    except MatchweightError as error:
        raise MatchweightError(f"The new rows do not fit this run. {error}") from error

"""Which new rows are records that the run has already: by their ids, or else by their values."""

import math
import shlex

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import matches, rewrite_where, substitute
from matchweight.cleaning.numbers import ROUNDED_CODE
from matchweight.cleaning.recipe import cleaned_name
from matchweight.errors import MatchweightError
from matchweight.kernel.compiling import Longs, Words
from matchweight.linkage.job import Job, read_columns
from matchweight.runs.arrivals import as_kept, differ
from matchweight.runs.snapshot import Snapshot
from matchweight.runs.stored import Stored
from matchweight.tables.arrays import as_text, from_numpy, to_numpy
from matchweight.tables.records import Records, Source, generate_ids, hash_rows
from matchweight.tables.stacking import stack

# A count is beyond chance from this many standard deviations above its mean.
DEVIATIONS = 4
# A file that holds this share of a table's records is that table again, whatever else it holds.
MOST_OF_A_TABLE = 0.9
# How many stored records are cleaned to look for respelt copies, and how many make a case.
SAMPLED, FEWEST_COPIES = 20_000, 10


def bare_ids(ids: pa.Array) -> pa.Array:
    """Less what spreadsheets and data frames add or drop: 7 for " 007", 7.0 and '7.

    Letter case counts only in an id that has both cases.
    """
    edits = (
        (r"^[\s\pZ']+|[\s\pZ]+$", ""),
        (r"^(\d{1,3}),(\d{3})(?:,(\d{3}))?(?:,(\d{3}))?(?:\.0+)?$", r"\1\2\3\4"),
        (r"^0*(\d+)(?:\.0+)?$", r"\1"),
    )
    written = as_text(ids)
    is_odd = matches(written, r"^[\s\pZ'0]|[\s\pZ,.]")
    bare = rewrite_where(written, is_odd, lambda odd: substitute(odd, *edits))
    return pc.if_else(pc.utf8_is_upper(bare), pc.utf8_lower(bare), bare)


def with_own_ids(records: Stored, rows: pa.Table, source: str) -> pa.Table:
    """The rows, with each id that is a stored one respelt as it is stored."""
    name = records.id_column
    if records.generated_ids:
        raise MatchweightError(
            f"This run's ids were generated, so {name!r} cannot update a record. Drop or rename "
            "that column, and remove any record that a new row replaces."
        )
    stored = as_text(records.given[name].take(from_numpy(records.places_in(source))))
    ids = as_text(rows[name])
    is_new = ~to_numpy(pc.is_in(ids, stored.filter(pc.is_in(stored, ids))))
    if (rounded := is_new & matches(ids, f"(?i){ROUNDED_CODE}")).any():
        raise MatchweightError(
            f"A spreadsheet has rounded some ids, as in {ids.filter(rounded)[0].as_py()!r}, so "
            f"they name no record. Export {name!r} as text."
        )
    if is_new.any():
        theirs, ours = bare_ids(ids), bare_ids(stored)
        theirs = pc.if_else(pc.is_in(theirs, ours), theirs, pc.utf8_lower(theirs))
        alike = pc.is_in(ours, theirs.filter(is_new))
        ours, spelt = ours.filter(alike), stored.filter(alike)
        # Where the table or the file has both 7 and 07, their spelling tells those two apart.
        is_clear = pc.invert(pc.or_(_is_repeated(theirs, theirs), _is_repeated(theirs, ours)))
        ids = pc.if_else(is_clear, pc.coalesce(spelt.take(pc.index_in(theirs, ours)), ids), ids)
    # A run with no records left takes the type that the new ids came in.
    column = as_kept(pa.chunked_array([ids]), records.given, name) if len(records) else rows[name]
    Records([Source(pa.table({name: column}))], name, "", linking=False)  # refuses gaps and repeats
    return rows.set_column(rows.column_names.index(name), name, column)


def stored_versions(records: Stored, rows: pa.Table, source: str) -> pa.Table:
    """For each row, the stored record with its id, or nulls."""
    own, name = from_numpy(records.places_in(source)), records.id_column
    stored, ids = as_text(records.given[name].take(own)), as_text(rows[name])
    is_named = pc.is_in(stored, ids)
    return records.given.take(own.filter(is_named).take(pc.index_in(ids, stored.filter(is_named))))


def check_ids_not_renamed(records: Stored, rows: pa.Table) -> None:
    """Refuse rows with no id column if a column that is new to the run mostly holds its ids."""
    stored = as_text(records.given[records.id_column])
    for name in (each for each in rows.column_names if each not in records.given.column_names):
        values = as_text(rows[name])
        known = pc.is_in(stored, values).true_count
        if len(values.unique()) == len(values) < 2 * known:
            raise MatchweightError(
                f"The new rows have no {records.id_column!r}, but their {name!r} holds ids of this "
                f"run. If it is the id, give --map {shlex.quote(f'{name}={records.id_column}')}. "
                "If not, leave that column out."
            )


def with_generated_ids(snapshot: Snapshot, rows: pa.Table, source: str) -> tuple[pa.Table, int]:
    """The rows, each under the id of a stored record that it is identical to, or else a new one.

    Each stored record stands for one row. If no more rows are identical than the table's own
    copies would explain, the file is not the table again, and all its rows are new: the number is
    how many of those are identical.
    """
    records, name = snapshot.records, snapshot.records.id_column
    stored = records.at(records.places_in(source)).given
    shared = [
        each
        for each in rows.column_names
        if each in stored.column_names and stored[each].null_count < len(stored)
    ]
    ours, theirs = (hash_rows(each.select(shared).columns, len(each)) for each in (stored, rows))
    known = _pair_off(theirs, ours) if shared else np.full(len(rows), -1)
    count = int((known >= 0).sum())
    # A few rows that agree as far as they can are too little ground to give a record new columns.
    is_wider = any(rows[n].null_count < len(rows) for n in rows.column_names if n not in shared)
    is_again = count >= (FEWEST_COPIES if is_wider else 1) and (
        count + len(snapshot.removed) >= len(rows)
        or count >= MOST_OF_A_TABLE * len(stored)
        or _is_beyond_chance(count, len(rows), _chance_of_a_copy(ours))
    )
    is_known = (known >= 0) & is_again
    # The number of this change keeps the ids from any that the same rows were given before.
    content = hash_rows(
        [*rows.columns, pa.repeat(snapshot.members.next_arrival, len(rows))], len(rows)
    )
    ids = pc.coalesce(
        as_text(stored[name].take(from_numpy(known, is_known))), generate_ids(content)
    )
    column = as_kept(pa.chunked_array([ids]), records.given, name)
    return rows.add_column(0, name, column), 0 if is_again else count


def marks_of(job: Job, columns: list[str]) -> Words:
    """The three hashes of each record that `Removed` keeps.

    Its cleaned values outlast a respelling, and its given ones a change of recipe.
    """
    records = job.records
    sources = pa.array(records.sources).take(from_numpy(records.source_codes))
    keys = hash_rows([sources, bare_ids(records.given[records.id_column])], len(records))
    return np.array([keys, _cleaned_hashes(job, columns), _folded_hashes(records.given, columns)])


def _cleaned_hashes(job: Job, columns: list[str]) -> Words:
    names = [cleaned_name(job.settings, column) or column for column in columns]
    return _folded_hashes(job.records.table, names)


def _folded_hashes(table: pa.Table, names: list[str]) -> Words:
    """For each row, a hash of its values, whatever their case and spacing."""
    folded = []
    for name in names:
        values = pc.utf8_lower(as_text(table[name], pa.string()))
        folded.append(substitute(values, (r"[^\pL\pN]+", ""), (r"^0+(.)", r"\1")))
    return hash_rows(folded, len(table))


def check_not_respelt(snapshot: Snapshot, new: Job, source: str) -> list[str]:
    """Refuse rows with no ids that are mostly stored records, written or annotated another way.

    If fewer are, the result is a note of it.
    """
    own, columns = snapshot.records.places_in(source), read_columns(snapshot.settings)
    if min(len(own), len(new.records)) < FEWEST_COPIES:
        return []
    step = math.ceil(len(own) / SAMPLED)
    sample = snapshot.job(snapshot.records.at(own[::step]))
    ours, theirs = _cleaned_hashes(sample, columns), _cleaned_hashes(new, columns)
    known = _pair_off(theirs, ours)
    lines = np.flatnonzero(known >= 0)
    if not _is_beyond_chance(len(lines), len(theirs), _chance_of_a_copy(ours)):
        return []
    if len(lines) >= FEWEST_COPIES and 2 * step * len(lines) > len(theirs):
        both = stack({"stored": sample.records.given, "new": new.records.given}, [])[0]
        names = [name for name in both.column_names if name not in new.records.key_columns]
        ends = known[lines], lines + len(ours)
        worst = max(names, key=lambda name: int(differ(both, [name], *ends).sum()))
        raise MatchweightError(
            f"Most of the new rows repeat records of the run, but differ in {worst!r}. With no "
            "ids, they cannot be told from new records, so nothing was added. Write that column "
            "as before, or leave out those rows. To keep both, add them with --source NAME."
        )
    return [
        f"About {step * len(lines):,} of the added rows repeat a record in all that is compared."
    ]


def _is_repeated(values: pa.Array, among: pa.Array) -> pa.Array:
    counted = among.value_counts()
    return pc.is_in(values, counted.field("values").filter(pc.greater(counted.field("counts"), 1)))


def _pair_off(theirs: Words, ours: Words) -> Longs:
    """For the nth of `theirs` with each value, the position of the nth such of `ours`, or -1."""
    near = np.flatnonzero(to_numpy(pc.is_in(from_numpy(ours), from_numpy(theirs))))
    near = near[np.argsort(ours[near], kind="stable")]
    order = np.argsort(theirs, kind="stable")
    wanted, held = theirs[order], ours[near]
    at = held.searchsorted(wanted) + np.arange(len(wanted)) - wanted.searchsorted(wanted)
    is_found = at < held.searchsorted(wanted, "right")
    found = np.full(len(theirs), -1)
    found[order[is_found]] = near[at[is_found]]
    return found


def _chance_of_a_copy(hashes: Words) -> float:
    """That one more row equals one of these: (rows with a copy + 1) / (rows + 2).

    This is Good and Turing's estimate, with Laplace's smoothing.
    """
    counts = np.unique_counts(hashes).counts
    return float((counts[counts > 1].sum() + 1) / (len(hashes) + 2))


def _is_beyond_chance(count: int, trials: int, chance: float) -> bool:
    """Of a binomial count: count > n p + DEVIATIONS * sqrt(n p (1 - p))."""
    return count > trials * chance + DEVIATIONS * math.sqrt(trials * chance * (1 - chance))

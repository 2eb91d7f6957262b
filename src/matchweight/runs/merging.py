"""One record for each entity: which row each of its values comes from."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.recipe import cleaned_name
from matchweight.errors import MatchweightError, check_names, find_column
from matchweight.kernel.compiling import Bools, Codes, Longs, Rows
from matchweight.kernel.hashing import combine
from matchweight.linkage.job import Job
from matchweight.tables.arrays import as_text, from_numpy, tidy, to_numpy, whole
from matchweight.tables.records import Records, hash_rows
from matchweight.tables.result import Result
from matchweight.threads import in_parallel

KINDS = ("commonest", "latest", "longest", "source")
EVERY_COLUMN = "*"


class Keep(NamedTuple):
    """A rule, written as commonest, longest, latest, latest:COLUMN or source:FIRST,SECOND."""

    kind: str
    detail: str

    @classmethod
    def of(cls, written: str) -> "Keep":
        kind, _, detail = written.partition(":")
        check_names([kind.strip()], KINDS, "rule for merging")
        return cls(kind.strip(), detail.strip())

    @property
    def sources(self) -> list[str]:
        return [name.strip() for name in self.detail.split(",")]


def checked(rules: Mapping[str, str], records: Records) -> dict[str, str]:
    """The rules, by the names that the records give their columns."""
    columns, known = merged_columns(records), {}
    for name, written in rules.items():
        rule = Keep.of(written)
        if rule.kind == "source":
            check_names(rule.sources, records.sources, "table")
        elif rule.detail and rule.kind != "latest":
            raise MatchweightError(f"The rule {rule.kind!r} takes nothing after it.")
        elif rule.detail:
            written = f"latest:{find_column(rule.detail, records.given.column_names)}"
        known[name if name == EVERY_COLUMN else find_column(name, columns)] = written
    return known


def merged_columns(records: Records) -> list[str]:
    return [name for name in records.given.column_names if name not in records.key_columns]


def choose(
    job: Job, labels: Rows, arrival: Longs, places: Longs, rules: Mapping[str, str], threads: int
) -> dict[str, Bools]:
    """For each column, the rows whose value stands for their cluster. All of it is by row.

    A value that cleaning took for missing is the last resort, and of equals the one that the
    latest change brought wins, and then the greatest key. Only `latest` heeds a file's order.
    """
    records, clusters = job.records, labels.view(np.int32)

    def votes(name: str) -> Longs:
        hashes = hash_rows([records.table[name]], len(records))
        codes: Codes = (hashes >> np.uint64(33)).astype(np.int32)
        codes, _ = combine(clusters, by_row(codes))
        return np.bincount(codes)[codes]

    def by_row(values: np.ndarray) -> np.ndarray:
        return values if records.order is None else values[records.order]

    def filled(name: str) -> Bools:
        return by_row(to_numpy(tidy(whole(records.table[name])).is_valid()))

    def merits(name: str, clean: str, rule: Keep) -> list[np.ndarray]:
        if rule.kind == "latest":
            return [_ranks_in_time(job, rule.detail)] if rule.detail else [arrival, places]
        if rule.kind == "longest":
            written = pc.utf8_trim_whitespace(as_text(records.column(name), pa.string()))
            return [to_numpy(pc.utf8_length(written))]
        common = [votes(each) for each in dict.fromkeys([clean, name])]
        if rule.kind == "commonest":
            return common
        order = rule.sources[::-1]
        ranks = [order.index(each) + 1 if each in order else 0 for each in records.sources]
        return [np.array(ranks)[records.source_codes], *common]

    def chosen(name: str) -> Bools:
        rule = Keep.of(rules.get(name) or rules.get(EVERY_COLUMN) or KINDS[0])
        clean = cleaned_name(job.settings, name) or name
        rows = np.flatnonzero(filled(name))
        for merit in [filled(clean), *merits(name, clean, rule), arrival, np.arange(len(labels))]:
            best, own, theirs = np.zeros(len(labels), np.int64), merit[rows], labels[rows]
            np.maximum.at(best, theirs, own.astype(np.int64))
            rows = rows[own == best[theirs]]
        return np.bincount(rows, minlength=len(labels)) > 0

    names = merged_columns(records)
    return dict(zip(names, in_parallel(chosen, names, threads), strict=True))


def merged(records: Records, entity_ids: Longs, chosen: Mapping[str, Bools]) -> Result:
    """The entities in order of id: their sizes, their values, and the key of each value's row."""
    sizes = np.bincount(entity_ids)
    ids, lines = np.flatnonzero(sizes), (np.cumsum(sizes > 0) - 1)[entity_ids]
    taken = {name.casefold() for name in chosen}

    def free(name: str) -> str:
        while name.casefold() in taken:
            name = f"entity_{name}"
        taken.add(name.casefold())
        return name

    columns = {free("cluster_id"): from_numpy(ids), free("records"): from_numpy(sizes[ids])}
    origins = {}
    for name, wanted in chosen.items():
        rows, givers = np.full(len(ids), -1), np.flatnonzero(wanted)
        rows[lines[givers]] = givers
        places = from_numpy(rows, rows >= 0)
        columns[name] = records.column(name).take(places)
        origins[free(f"{name}_from")] = records.labels.take(places)
    return Result.of(pa.table(columns | origins))


def _ranks_in_time(job: Job, column: str) -> Longs:
    """Greater for a later date or greater number, and 0 for none."""
    date, time = (cleaned_name(job.settings, column, part) for part in ("date", "time"))
    values = job.records.column(date or column)
    if date and time:
        day, clock = (
            as_text(values, pa.string()),
            as_text(job.records.column(time), pa.string()).fill_null(""),
        )
        values = pc.binary_join_element_wise(day, clock, " ")
    elif pa.types.is_large_string((values := tidy(values)).type):
        if pc.all(pc.match_substring_regex(values, r"^\d+(\.\d+)?$")).as_py():
            values = values.cast(pa.float64())
        elif not pc.all(pc.match_substring_regex(values, r"^\d{4}-\d\d-\d\d")).as_py():
            raise MatchweightError(
                f"{column!r} cannot say which row is latest: it was not read as dates, and is "
                "neither numbers nor dates written as 2024-12-31."
            )
    if values.null_count == len(values):
        return np.zeros(len(values), np.int64)
    ranks = to_numpy(pc.rank(values, tiebreaker="dense")).astype(np.int64)
    return np.asarray(ranks * to_numpy(values.is_valid()))

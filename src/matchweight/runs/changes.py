"""From one snapshot of a run to the next: records removed, rules changed, a new model."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from matchweight.auto.modelling import build
from matchweight.auto.rationale import Rationale
from matchweight.kernel.compiling import Longs
from matchweight.linkage.job import Job, read_columns, records_of
from matchweight.linkage.joint_training import Labels, train_jointly
from matchweight.model.frequencies import Frequencies, split_terms_name
from matchweight.model.settings import SettingsCreator
from matchweight.plan.pairs import Scored
from matchweight.runs import arrivals
from matchweight.runs.constraints import verdicts_of
from matchweight.runs.decisions import StandingDecisions
from matchweight.runs.drift import Baseline
from matchweight.runs.recognising import marks_of
from matchweight.runs.settling import rearranged, settle
from matchweight.runs.snapshot import Options, Snapshot, feature_of, frequencies_of, keys_of, local
from matchweight.runs.summary import INDENT, WIDTH
from matchweight.tables.arrays import as_text
from matchweight.tables.naming import Key, RecordNames
from matchweight.tables.reading import count_of
from matchweight.tables.records import Records, Source, hash_rows


@dataclass(frozen=True, repr=False)
class Change:
    """What one `add`, `remove` or `update` did. The first five count rows.

    Those `held_back` were not added, because they had been removed before.
    """

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    held_back: int = 0
    entities: int = 0
    new_entities: int = 0
    merges: int = 0
    splits: int = 0
    conflicts: int = 0
    drift: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def between(self, before: Snapshot, after: Snapshot) -> "Change":
        """The same, with what became of the entities."""
        events = after.ledger.log["event"][len(before.ledger.log) :].to_pylist()
        return replace(
            self,
            entities=int(np.count_nonzero(np.bincount(after.members.entity))),
            new_entities=after.ledger.issued - before.ledger.issued,
            merges=events.count("merged"),
            splits=events.count("split"),
            conflicts=len(after.conflicts.left),
        )

    def __repr__(self) -> str:
        rows = [(self.added, "added"), (self.updated, "updated"), (self.removed, "removed")]
        rows += [(self.unchanged, "known already"), (self.held_back, "held back")]
        counts = ", ".join(f"{count:,} {what}" for count, what in rows if count)
        events = f"{count_of(self.merges, 'merge')} and {count_of(self.splits, 'split')}"
        checks = [*self.drift, *self.notes]
        if self.drift:
            checks.insert(len(self.drift), "If the new rows are right, run update --retrain.")
        if self.conflicts:
            refused = count_of(self.conflicts, "must-link")
            checks.append(f"{refused} gave way to a cannot-link. See conflicts.csv.")
        sections = {
            "Rows": [f"{counts}."] if counts else [],
            "Entities": [f"{self.entities:,} in all, {self.new_entities:,} new, after {events}."],
            "Check": checks,
        }
        return "\n".join(
            textwrap.fill(
                line,
                WIDTH,
                initial_indent=("" if at else title).ljust(INDENT),
                subsequent_indent=" " * (INDENT + 2),
            )
            for title, lines in sections.items()
            for at, line in enumerate(lines)
        )


class Step(NamedTuple):
    """`whole` is a job on all of the new snapshot's records, if one was needed."""

    snapshot: Snapshot
    change: Change
    whole: Job | None = None
    erased: Sequence[Key] = ()


def remove(before: Snapshot, places: Longs, standing: StandingDecisions) -> Step:
    """Erase these records, and keep the hashes by which `add` will know them again."""
    gone = before.records.at(np.sort(places))
    columns = before.removed.columns or read_columns(before.settings)
    marks = marks_of(before.job(gone), columns)
    snapshot, change, whole, erased = erase(before, places, standing)
    if not gone.generated_ids:  # to remove one of several copies is not to bar their values
        ours, theirs = (
            hash_rows(r.given.select(columns).columns, len(r)) for r in (gone, snapshot.records)
        )
        marks[1:, np.isin(ours, theirs)] = 0
    removed = before.removed.with_more(columns, marks)
    return Step(replace(snapshot, removed=removed), change, whole, erased)


def erase(before: Snapshot, places: Longs, standing: StandingDecisions) -> Step:
    origins = np.delete(np.arange(len(before.records)), places)
    snapshot, fresh, touched = rearranged(
        before, before.records.at(origins), origins, np.sort(places)
    )
    snapshot, whole = without_unheld_values(snapshot)
    ledger = snapshot.ledger.without(
        np.setdiff1d(before.members.entity[places], snapshot.members.entity)
    )
    snapshot, _ = settle(replace(snapshot, ledger=ledger), fresh, touched, standing, whole)
    change = Change(removed=len(places)).between(before, snapshot)
    return Step(snapshot, change, whole, RecordNames(before.records).keys(places))


def without_unheld_values(snapshot: Snapshot) -> tuple[Snapshot, Job]:
    """Less the term frequencies that no record accounts for, and a job on all of the records."""
    whole = snapshot.whole_job()
    held = {name: _held(whole, name, each) for name, each in snapshot.frequencies.items()}
    whole.workspace.use_frequencies(held)
    return replace(snapshot, frequencies=held), whole


def update(
    before: Snapshot,
    options: Options,
    model: tuple[SettingsCreator, dict[str, Frequencies]] | None,
    retrain: bool,
    standing: StandingDecisions,
) -> Step:
    snapshot, whole = replace(before, options=options), None
    notes: list[str] = []
    everyone = np.ones(len(snapshot.records), np.bool_)
    if model:
        snapshot = _with_model(snapshot, *model)
    if retrain:
        snapshot = _retrained(snapshot, standing)
        notes += snapshot.rationale.fit.doubts if snapshot.rationale.fit else ()
    remodelled = bool(model or retrain)
    reruled = options != replace(before.options, review_between=options.review_between)
    if remodelled or reruled:
        whole = snapshot.whole_job()
        snapshot = replace(
            snapshot, members=snapshot.members._replace(keys=keys_of(whole, options))
        )
    if whole and remodelled:
        snapshot = replace(
            snapshot,
            settings=whole.settings,
            frequencies=frequencies_of(whole),
            scored=Scored.concat([], len(whole.settings.comparisons)),
            link_probability=np.zeros(0),
        )
    lapsed = (
        standing.scenarios(before.settings).keys() - standing.scenarios(snapshot.settings).keys()
    )
    if lapsed:
        notes.append(
            f"The levels changed, which ends {count_of(len(lapsed), 'decision')} on scenarios."
        )
    touched = everyone & (remodelled or reruled)
    snapshot, whole = settle(snapshot, everyone & remodelled, touched, standing, whole)
    return Step(snapshot, Change(notes=tuple(notes)).between(before, snapshot), whole)


def _held(job: Job, name: str, known: Frequencies) -> Frequencies:
    """Without the values that no record holds, which leaves the weight of every pair as it was."""
    batch, terms = local(job).batch, split_terms_name(name)
    if terms:
        values = batch.terms(feature_of(job, terms[1]), terms[0]).counted[0]
    else:
        values = batch.key(feature_of(job, name)).values
    held = pc.is_in(known.values, as_text(values))
    return Frequencies(known.values.filter(held), known.shares.filter(held), known.unseen)


def _with_model(
    snapshot: Snapshot, model: SettingsCreator, frequencies: dict[str, Frequencies]
) -> Snapshot:
    """What says which record is which stays the run's own."""
    own = snapshot.settings
    settings = replace(
        arrivals.linking(model, snapshot.records),
        unique_id_column_name=own.unique_id_column_name,
        source_dataset_column_name=own.source_dataset_column_name,
        column_mapping=own.column_mapping | model.column_mapping,
        ignored_columns=list(dict.fromkeys([*own.ignored_columns, *model.ignored_columns])),
    )
    if not snapshot.records.source_column:
        settings.link_type, settings.duplicate_free_datasets = "dedupe_only", []
    return replace(snapshot, settings=settings, frequencies=frequencies, rationale=Rationale())


def _retrained(snapshot: Snapshot, standing: StandingDecisions) -> Snapshot:
    """An automatic model is chosen afresh. Any other keeps its comparisons and rules."""
    verdicts, rationale, records = (
        verdicts_of(snapshot, standing),
        snapshot.rationale,
        snapshot.records,
    )

    def labels(numbered: Records) -> Labels | None:
        rows = numbered.in_input_order(np.arange(len(records), dtype=np.uint32))
        found = rows[verdicts.left], rows[verdicts.right], verdicts.match
        return found if len(verdicts.left) else None

    if overrides := rationale.overrides:
        ignored = list(dict.fromkeys([*overrides.ignore, *_unshared(records)]))
        own, tables = (
            replace(overrides, id=records.id_column, mapping={}, ignore=ignored),
            _tables(records),
        )
        job, rationale = build(
            tables, own, snapshot.engine, labels(records_of(tables, snapshot.settings))
        )
        job.settings.column_mapping = snapshot.settings.column_mapping
        job.settings.ignored_columns = snapshot.settings.ignored_columns
        job.settings.threshold_match_probability = snapshot.settings.threshold_match_probability
        rationale.overrides = overrides
    else:
        job = replace(snapshot, frequencies={}).job(records.in_key_order(), audited=True)
        rationale = replace(rationale, fit=train_jointly(job, labels(job.records)))
    snapshot = replace(snapshot, settings=job.settings, frequencies=frequencies_of(job))
    return replace(snapshot, rationale=rationale, baseline=Baseline.of(job))


def _tables(records: Records) -> list[Source]:
    starts = np.cumsum([0, *records.table_sizes.values()])
    sizes = enumerate(records.table_sizes.items())
    return [Source(records.given.slice(starts[at], size), name) for at, (name, size) in sizes]


def _unshared(records: Records) -> list[str]:
    """Columns that only some of the tables fill, so that no pair across them has both values."""
    tables = [each.table for each in _tables(records) if len(each.table)]
    return [
        name
        for name in records.given.column_names
        if len({table[name].null_count == len(table) for table in tables}) > 1
    ]

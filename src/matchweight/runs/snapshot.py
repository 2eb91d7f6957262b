"""All that a run knows at one moment. A change makes a new snapshot and leaves this one as it is.

A snapshot numbers records in one way: by their place in its table. A job made from some of them
has rows of its own, in the order of their keys, and `places_of` says where each row is.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from matchweight.auto.rationale import Rationale
from matchweight.cleaning.recipe import cleaned, cleaned_name
from matchweight.clustering.components import Edges
from matchweight.engines.base import Engine
from matchweight.engines.local.lookup import is_keyed, short_keys
from matchweight.engines.local.workspace import KernelWorkspace
from matchweight.kernel.compiling import Bools, Floats, Longs, Rows
from matchweight.linkage.job import Job
from matchweight.linkage.resolution import REVIEW_BETWEEN, Resolution
from matchweight.model.binding import bind_value
from matchweight.model.frequencies import Frequencies
from matchweight.model.settings import SettingsCreator
from matchweight.plan.features import Feature
from matchweight.plan.joins import joins_of
from matchweight.plan.pairs import Listed, Scored
from matchweight.runs import merging
from matchweight.runs.drift import Baseline
from matchweight.runs.ledger import Ledger
from matchweight.runs.removals import Removed
from matchweight.runs.stored import Stored
from matchweight.tables.records import Records
from matchweight.threads import in_parallel


@dataclass(frozen=True)
class Options:
    """What the user has settled about a run, besides its model."""

    parquet: bool = False
    review_between: tuple[float, float] = REVIEW_BETWEEN
    must_link_on: tuple[str, ...] = ()
    cannot_link_on: tuple[str, ...] = ()
    keep: dict[str, str] = field(default_factory=dict)


class Members(NamedTuple):
    """For each record: its entity's id, the number of the change that brought it, whether a
    decision bears on it, and by column whether its value is the entity's.

    `keys` are hashes: one for each join, if every join has keys, and then one for each must-link
    rule.
    """

    entity: Longs
    arrival: Longs
    pinned: Bools
    chosen: dict[str, Bools]
    keys: list[Rows]

    @property
    def next_arrival(self) -> int:
        return int(self.arrival.max(initial=0)) + 1

    def with_arrivals(self, places: Longs, arrival: int, keys: list[Rows]) -> "Members":
        """With these records marked as brought by one change, and given their new keys."""

        def put(values: Any, new: Any) -> Any:
            changed = values.copy()
            changed[places] = new
            return changed

        return self._replace(arrival=put(self.arrival, arrival), keys=[*map(put, self.keys, keys)])

    def take(self, places: Longs) -> "Members":
        """With a blank for each place of -1."""
        count = min(len(self.entity), len(places))
        moved = count < len(self.entity) or (places[:count] != np.arange(count)).any()

        def taken(values: Any) -> Any:
            padded = np.append(values, np.zeros(1 if moved else len(places) - count, values.dtype))
            return padded[places] if moved else padded

        chosen = {name: taken(values) for name, values in self.chosen.items()}
        keys = list(map(taken, self.keys))
        return Members(taken(self.entity), taken(self.arrival), taken(self.pinned), chosen, keys)


class Conflicts(NamedTuple):
    """Records that something says must link, and what says that they cannot."""

    left: Rows
    right: Rows
    must_link: np.ndarray
    cannot_link: np.ndarray

    @classmethod
    def none(cls) -> "Conflicts":
        return cls(*(np.zeros(0, kind) for kind in (np.uint32, np.uint32, object, object)))

    def where(self, chosen: Bools) -> "Conflicts":
        return Conflicts(*(values[chosen] for values in self))


@dataclass(frozen=True)
class Snapshot:
    """`applied` is the last entry of the log of decisions that the entities honour."""

    settings: SettingsCreator
    frequencies: dict[str, Frequencies]
    rationale: Rationale
    baseline: Baseline
    options: Options
    records: Stored
    removed: Removed
    members: Members
    scored: Scored
    link_probability: Floats
    conflicts: Conflicts
    ledger: Ledger
    applied: int
    engine: Engine

    def __post_init__(self) -> None:
        object.__setattr__(self, "settings", self.settings.frozen())

    @classmethod
    def of(
        cls, job: Job, rationale: Rationale, scored: Scored, resolution: Resolution
    ) -> "Snapshot":
        records, places, count = job.records, places_of(job.records), len(job.records)
        assert resolution.entity_ids is not None
        chosen = merging.choose(
            job, resolution.labels, 0 * places, places, {}, threads_of(job.engine)
        )
        members = Members(
            records.in_input_order(resolution.entity_ids),
            np.zeros(count, np.int64),
            np.zeros(count, np.bool_),
            {name: records.in_input_order(rows) for name, rows in chosen.items()},
            keys_of(job, Options()),
        )
        return cls(
            job.settings,
            frequencies_of(job),
            rationale,
            Baseline.of(job),
            Options(),
            Stored.like(records, records.given, records.table_sizes),
            Removed(),
            members,
            renumbered(scored, places),
            resolution.link_probability,
            Conflicts.none(),
            Ledger.empty(int(members.entity.max(initial=0))),
            0,
            job.engine,
        )

    def job(self, records: Records, audited: bool = False) -> Job:
        """These records, cleaned and ready to be weighed as the run's own are."""
        job = Job.on(*cleaned(records, self.settings, audited), self.settings, self.engine)
        job.workspace.use_frequencies(self.frequencies)
        return job

    def whole_job(self) -> Job:
        """All the records, with an audit of their cleaning."""
        return self.job(self.records.in_key_order(), audited=True)

    @cached_property
    def outline(self) -> Job:
        """All the records by place and uncleaned: enough to count and show, but not to compare."""
        nobody = np.zeros(0, np.uint32)
        workspace = self.engine.open(self.records, self.settings.link_type == "link_only")
        return Job(self.settings, self.records, self.engine, workspace, Listed(nobody, nobody))

    def resolved(self, records: Records) -> tuple[Scored, Resolution]:
        """The pairs and entities, by the rows that `records` gives to all of the run's."""
        rows = np.arange(len(records), dtype=np.uint32)
        scored = renumbered(self.scored, records.in_input_order(rows))
        ids = self.members.entity[places_of(records)]
        least = np.full(self.ledger.issued + 1, len(records), np.uint32)
        np.minimum.at(least, ids, rows)
        edges = Edges(scored.left, scored.right, scored.weight)
        threshold = self.settings.threshold_match_probability
        return scored, Resolution(records, edges, least[ids], self.link_probability, threshold, ids)


def places_of(records: Records) -> Longs:
    """Where each row is in the table."""
    return np.arange(len(records)) if records.order is None else records.order


def renumbered(scored: Scored, numbers: np.ndarray) -> Scored:
    numbers = numbers.astype(np.uint32, copy=False)
    return scored._replace(left=numbers.take(scored.left), right=numbers.take(scored.right))


def frequencies_of(job: Job) -> dict[str, Frequencies]:
    return {name: job.workspace.frequencies(name) for name in job.settings.counted}


def threads_of(engine: Engine) -> int:
    return int(getattr(engine, "threads", 1))


def local(job: Job) -> KernelWorkspace:
    assert isinstance(job.workspace, KernelWorkspace)
    return job.workspace


def keys_of(job: Job, options: Options) -> list[Rows]:
    """The `keys` of Members, by place."""
    workspace = local(job)
    joins = [
        join
        for rule in job.settings.rules
        for join in joins_of(replace(rule, condition=workspace.fit(rule.condition)))
    ]
    keys: list[list[Feature]] = []
    if all(map(is_keyed, joins)):
        keys += [[equal.left for equal in join.keys] for join in joins]
    keys += [[read_rule(job, each)[0]] for each in options.must_link_on]

    def hashed(features: list[Feature]) -> Any:
        return job.records.in_input_order(short_keys(workspace.batch, features))

    return list(in_parallel(hashed, keys, workspace.threads))


def read_rule(job: Job, written: str) -> tuple[Feature, str]:
    """A rule's value, and the scheme that it must be valid in, if it is written COLUMN:SCHEME.

    A column is taken as cleaned, and anything else as SQL on one record.
    """
    columns = {name.casefold(): name for name in job.records.given.column_names}
    name, _, scheme = written.rpartition(":")
    if written.casefold() in columns or name.casefold() not in columns:
        name, scheme = written, ""
    if name not in job.records.given.column_names:
        name = columns.get(name.casefold(), name)
    return feature_of(job, cleaned_name(job.settings, name) or name), scheme


def feature_of(job: Job, text: str) -> Feature:
    return Feature.of(local(job).fit(bind_value(text, job.records.table.column_names)))

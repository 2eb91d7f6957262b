"""What is worked out from a run's snapshot, each part once and only when it is asked for."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from matchweight.auto.rationale import Rationale
from matchweight.linkage.job import Job
from matchweight.linkage.local import LocalBackend
from matchweight.linkage.resolution import REVIEW_BETWEEN, Resolution
from matchweight.linkage.scoring import predict_and_resolve
from matchweight.linker.linker import Linker
from matchweight.model.settings import SettingsCreator
from matchweight.plan.pairs import Scored
from matchweight.runs import exports, merging
from matchweight.runs.ledger import first_ids
from matchweight.runs.snapshot import Options, Snapshot, frequencies_of, places_of
from matchweight.runs.summary import summarise
from matchweight.tables.result import Result

if TYPE_CHECKING:
    from matchweight.evaluation.evaluator import Evaluator
    from matchweight.runs.search import Searcher


class View:
    """A `Run` holds one view, and swaps it for another when it changes.

    It starts from a `snapshot`, or from `cleaned`, a job on all of the records. Each can be made
    from the other.
    """

    rationale: Rationale
    cleaned: Job | None = None
    review_between = REVIEW_BETWEEN

    def with_options(self, options: Options) -> "View":
        """For options that say only how the run is written, so that the rest need not be redone."""
        view = copy(self)
        view.snapshot = replace(self.snapshot, options=options)
        view.review_between = options.review_between
        return view

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot.of(self.job, self.rationale, *self.resolved)

    @property
    def job(self) -> Job:
        if self.cleaned is None:
            self.cleaned = self.snapshot.whole_job().frozen()
        return self.cleaned

    @cached_property
    def resolved(self) -> tuple[Scored, Resolution]:
        """By the rows of `job`."""
        return self.snapshot.resolved(self.job.records)

    @cached_property
    def tabled(self) -> tuple[Job, Scored, Resolution]:
        """Enough to make the tables from, without cleaning records that are not cleaned yet."""
        if self.cleaned:
            return self.cleaned, *self.resolved
        return self.snapshot.outline, *self.snapshot.resolved(self.snapshot.records)

    @cached_property
    def model(self) -> SettingsCreator:
        return self.tabled[0].settings.copy()

    @cached_property
    def linker(self) -> Linker:
        job = self.job
        own = Job.on(job.records, job.audit, self.model, job.engine)
        own.workspace.use_frequencies(frequencies_of(job))
        own.sessions.extend(job.sessions)
        return Linker.of(LocalBackend(replace(own, settings=self.model)))

    @cached_property
    def clusters(self) -> Result:
        return self.tabled[2].clusters

    @cached_property
    def pairs(self) -> Result:
        return exports.pairs(*self.tabled)

    @cached_property
    def links(self) -> Result:
        return exports.links(self.tabled[2])

    @cached_property
    def entities(self) -> Result:
        members = self.snapshot.members
        return merging.merged(self.snapshot.records, members.entity, members.chosen)

    @property
    def summary(self) -> str:
        return summarise(self.job, self.rationale, self.resolved[1], self.review_between)

    @cached_property
    def evaluation(self) -> "Evaluator":
        from matchweight.evaluation.evaluator import Evaluator

        return Evaluator.of_run(self.job, *self.resolved)

    @cached_property
    def searcher(self) -> "Searcher":
        from matchweight.runs.search import Searcher

        return Searcher(self.job, self.snapshot.members.entity[places_of(self.job.records)])


class StoredView(View):
    """Of a run that was saved, opened or changed."""

    def __init__(self, snapshot: Snapshot, cleaned: Job | None = None) -> None:
        self.snapshot, self.rationale = snapshot, snapshot.rationale
        self.review_between = snapshot.options.review_between
        self.cleaned = cleaned and cleaned.frozen()


class FreshView(View):
    """Of records that were just linked. Their snapshot waits until something needs one."""

    def __init__(self, job: Job, rationale: Rationale) -> None:
        self.cleaned, self.rationale = job.frozen(), rationale
        scored, resolution = predict_and_resolve(self.cleaned)
        self.resolved = scored, replace(resolution, entity_ids=first_ids(resolution.labels))

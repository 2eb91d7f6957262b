"""The outcome of `dedupe` or `link`, and the changes that keep it up to date."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from matchweight.auto.rationale import Rationale
from matchweight.auto.recipes import DateFormats
from matchweight.cleaning.rule import Audit
from matchweight.engines.base import Engine, Registered
from matchweight.engines.duckdb import DuckDBAPI
from matchweight.errors import MatchweightError
from matchweight.linkage.job import Job
from matchweight.linkage.resolution import Resolution
from matchweight.linker.linker import Linker
from matchweight.model.settings import SettingsCreator
from matchweight.model.storage import SettingsLike, read_settings
from matchweight.plan.pairs import Scored
from matchweight.runs import adding, arrivals, changes, exports, folder, generation, merging, saving
from matchweight.runs.changes import Change, Step
from matchweight.runs.decisions import Decision, Decisions, StandingDecisions
from matchweight.runs.snapshot import Snapshot
from matchweight.runs.views import StoredView, View
from matchweight.tables.frames import to_arrow
from matchweight.tables.naming import RecordNames, table_names
from matchweight.tables.result import Result

if TYPE_CHECKING:
    from matchweight.evaluation.evaluator import Evaluator
    from matchweight.report.explanation import Explanation
    from matchweight.runs.search import Hits

PathLike = str | os.PathLike[str]


class Run:
    """Entities, the pairs behind them, and the model that weighed those. Prints as a summary.

    Once it is saved or opened it has a `path`, and each change is written there at once.
    """

    def __init__(self, view: View, path: Path | None = None, newest: Path | None = None) -> None:
        """`newest` is the generation of the folder at `path` that the view shows."""
        self._view, self.path, self._generation = view, path, newest

    @classmethod
    def open(cls, path: PathLike, engine: Engine | None = None) -> "Run":
        """The run that was saved in a folder."""
        view, newest = _newest(whole := Path(path).absolute(), engine or DuckDBAPI())
        folder.repair(Path(path))
        return cls(view, whole, newest)

    @property
    def job(self) -> Job:
        return self._view.job

    @property
    def rationale(self) -> Rationale:
        return self._view.rationale

    @property
    def scored(self) -> Scored:
        return self._view.resolved[0]

    @property
    def resolution(self) -> Resolution:
        return self._view.resolved[1]

    @property
    def linker(self) -> Linker:
        """It trains `model`, which is a copy, and so leaves the run as it is."""
        return self._view.linker

    @property
    def evaluation(self) -> "Evaluator":
        return self._view.evaluation

    @property
    def model(self) -> SettingsCreator:
        """A copy. To change the run, edit it and give it to `update`."""
        return self._view.model

    @property
    def decisions(self) -> Decisions:
        """The log of what reviewers decided."""
        if self.path is None:
            raise MatchweightError("Decisions are kept in the run's folder. Save the run first.")
        folder.check_decisions(self.path, self._view.snapshot.applied)
        return Decisions(self.path)

    @property
    def review_between(self) -> tuple[float, float]:
        """The link probabilities of the pairs that are doubtful."""
        return self._view.review_between

    @property
    def audit(self) -> Audit:
        """What cleaning did."""
        return self.job.audit or Audit()

    @property
    def applied(self) -> int:
        """The last entry in the log of decisions that the entities honour, or 0."""
        return self._view.snapshot.applied if self.path else 0

    @property
    def clusters(self) -> Result:
        """Every input row as it came, after its `cluster_id` and `confidence`."""
        return self._view.clusters

    @property
    def entities(self) -> Result:
        """One merged record for each entity, and the row that each value came from."""
        return self._view.entities

    @property
    def pairs(self) -> Result:
        """Every pair that could matter. `link_probability` is the one that decided."""
        return self._view.pairs

    @property
    def links(self) -> Result:
        """The pairs across tables that were linked, each with its nearest rival."""
        return self._view.links

    @property
    def id_changes(self) -> Result:
        """Every merge, split and removal of an entity, oldest first."""
        return Result.of(self._view.snapshot.ledger.log)

    @property
    def conflicts(self) -> Result:
        """The must-links that gave way, each with the cannot-link that it contradicts."""
        return exports.conflicts(self._view.snapshot.records, self._view.snapshot.conflicts)

    def current_id(self, cluster_id: int | str) -> int | None:
        """What an entity is called now, after any merges. None if its records were removed."""
        return self._view.snapshot.ledger.current(cluster_id)

    def review(self, low: float | None = None, high: float | None = None) -> Result:
        """The doubtful pairs, or those in this range, side by side and least certain first."""
        low = self.review_between[0] if low is None else low
        high = self.review_between[1] if high is None else high
        job, _, resolution = self._view.tabled
        return exports.review(resolution, job.settings.ignored_columns, low, high)

    @property
    def summary(self) -> str:
        return self._view.summary

    def explain(self, left: Any, right: Any, *, hide_values: bool = False) -> "Explanation":
        """Why two records are linked, or why they are not."""
        from matchweight.report.explainer import Explainer
        from matchweight.runs.explaining import explain

        explainer = Explainer(self.job, self.scored, self.resolution)
        standing = self.decisions.standing() if self.path else StandingDecisions((), 0)
        return explain(explainer, standing, self.applied, left, right, hide_values)

    def write_report(
        self, path: PathLike, *, records: bool = True, overwrite: bool = False
    ) -> None:
        """One page that works offline. Without `records` it holds no value and no id."""
        from matchweight.report.page import write_report

        parts = self.job, self.scored, self.resolution, self.rationale
        review = self.review_between
        write_report(path, *parts, records=records, overwrite=overwrite, review_between=review)

    def search(
        self, record: Mapping[str, Any], top_k: int = 5, *, source: str | None = None
    ) -> "Hits":
        """The entities most like one raw record, which need not have every column.

        The first search builds an index. `source` says whose way of writing dates it follows.
        """
        return self._view.searcher.search(record, top_k, source)

    def save(
        self,
        path: PathLike,
        *,
        parquet: bool | None = None,
        review_between: tuple[float, float] | None = None,
    ) -> None:
        """Write a run folder, which must be new or empty. `parquet` replaces the larger CSVs.

        A run that was saved before keeps the options that are not given.
        """
        exports.check_range(*(review := review_between or self.review_between))
        folder.check_free(target := Path(path).absolute())
        self._catch_up()
        options = replace(self._view.snapshot.options, review_between=review)
        options = options if parquet is None else replace(options, parquet=parquet)
        view = self._view.with_options(options)
        with folder.creating(target):
            if self.path:
                folder.copy_decisions(self.decisions, target)
            saving.publish(target, view.snapshot, view.cleaned)
        self._show(view, target)

    def add(
        self,
        table: Any,
        *,
        source: str | None = None,
        mapping: Mapping[str, str] | None = None,
        date_formats: DateFormats | None = None,
        if_unlike: adding.IfUnlike = "refuse",
        restore: bool = False,
    ) -> Change:
        """Add rows. One with a known id of yours updates that record, in the columns that it has.

        `source` is the table that they belong to, which may be new. `mapping` gives their name for
        a column, and then the run's. A row that is unlike the record with its id is refused,
        unless it is to "update" that record or "replace" it as another. Rows that were removed
        are left out, unless you `restore` them.
        """
        named = table.name if isinstance(table, Registered) else None
        named = table_names([table])[0] if isinstance(table, str | os.PathLike) else named
        rows = to_arrow(table)

        def step(snapshot: Snapshot, standing: StandingDecisions) -> Step:
            home = arrivals.source_for(snapshot, source, named)
            request = adding.Request(home, mapping or {}, date_formats or {}, if_unlike, restore)
            return adding.add(snapshot, rows, request, standing)

        return self._change(step)

    def remove(self, *ids: Any, source: str | None = None) -> Change:
        """Erase records from every file of the run. Each is an id, TABLE:ID or (table, id)."""

        def step(snapshot: Snapshot, standing: StandingDecisions) -> Step:
            names = _flattened(ids, snapshot.records.sources)
            places = np.unique(
                np.array(RecordNames(snapshot.records).find(names, source), np.int64)
            )
            return changes.remove(snapshot, places, standing)

        change = self._change(step)
        if self.path and (others := folder.foreign(self.path)):
            note = f"These files in the folder are not the run's, and were left alone: {others}."
            return replace(change, notes=(*change.notes, note))
        return change

    def decide(self, left: Any, right: Any, verdict: Literal["match", "no_match", "unsure"]) -> int:
        """Log a decision on two records, for the next change to apply, and return its number."""
        self._catch_up()
        log, names = self.decisions, RecordNames(self._view.snapshot.records)
        a, b = names.keys(names.find([left, right]))
        return log.add(Decision("pair", verdict, (a,), (b,)))[0].number

    def update(
        self,
        *,
        retrain: bool = False,
        model: SettingsLike | None = None,
        must_link_on: Sequence[str] | None = None,
        cannot_link_on: Sequence[str] | None = None,
        keep: Mapping[str, str] | None = None,
        accept_lost_decisions: bool = False,
    ) -> Change:
        """Apply the decisions made so far, and any of these, which last until they are given again.

        Records with one value in a `must_link_on` column are one entity, and no entity holds two
        values of a `cannot_link_on` column. `keep` gives a column's rule for `entities`.
        `accept_lost_decisions` goes on though the log was lost, and undoes those that it lacks.
        """
        given = None if model is None else read_settings(model)
        rules = {"must_link_on": must_link_on, "cannot_link_on": cannot_link_on}
        named: dict[str, Any] = {
            k: tuple(_flattened([v], [])) for k, v in rules.items() if v is not None
        }

        def step(snapshot: Snapshot, standing: StandingDecisions) -> Step:
            kept = snapshot.options.keep | merging.checked(keep or {}, snapshot.records)
            options = replace(snapshot.options, keep=kept, **named)
            return changes.update(snapshot, options, given, retrain, standing)

        adopted = Path(model) if isinstance(model, str | os.PathLike) else None
        return self._change(step, adopted, accept_lost_decisions)

    def __repr__(self) -> str:
        return self.summary

    def _change(
        self,
        step: Callable[[Snapshot, StandingDecisions], Step],
        adopted: Path | None = None,
        accept_lost_decisions: bool = False,
    ) -> Change:
        path = self.path
        with folder.writing(path) if path else nullcontext():
            standing = StandingDecisions((), 0)
            if path:
                folder.check_unedited(path, adopted)
                self._catch_up()
                standing = (Decisions(path) if accept_lost_decisions else self.decisions).standing()
            snapshot, change, whole, erased = step(self._view.snapshot, standing)
            if snapshot is self._view.snapshot:
                return change
            if path:
                saving.publish(path, snapshot, whole, erased)
            self._show(StoredView(snapshot, whole), path)
        return change

    def _catch_up(self) -> None:
        """Take in what another process, or another `Run`, has written."""
        if self.path and folder.current(self.path) != self._generation:
            self._view, self._generation = _newest(self.path, self._view.snapshot.engine)

    def _show(self, view: View, path: Path | None) -> None:
        self._view, self.path, self._generation = view, path, path and folder.current(path)


def _newest(path: Path, engine: Engine) -> tuple[View, Path]:
    """A view of a folder's current generation, and where that is."""
    while True:
        newest = folder.current(path)
        try:
            return StoredView(generation.read(newest, engine)), newest
        except MatchweightError:
            if folder.current(path) == newest:  # or else a writer deleted it under us
                raise


def _flattened(given: Iterable[Any], sources: list[str]) -> list[Any]:
    """The names of records, with any collection of them taken apart. (table, id) is one name."""
    names = []
    for each in given:
        is_key = isinstance(each, tuple) and len(each) == 2 and str(each[0]) in sources
        is_one = is_key or isinstance(each, str) or not isinstance(each, Iterable)
        names += [each] if is_one else _flattened(each, sources)
    return names

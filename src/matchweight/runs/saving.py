"""Writing a run's snapshot, and the exports made from it, as the next generation of its folder."""

import json
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from matchweight.linkage.job import Job
from matchweight.runs import exports, folder, generation, merging
from matchweight.runs.generation import Task
from matchweight.runs.snapshot import Snapshot, threads_of
from matchweight.tables.naming import Key
from matchweight.tables.result import Result
from matchweight.tables.writing import warn_of_formulas, write_delimited

# The report needs every record cleaned and coded, which a change to a larger run does not wait for.
MOST_ROWS_REPORTED = 50_000


def publish(path: Path, snapshot: Snapshot, whole: Job | None, erased: Sequence[Key] = ()) -> None:
    """`whole` is a job on all of the records, if there is one. The caller holds the folder."""
    formulas: dict[str, int] = {}
    with folder.publishing(path) as new:
        top = new / folder.PENDING
        tasks = [
            *_report(snapshot, whole, top),
            *_exports(snapshot, top, formulas),
            *generation.writers(snapshot, new),
        ]

        def write(task: Task) -> None:
            file, writer = task
            writer(file)
            disk.submit(folder.flush, file)  # a head start: committing flushes everything

        # Leaving the pools waits for every task, so none still writes once the draft is deleted.
        with ThreadPoolExecutor(1) as disk, ThreadPoolExecutor(threads_of(snapshot.engine)) as pool:
            list(pool.map(write, tasks))
        for file in new.glob("model.*"):
            shutil.copy(file, top)
        if erased:
            (new / folder.ERASED).write_text(json.dumps(erased))
    warn_of_formulas(dict(sorted(formulas.items())))


def _exports(snapshot: Snapshot, top: Path, formulas: dict[str, int]) -> list[Task]:
    """Each task notes in `formulas` how many values it neutralised."""
    records, members, options = snapshot.records, snapshot.members, snapshot.options
    scored, resolution = snapshot.resolved(records)
    ending = "parquet" if options.parquet else "csv"
    tables: dict[str, Callable[[], Result]] = {
        f"entities.{ending}": lambda: merging.merged(records, members.entity, members.chosen),
        f"clusters.{ending}": lambda: resolution.clusters,
        "pairs.parquet": lambda: exports.pairs(snapshot.outline, scored, resolution),
        "review.csv": lambda: exports.review(
            resolution, snapshot.settings.ignored_columns, *options.review_between
        ),
    }
    if records.source_column:
        tables["links.csv"] = lambda: exports.links(resolution)
    if len(snapshot.ledger.log):
        tables["id_changes.csv"] = lambda: Result.of(snapshot.ledger.log)
    if len(snapshot.conflicts.left):
        tables["conflicts.csv"] = lambda: exports.conflicts(records, snapshot.conflicts)

    def write(file: Path) -> None:
        table = tables[file.name]()
        if file.suffix == ".parquet":
            table.to_parquet(file)
        else:
            batches = table.as_pyarrow_table().to_batches()
            formulas[file.name] = write_delimited(table.schema, batches, file, False, True)

    return [(top / name, write) for name in tables]


def _report(snapshot: Snapshot, whole: Job | None, top: Path) -> list[Task]:
    if whole is None and len(snapshot.records) > MOST_ROWS_REPORTED:
        return []
    from matchweight.report.page import write_report

    job = whole or snapshot.whole_job()
    parts = job, *snapshot.resolved(job.records), snapshot.rationale
    review = snapshot.options.review_between
    return [(top / folder.REPORT, lambda file: write_report(file, *parts, review_between=review))]

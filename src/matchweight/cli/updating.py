"""matchweight add, remove, decide, update, resolve and search"""

import json
import shutil
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import matchweight
from matchweight.cli import options
from matchweight.cli.evaluate import Folder
from matchweight.cli.explain import Record
from matchweight.cli.linking import Map, MemoryLimit, Threads, one_each, say_written
from matchweight.errors import MatchweightError
from matchweight.tables.reading import ReadOptions

if TYPE_CHECKING:
    from matchweight.runs.changes import Change

Source = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which table, in a run that has several.")
]


class Verdict(StrEnum):
    match = "match"
    no_match = "no_match"
    unsure = "unsure"


class IfUnlike(StrEnum):
    REFUSE = "refuse"
    UPDATE = "update"
    REPLACE = "replace"


def add(
    folder: Folder,
    file: options.File,
    source: Source = None,
    map: Map = None,
    if_unlike: Annotated[
        IfUnlike,
        typer.Option(help="For a row that does not resemble the record with its id."),
    ] = IfUnlike.REFUSE,
    restore: Annotated[
        bool, typer.Option("--restore", help="Add rows even if they were removed before.")
    ] = False,
    date_format: options.DateFormats = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    header_row: options.HeaderRow = None,
    sheet: options.Sheet = None,
    quotes: options.Quotes = True,
    threads: Threads = None,
    memory_limit: MemoryLimit = None,
) -> None:
    """Add a file's rows to a run. Entities keep their ids, and a known id updates its record."""
    from matchweight.tables.naming import table_names

    engine = matchweight.DuckDBAPI(threads=threads, memory_limit=memory_limit)
    run = matchweight.Run.open(folder, engine)
    table, reading = matchweight.read_table(
        file, ReadOptions(encoding, separator, header_row, sheet, quotes)
    )
    typer.echo(str(reading))
    rows = engine.register(table, dataset_display_name=table_names([file])[0])
    change = run.add(
        rows,
        source=source,
        mapping=one_each(map, "--map"),
        date_formats=options.by_column(date_format, "--date-format"),
        if_unlike=if_unlike.value,
        restore=restore,
    )
    if change.added or change.updated or change.removed:
        _say(change, folder)
    else:
        typer.echo("Nothing is new, so the run is as it was.")


def remove(
    folder: Folder,
    ids: Annotated[list[str], typer.Argument(metavar="ID ...", help="Each an id, or TABLE:ID.")],
    source: Source = None,
) -> None:
    """Erase records from every file of a run."""
    _say(matchweight.Run.open(folder).remove(*ids, source=source), folder)


def decide(folder: Folder, left: Record, right: Record, verdict: Verdict) -> None:
    """Say that two records match, or that they do not. `update` then applies it."""
    number = matchweight.Run.open(folder).decide(left, right, verdict.value)
    typer.echo(f"Logged as decision {number}. To apply it, run: matchweight update {folder}")


def update(
    folder: Folder,
    retrain: Annotated[
        bool, typer.Option("--retrain", help="Train again, on all the rows and the decisions.")
    ] = False,
    model: Annotated[Path | None, typer.Option(help="Change to this saved model.")] = None,
    must_link_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Rows with the same value are one entity. '' for no rule."
        ),
    ] = None,
    cannot_link_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="No entity holds two different values. '' for no rule."
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=RULE",
            help="For merged records: commonest, longest, latest, latest:COLUMN or source:A,B.",
        ),
    ] = None,
    accept_lost_decisions: Annotated[
        bool,
        typer.Option(
            "--accept-lost-decisions", help="Go on though decisions.sqlite has been lost."
        ),
    ] = False,
) -> None:
    """Apply decisions and rules to a run. Entities keep their ids."""
    must, cannot = (
        list(filter(None, each)) if each else None for each in (must_link_on, cannot_link_on)
    )
    change = matchweight.Run.open(folder).update(
        retrain=retrain,
        model=model,
        must_link_on=must,
        cannot_link_on=cannot,
        keep=one_each(keep, "--keep"),
        accept_lost_decisions=accept_lost_decisions,
    )
    _say(change, folder)


def resolve(
    folder: Folder, ids: Annotated[list[str], typer.Argument(metavar="CLUSTER_ID ...")]
) -> None:
    """Print what entities are called now, after any merges."""
    run = matchweight.Run.open(folder)
    for given, now in [(each, run.current_id(each)) for each in ids]:
        typer.echo(f"{given}\t{now or 'removed'}")


def search(
    folder: Folder,
    values: Annotated[list[str], typer.Argument(metavar="COLUMN=VALUE ...")],
    top_k: Annotated[int, typer.Option(min=1, help="How many entities to show.")] = 5,
    source: Source = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Find the entities most like one record, which need not have every column."""
    if strays := [each for each in values if "=" not in each]:
        raise MatchweightError(
            f"Give each value as COLUMN=VALUE, not {strays[0]!r}. Quote one that has spaces."
        )
    record = dict(each.split("=", 1) for each in values)
    hits = matchweight.Run.open(folder).search(record, top_k, source=source)
    if as_json:
        typer.echo(json.dumps([hit.to_dict() for hit in hits], indent=2, default=str))
    else:
        typer.echo(hits.text(shutil.get_terminal_size((100, 24)).columns))


def _say(change: "Change", folder: Path) -> None:
    typer.echo(str(change))
    say_written(folder)

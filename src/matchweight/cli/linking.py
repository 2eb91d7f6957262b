"""matchweight dedupe and matchweight link"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import matchweight
from matchweight.cli import options
from matchweight.errors import MatchweightError
from matchweight.tables.reading import Reading, ReadOptions

if TYPE_CHECKING:
    from matchweight.engines.duckdb import DuckDBAPI
    from matchweight.runs.run import Run

Id = Annotated[
    str | None,
    typer.Option(
        "--id", metavar="COLUMN", help="The column of row ids. Else unique_id, id, or new ones."
    ),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A new folder for the run. Else FILE.matchweight."),
]
Threshold = Annotated[
    float | None, typer.Option(help="The least probability that links. Else 0.5.")
]
ReviewBetween = Annotated[
    tuple[float, float],
    typer.Option(metavar="LOW HIGH", help="The probabilities of the pairs in review.csv."),
]
PairBudget = Annotated[int | None, typer.Option(help="The most pairs to compare. Else 50 a row.")]
Map = Annotated[
    list[str] | None,
    typer.Option(metavar="THEIRS=OURS", help="A later file's name for a column, then the first's."),
]
Threads = Annotated[int | None, typer.Option(min=1, help="How many cores to use. Else all.")]
MemoryLimit = Annotated[
    str | None, typer.Option(metavar="SIZE", help="Such as 8GB: refuse a job that needs more.")
]
Model = Annotated[Path | None, typer.Option(help="Use this saved model, and train nothing.")]


def dedupe(
    file: options.File,
    id: Id = None,
    out: Out = None,
    threshold: Threshold = None,
    review_between: ReviewBetween = (0.1, 0.9),
    kind: options.Kinds = None,
    ignore: options.Ignore = None,
    date_format: options.DateFormats = None,
    decimal: options.DecimalMark = None,
    pair_budget: PairBudget = None,
    model: Model = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    header_row: options.HeaderRow = None,
    sheet: options.Sheet = None,
    quotes: options.Quotes = True,
    threads: Threads = None,
    memory_limit: MemoryLimit = None,
) -> None:
    """Find the rows of one file that are the same entity."""
    start = partial(
        matchweight.dedupe,
        id=id,
        threshold=threshold,
        pair_budget=pair_budget,
        model=model,
        **_columns(kind, ignore, date_format, decimal),
    )
    _run(
        start,
        [file],
        [ReadOptions(encoding, separator, header_row, sheet, quotes)],
        out,
        review_between,
        matchweight.DuckDBAPI(threads=threads, memory_limit=memory_limit),
    )


def link(
    files: Annotated[list[str], typer.Argument(metavar="A B ...", help="Two or more files.")],
    id: Id = None,
    one_to_one: Annotated[
        bool, typer.Option("--one-to-one", help="No file holds an entity twice. Else judged.")
    ] = False,
    duplicate_free: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Only this file (named without its ending) has no duplicates."
        ),
    ] = None,
    map: Map = None,
    out: Out = None,
    threshold: Threshold = None,
    review_between: ReviewBetween = (0.1, 0.9),
    kind: options.Kinds = None,
    ignore: options.Ignore = None,
    date_format: options.DateFormats = None,
    decimal: options.DecimalMark = None,
    pair_budget: PairBudget = None,
    model: Model = None,
    encoding: Annotated[list[str] | None, options.ENCODING] = None,
    separator: Annotated[list[str] | None, options.SEPARATOR] = None,
    header_row: Annotated[list[int] | None, options.HEADER_ROW] = None,
    sheet: Annotated[list[str] | None, options.SHEET] = None,
    quotes: options.Quotes = True,
    threads: Threads = None,
    memory_limit: MemoryLimit = None,
) -> None:
    """Find the rows of several files that are the same entity.

    Give --encoding, --separator, --header-row or --sheet once for all the files, or once for each.
    """
    given = {"encoding": encoding, "separator": separator, "header-row": header_row, "sheet": sheet}
    by_file = (_for_each(files, values, option) for option, values in given.items())
    hows = [replace(ReadOptions(*own), quotes=quotes) for own in zip(*by_file, strict=True)]
    start = partial(
        matchweight.link,
        id=id,
        one_to_one=one_to_one,
        duplicate_free=duplicate_free or None,
        mapping=one_each(map, "--map"),
        threshold=threshold,
        pair_budget=pair_budget,
        model=model,
        **_columns(kind, ignore, date_format, decimal),
    )
    _run(
        start,
        files,
        hows,
        out,
        review_between,
        matchweight.DuckDBAPI(threads=threads, memory_limit=memory_limit),
    )


def one_each(settings: list[str] | None, option: str) -> dict[str, str]:
    return {name: values[-1] for name, values in options.by_column(settings, option).items()}


def _for_each(files: list[str], values: Sequence[Any] | None, option: str) -> Sequence[Any]:
    values = values or [None]
    if len(values) not in (1, len(files)):
        raise MatchweightError(
            f"Give --{option} once, or once for each of the {len(files)} files in their order."
        )
    return values if len(values) > 1 else [values[0]] * len(files)


def _columns(
    kind: list[str] | None, ignore: list[str] | None, formats: list[str] | None, decimal: str | None
) -> dict[str, Any]:
    return {
        "kinds": options.chosen_kinds(kind),
        "ignore": ignore or (),
        "date_formats": options.by_column(formats, "--date-format"),
        "decimal": decimal,
    }


def _run(
    start: Callable[..., "Run"],
    files: list[str],
    hows: list[ReadOptions],
    out: Path | None,
    review_between: tuple[float, float],
    engine: "DuckDBAPI",
) -> None:
    from matchweight.runs.folder import check_free

    if not 0 <= review_between[0] <= review_between[1] <= 1:
        raise MatchweightError("--review-between takes two probabilities, the lower first.")
    out = out or Path(re.sub(r"[*?]+", "all", files[0].rstrip("/")) + ".matchweight")
    check_free(out)
    tables, readings = [], []
    for file, how in zip(files, hows, strict=True):
        table, reading = matchweight.read_table(file, how)
        typer.echo(str(reading))
        tables.append(table)
        readings.append(reading)
    named = zip(tables, _table_names(files, readings), strict=True)
    run = start(*(engine.register(table, dataset_display_name=name) for table, name in named))
    formats = {each.format for reading in readings for each in reading.files}
    run.save(out, parquet=formats == {"Parquet"}, review_between=review_between)
    typer.echo(run.summary)
    say_written(out)


def _table_names(files: list[str], readings: list[Reading]) -> list[str]:
    """Each table is called after its file or, where one workbook gives several, after its sheet."""
    from matchweight.tables.naming import table_names

    places = [(Path(f.path).resolve(), f.sheet) for reading in readings for f in reading.files]
    for (path, sheet), count in Counter(places).items():
        if count > 1:
            what = f"The sheet {sheet!r} of {path.name}" if sheet else path.name
            remedy = "Give --sheet once for each file" if sheet else "For one table, use dedupe"
            raise MatchweightError(f"{what} would be linked to itself. {remedy}.")
    paths = [Path(file).resolve() for file in files]
    return table_names(
        [
            reading.files[0].sheet if paths.count(path) > 1 else file
            for file, path, reading in zip(files, paths, readings, strict=True)
        ]
    )


def say_written(out: Path) -> None:
    from matchweight.runs.folder import REPORT, exported

    written = [name for name in exported(out) if not name.startswith("model.freq")]
    typer.echo(f"Wrote     {out}: {', '.join(written)}")
    if REPORT not in written:
        typer.echo(f"          For {REPORT}, which takes longer, run: matchweight report {out}")

"""matchweight explain and matchweight report"""

import shutil
from pathlib import Path
from typing import Annotated

import typer

import matchweight
from matchweight.atomic import check_target, replacing
from matchweight.cli.evaluate import Folder

Record = Annotated[str, typer.Argument(metavar="ID", help="An id, or TABLE:ID.")]


def explain(
    folder: Folder,
    left: Record,
    right: Record,
    hide_values: Annotated[
        bool, typer.Option("--hide-values", help="Show the arithmetic, and no record's values.")
    ] = False,
    chart: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also draw it, as .html, .png, .svg, .pdf or .json."),
    ] = None,
) -> None:
    """Say why two records are linked, or why they are not."""
    if chart:
        from matchweight.charts.style import check_format

        check_format(chart)
        check_target(chart, overwrite=False)
    found = matchweight.Run.open(folder).explain(left, right, hide_values=hide_values)
    typer.echo(found.text(shutil.get_terminal_size((100, 24)).columns))
    if chart:
        with replacing(chart, overwrite=False, private=not hide_values) as draft:
            found.waterfall_chart().save(draft)


def report(
    folder: Folder,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write. Else the run's folder.")
    ] = None,
    without_records: Annotated[
        bool, typer.Option("--without-records", help="Leave out every value and id, for sharing.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Write a run's report again, such as without its sample records."""
    if out is None:
        name = "report-without-records.html" if without_records else "report.html"
        out, overwrite = folder / name, True
    check_target(out, overwrite=overwrite)
    matchweight.Run.open(folder).write_report(out, records=not without_records, overwrite=overwrite)
    typer.echo(f"Wrote {out}")

"""matchweight review and matchweight labels"""

from pathlib import Path
from typing import Annotated

import typer

import matchweight
from matchweight.cli.evaluate import Folder
from matchweight.errors import MatchweightError
from matchweight.tables.reading import count_of

Who = Annotated[str, typer.Option(metavar="NAME", help="Whose decisions these are. Else yours.")]


def review(
    folder: Folder,
    who: Who = "",
    port: Annotated[int, typer.Option(min=0, max=65535, help="Else any free one.")] = 0,
) -> None:
    """Label scenarios and pairs, and split or merge clusters, in a web app on this machine."""
    from matchweight.review.app import serve
    from matchweight.review.desk import Desk

    # No browser is started, since other users of the machine could read its command line.
    def announce(url: str) -> None:
        typer.echo(f"Review at {url}\nEach decision is saved as you make it. Ctrl-C stops the app.")

    serve(Desk(folder, who), port, announce)


def labels(
    folder: Folder,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write pairs to label, as .xlsx.")
    ] = None,
    filled: Annotated[
        Path | None, typer.Option("--import", metavar="FILE", help="Log a workbook's verdicts.")
    ] = None,
    who: Who = "",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Send pairs out to a workbook, or bring its verdicts back."""
    from matchweight.review.workbook import check_workbook_target, export_workbook, import_workbook

    if export and not filled:
        check_workbook_target(export, overwrite)
        count = export_workbook(matchweight.Run.open(folder), export, overwrite)
        typer.echo(f"Wrote {count_of(count, 'pair')} to {export}. It holds their records.")
    elif filled and not export:
        logged = import_workbook(matchweight.Run.open(folder), filled, who)
        then = f" `matchweight update {folder}` applies them." if logged else ""
        typer.echo(f"Logged {count_of(len(logged), 'new decision')}.{then}")
    else:
        raise MatchweightError("Give either --export FILE or --import FILE.")

"""Arguments and options that several commands share."""

from typing import Annotated

import typer

from matchweight.errors import MatchweightError

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="A CSV, TSV, Excel, Parquet or JSON Lines file, or a quoted glob."
    ),
]

# In the order of ReadOptions.
ENCODING = typer.Option(help="Such as utf-8 or cp1250. Else detected.")
SEPARATOR = typer.Option(help="One character, or 'tab'. Else detected.")
HEADER_ROW = typer.Option(help="The row of column names, from 1; 0 for none. Else detected.")
SHEET = typer.Option(help="A sheet's name or number. Else the largest.")
Encoding = Annotated[str | None, ENCODING]
Separator = Annotated[str | None, SEPARATOR]
HeaderRow = Annotated[int | None, HEADER_ROW]
Sheet = Annotated[str | None, SHEET]
Quotes = Annotated[bool, typer.Option(help="Whether double quotes enclose fields.")]

Kinds = Annotated[
    list[str] | None,
    typer.Option(
        "--kind",
        metavar="COLUMN=KIND",
        help="Say what a column holds, as in c2=surname. `profile` shows what was guessed.",
    ),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Keep a column but do not use it. May be repeated."),
]
DateFormats = Annotated[
    list[str] | None,
    typer.Option(
        "--date-format",
        metavar="COLUMN=FORMAT",
        help="As in dob=%d/%m/%Y. Repeat it for several formats.",
    ),
]
DecimalMark = Annotated[
    str | None,
    typer.Option(
        "--decimal", metavar="MARK", help="'.' or ',', where the numbers do not show which."
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]


def by_column(settings: list[str] | None, option: str) -> dict[str, list[str]]:
    """The values of a repeated COLUMN=VALUE option."""
    values: dict[str, list[str]] = {}
    for setting in settings or ():
        column, _, value = setting.rpartition("=")
        if not column or not value:
            raise MatchweightError(f"{option} takes COLUMN=VALUE, not {setting!r}.")
        values.setdefault(column, []).append(value)
    return values


def chosen_kinds(settings: list[str] | None) -> dict[str, str]:
    return {column: kinds[-1] for column, kinds in by_column(settings, "--kind").items()}

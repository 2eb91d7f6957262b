"""matchweight clean"""

from pathlib import Path
from typing import Annotated

import typer

from matchweight.atomic import check_target
from matchweight.cli import options
from matchweight.errors import MatchweightError
from matchweight.tables.reading import ReadOptions, count_of


def clean(
    file: options.File,
    out: Annotated[
        Path | None,
        typer.Option(help="The .csv, .tsv or .parquet file to write. Without it, only the audit."),
    ] = None,
    recipe: Annotated[
        Path | None, typer.Option(help="Apply this saved recipe, in place of a proposed one.")
    ] = None,
    save_recipe: Annotated[Path | None, typer.Option(help="Save the recipe as JSON.")] = None,
    drop_duplicates: Annotated[
        bool, typer.Option("--drop-duplicates", help="Leave out exact copies of earlier rows.")
    ] = False,
    date_format: options.DateFormats = None,
    decimal: options.DecimalMark = None,
    kind: options.Kinds = None,
    ignore: options.Ignore = None,
    overwrite: options.Overwrite = False,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    header_row: options.HeaderRow = None,
    sheet: options.Sheet = None,
    quotes: options.Quotes = True,
) -> None:
    """Add cleaned columns beside the originals, and say what changed."""
    from matchweight.cleaning.recipe import Recipe
    from matchweight.kinds.profiling import profile
    from matchweight.kinds.proposal import propose
    from matchweight.tables.files import read_table
    from matchweight.tables.writing import check_table_target, write_table

    if recipe and (drop_duplicates or date_format or decimal or kind or ignore):
        raise MatchweightError(
            "--drop-duplicates, --date-format, --decimal, --kind and --ignore shape a proposed "
            "recipe. With --recipe, edit the recipe instead."
        )
    if out:
        check_table_target(out, overwrite=overwrite)
    if save_recipe:
        check_target(save_recipe, overwrite=overwrite)
        if out and out.resolve() == save_recipe.resolve():
            raise MatchweightError("--out and --save-recipe name the same file.")
    steps = Recipe.load(recipe) if recipe else None
    table, reading = read_table(file, ReadOptions(encoding, separator, header_row, sheet, quotes))
    typer.echo(str(reading))
    if steps is None:
        found = profile(table, kinds=options.chosen_kinds(kind), ignore=ignore or ())
        formats = options.by_column(date_format, "--date-format")
        steps = propose(
            found, date_formats=formats, decimal=decimal, drop_duplicates=drop_duplicates
        )
        if found.duplicate_rows and not drop_duplicates:
            copies = count_of(found.duplicate_rows, "exact duplicate")
            typer.echo(f"Kept {copies}; --drop-duplicates leaves them out.")
    cleaned = steps.apply(table)
    typer.echo(str(cleaned.audit))
    if save_recipe:
        steps.save(save_recipe, overwrite=overwrite)
        typer.echo(f"Saved the recipe in {save_recipe}.")
    if out:
        write_table(cleaned.table, out, overwrite=overwrite, for_spreadsheets=True)
        typer.echo(f"Wrote {count_of(cleaned.table.num_rows, 'row')} to {out}.")
    else:
        typer.echo("No table was written; --out names a file for it.")

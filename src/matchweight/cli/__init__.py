"""The `matchweight` command. Each command has a module, and imports heavy libraries when run."""

import gc
import io
import sys
import warnings
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from matchweight.cli.clean import clean
from matchweight.cli.evaluate import evaluate
from matchweight.cli.explain import explain, report
from matchweight.cli.linking import dedupe, link
from matchweight.cli.profile import profile
from matchweight.cli.review import labels, review
from matchweight.cli.updating import add, decide, remove, resolve, search, update
from matchweight.errors import MatchweightError, MatchweightWarning
from matchweight.version import __version__


class _OnceEach(TyperCommand):
    """Refuses an option that takes one value and is given twice, of which the last would win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            is_single = not (option.multiple or getattr(option, "is_flag", False))
            if is_single and given.count(option) > 1:
                ctx.fail(f"{option.opts[0]} is given more than once, and takes one value.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_LINKING = (dedupe, link, explain, report, review, labels, evaluate)
_UPDATING = (add, remove, decide, update, resolve, search)
for command in (*_LINKING, *_UPDATING, profile, clean):
    app.command(cls=_OnceEach)(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"matchweight {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the rows that are the same person, firm or thing, and see why."""


class _WithoutPandas:
    """No command uses pandas, but PyArrow imports it if it can: longer than a small job takes."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The matchweight command does not load pandas.", name=name)


def main() -> None:
    sys.meta_path.insert(0, _WithoutPandas())
    # Windows would write to a file or a pipe in a code page that lacks most of the world's letters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(
                encoding=None if stream.isatty() else "utf-8", errors="backslashreplace"
            )
    # Looking for cycles among the libraries' objects, as they load and again at exit, is slow.
    gc.set_threshold(200_000)
    try:
        run(sys.argv[1:])
    finally:
        gc.freeze()


def run(arguments: list[str]) -> None:
    """Run a command, and turn its warnings and errors into plain sentences."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", MatchweightWarning)
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"Warning: {message}", err=True)
        try:
            app(arguments, prog_name="matchweight")
        except (MatchweightError, OSError) as error:
            typer.echo(f"Error: {_sentence(error)}", err=True)
            sys.exit(1)


def _sentence(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}: {error.filename2 or error.filename}."
    return str(error)

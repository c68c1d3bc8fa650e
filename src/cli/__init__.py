"""The `qevo` command. Commands import the library only when they run, so `--help` is quick."""

import sys

import typer

from .bench import ListsAfterOneFlag, bench
from .compare import compare
from .demo import demo
from .explain import explain
from .fit import fit
from .forecast import forecast
from .minimize import minimize
from .predict import predict
from .recommend import recommend
from .select import select

app = typer.Typer(
    help="Compiled black-box optimisers, and the models that they tune.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for command in (demo, minimize, fit, predict, explain, compare, select, recommend, forecast):
    app.command()(command)
app.command(cls=ListsAfterOneFlag)(bench)


def main() -> None:
    """Bad input ends in one line on standard error, and exit status 1."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="qevo")
    except (ValueError, TypeError, OSError, ImportError) as error:
        sys.exit(f"qevo: error: {error}")

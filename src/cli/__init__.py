"""The `qevo` command. Commands import the library only when they run, so `--help` is quick."""

import _thread
import os
import sys
import threading
import time
import traceback
from types import FrameType
from typing import Annotated, Any

import typer

from . import terminal
from .bench import ListsAfterOneFlag, bench
from .compare import compare
from .compile import compile_
from .demo import demo
from .explain import explain
from .fit import fit
from .forecast import forecast
from .minimize import minimize
from .predict import predict
from .recommend import recommend
from .select import select
from .startup import infrequent_garbage_collection

_INTERRUPTED = 130
_BAD_INPUT = (ValueError, TypeError, OSError, ImportError)
_UsageError: Any = typer.BadParameter.__base__  # click's own, or that of the copy in a newer typer

app = typer.Typer(
    help="Compiled black-box optimisers, and the models that they tune.",
    add_completion=False,
    invoke_without_command=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (demo, minimize, fit, predict, explain, compare, select, recommend, forecast):
    app.command()(command)
app.command(cls=ListsAfterOneFlag)(bench)
app.command("compile")(compile_)


@app.callback()
def _begin(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        from importlib import metadata

        print(f"qevo {metadata.version('qevo')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help(), file=sys.stderr)
        raise typer.Exit(2)
    context.with_resource(terminal.warnings_as_notes(context))


def main() -> None:
    """The entry point: run the command in `sys.argv`, and exit with its status."""
    terminal.spell_out_what_cannot_be_encoded()
    sys.unraisablehook = _interrupt_again
    with infrequent_garbage_collection():
        status = run(sys.argv[1:])
    sys.exit(status)


def run(arguments: list[str]) -> int:
    """The exit status. Any error ends in one line on standard error."""
    try:
        return app(arguments, "qevo", standalone_mode=False, obj=arguments) or 0
    except _UsageError as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "qevo")
        terminal.show_error(f"{error.format_message().rstrip('.')} (see `{command} --help`)")
        return error.exit_code
    except (Exception, KeyboardInterrupt) as error:
        if os.environ.get("QEVO_TRACEBACK"):
            raise
        if _was_interrupted(error):
            return _INTERRUPTED
        terminal.show_error(_message(error))
        return 1


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in one of the compiler's callbacks, and would carry on."""
    if issubclass(lost.exc_type, KeyboardInterrupt):
        threading.Timer(0.002, _interrupt_after, [sys._getframe()]).start()
    else:
        sys.__unraisablehook__(lost)


def _interrupt_after(hook: FrameType) -> None:
    """Wait for the main thread to leave `hook`, where a Ctrl-C would be dropped for good."""
    main_thread = threading.main_thread().ident or 0
    while hook in dict(traceback.walk_stack(sys._current_frames()[main_thread])):
        time.sleep(0.002)
    _thread.interrupt_main()


def _was_interrupted(error: BaseException | None) -> bool:
    """Compiled code, and a module that is being imported, report Ctrl-C as another error."""
    if error is None:
        return False
    if isinstance(error, KeyboardInterrupt):
        return True
    return _was_interrupted(error.__cause__ or error.__context__)


def _message(error: BaseException) -> str:
    text = terminal.first_paragraph(error)
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"out of memory. {text}"
    if text and isinstance(error, _BAD_INPUT):
        return text
    return f"{type(error).__name__}: {text} (set QEVO_TRACEBACK=1 to see where)"

"""Results go to standard output and to files; notes, warnings and errors to standard error."""

import codecs
import errno
import os
import shlex
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from typer import Context

from ..notes import WarningNote
from .spelling import report_with_flags, with_flags
from .step_options import limit_files

if TYPE_CHECKING:
    from pandas import DataFrame

    from ..reporting.outputs import OutputFile, Writers
    from ..reporting.report import Report

_LONGEST_MESSAGE = 700
# qevo's own symbols, for Windows' code pages. Each is as wide as it was, so tables stay aligned.
_PLAINER = str.maketrans("²µ→σ−·…", "2u>s-*~")


def spell_out_what_cannot_be_encoded() -> None:
    """Have the standard streams replace a character that their encoding lacks, and not fail."""

    def respell(error: Any) -> tuple[bytes, int]:
        text = error.object[error.start : error.end].translate(_PLAINER)
        return text.encode("ascii", "backslashreplace"), error.end

    codecs.register_error("qevo", respell)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="qevo")  # type: ignore[union-attr]


def check_files(context: Context, inputs: Sequence[Path | None], *outputs: "OutputFile") -> None:
    """Before any work: these outputs and the report can be written, and are none of the inputs."""
    from ..reporting.outputs import check_outputs

    inputs = [*inputs, *limit_files(context)]
    check_outputs(inputs, *outputs, (_report_path(context), (".html", ".htm")))


def deliver(
    context: Context,
    report: "Report",
    writers: "Writers | None" = None,
    stream: TextIO | None = None,
) -> None:
    """Print the result, and write the wanted files. No failure among these costs another."""
    from ..reporting.outputs import write_each

    report = report_with_flags(report)
    tell(context, *report.notes)
    report = replace(report, notes=list(_told(context)), command=_command_line(context))

    def write_and_say(write: Any, path: Path) -> None:
        write(path)
        _say(f"saved {path}")

    jobs = {**(writers or {}), _report_path(context): report.save}
    try:
        show_result(context, report, stream)
    finally:
        write_each({path: partial(write_and_say, write) for path, write in jobs.items()})


def show_result(context: Context, report: "Report", stream: TextIO | None = None) -> None:
    """Print the report as JSON or as text, as the command's flags say."""
    if context.params["as_json"]:
        show(report.to_json(2 if sys.stdout.isatty() else None))
    elif text := str(report):
        show(text, stream)


def show(text: str, stream: TextIO | None = None) -> None:
    """Print a line, by default to standard output."""
    with _ignoring_broken_pipe(stream or sys.stdout) as stream:
        print(text, file=stream)


def show_csv(table: "DataFrame") -> None:
    """Cells are data, so a code page that lacks one of their characters gives way to UTF-8."""
    from ..reporting.spreadsheets import csv_blocks
    from ..reporting.text import printable

    text = "".join(csv_blocks(table))
    if sys.stdout.isatty():
        show(printable(text.removesuffix("\n")))
        return
    try:
        content = text.encode(sys.stdout.encoding)
    except UnicodeEncodeError:
        content = text.encode("utf-8-sig")
        _say(f"wrote UTF-8, since {sys.stdout.encoding} cannot hold this table's text")
    with _ignoring_broken_pipe(sys.stdout) as stream:
        stream.buffer.write(content)


def tell(context: Context, *notes: str) -> None:
    """Each note is given once, and is kept for the report."""
    for note in map(with_flags, notes):
        if note not in _told(context):
            _told(context).append(note)
            _say(note)


def first_paragraph(message: object) -> str:
    """Libraries say what is wrong in their first paragraph, and then go on."""
    text = " ".join(str(message).strip().partition("\n\n")[0].split())
    return text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "…"


def show_error(message: str) -> None:
    """Print an error as one line on standard error."""
    _say(f"error: {with_flags(message)}")


@contextmanager
def warnings_as_notes(context: Context) -> Iterator[None]:
    """Turn Python's warnings into notes, so that the JSON and the page have them too."""

    def note(message: Warning | str, _: type, file: str, line: int, *__: Any) -> None:
        text, name = first_paragraph(message), Path(file).name
        if any(f"{name}:" in word for word in context.obj or ()):  # the user's FILE.py:NAME
            text += f" ({name}, line {line})"
        tell(context, WarningNote(text))

    with warnings.catch_warnings():
        warnings.showwarning = note  # type: ignore[assignment]
        yield


@contextmanager
def users_code(context: Context) -> Iterator[None]:
    """With --json, what it prints goes to standard error, even from workers and other programs."""
    if not context.params["as_json"]:
        yield
        return
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def _say(note: str) -> None:
    from ..reporting.text import one_line

    show(f"qevo: {one_line(note)}", sys.stderr)


@contextmanager
def _ignoring_broken_pipe(stream: TextIO) -> Iterator[TextIO]:
    """A reader such as `head` may leave early. The command still writes its files."""
    try:
        yield stream
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is Windows' word for it
            raise


def _told(context: Context) -> list[str]:
    return context.meta.setdefault("told", [])


def _report_path(context: Context) -> Path | None:
    return Path(path) if (path := context.params.get("report")) else None


def _command_line(context: Context) -> str:
    words = ["qevo", *(context.obj or [context.info_name])]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)

"""Writing several files so that no input is overwritten, and one failure loses no other."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
TABLE_SUFFIXES = (".csv", ".xlsx")

OutputFile = tuple[Path | None, Sequence[str]]
"""A file to write, if it is wanted, and the suffixes that it may have; any, if there are none."""
Writers = Mapping[Path | None, Callable[[Path], object]]


def check_outputs(inputs: Iterable[Path | None], *outputs: OutputFile) -> None:
    """Before any work: each output has a name of its own and a right suffix, and can be written."""
    taken = list(filter(None, inputs))
    for path, suffixes in outputs:
        if path is None:
            continue
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: it is a folder, or its folder does not exist")
        if any(same_file(path, other) for other in taken):
            raise ValueError(f"{path} is a file that this command also uses; choose another name")
        if suffixes and path.suffix.lower() not in suffixes:
            raise ValueError(f"cannot write {path}: the name must end in {' or '.join(suffixes)}")
        _try_opening(path)
        taken.append(path)


def same_file(one: Path, other: Path) -> bool:
    """Whether the paths name one file, which need not exist yet."""
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()


def _try_opening(path: Path) -> None:
    try:
        if not path.exists():
            path.touch()
            path.resolve().unlink()
        elif path.is_file():
            path.open("ab").close()  # Windows refuses this while Excel has the file
            if not os.access(path.resolve().parent, os.W_OK):
                raise PermissionError(0, "its folder is read-only")
    except OSError as error:
        hint = "; is it open in another program, or read-only?" if path.exists() else ""
        raise type(error)(f"cannot write {path}: {error.strerror}{hint}") from None


def write_plot(figure: "Figure", path: Path) -> None:
    """Save a figure atomically, in the format that the path's suffix names."""
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())


def write_each(writers: Writers) -> None:
    """Call each wanted file's writer, even if another fails; then raise any failures."""
    failures: list[Exception] = []
    for path, write in writers.items():
        try:
            if path is not None:
                write(path)
        except Exception as error:
            failures.append(error)
    if len(failures) > 1:
        raise OSError("; ".join(map(str, failures))) from failures[0]
    if failures:
        raise failures[0]

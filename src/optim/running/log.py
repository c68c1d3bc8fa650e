"""The CSV record of each evaluation."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...files import Appender, PathLike, as_cell, owning
from ...numerics.arrays import Floats
from ..space import Space
from .workers import Outcome


class EvaluationLog:
    """Writes each line at once, so that a killed run loses none."""

    def __init__(self, file: Appender, space: Space, width: int) -> None:
        self._file, self._space, self._width = file, space, width

    def append(self, rows: Floats, outcome: Outcome) -> None:
        lines = []
        for i, cells in enumerate(self._space.cells(rows)):
            error = outcome.errors.get(i, "").partition("\n")[0]
            status = ["failed" if error else "ok", f"{outcome.seconds[i]:.6g}", error]
            lines.append([*cells, *outcome.outputs[i, : self._width].tolist(), *status])
        self._file.append(_as_csv(lines))


@contextmanager
def open_log(
    path: PathLike, space: Space, n_constraints: int, objectives: Sequence[str] = ("value",)
) -> Iterator[EvaluationLog]:
    names = space.names or [f"x{j}" for j in range(len(space.variables))]
    constraints = [f"g{k}" for k in range(n_constraints)]
    columns = [*names, *objectives, *constraints, "status", "seconds", "error"]
    header = [as_cell(str(column)) for column in columns]
    with owning(path), Appender(path) as file:
        with Path(path).open("rb") as old:
            first = old.read(8 * len(str(header))).decode("utf-8-sig", "replace")
            old.seek(max(old.seek(0, io.SEEK_END) - 1, 0))
            last = old.read()
        if not last:
            file.append(codecs.BOM_UTF8 + _as_csv([columns]))
        elif not _begins_with(first, header):
            raise ValueError(f"{path} has other columns than this run's {header}; log elsewhere")
        elif last not in b"\r\n":  # a crash cut the last line short
            file.append(b"\r\n")
        yield EvaluationLog(file, space, len(objectives) + n_constraints)


def _as_csv(lines: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([as_cell(str(cell)) for cell in line] for line in lines)
    return text.getvalue().encode("utf-8", "replace")


def _begins_with(text: str, header: list[str]) -> bool:
    try:
        return next(csv.reader(io.StringIO(text, newline="")), None) == header
    except csv.Error:
        return False

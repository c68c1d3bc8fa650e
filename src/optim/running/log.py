"""The CSV record of each evaluation."""

import codecs
import csv
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ...files import Appender, PathLike, as_cell, owning
from ...numerics.arrays import Floats
from ..record.table import LAST_COLUMNS, output_names, variable_names
from ..space import Space
from ..variables import Real
from .workers import Outcome

_OK = msgspec.Raw(b"ok")  # written without quotes


class EvaluationLog:
    """Writes each line at once, so that a killed run loses none."""

    def __init__(self, file: Appender, space: Space, width: int) -> None:
        self._file, self._space, self._width = file, space, width
        self._is_all_real = all(type(variable) is Real for variable in space.variables)

    def append(self, rows: Floats, outcome: Outcome) -> None:
        outputs, seconds = outcome.outputs[:, : self._width], outcome.seconds.round(9)
        if self._is_all_real and len(rows) and np.isfinite(outputs).all():
            self._file.append(_numbers_as_csv(np.concatenate([rows, outputs], 1), seconds))
            return
        lines = []
        for i, cells in enumerate(self._space.cells(rows)):
            error = outcome.errors.get(i, "").partition("\n")[0]
            lines.append(
                [*cells, *outputs[i].tolist(), "failed" if error else "ok", seconds[i], error]
            )
        self._file.append(_as_csv(lines))


def is_new_log(known: Any, log: PathLike | None) -> bool:
    """So that one call, with the same file as `known=` and `log=`, serves the first time too."""
    if log is None or not isinstance(known, str | os.PathLike):
        return False
    return Path(known).resolve() == Path(log).resolve() and not Path(log).exists()


@contextmanager
def open_log(
    path: PathLike, space: Space, n_constraints: int, objectives: Sequence[str] = ("value",)
) -> Iterator[EvaluationLog]:
    columns = variable_names(space) + output_names(objectives, n_constraints) + LAST_COLUMNS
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
    csv.writer(text).writerows(
        [cell if type(cell) in (float, int) else as_cell(str(cell)) for cell in line]
        for line in lines
    )
    return text.getvalue().encode("utf-8", "replace")


def _numbers_as_csv(table: Floats, seconds: Floats) -> bytes:
    """JSON has the same digits, and msgspec writes them ten times as fast as `repr` does."""
    lines = table.tolist()
    for line, time in zip(lines, seconds.tolist(), strict=True):
        line += _OK, time
    return msgspec.json.encode(lines)[2:-2].replace(b"],[", b",\r\n") + b",\r\n"


def _begins_with(text: str, header: list[str]) -> bool:
    try:
        return next(csv.reader(io.StringIO(text, newline="")), None) == header
    except csv.Error:
        return False

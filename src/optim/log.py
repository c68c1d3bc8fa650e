"""The CSV record of each evaluation."""

import csv
import io
import os
from contextlib import suppress
from pathlib import Path
from typing import Self

from ..files import PathLike, as_cell, check_ordinary
from ..numerics.jit import Floats
from .search import Search
from .workers import Outcome


class EvaluationLog:
    """Appends to `path`, and flushes each line so that a killed run loses none."""

    def __init__(self, path: PathLike, search: Search) -> None:
        self._space = space = search.space
        names = space.names or [f"x{j}" for j in range(len(space.variables))]
        constraints = [f"g{k}" for k in range(search.n_constraints)]
        columns = [*names, "value", *constraints, "status", "seconds", "error"]
        header = [as_cell(str(column)) for column in columns]
        check_ordinary(path)
        self._file = Path(path).open("a+", encoding="utf-8-sig", errors="replace", newline="")  # noqa: SIM115
        self._writer = csv.writer(self._file)
        if not self._file.tell():
            self._writer.writerow(header)
            return
        self._file.buffer.seek(-1, os.SEEK_END)
        unfinished = self._file.buffer.read(1) not in b"\r\n"
        self._file.seek(0)
        start = io.StringIO(self._file.read(4 * len(str(header))), newline="")
        self._file.seek(0, os.SEEK_END)
        with suppress(csv.Error):
            if next(csv.reader(start), None) == header:
                self._file.write("\r\n" * unfinished)
                return
        self._file.close()
        raise ValueError(f"{path} has other columns than this run's {header}; log elsewhere")

    def append(self, rows: Floats, outcome: Outcome) -> None:
        for i, point in enumerate(self._space.present(rows)):
            cells = point.values() if isinstance(point, dict) else point.tolist()
            error = outcome.errors.get(i, "").partition("\n")[0]
            status = ["failed" if error else "ok", f"{outcome.seconds[i]:.6g}", error]
            line = [*cells, *outcome.outputs[i].tolist(), *status]
            self._writer.writerow(as_cell(str(cell)) for cell in line)
        self._file.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

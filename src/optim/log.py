"""The CSV record of each evaluation."""

import csv
import io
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
        with Path(path).open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            last = file.read()
            file.seek(0)
            first = file.read(8 * len(str(header))).decode("utf-8-sig", "replace")
        if last and not _begins_with(first, header):
            raise ValueError(f"{path} has other columns than this run's {header}; log elsewhere")
        self._file = Path(path).open("a", encoding="utf-8-sig", errors="replace", newline="")  # noqa: SIM115
        self._writer = csv.writer(self._file)
        if not last:
            self._writer.writerow(header)
        elif last not in b"\r\n":  # a crash cut the last line short
            self._writer.writerow([])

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


def _begins_with(text: str, header: list[str]) -> bool:
    try:
        return next(csv.reader(io.StringIO(text, newline="")), None) == header
    except csv.Error:
        return False

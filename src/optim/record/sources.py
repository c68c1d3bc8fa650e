"""The columns of whatever `known=` is given: a result, a file, a DataFrame or `(X, y)`."""

import csv
import io
import locale
import os
import reprlib
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ...files import check_ordinary
from ..space import Space
from .table import Columns, variable_names

# Excel's plain "CSV" is in the code page of the computer that saved it.
_CODE_PAGES = ("cp1252", "gb18030", "cp932", "cp949", "cp950", "cp1250", "cp1251")
_KINDS = "a Result, a log's path, a DataFrame like `result.evaluations`, or (X, y)"


def columns_of(known: Any, space: Space, outputs: list[str], n_objectives: int) -> Columns:
    if isinstance(known, str | os.PathLike):
        words = [*variable_names(space), *outputs, *space.options]
        return _of_file(Path(known), [word for word in words if isinstance(word, str)])
    if hasattr(known, "record") and hasattr(known, "nfev"):
        return known.record.columns()
    if hasattr(known, "iloc") and hasattr(known, "columns"):
        return _of_frame(known)
    if isinstance(known, tuple | list) and len(known) in (2, 3):
        points, values, *rest = known
        columns = _of_points(points, space)
        columns += _of_array("y", values, outputs[:n_objectives])
        columns += _of_array("G", rest[0], outputs[n_objectives:]) if rest else []
        if len(lengths := {len(cells) for _, cells in columns}) > 1:
            raise ValueError(f"the parts of `known=` have different lengths: {sorted(lengths)}")
        return columns
    raise TypeError(f"`known=` takes {_KINDS}, not {reprlib.repr(known)}")


def _of_frame(frame: Any) -> Columns:
    return [(name, cells.to_numpy()) for name, cells in frame.items()]


def _of_points(points: Any, space: Space) -> Columns:
    names = variable_names(space)
    if hasattr(points, "columns") and (space.names or set(names) <= set(points.columns)):
        return _of_frame(points)
    if isinstance(points, Sequence) and points and isinstance(points[0], Mapping):
        cells = [_flattened(point, space) for point in points]
        return [(name, [point.get(name) for point in cells]) for name in cells[0]]
    return _of_array("X", points, names)


def _flattened(point: Mapping, space: Space) -> dict[Any, Any]:
    """A permutation has a column for each place."""
    cells = dict(point)
    for name, columns in space.permutations.items():
        cells.update(zip(variable_names(space)[columns], cells.pop(name, ()), strict=False))
    return cells


def _of_array(label: str, given: Any, names: list[Any]) -> Columns:
    table = given if isinstance(given, np.ndarray) else np.array(given, object)
    if table.ndim == 1 and (len(names) == 1 or not len(table)):
        table = table.reshape(len(table), len(names))
    if table.shape[1:] != (len(names),):
        raise ValueError(
            f"{label} in `known=` has shape {table.shape}, but needs a row for each point, and "
            f"{len(names)} columns"
        )
    return list(zip(names, table.T, strict=True))


def _of_file(path: Path, words: list[str]) -> Columns:
    check_ordinary(path)
    if not path.exists():
        raise FileNotFoundError(f"`known=` names {path}, and there is no such file")
    content = path.read_bytes()
    if content.startswith(b"qevo checkpoint") or content[30:41] == b"header.json":
        raise ValueError(f"{path} is a checkpoint or a model, and `known=` needs a log")
    try:
        is_workbook = content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0"))
        lines = _workbook_lines(content) if is_workbook else _text_lines(_decoded(content, words))
    except Exception as error:  # csv and calamine each fail in their own way
        raise ValueError(f"`known=` cannot read {path} as a table: {error}") from error
    lines = [line for line in lines if any(cell != "" for cell in line)]
    columns = zip_longest(*lines, fillvalue="")
    return [(name, cells) for name, *cells in columns if name != ""]


def _workbook_lines(content: bytes) -> list[list[Any]]:
    from python_calamine import load_workbook

    workbook = load_workbook(io.BytesIO(content))
    return workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()


def _decoded(content: bytes, words: list[str]) -> str:
    """Where it is not Unicode, the names and choices that are expected tell its encoding."""
    try:
        return content.decode(
            "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        )
    except UnicodeDecodeError:
        own = "utf-8-sig" if content.startswith(b"\xef\xbb\xbf") else locale.getencoding()
        texts = (content.decode(code, "replace") for code in (own, *_CODE_PAGES))
        return max(texts, key=lambda text: sum(word in text for word in words))


def _text_lines(text: str) -> list[list[Any]]:
    def lines(separator: str) -> Any:
        return csv.reader(io.StringIO(text, newline=""), delimiter=separator)

    return list(lines(max(",;\t", key=lambda separator: len(next(lines(separator), ())))))

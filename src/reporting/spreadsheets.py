"""A DataFrame as CSV or as an Excel workbook, in which no text is ever a formula."""

import codecs
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from rich.cells import cell_len

from ..files import PathLike, as_cell, replacing

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 2**20 - 1, 2**14, 2**15 - 1
_EXCEL_EXACT = 10**15  # it keeps 15 digits
_BLOCK_CELLS = 10**6
_NEEDS_QUOTES = re.compile('[",\r\n]')

_HEADING = {"bold": True, "bottom": 1, "text_wrap": True, "align": "center", "valign": "vcenter"}
_WIDEST_NAME, _LINE_POINTS = 24, 17
# By dtype. Or Excel shows a long whole number as 1.2E+11, and turns 007 into 7 once it is edited.
_FORMATS = {
    "i": {"num_format": "0"},
    "O": {"num_format": "@", "indent": 1},
    "b": {"align": "center"},
}


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """As .xlsx, or else as CSV with the byte order mark by which Excel knows UTF-8."""
    check_fits(table, path)
    with replacing(path) as file:
        if _is_workbook(path):
            _write_workbook(table, file)
        else:
            file.write(codecs.BOM_UTF8)
            file.writelines(text.encode() for text in csv_blocks(table))


def check_row_count(count: int, path: PathLike | None) -> None:
    """Refuse more rows than a workbook holds, if `path` names one."""
    if count > _EXCEL_ROWS and _is_workbook(path):
        raise _too_big(path, f"{_EXCEL_ROWS:,} rows of data", count)


def check_fits(table: pd.DataFrame, path: PathLike | None) -> None:
    """Refuse what a workbook would cut short."""
    if not _is_workbook(path):
        return
    check_row_count(len(table), path)
    if table.shape[1] > _EXCEL_COLUMNS:
        raise _too_big(path, f"{_EXCEL_COLUMNS:,} columns", table.shape[1])
    for name, column in table.items():
        texts = [name, *(() if column.dtype.kind in "biuf" else column.unique())]
        longest = max(len(str(text).encode("utf-16-le")) // 2 for text in texts)
        if longest > _EXCEL_CHARACTERS:
            raise _too_big(path, f"{_EXCEL_CHARACTERS:,} characters in a cell of {name!r}", longest)


def _is_workbook(path: PathLike | None) -> bool:
    return Path(path or "").suffix.lower() == ".xlsx"


def _too_big(path: PathLike | None, limit: str, count: int) -> ValueError:
    return ValueError(f"cannot write {path}: Excel holds {limit}, not {count:,}; write a .csv")


def csv_blocks(table: pd.DataFrame) -> Iterator[str]:
    """The header, then many lines at a time. Text that a spreadsheet would run gets a leading '."""
    for rows in chain([[map(_csv_cell, table.columns)]], _row_blocks(table, _csv_cell)):
        yield "\n".join(map(",".join, rows)) + "\n"


def _csv_cell(cell: Any) -> str:
    """`csv` and pandas leave a carriage return unquoted, and Excel would end the row there."""
    if type(cell) is float:
        return repr(cell).removesuffix(".0")
    text = as_cell(str(cell))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _row_blocks(table: pd.DataFrame, convert: Callable[[Any], Any]) -> Iterator[Iterator[Any]]:
    """Rows of converted cells, with "" for gaps. Measurements repeat, so each is converted once."""
    size = max(_BLOCK_CELLS // max(table.shape[1], 1), 1)
    for start in range(0, len(table), size):
        found = (pd.factorize(column) for _, column in table.iloc[start : start + size].items())
        columns = [
            np.array([*map(convert, distinct.tolist()), ""], object)[codes].tolist()
            for codes, distinct in found
        ]
        yield zip(*columns, strict=True)


def _write_workbook(table: pd.DataFrame, file: BinaryIO) -> None:
    from xlsxwriter import Workbook

    with Workbook(file, {"constant_memory": True, "use_zip64": True}) as workbook:
        sheet = workbook.add_worksheet()
        heading = workbook.add_format(_HEADING)
        lines = max(math.ceil(cell_len(str(name)) / _WIDEST_NAME) for name in table)
        sheet.set_row(0, _LINE_POINTS * min(max(lines, 1), 6))
        styles = {kind: workbook.add_format(own) for kind, own in _FORMATS.items()}
        table = table.copy(deep=False)
        for j, (name, column) in enumerate(table.items()):
            style = styles.get(column.dtype.kind)
            if places := _fixed_places(column):
                table.isetitem(j, column.astype(float))
                style = workbook.add_format({"num_format": f"0.{'0' * places}"})
            sheet.set_column(j, j, _width(column), style)
            _write_text(sheet, 0, j, str(name), heading)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
        # Its own `write` would guess at formulas and links.
        write_text = partial(_write_text, sheet)
        write = {str: write_text, float: sheet.write_number, bool: sheet.write_boolean}
        rows = chain.from_iterable(_row_blocks(table, _excel_cell))
        for i, row in enumerate(rows, 1):
            for j, cell in enumerate(row):
                if cell != "":
                    write[type(cell)](i, j, cell)


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    """XlsxWriter before 3.3.8 takes <r>…</r> for its own markup, unless it comes in pieces."""
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)


def _fixed_places(column: pd.Series) -> int:
    """For text such as 2.50 and 3.75, which can be numbers and still show as written; else 0."""
    if pd.api.types.infer_dtype(column) != "string" or (known := column.dropna()).empty:
        return 0
    places = len(known.iloc[0].partition(".")[2])
    spelling = rf"-?(0|[1-9][0-9]*)\.[0-9]{{{places}}}"
    fits = places and all(len(c) < 17 and re.fullmatch(spelling, c) for c in known.unique())
    return places if fits else 0


def _excel_cell(cell: Any) -> str | float | bool:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, bool) or (isinstance(cell, float) and math.isfinite(cell)):
        return cell
    return float(cell) if isinstance(cell, int) and abs(cell) < _EXCEL_EXACT else str(cell)


def _width(column: pd.Series) -> float:
    """In characters, with room for the filter's button. A long name wraps."""
    sample = column.dropna()[:100] if column.dtype.kind == "f" else column.dropna().unique()[:1000]
    widest = max((cell_len(str(cell)) for cell in sample), default=0)
    cells = min(widest, 11 if column.dtype.kind == "f" else 50)
    return max(cells + 3, min(cell_len(str(column.name)), _WIDEST_NAME) + 4, 8)

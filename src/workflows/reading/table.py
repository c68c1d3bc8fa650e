"""`read_table`: the one reader behind every command."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...files import PathLike
from ...optim.checks import check_count, check_name
from ..cells import BLANKS, NO_NUMBER, are_codes, as_number, is_number, plain_numbers, read_cells

Row = tuple[int, list[str]]  # its number as a spreadsheet shows it, and its cells

_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|合计|总计|小计|平均值?|均值)[:：]?", re.IGNORECASE
)


def read_table(
    path: PathLike,
    *,
    sheet: str | None = None,
    header: int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str | float] = (),
    row_numbers: bool = False,
) -> pd.DataFrame:
    """Read a CSV, TSV or Excel file as people save them. docs/tables.md gives the rules.

    Columns of numbers come back as numbers and all others as text. `attrs["notes"]` lists anything
    that was skipped or chosen on the way.

    Parameters
    ----------
    sheet
        A workbook's sheet, by name. By default the first that holds anything.
    header
        The row that names the columns, counted from 1; or 0 if there is none.
    decimal
        "." or ",", for a file whose numbers could be read either way.
    encoding
        For text that is not UTF-8, UTF-16, GBK or Western European.
    missing
        Further cells that mark a gap, such as -200.
    row_numbers
        Index the rows by their numbers in the file, so that messages can point to them.
    """
    if decimal is not None:
        check_name("decimal mark", decimal, [".", ","])
    notes: list[str] = []
    try:
        cells, delimiter = read_cells(Path(path), sheet, encoding, notes)
        rows = [(number, row) for number, row in enumerate(cells, 1) if any(row)]
        heading, body = _split_off_heading(rows, header)
        if len(heading) > 1:
            notes.append(f"joined rows {heading[0][0]} to {heading[-1][0]} into the columns' names")
        if delimiter:
            _check_widths(heading, body, delimiter)
        body = _without_footer(body, heading, notes)
        if not body:
            raise ValueError("it has no rows of data")
        names, columns = _named_columns(heading, body)
        numbers = [number for number, _ in body]
        decimal = decimal or _decimal_mark(names, columns, numbers, delimiter)
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    markers = [str(marker) for marker in np.array(missing, object, ndmin=1)]
    typed = [_typed(column, decimal, markers) for column in columns]
    table = pd.DataFrame(dict(zip(names, typed, strict=True)))
    if row_numbers:
        table.index = pd.Index(numbers, name="row")
    table.attrs |= {"notes": notes, "missing": markers}
    return table


def _split_off_heading(rows: list[Row], header: int | None) -> tuple[list[Row], list[Row]]:
    """The rows that name the columns, and the rows of data. Titles above them are left out."""
    if header is not None:
        heading = [row for row in rows if row[0] == check_count("header", header, 0)]
        if header and not heading:
            raise ValueError(f"row {header} is empty, so it cannot be the header")
        return heading, [row for row in rows if row[0] > header]
    if not rows:
        raise ValueError("it is empty")

    top = [cells for _, cells in rows[:60]]
    numbers = [{j for j, cell in enumerate(cells) if is_number(cell)} for cells in top]
    words = [
        {j for j, cell in enumerate(cells) if cell not in NO_NUMBER} - found
        for cells, found in zip(top, numbers, strict=True)
    ]
    lower = slice(len(top) // 2, None)
    numeric = set(Counter(chain(*numbers[lower])) - Counter(chain(*words[lower])))
    filled = [sum(map(bool, cells)) for cells in top]
    wide = [i for i, count in enumerate(filled) if count > np.median(filled[lower]) / 2]

    def is_data(i: int) -> bool:
        return len(numbers[i] & numeric) > len(words[i] & numeric) or not words[i] & numeric

    start = wide[0]
    if numeric and is_data(start) and not _is_title(start, wide, is_data):
        raise ValueError(
            f"row {rows[start][0]} holds numbers where names should be. If it is the header, pass "
            f"--header {rows[start][0]}; if there is none, --header 0"
        )
    if not numeric:
        return [rows[start]], rows[start + 1 :]
    start = next(i for i in wide if not is_data(i))
    end = next((i for i in range(start, len(top)) if is_data(i)), len(top))
    # Of several rows of words, those before an empty line or narrower than the last are titles.
    last = max(i for i in range(start, end) if i in wide)
    first = last
    while first and rows[first - 1][0] == rows[first][0] - 1 and filled[first - 1] > 1:
        spans_numbers = len(words[first - 1] & numeric) > len(numeric) / 2
        names = [cell for cell in top[first] if cell]
        if not spans_numbers and len(set(names)) == len(names):
            break
        first -= 1
    return rows[first:end], rows[end:]


def _is_title(i: int, wide: list[int], is_data: Any) -> bool:
    """A row such as "Year, 2024" is not data if a row of names soon follows."""
    return any(not is_data(later) for later in wide if i < later < i + 10)


def _check_widths(heading: list[Row], body: list[Row], delimiter: str) -> None:
    """A cell too many would shift numbers into the wrong columns."""
    named = max((len(cells) for _, cells in heading), default=None)
    for number, cells in body:
        if named is not None and any(cells[named:]):
            raise ValueError(
                f"row {number} has {len(cells)} cells, but the header has {named}; "
                f"look for a stray {delimiter!r}"
            )


def _without_footer(body: list[Row], heading: list[Row], notes: list[str]) -> list[Row]:
    """Leave out repeats of the header, totals, and notes under the table."""
    names = [cells for _, cells in heading]
    is_wide = sum(map(bool, names[-1] if names else [])) > 2
    end = len(body)
    while is_wide and end and len(cells := list(filter(None, body[end - 1][1]))) == 1:
        if is_number(cells[0]):
            break
        end -= 1
    first_cells = [next(filter(None, cells)) for _, cells in body]
    totals = {cell for cell in set(first_cells) if _SUMMARY.fullmatch(cell)}
    if sum(map(totals.__contains__, first_cells)) > max(2, len(body) / 10):
        totals = set()  # "average" is a label here
    skipped = {
        number
        for i, (number, cells) in enumerate(body)
        if i >= end or cells in names or (first_cells[i] in totals and _stands_out(i, first_cells))
    }
    if skipped:
        listed = ", ".join(map(str, sorted(skipped)[:8])) + (", …" if len(skipped) > 8 else "")
        notes.append(f"skipped row(s) {listed}: totals, notes or repeats of the header")
    return [row for row in body if row[0] not in skipped]


def _stands_out(i: int, first_cells: list[str]) -> bool:
    return i >= len(first_cells) - 4 or is_number(first_cells[i - 1])


def _named_columns(heading: list[Row], body: list[Row]) -> tuple[list[str], list[tuple[str, ...]]]:
    """A name from several rows joins their parts; a merged cell's covers the columns under it."""
    width = max(len(cells) for _, cells in heading + body)
    parts = [cells + [""] * (width - len(cells)) for _, cells in heading]
    for upper, lower in zip(parts[-2::-1], parts[:0:-1], strict=True):
        for j in range(1, width):
            upper[j] = upper[j] or (upper[j - 1] if lower[j] and lower[j - 1] else "")
    rows = (
        cells if len(cells) == width else cells + [""] * (width - len(cells)) for _, cells in body
    )
    names, columns = [], []
    for j, column in enumerate(zip(*rows, strict=True)):
        name = " ".join(" ".join(row[j] for row in parts).split())
        if name or any(column):
            names.append(name or f"column {j + 1}")
            columns.append(column)
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} columns are named {name!r}; give each its own name")
    return names, columns


def _decimal_mark(
    names: list[str], columns: list[tuple[str, ...]], numbers: list[int], delimiter: str
) -> str:
    """The mark that the file's unambiguous numbers use."""
    if not any("," in "".join(column) for column in columns):
        return "."
    votes: Counter[str] = Counter()
    doubt = ""
    for name, column in zip(names, columns, strict=True):
        marked = [(i, cell) for i, cell in enumerate(column) if "," in cell or "." in cell]
        for i, cell in marked[:: 1 + len(marked) // 200]:
            marks = [mark for mark in ".," if as_number(cell, mark) is not None]
            if len(marks) == 1:
                votes[marks[0]] += 1
            elif marks and "," in cell:
                doubt = doubt or f"{cell!r} (row {numbers[i]}, column {name!r})"
    if doubt and not votes:
        raise ValueError(f"{doubt} can be read two ways; pass --decimal . or --decimal ,")
    # A workbook's true numbers have points, whatever was typed in its text cells.
    return "," if delimiter and votes[","] > votes["."] else "."


def _typed(cells: tuple[str, ...], decimal: str, markers: list[str]) -> Any:
    """Numbers if every cell is a number or a gap, whole ones where they can be; otherwise text."""
    codes = are_codes(cells)
    values = plain_numbers(cells) if decimal == "." and not codes else None
    if values is None:
        gaps = NO_NUMBER.union(markers)
        parsed = {cell: np.nan if cell in gaps else as_number(cell, decimal) for cell in set(cells)}
        if codes or None in parsed.values() or set(cells) <= gaps - BLANKS:
            gaps = BLANKS.union(markers)
            return pd.Series([None if cell in gaps else cell for cell in cells])
        values = np.array([parsed[cell] for cell in cells], np.float64)
    marked = np.array([as_number(marker, ".") for marker in markers], np.float64)
    values[np.isin(values, marked)] = np.nan
    whole = (values == np.rint(values)).all() and np.abs(values).max() < 2**53
    return values.astype(np.int64) if whole else values

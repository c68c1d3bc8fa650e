"""Layouts that look like one plain table, and are not."""

import re

import numpy as np

from ...numerics.arrays import Flags, Ints
from ..cells import is_number
from ..columns import TRANSPOSE
from .column import Column
from .grid import Row

# Such as <0.01, 1.3 L or a date, and so no name or title; but not "2. North".
_LIKE_A_READING = re.compile(r"\W*\d++(?![.)、）] ?[^\W\d])")
_UNIT = re.compile(r"[(\[（]")
_FEWEST_TO_COMPARE = 5  # rows


def check_header(heading: list[Row], delimiter: str) -> None:
    """Between spaces, a name of two words would shift the names after it."""
    if delimiter != " " or not heading:
        return
    names, *below = ([cell for cell in row.cells if cell] for row in heading)
    units = [f"{names[j - 1]} {names[j]}" for j in range(1, len(names)) if _UNIT.match(names[j])]
    if units:
        raise ValueError(
            f"spaces separate the cells, so {units[0]!r} in row {heading[0].number} would name two "
            "columns; put it in double quotes, or take out the space"
        )
    if any(len(cells) != len(names) for cells in below):
        raise ValueError(
            f"rows {heading[0].number} to {heading[-1].number} hold names or units, and spaces do "
            "not show which belong together; write them in one row"
        )


def check_not_pasted(columns: list[Column], data: Flags) -> None:
    """Refuse a table whose one column holds whole rows, as pasted text does."""
    filled = [column for column in columns if (column.is_filled & data).any()]
    if len(filled) != 1:
        return
    cells = [filled[0].cell(row) for row in np.flatnonzero(filled[0].is_word & data)[:200]]
    if sum(map(_holds_a_row, cells)) > max(min(data.sum(), 200) / 2, 1):
        raise ValueError(
            f"its one column holds whole rows, such as {cells[-1]!r:.60}; split them with the "
            "spreadsheet's Text to Columns, or paste them into a text file"
        )


def _holds_a_row(cell: str) -> bool:
    parts = re.split(r"[\s,;|，]+", cell)
    fewest = 1 if re.search(r"[\t,;|，]", cell) else 2  # "1.3 L" is one reading
    return sum(map(is_number, parts)) >= max(fewest, len(parts) / 4)


def check_one_table(columns: list[Column], data: Flags, first: int) -> None:
    """Refuse a row of different names that stand under numbers. Row 0's number is `first`."""
    rows = np.flatnonzero(data)
    numeric = [column for column in columns if column.has_numbers and column.is_word[rows].any()]
    numeric = [column for column in numeric if not column.is_word[rows[:2]].any()]
    if not numeric:
        return
    words = np.sum([column.is_word for column in numeric], axis=0)
    widths = np.sum([column.is_filled for column in columns], axis=0)
    new_width = (widths != np.roll(widths, 1)) & (widths == np.roll(widths, -1)) & (widths > 1)
    set_apart = np.append(False, ~data[:-1]) | new_width
    candidates = data & (words >= np.where(set_apart, 1, 2)) & ~_has_a_number(columns)
    for row in np.flatnonzero(candidates[: rows[-1]])[:1000]:
        names = [column.cell(row) for column in numeric if column.is_word[row]]
        if len(set(names)) == len(names) and not any(map(_LIKE_A_READING.match, names)):
            raise ValueError(
                f"row {first + row} holds words such as {names[0]!r} under numbers, like the "
                "header of a second table. Give each table a file or a sheet of its own. If the "
                "words mark gaps, name them with `missing=`. If this is one "
                f"table on its side, {TRANSPOSE}"
            )


def _has_a_number(columns: list[Column]) -> Flags:
    return np.logical_or.reduce([~np.isnan(column.values) for column in columns])


def breaks(filled: Flags, data: Flags) -> list[int]:
    """The empty rows between rows of data, unless every other row is empty. A second table with
    no names, or with years for names, shows in no other way."""
    first, last = data.argmax(), len(data) - data[::-1].argmax()
    starts = first + 1 + np.flatnonzero(filled[first : last - 1] & ~filled[first + 1 : last])
    return starts.tolist() if len(starts) < data.sum() / 2 else []


def section_titles(columns: list[Column], data: Flags) -> tuple[list[int], list[int]]:
    """Rows with one label, which is unlike its column; and those where it may be a row's name."""
    if not any(column.is_word.any() for column in columns):
        return [], []
    lone = data & (np.sum([column.is_filled for column in columns], axis=0) == 1)
    others = data & ~lone
    if not (lone.any() and others.any()):
        return [], []
    lone[np.flatnonzero(others)[-1] :] = False  # a title has rows under it
    used = [column for column in columns if column.is_filled[data].any()]
    titles: list[int] = []
    doubtful: list[int] = []
    for column in used:
        is_text = column.is_word[others].mean() > 0.5
        may_hold_titles = len(used) >= 3 if is_text else column is used[0]
        if not may_hold_titles:
            continue
        labels = set(column.codes[others].tolist())
        for row in np.flatnonzero(lone & column.is_word).tolist():
            if not _LIKE_A_READING.match(column.cell(row)):
                is_new = len(labels) <= others.sum() / 2 and column.codes[row] not in labels
                if is_new or not is_text:
                    titles.append(row)
                else:
                    doubtful.append(row)
    return titles, sorted(doubtful)


def column_numbers(columns: list[Column], data: Flags, starts: Ints) -> tuple[list[int], list[int]]:
    """Of the rows that follow a header, those that read 1, 2, 3 and are unlike the data; and those
    that only read so."""
    counting = [row for row in starts.tolist() if _counts_columns(columns, row)]
    others = data.copy()
    others[counting] = False
    if not counting or others.sum() < _FEWEST_TO_COMPARE:
        return [], []
    row, numbered = counting[0], [c for c in columns if not np.isnan(c.values[counting[0]])]
    unlike = sum(_is_unlike(column.values[row], column.values[others]) for column in numbered)
    if unlike > len(numbered) / 2 and not _counts_columns(
        columns, int(others.argmax()), any_start=True
    ):
        return counting, []
    return [], counting


def _counts_columns(columns: list[Column], row: int, any_start: bool = False) -> bool:
    """A spreadsheet takes (1) for −1."""
    cells = np.abs([column.values[row] for column in columns if column.is_filled[row]])
    numbers = cells[~np.isnan(cells)]
    if len(numbers) < max(3, len(cells) - 2) or (np.diff(numbers) != 1).any():
        return False
    return any_start or numbers[0] in range(len(cells) - len(numbers) + 2)


def _is_unlike(whole: float, values: np.ndarray) -> bool:
    known = values[~np.isnan(values)]
    return not len(known) or not known.min() <= whole <= known.max() or (known % 1 > 0).mean() > 0.5

"""Rows under the header that are no data: totals, notes, titles, and the header again."""

import re

import numpy as np

from ...notes import WarningNote, first_few
from ...numerics.arrays import Flags, Ints
from .column import Column
from .grid import Row
from .layout import breaks, column_numbers, section_titles
from .totals import find_totals

_REMARK = re.compile(
    r"[^\d:：]{1,20}[:：]|[#*※]+\s*[^\d\s]|注[^\w]|注\d|注[释意]|备注|.{0,4}来源|[填制]表|审核|```|.{30}"
)
_LONGEST_FOOTER = 50


def other_rows(
    columns: list[Column], heading: list[Row], filled: Flags, notes: list[str], first: int
) -> Flags:
    """Which of the `filled` rows to skip. The first row's number is `first`."""
    numeric = [column for column in columns if _is_mostly_numbers(column)]
    skipped = np.zeros(len(filled), bool)
    skipped[_repeated_heading(columns, heading)] = True
    rows = np.flatnonzero(filled)
    starts = rows[np.append(bool(heading), skipped[rows[:-1]])[: len(rows)] & ~skipped[rows]]
    numbering, like_numbering = column_numbers(columns, filled & ~skipped, starts)
    skipped[numbering] = True
    skipped[_footnotes(columns, numeric, np.flatnonzero(filled & ~skipped))] = True
    titles, like_titles = section_titles(columns, filled & ~skipped)
    skipped[titles] = True
    totals, like_totals = find_totals(columns, numeric, filled & ~skipped)
    skipped[totals] = True
    rest = np.setdiff1d(np.flatnonzero(skipped), [*numbering, *titles]).tolist()
    empty = breaks(filled, filled & ~skipped) if len(columns) > 1 else []
    found = {
        "skipped row(s) {}: totals, notes or repeats of the header": rest,
        "skipped row(s) {}: the columns' numbers": numbering,
        "skipped row(s) {}: section titles. If the section matters, give it a column": titles,
        "read on past the empty row(s) {}; if a second table starts there, move it": empty,
    }
    doubts = {
        "kept row(s) {} as data: named like a total, but the rows above do not "
        "confirm it": like_totals,
        "kept row(s) {} as data; delete any that only numbers the columns": like_numbering,
        "kept row(s) {}, with one label, as data; delete any section title": like_titles,
    }
    notes += _with_rows(found, first)
    notes += map(WarningNote, _with_rows(doubts, first))
    return skipped


def _with_rows(templates: dict[str, list[int]], first: int) -> list[str]:
    return [
        text.format(first_few(np.add(rows, first), 8)) for text, rows in templates.items() if rows
    ]


def _is_mostly_numbers(column: Column) -> bool:
    if not (column.has_numbers and column.is_word.any()):
        return column.has_numbers
    return bool((~np.isnan(column.values)).sum() >= column.is_word.sum())


def _repeated_heading(columns: list[Column], heading: list[Row]) -> list[int]:
    found = []
    for _, names in heading:
        pairs = list(zip(columns, names, strict=False))
        if pair := next(((c, name) for c, name in pairs if name and name in c.texts), None):
            column, label = pair
            rows = np.flatnonzero(column.where(text == label for text in column.texts)).tolist()
            found += [row for row in rows if all(c.cell(row) == name for c, name in pairs)]
    return found


def _footnotes(columns: list[Column], numeric: list[Column], rows: Ints) -> Ints:
    """The last rows, from the first that is plainly a note, if none after it is plainly data."""
    start = len(rows)
    for i in range(len(rows) - 1, max(len(rows) - _LONGEST_FOOTER, 0), -1):
        row = rows[i]
        if not (numeric and (own := [column for column in columns if column.is_filled[row]])):
            break
        lead, text = own[0], own[0].cell(row)
        remark = lead.is_word[row] and _REMARK.match(text) and not _REMARK.match(lead.cell(rows[0]))
        misplaced = lead in numeric and lead.is_word[row] and not re.match(r"\W*\d", text)
        numbers = sum(not np.isnan(column.values[row]) for column in own)
        if numbers and (numbers >= max(len(numeric) - 1, 2) or not (remark and misplaced)):
            break
        set_apart = row > rows[i - 1] + 1 and rows[1] == rows[0] + 1
        wordy = len(text) > 4 + 2 * max(len(lead.cell(other)) for other in rows[: min(i, 50)])
        alone = len(own) == 1 and len(columns) > 1
        if remark or set_apart or (alone and (misplaced or wordy)):
            start = i
    return rows[start:]

"""Which of a file's first rows name the columns, and the names that they give."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np

from ..cells import is_number
from ..columns import TRANSPOSE
from .grid import Row

_READING = re.compile(r"(?!1$)[<>≤≥~]?\s*[+-]?\d+([.,]\d+)?\s*[^\d/⁰¹²³⁴-⁹]*")  # no unit: 1/s, 10³
_SIGNATURE = re.compile(r"(填表|填报|制表|审核)人?[:：]?|(prepared|checked) by:?", re.IGNORECASE)
_RULE = re.compile(r"[-–—=:/]*|[(（]\d+[)）]|[①-⑳]")  # a line under the names, or their numbers


def first_rows(rows: Iterable[Row], header: int | None) -> list[Row]:
    """Enough of those that hold anything to show the layout."""
    top: list[Row] = []
    cells = 0
    for row in rows:
        if any(row.cells) and row.number >= (header or 0):
            top.append(row)
            cells += len(row.cells)
        if len(top) == 200 or (len(top) >= 30 and cells > 3000):
            break
    return top


def find_heading(
    top: list[Row], header: int | None, gaps: frozenset[str], merged_rows: frozenset[int]
) -> list[Row]:
    """The rows that name the columns. Any above them are titles."""
    if header is not None:
        if header and (not top or top[0].number != header):
            raise ValueError(f"row {header} is empty, so it cannot be the header")
        return top[:1] if header else []
    if not top:
        raise ValueError("it is empty")
    full = [i for i, row in enumerate(top) if sum(map(bool, row.cells)) > 2]
    if len(full) > 1:
        top = top[: full[-1] + 1]  # a form's spare rows, with only their numbers, show nothing

    numbers = [{j for j, cell in enumerate(row.cells) if is_number(cell)} for row in top]
    words = [
        {j for j, cell in enumerate(row.cells) if cell not in gaps} - found
        for row, found in zip(top, numbers, strict=True)
    ]
    lower = slice(len(top) // 2, None)
    word_counts = Counter(chain(*words[lower]))
    numeric = {j for j, count in Counter(chain(*numbers[lower])).items() if count >= word_counts[j]}
    filled = [sum(map(bool, row.cells)) for row in top]
    usual = np.median(filled[lower])
    wide = [i for i, count in enumerate(filled) if count > usual / 2]
    if not numeric:
        return [top[wide[0]]]

    def is_data(i: int) -> bool:
        return len(numbers[i] & numeric) > len(words[i] & numeric) or not words[i] & numeric

    def is_set_apart(i: int) -> bool:
        return i + 1 < len(top) and top[i + 1].number > top[i].number + 1

    # A row such as "Year, 2024" is a title if a row of names soon follows.
    start = next((i for i in wide if not is_data(i) and i < wide[0] + 10), None)
    if start is None:
        number = top[wide[0]].number
        raise ValueError(
            f"row {number} holds numbers where names should be. If it is the header, pass "
            f"`header={number}`; if there is none, `header=0`. If the table "
            f"lies on its side, {TRANSPOSE}"
        )

    def continues_header(i: int) -> bool:
        """Whether the row holds more names or units, and not data with a few words."""
        above, cells = top[i - 1].cells, top[i].cells
        if all(map(_RULE.fullmatch, cells)):
            return len(top) > i + 1
        alone = filled[i] == 1 and filled[i - 1] > 1
        if alone and words[i] in words[i + 1 : -1] and 1 in filled[i + 1 :]:
            return False  # the first of several section titles
        all_named = len({above[j] for j in words[i - 1] & numeric}) == len(numeric)
        read = (_READING.fullmatch(cells[j]) for j in numeric if j < len(cells))
        return not (is_data(i) or (all_named and not is_set_apart(i - 1) and any(read)))

    end = next((i for i in range(start + 1, len(top)) if not continues_header(i)), len(top))
    # Of several rows of words, those before an empty line or narrower than the last are titles.
    first = max(i for i in range(start, end) if i in wide and words[i])
    while first and not is_set_apart(first - 1) and filled[first - 1] > 1:
        spans_numbers = len(words[first - 1] & numeric) > len(numeric) / 2
        names = [cell for cell in top[first].cells if cell]
        belongs = spans_numbers or len(set(names)) < len(names) or top[first].number in merged_rows
        if not belongs or any(map(_SIGNATURE.fullmatch, top[first - 1].cells)):
            break
        first -= 1
    return top[first:end]


def column_names(heading: list[Row], width: int) -> list[str]:
    """A name from several rows joins their parts; a merged cell's covers the columns under it."""
    parts = [
        (row.cells + [""] * width)[:width]
        for row in heading
        if not all(map(_RULE.fullmatch, row.cells))
    ]
    for i in reversed(range(1, len(parts))):
        for j in range(1, width):
            if parts[i][j] and parts[i][j - 1] and not any(row[j] for row in parts[:i]):
                parts[i - 1][j] = parts[i - 1][j - 1]
    return [" ".join(" ".join(row[j] for row in parts).split()) for j in range(width)]


def unique_names(names: dict[int, str], notes: list[str]) -> dict[int, str]:
    """A column with no name, or with another's, is known by its place."""
    counts = Counter(names.values())
    if shared := [repr(name) for name, count in counts.items() if name and count > 1]:
        notes.append(f"added its place to the name of each column called {', '.join(shared)}")
    return {
        j: name if name and counts[name] == 1 else f"{name} column {j + 1}".lstrip()
        for j, name in names.items()
    }

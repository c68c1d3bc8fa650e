"""Whether a file's decimal mark is a point or a comma."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

import numpy as np

from ...numerics.arrays import Flags
from ..cells import as_number, is_number
from .column import Column

_VOTES = 9  # of each column
_TWO_WAYS = {mark: re.compile(rf"[+-]?[1-9]\d?\d?[{other}]\d{{3}}") for mark, other in (".,", ",.")}


def decimal_mark(columns: Iterable[Iterable[str]]) -> str | None:
    """The mark that most of the unambiguous numbers use, if there are any."""
    votes: Counter[str] = Counter()
    for cells in columns:
        marked = islice((cell.rstrip("%％ ") for cell in cells if "," in cell or "." in cell), 1000)
        readings = ([m for m in ".," if as_number(cell, m) is not None] for cell in marked)
        votes.update(islice((marks[0] for marks in readings if len(marks) == 1), _VOTES))
    return max(".,", key=lambda mark: votes[mark]) if votes else None


def settle_decimal(columns: list[Column], names: list[str], after: int, delimiter: str) -> str:
    """From all the cells under row `after`, where the first rows did not show it."""
    if mark := decimal_mark(column.texts for column in columns):
        return mark
    marks = {",", "."} if delimiter == ";" else {","}  # semicolons come with 1.234 for 1234
    doubt = ""
    for column, name in zip(columns, names, strict=True):
        numbers = list(filter(is_number, column.texts)) if column.has_numbers else []
        marked = [cell for cell in numbers if marks.intersection(cell)]
        if not marked or len(numbers) + column.is_converted.sum() < len(column.texts) / 2:
            continue
        others = np.append(column.converted, [float(cell) for cell in numbers if cell.isdecimal()])
        if (others >= 100).sum() > max((others < 100).sum(), 1):  # 1,620 among 445 and 790
            return "." if "," in marked[0] else ","
        row = after + 1 + column.where(text == marked[0] for text in column.texts).argmax()
        doubt = doubt or f"{marked[0]!r} (row {row}, column {name!r})"
    if doubt:
        raise _ambiguous(doubt)
    return "."


def check_thousands(
    columns: list[Column], names: list[str], after: int, decimal: str, delimiter: str, data: Flags
) -> None:
    """One typing error must not make a cell, or a whole column, a thousand times larger."""
    for column, name in zip(columns, names, strict=True):
        if not column.has_numbers or not any(map(_TWO_WAYS[decimal].fullmatch, column.texts)):
            continue
        doubtful = data & column.where(map(_TWO_WAYS[decimal].fullmatch, column.texts))
        others = np.abs(column.values[data & ~doubtful & ~np.isnan(column.values)])
        if (others >= 100).any() or not doubtful.any():
            continue
        if len(others) > doubtful.sum() or (decimal == "," and delimiter != ";"):
            row = int(doubtful.argmax())
            raise _ambiguous(f"{column.cell(row)!r} (row {after + 1 + row}, column {name!r})")


def _ambiguous(cell: str) -> ValueError:
    return ValueError(
        f'{cell} can be read two ways; correct it, or pass `decimal="."` or `decimal=","`'
    )

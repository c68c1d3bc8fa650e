"""Dates that are spread over columns named year, month, day, hour and minute."""

import re
from itertools import takewhile

import pandas as pd
from pandas.api.types import is_numeric_dtype

from ..columns import folded
from ..encoding import as_labels
from .partial_dates import MONTH_NAME

_PARTS = {
    "year|yr|年份?": range(1000, 3000),
    "month|mon|月份?": range(1, 13),
    "day|日": range(1, 32),
    "hour|hr|小?时": range(25),
    "minute|min|分钟?": range(60),
}


def find_parts(table: pd.DataFrame) -> list[str]:
    """From the largest, with none skipped but the year. There are at least two, or none."""
    year, *rest = (_find_part(table, *part) for part in _PARTS.items())
    found = [name for name in (year, *takewhile(bool, rest)) if name]
    return found if len(found) > 1 else []


def _find_part(table: pd.DataFrame, words: str, values: range) -> str:
    for name in (name for name in table if re.fullmatch(words, folded(name))):
        cells = table[name].dropna().drop_duplicates()
        if values.stop == 13 and not is_numeric_dtype(cells):
            fits = all(re.fullmatch(rf"{MONTH_NAME}|\d\d?", cell) for cell in as_labels(cells))
        else:
            fits = pd.to_numeric(cells, errors="coerce").isin(values).all()
        if fits and len(cells):
            return name
    return ""


def join_parts(parts: pd.DataFrame) -> pd.Series:
    """Each row's as one timestamp, given the columns that `find_parts` found."""
    has_year = bool(_find_part(parts, *next(iter(_PARTS.items()))))

    def join(cells: tuple[str, ...]) -> str:
        year, month, *rest = cells if has_year else ("", *cells)
        day, hour, minute = *rest, *("1", "0", "0")[len(rest) :]
        if month.isdecimal():
            date = f"{year}年{month}月{day}日".removeprefix("年")  # no order of fields to guess
        else:
            date = f"{day} {month} {year}".strip()
        return f"{date} {hour}:{minute:0>2}" if len(rest) > 1 else date

    rows = zip(*(as_labels(column) for _, column in parts.items()), strict=True)
    return pd.Series(list(map(join, rows)), parts.index, object)

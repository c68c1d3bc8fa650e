"""Finding a table's timestamps, and reading them as people write them."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from ..columns import folded
from ..inputs import as_labels, as_numbers

_DATE = (
    r"\d{1,4}[-/.年](?!00)\d{1,2}[-/.月]\d{1,4}日?|(?:19|20)\d\d[01]\d[0-3]\d"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d{1,2},? \d{4}"
)
_STAMP = re.compile(rf"({_DATE})[T ,_]*(.*?) ?(Z|UTC|[+-]\d\d:?\d\d)?")
_CLOCK = re.compile(
    r"([上下]午)? ?(\d\d?)(?:[:.时点]?(\d\d)(?:[:.分]?(\d\d(?:[.,]\d+)?))?)?[时点分秒]? ?([AP]M)?",
    re.IGNORECASE,
)
_DAY_AND_MONTH = r"^(\d\d?)[-/.](\d\d?)[-/.]"
_TIME_NAMES = re.compile(r"(date_?)?time(_?stamp)?(\(\w+\))?|date|时间|时间戳|日期")
_HOUR_NAMES = re.compile(r"time|hour|hr|时间|时刻|小时")


def find_time_columns(table: pd.DataFrame) -> list[str]:
    """A column of dates, with one of clock times if they hold none; or a count named "time"."""
    samples = {name: as_labels(column.dropna().iloc[:200]) for name, column in table.items()}

    def first(test: Callable[[str, str], object], skip: str = "") -> list[str]:
        shares = {n: [bool(test(n, c)) for c in cells] for n, cells in samples.items() if n != skip}
        return [name for name, hits in shares.items() if sum(hits) > len(hits) / 2][:1]

    def stamp(name: str, cell: str) -> re.Match[str] | None:
        trusted = not is_numeric_dtype(table[name]) or _TIME_NAMES.fullmatch(folded(name))
        return _STAMP.fullmatch(cell) if trusted else None

    def has_clock(name: str, cell: str) -> object:
        return (found := stamp(name, cell)) and found[2].strip("0:")

    def is_clock(name: str, cell: str) -> object:
        plainly = ":" in cell or cell.count(".") == 2
        return _CLOCK.fullmatch(cell) and (plainly or _HOUR_NAMES.fullmatch(folded(name)))

    if whole := first(has_clock):
        return whole
    if dates := first(stamp):
        return dates + first(is_clock, skip=dates[0])
    return [name for name, column in table.items() if _counts_time(column)][:1]


def _counts_time(column: pd.Series) -> bool:
    """A "time" that goes up and down is a process variable, such as a residence time."""
    if not (is_numeric_dtype(column) and _TIME_NAMES.fullmatch(folded(column.name))):
        return False
    moves = np.sign(column.dropna().diff())
    return bool(abs(moves.sum()) > 0.9 * moves.abs().sum())


def read_times(columns: pd.DataFrame, day_first: bool | None) -> tuple[pd.Series, bool | None]:
    """Each row's time, or its plain number; and whether the dates put the day first.

    Times with an offset come back in UTC. `day_first` settles dates that could be read either way.
    """
    lead = columns.iloc[:, 0]
    if columns.shape[1] == 1 and is_datetime64_any_dtype(lead):
        return lead if lead.dt.tz is None else lead.dt.tz_convert("UTC"), day_first
    text = pd.Series(as_labels(lead), lead.index, object)
    if columns.shape[1] == 1 and is_numeric_dtype(lead) and not _STAMP.fullmatch(text.max()):
        return pd.Series(as_numbers(lead), lead.index), day_first
    text = text[columns.notna().all(axis=1)]
    if columns.shape[1] > 1:  # a workbook gives a date the time 00:00:00
        clocks = as_labels(columns.iloc[:, 1].loc[text.index])
        text = text.str.removesuffix(" 00:00:00") + " " + clocks

    parts = np.empty((3, len(text)), object)
    for i, cell in enumerate(text.to_numpy()):
        if found := _STAMP.fullmatch(cell):
            parts[0, i], parts[1, i], parts[2, i] = found.groups("")
    dates, clocks, zones = parts
    _check_read(pd.Series(dates, text.index, object), text, lead.name)
    seconds = _each_distinct(clocks, _seconds) - _each_distinct(zones, _offset)
    clock = pd.Series(pd.to_timedelta(seconds, "s"), text.index)
    readings = {first: _days(dates, first) + clock for first in _orders(dates, day_first)}
    # The wrong order turns the step from one day to the next into a month.
    jumps = {first: times.sort_values().diff().max() for first, times in readings.items()}
    best = min(jumps, key=jumps.__getitem__)
    times = readings[best]
    if len(set(jumps.values())) < len(jumps):  # one day's rows must not settle later tables' order
        best = None
    _check_read(times, text, lead.name)
    return (times.dt.tz_localize("UTC") if any(zones) else times).reindex(lead.index), best


def _check_read(found: pd.Series, text: pd.Series, name: object) -> None:
    if found.isna().any():
        row = found.isna().idxmax()
        raise ValueError(f"row {row}, column {name!r}: {text[row]!r} is not a time; see --time")


def _each_distinct(cells: np.ndarray, read: Callable[[str], float]) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    return np.array([read(cell) for cell in distinct])[codes]


def _seconds(clock: str) -> float:
    """Since midnight. The day's end may be 24:00."""
    if (found := _CLOCK.fullmatch(clock or "0")) is None:
        return np.nan
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in found.groups("0")[1:4])
    if half := found[1] or found[5]:
        hours = hours % 12 + 12 * (half.upper() in ("PM", "下午"))
    valid = hours <= 24 and minutes < 60 and seconds <= 60
    return 3600 * hours + 60 * minutes + seconds if valid else np.nan


def _offset(zone: str) -> float:
    return int(f"{zone[0]}1") * _seconds(zone[1:]) if zone[-1:].isdigit() else 0.0


def _orders(dates: np.ndarray, day_first: bool | None) -> list[bool | None]:
    """The values of `day_first` that these dates allow."""
    fields = pd.Series(pd.unique(dates), dtype=object).str.extract(_DAY_AND_MONTH).astype(float)
    if fields.isna().all(axis=None):
        return [None]
    first, second = (fields > 12).any()
    if first and second:
        raise ValueError("some dates put the day first and some the month; write them one way")
    if first or second:
        return [bool(first)]
    return [True, False] if day_first is None else [day_first]


def _days(dates: np.ndarray, day_first: bool | None) -> np.ndarray:
    codes, distinct = pd.factorize(dates)
    days = [
        pd.to_datetime(
            re.sub("[年月]", "-", date).removesuffix("日"),
            errors="coerce",
            format="mixed",
            dayfirst=bool(day_first and re.match(_DAY_AND_MONTH, date)),
        )
        for date in distinct
    ]
    return pd.DatetimeIndex(days).to_numpy()[codes]

"""Finding a table's timestamps, and reading them as people write them."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_float_dtype, is_numeric_dtype

from ..columns import folded
from ..encoding import as_labels, as_numbers
from .date_parts import find_parts, join_parts
from .partial_dates import CLOCK_ALONE, MONTH_ALONE, NO_DAY, NO_YEAR, PartialFormat, kind_of

_DATE = (
    r"\d{1,4}[-/.年](?!00)\d{1,2}[-/.月]\d{1,4}日?|(?:19|20)\d\d[01]\d[0-3]\d"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}(?![\d:])|[A-Za-z]{3,9} \d{1,2},? \d{4}"
)
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_STAMP = re.compile(rf"{_WEEKDAY}({_DATE})[T ,_]*(.*?) ?(Z|UTC|[+-]\d\d:?\d\d)?")
_CLOCK = re.compile(
    r"([上下]午)? ?(\d\d?)(?:[:.时点]?(\d\d)(?:[:.分]?(\d\d(?:[.,]\d+)?))?)?[时点分秒]? ?([AP]M)?",
    re.IGNORECASE,
)
_DAY_AND_MONTH = r"^(\d\d?)[-/.](\d\d?)[-/.]"
_TIME_NAMES = re.compile(r"(date_?)?time(_?stamp)?(\(\w+\))?|date|时间|时间戳|日期")
_DATE_NAMES = re.compile("^date|日期")
_PERIOD_NAMES = re.compile(r"year|month|week|day|年份?|年?月|月份")
_HOUR_NAMES = re.compile(r"time|hour|hr|时间|时刻|小时")
_UNIX_NAMES = re.compile(r"time|date|epoch|unix|^ts$|时间")
_UNIX_SECONDS = 6.3e8, 2.2e9  # from 1990 to 2039
_FEWEST_PARTIAL = 8  # different values: a few such as 3/4 or 08:00 are sizes or shifts

NO_CLOCK = 'pass `time="rows"` if the rows are even steps, oldest first'


def find_time_columns(table: pd.DataFrame) -> list[str]:
    """A column of dates, with one of clock times if they hold none; or of Unix times; or the
    columns of a date's parts; or a count named "time". Last comes any text named so, which
    `read_times` will refuse."""
    texts = {name for name, column in table.items() if not is_numeric_dtype(column)}
    named = {name for name in table if _TIME_NAMES.fullmatch(folded(name))}
    trusted = texts | named | {name for name in table if _PERIOD_NAMES.fullmatch(folded(name))}
    samples = {
        name: _labels(column.dropna().iloc[:200])
        for name, column in table.items()
        if name in trusted or _HOUR_NAMES.fullmatch(folded(name))
    }
    for name in _other_dates(table, [name for name in samples if name in trusted]):
        del samples[name]
    varied = cache(lambda name: table[name].nunique() >= _FEWEST_PARTIAL)

    def first(test: Callable[[str, str], object], skip: str = "") -> list[str]:
        shares = {n: [bool(test(n, c)) for c in cells] for n, cells in samples.items() if n != skip}
        return [name for name, hits in shares.items() if sum(hits) > len(hits) / 2][:1]

    def stamp(name: str, cell: str) -> re.Match[str] | None:
        return _STAMP.fullmatch(cell) if name in trusted else None

    def has_clock(name: str, cell: str) -> object:
        return (found := stamp(name, cell)) and found[2].strip("0:")

    def is_clock(name: str, cell: str) -> object:
        plainly = ":" in cell or cell.count(".") == 2
        return _CLOCK.fullmatch(cell) and (plainly or _HOUR_NAMES.fullmatch(folded(name)))

    def with_clock(dates: list[str]) -> list[str]:
        if not dates or any(":" in cell for cell in samples[dates[0]] if not stamp(dates[0], cell)):
            return dates
        fractions = [name for name in samples if name in named and _is_day_fraction(table[name])]
        return dates + (fractions[:1] or first(is_clock, skip=dates[0]))

    def partly(kind: PartialFormat) -> list[str]:
        return first(lambda name, cell: name in trusted and kind.complete(cell) and varied(name))

    numbered = [name for name in samples if _are_day_numbers(table[name])][:1]
    if numbered and (table[numbered[0]] % 1 > 0).any():
        return numbered
    return (
        first(has_clock)
        or with_clock(first(stamp) or numbered)
        or [name for name, column in table.items() if are_unix_times(column)][:1]
        or find_parts(table)
        or with_clock(partly(NO_YEAR))
        or partly(NO_DAY)
        or [name for name, column in table.items() if _counts_time(column)][:1]
        or partly(MONTH_ALONE)
        or partly(CLOCK_ALONE)
        or [name for name in table if name in named & texts and varied(name)][:1]
    )


def are_dates(column: pd.Series) -> bool:
    """Whether most cells are whole dates, with a time of day or without."""
    cells = _labels(column.dropna().iloc[:200])
    return sum(bool(_STAMP.fullmatch(cell)) for cell in cells) > len(cells) / 2


def are_unix_times(column: pd.Series) -> bool:
    """Seconds since 1970, or their thousandths, millionths or billionths."""
    if not (is_numeric_dtype(column) and _UNIX_NAMES.search(folded(column.name))):
        return False
    known = column.dropna()
    return any((known / 1000**power).between(*_UNIX_SECONDS).mean() > 0.9 for power in range(4))


def _other_dates(table: pd.DataFrame, names: list[str]) -> list[str]:
    """Of several columns of dates, those that lose to one which the rows are in order of, or else
    to one that is named as the time."""
    dated = [name for name in names if are_dates(table[name]) or _are_day_numbers(table[name])]
    if len(dated) < 2:
        return []
    named = [name for name in dated if _TIME_NAMES.fullmatch(folded(name))]
    best = [name for name in dated if _is_in_order(table[name])] or named or dated
    return [name for name in dated if name not in best]


def _is_in_order(dates: pd.Series) -> bool:
    try:
        times = read_times(dates.dropna().iloc[:2000].to_frame(), None)[0]
    except ValueError:  # a mistyped date must be named, not passed over
        return True
    return _runs_one_way(times.rank())


def _runs_one_way(numbers: pd.Series) -> bool:
    moves = np.sign(numbers.dropna().diff())
    return bool(abs(moves.sum()) > 0.9 * moves.abs().sum())


def _counts_time(column: pd.Series) -> bool:
    """A "time" that goes up and down is a process variable, such as a residence time."""
    name = folded(column.name)
    if not is_numeric_dtype(column):
        return False
    if not (_TIME_NAMES.fullmatch(name) or (_PERIOD_NAMES.fullmatch(name) and column.is_unique)):
        return False
    return _runs_one_way(column)


def _are_day_numbers(column: pd.Series) -> bool:
    """As a spreadsheet holds the dates from 1954 to 2119."""
    if not (is_numeric_dtype(column) and _DATE_NAMES.search(folded(column.name))):
        return False
    return bool(column.notna().any() and column.dropna().between(20_000, 80_000).all())


def _is_day_fraction(column: pd.Series) -> bool:
    """As a spreadsheet holds a time of day."""
    known = column.dropna()
    return is_float_dtype(known) and known.between(0, 1).all() and (known % 1 > 0).any()


def _labels(column: pd.Series) -> np.ndarray:
    """Cells as text. A duration is spelt as a clock's time, so one day is 24:00:00."""
    if column.dtype.kind != "m":
        return as_labels(column)
    seconds = column.dt.total_seconds().fillna(0).round().astype(int)
    return np.array([f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds], object)


def read_times(
    columns: pd.DataFrame, day_first: bool | None, local: bool = False, dated: bool = True
) -> tuple[pd.Series, bool | None]:
    """Each row's time, or its plain number; and whether the dates put the day first.

    Times with an offset come back in UTC or, if `local`, as the clocks there showed them. Those
    with no year come back as a count, which is named by its unit. `day_first` settles dates that
    could be read either way. Unless `dated`, a spreadsheet's day numbers stay plain numbers.
    """
    days = columns.iloc[:, 0]
    if dated and _are_day_numbers(days):
        dates = pd.to_datetime(days.astype(float), unit="D", origin="1899-12-30").dt.round("s")
        columns = pd.concat([dates, columns.iloc[:, 1:]], axis=1)
    lead, name = columns.iloc[:, 0].rename("time"), columns.columns[0]
    if columns.shape[1] == 1 and is_datetime64_any_dtype(lead):
        zoned = lead.dt.tz is not None and not local
        return lead.dt.tz_convert("UTC") if zoned else lead.dt.tz_localize(None), day_first
    written = _as_text(columns.dropna())
    if columns.shape[1] == 1 and is_numeric_dtype(lead):
        is_date = _STAMP.fullmatch(written.max()) or all(map(NO_DAY.complete, written))
        if not is_date:
            return pd.Series(as_numbers(lead), lead.index, name="time"), day_first

    kind = None if are_dates(written) else kind_of(written)
    text = written.map(lambda cell: kind.complete(cell) or "") if kind else written
    parts = np.empty((3, len(text)), object)
    for i, cell in enumerate(text.to_numpy()):
        if found := _STAMP.fullmatch(cell):
            parts[0, i], parts[1, i], parts[2, i] = found.groups("")
    dates, clocks, zones = parts
    _check_read(pd.Series(dates, text.index, object), written, name)
    seconds = _each_distinct(clocks, _seconds)
    if zoned := any(zones) and not local:
        seconds -= _each_distinct(zones, _offset)
    clock = pd.Series(pd.to_timedelta(seconds, "s"), text.index)
    readings = {first: _days(dates, first) + clock for first in _orders(dates, day_first)}
    # The wrong order turns the step from one day to the next into a month.
    jumps = {first: times.sort_values().diff().max() for first, times in readings.items()}
    best = min(jumps, key=lambda order: jumps[order])
    times = readings[best].rename("time")
    if len(set(jumps.values())) < len(jumps):  # one day's rows must not settle later tables' order
        best = None
    _check_read(times, written, name)
    times = _past_midnight(times)
    if kind and kind.count:
        times = kind.count(times)
        if not (times.is_monotonic_increasing or times.is_monotonic_decreasing):
            raise ValueError(
                f"column {name!r} has {kind.lack}, and its rows are not in order, so they cannot "
                f"be sorted; write whole dates, or {NO_CLOCK}"
            )
    elif zoned:
        times = times.dt.tz_localize("UTC")
    return times.reindex(lead.index), best


def _as_text(columns: pd.DataFrame) -> pd.Series:
    """Each row's time in one piece."""
    parts = find_parts(columns) if columns.shape[1] > 1 else []
    if len(parts) == columns.shape[1]:
        return join_parts(columns[parts])
    if columns.shape[1] > 2:
        raise ValueError(
            "the time is one column, a date and then a time, or columns named year, month and day"
        )
    text = pd.Series(as_labels(columns.iloc[:, 0]), columns.index, object)
    if columns.shape[1] == 1:
        return text
    clocks = columns.iloc[:, 1]
    if _is_day_fraction(clocks):
        clocks = pd.to_timedelta(clocks, "D")
    return text.str.removesuffix(" 00:00:00") + " " + _labels(clocks)  # as a workbook gives a date


def _past_midnight(times: pd.Series) -> pd.Series:
    """A day's last rows may keep its date past midnight, as a night shift's do, or as Excel shows
    24:00 as 00:00. They move to the next date if that puts the rows in order."""
    rows = times if times.iloc[0] <= times.iloc[-1] else times[::-1]
    dates = rows.dt.normalize()
    starts = (rows - dates)[dates.diff() > pd.Timedelta(0)]
    if not len(starts):
        return times
    moved = rows.mask(rows - dates < starts.mode().iloc[0], rows + pd.Timedelta(days=1))
    before, after = ((one.diff() < pd.Timedelta(0)).sum() for one in (rows, moved))
    if after >= before / 2:
        return times
    return moved if rows is times else moved[::-1]


def _check_read(found: pd.Series, text: pd.Series, name: object) -> None:
    if found.isna().any():
        row = found.isna().idxmax()
        raise ValueError(
            f"row {row}, column {name!r}: {text[row]!r} is not a time; correct it, or {NO_CLOCK}"
        )


def _each_distinct(cells: np.ndarray, read: Callable[[str], float]) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    return np.array([read(cell) for cell in distinct])[codes]


def _seconds(clock: str) -> float:
    """Since midnight. The day's end may be 24:00."""
    if (found := _CLOCK.fullmatch(clock or "0")) is None:
        return np.nan
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in found.groups("0")[1:4])
    if half := found[1] or found[5]:
        hours %= 12
        if half.upper() in ("PM", "下午"):
            hours += 12
    valid = hours <= 24 and minutes < 60 and seconds <= 60
    return 3600 * hours + 60 * minutes + seconds if valid else np.nan


def _offset(zone: str) -> float:
    if not zone[-1:].isdigit():
        return 0.0
    seconds = _seconds(zone[1:])
    return -seconds if zone.startswith("-") else seconds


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

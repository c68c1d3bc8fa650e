"""Timestamps that lack a part, such as 8 July or July 2021."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

MONTH_NAME = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_YEAR, _MONTH, _DAY = r"((?:19|20)\d\d)", "(0?[1-9]|1[0-2])", r"(0?[1-9]|[12]\d|3[01])"
_REST = r"((?: [\d上下].*)?)"
_NAME_AND_NUMBER = rf"({MONTH_NAME})[- ](\d\d)"


@dataclass(frozen=True)
class PartialFormat:
    """One way to fall short of a whole timestamp."""

    lack: str
    spellings: dict[str, Callable[..., str]]
    """For each pattern, what makes a whole timestamp of its groups. 2000 was a leap year."""
    count: Callable[[pd.Series], pd.Series] | None = None
    """Where the year was made up, what turns those timestamps into a running count."""

    def complete(self, cell: str) -> str | None:
        """The cell as a whole timestamp, or None if it is not in this format."""
        for pattern, spell in self.spellings.items():
            if found := re.fullmatch(pattern, cell):
                return spell(*found.groups())
        return None


def _unwrapped(values: pd.Series, period: int, unit: str) -> pd.Series:
    """Each move is taken the short way round, so 1 January follows 31 December."""
    count = np.unwrap(values.to_numpy(np.float64), period=period)
    if count.min() < 0:  # the rows ran backwards into an earlier period
        count -= period * np.floor(count.min() / period)
    return pd.Series(count, values.index, name=unit)


def _count_days(times: pd.Series) -> pd.Series:
    days = (times - pd.Timestamp(2000, 1, 1)) / pd.Timedelta(days=1)
    if (days // 1 == 59).any():  # 29 February
        return _unwrapped(days, 366, "day") + 1
    return _unwrapped(days - (days >= 60), 365, "day") + 1


def _count_months(times: pd.Series) -> pd.Series:
    return _unwrapped(times.dt.month - 1, 12, "month") + 1


def _count_hours(times: pd.Series) -> pd.Series:
    return _unwrapped((times - times.dt.normalize()) / pd.Timedelta(hours=1), 24, "hour")


def _quarter(year: str, quarter: str) -> str:
    return f"{year}-{3 * int(quarter) - 2}-1"


NO_YEAR = PartialFormat(
    "no year",
    {
        rf"{_MONTH}月{_DAY}(?!\d)[日号]? ?(.*)": "2000-{}-{} {}".format,
        rf"{_DAY}[-/]{_DAY}{_REST}": "{}/{}/2000{}".format,
        rf"{_DAY}\.{_MONTH}\.{_REST}": "{}/{}/2000{}".format,
        rf"{_DAY}[- ]({MONTH_NAME}){_REST}": "{} {} 2000{}".format,
        rf"({MONTH_NAME})[- ]{_DAY}{_REST}": "{1} {0} 2000{2}".format,
    },
    _count_days,
)
NO_DAY = PartialFormat(
    "no day",
    {
        rf"{_YEAR}[-/年M]{_MONTH}月?": "{}-{}-1".format,
        rf"{_YEAR}(0[1-9]|1[0-2])": "{}-{}-1".format,
        rf"{_MONTH}[-/]{_YEAR}": "{1}-{0}-1".format,
        rf"({MONTH_NAME})[- ]{_YEAR}": "1 {} {}".format,
        rf"{_YEAR}[- ]({MONTH_NAME})": "1 {1} {0}".format,
        _NAME_AND_NUMBER: "1 {} {}".format,
        rf"{_YEAR}[- ]?Q([1-4])": _quarter,
        rf"Q([1-4])[- ]?{_YEAR}": lambda quarter, year: _quarter(year, quarter),
    },
)
MONTH_ALONE = PartialFormat(
    "no year",
    {f"({MONTH_NAME})": "1 {} 2000".format, f"{_MONTH}月份?": "2000-{}-1".format},
    _count_months,
)
CLOCK_ALONE = PartialFormat("no date", {r"(\d\d?:\d\d.*)": "2000-1-1 {}".format}, _count_hours)


def kind_of(cells: pd.Series) -> PartialFormat:
    """The one that reads most of the cells."""
    sample = cells.iloc[:200]
    both_ways = sample.str.extract(f"^{_NAME_AND_NUMBER}$").dropna()
    months, numbers = (both_ways != both_ways.shift()).sum()
    if months > numbers:  # Jul-21 is followed by Aug-21, so 21 is a year
        return NO_DAY
    kinds = NO_YEAR, NO_DAY, MONTH_ALONE, CLOCK_ALONE
    return max(kinds, key=lambda kind: sum(bool(kind.complete(cell)) for cell in sample))

"""Laying a table's rows out in even steps of time."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...models.forecasting.forecaster import MAX_REACH
from ...numerics.arrays import Floats, Ints
from ..columns import Names, find_columns, match_columns
from .calendars import DAY, DAYS, MONTHS, check_calendar, find_calendar, is_same_pace, on_calendar
from .stamps import NO_CLOCK, find_time_columns, read_times

MAX_STEPS = 5_000_000
_LONGEST_OUTAGE = 2 * MAX_REACH + 2  # steps; no forecast can tell a longer one from this
_MINUTES = [1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440, 10080]
_USUAL_SECONDS = np.array([1, 2, 5, 10, 15, 20, 30, *(60 * minutes for minutes in _MINUTES)])


@dataclass(frozen=True)
class Timeline:
    """Where each of a table's rows falls among even steps."""

    slots: Ints
    """For each row; −1 if it has no time."""
    index: pd.Index
    """For each step: its time, or its number."""
    offset: Any
    """What leads from one step to the next."""
    notes: list[str]

    def after(self, origin: int, steps: Ints) -> pd.Index:
        """The times that lie these numbers of steps after step `origin`."""
        time = self.index[origin]
        later = [time + step * self.offset if step else time for step in steps.tolist()]
        return pd.Index(later, name=self.index.name)

    def arrange(self, values: pd.DataFrame) -> pd.DataFrame:
        """A row for each step: the mean of the table's rows there, or NaN."""
        means = values.groupby(self.slots).mean()
        return means.reindex(range(len(self.index))).set_axis(self.index)


@dataclass(frozen=True)
class Clock:
    """How a table tells the time. With no columns, its rows are even steps, oldest first."""

    columns: list[str]
    step: float | None = None
    """In seconds, or in the units of a column of plain numbers."""
    day_first: bool | None = None
    calendar: str | None = None
    """For steps of a day or more, which go by local dates: "days", "months", or the days of the
    week that have rows, such as "Mon Tue Wed Thu Fri"."""
    dated: bool = False
    """Whether the step was measured between dates, and not between plain numbers."""

    def __post_init__(self) -> None:
        check_calendar(self.calendar, self.step)

    @classmethod
    def of(cls, table: pd.DataFrame, time: Names | None) -> Self:
        """The clock that `time` names or, by default, one that is found in the table."""
        if time in ("rows", "none", ["rows"], ["none"]):
            return cls([])
        return cls(find_columns(table, time) if time else find_time_columns(table))

    def lay_out(self, table: pd.DataFrame) -> tuple[Timeline, Self]:
        """The rows' timeline, and this clock with what they showed of the step and the dates."""
        if not self.columns:
            note = "with no timestamps, took the rows as evenly spaced and oldest first"
            steps = pd.RangeIndex(1, len(table) + 1, name="step")
            return Timeline(np.arange(len(table)), steps, 1, [note]), self
        columns = table[match_columns(table, self.columns)]
        if not columns.notna().all(axis=1).any():
            raise ValueError(f"no row has a time in {self._name}")
        is_new, local = self.step is None, self.calendar is not None
        times, day_first = read_times(columns, self.day_first, local, dated=is_new or self.dated)
        step, dated = self._step(times.dropna()), not is_numeric_dtype(times)
        clock = replace(self, step=step, day_first=day_first, dated=dated)
        if is_new and dated and step >= DAY:
            times = read_times(columns, day_first, local=True)[0]
            step, calendar = find_calendar(times.dropna(), step)
            clock = replace(clock, step=step, calendar=calendar)
        return clock._timeline(times, table), clock

    @property
    def _length(self) -> float:
        return self.step or 1.0

    @property
    def _name(self) -> str:
        return ", ".join(self.columns)

    def _timeline(self, times: pd.Series, table: pd.DataFrame) -> Timeline:
        timed, start = times.notna().to_numpy(), times.min()
        if self.calendar in (None, DAYS):
            offset = self._length * _unit(times)
            ticks = np.rint(_elapsed(times[timed]) / self._length).astype(np.int64)
            every = _with_gaps(np.unique(ticks))
            index = start + pd.Index(every * self._length) * _unit(times)
            spacing = str(offset).removeprefix("0 days ")
        else:
            ticks, index, offset, spacing = on_calendar(times[timed], self._length, self.calendar)
            every = np.arange(len(index))
        slots = np.full(len(table), -1)
        slots[timed] = np.searchsorted(every, ticks)
        repeats = len(ticks) - len(np.unique(ticks))
        if repeats > len(ticks) / 3 and repeats - table.duplicated().sum() > len(ticks) / 3:
            raise ValueError(
                f"{repeats} of {len(ticks)} rows repeat a time in {self._name}. Keep one series in "
                f"the table, name a finer clock as the time, or {NO_CLOCK}"
            )
        notes = [f"took the time from {self._name}: {start} to {times.max()}, every {spacing}"]
        counts = {
            f"with no whole dates, counted the time in {times.name}s": times.name != "time",
            "sorted the rows, oldest first": (np.diff(ticks) < 0).sum(),
            "left out {} row(s) with no time": (~timed).sum(),
            "averaged {} row(s) into others of the same step": repeats,
            "took {} step(s) with no row as gaps": ticks.max() + 1 - len(ticks) + repeats,
        }
        notes += [text.format(count) for text, count in counts.items() if count]
        return Timeline(slots, index.rename(times.name), offset, notes)

    def _step(self, times: pd.Series) -> float:
        intervals, unit = np.diff(np.unique(_elapsed(times))), _unit(times)
        if len(intervals) < 3 and self.step:
            return self.step
        if not len(intervals):
            raise ValueError(f"every row has one time in {self._name}; {NO_CLOCK}")
        usual = np.quantile(intervals, 0.5, method="lower")
        # Rounded stamps, such as hours in fractions of a day, would drift from any one interval.
        step = float(f"{intervals[np.abs(intervals / usual - 1) < 0.05].mean():.9g}")
        if isinstance(unit, pd.Timedelta):
            near = _USUAL_SECONDS[np.abs(_USUAL_SECONDS / step - 1) < 0.05]  # loggers jitter
            step = float(near[0]) if len(near) else step
        if self.step is None:
            return step
        if not is_same_pace(times, step, self.step, self.calendar):
            days = "" if self.calendar in (None, DAYS, MONTHS) else f", on {self.calendar}"
            raise ValueError(
                f"the rows are {step * unit} apart, but the model's were {self.step * unit}{days}"
            )
        return self.step


def _elapsed(times: pd.Series) -> Floats:
    return ((times - times.min()) / _unit(times)).to_numpy(np.float64)


def _unit(times: pd.Series) -> Any:
    return 1 if is_numeric_dtype(times) else pd.Timedelta(seconds=1)


def _with_gaps(ticks: Ints) -> Ints:
    """Rising ticks, and after each the start of any gap before the next."""
    lengths = np.append(np.minimum(np.diff(ticks), _LONGEST_OUTAGE), 1)
    if lengths.sum() > MAX_STEPS:
        raise ValueError(f"the rows span more than the limit of {MAX_STEPS:,} steps")
    return np.repeat(ticks - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())

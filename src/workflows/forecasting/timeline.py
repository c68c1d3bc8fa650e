"""Laying a table's rows out in even steps of time."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...models.forecasting.forecaster import MAX_REACH
from ...numerics.arrays import Floats, Ints
from ..columns import Names, find_columns, match_columns
from .stamps import find_time_columns, read_times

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
    notes: list[str]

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

    @classmethod
    def of(cls, table: pd.DataFrame, time: Names | None) -> Self:
        if time in ("none", ["none"]):
            return cls([])
        columns = find_columns(table, time) if time else find_time_columns(table)
        if len(columns) > 2:
            raise ValueError("--time takes one column, or a date column and then a time column")
        return cls(columns)

    def lay_out(self, table: pd.DataFrame) -> tuple[Timeline, Self]:
        """The rows' timeline, and this clock with what they showed of the step and the dates."""
        if not self.columns:
            note = "with no timestamps, took the rows as evenly spaced and oldest first"
            steps = pd.RangeIndex(1, len(table) + 1, name="step")
            return Timeline(np.arange(len(table)), steps, [note]), self
        columns = table[match_columns(table, self.columns)]
        if not columns.notna().all(axis=1).any():
            raise ValueError(f"no row has a time in {', '.join(self.columns)}")
        times, day_first = read_times(columns, self.day_first)
        timed, start = times.notna().to_numpy(), times.min()
        elapsed = (times[timed] - start) / _unit(times)
        step = self._step(elapsed.to_numpy(np.float64), _unit(times))

        ticks = np.rint(elapsed.to_numpy(np.float64) / step).astype(np.int64)
        every = _with_gaps(np.unique(ticks))
        index = pd.Index(start + pd.Index(every * step) * _unit(times), name="time")
        slots = np.full(len(table), -1)
        slots[timed] = np.searchsorted(every, ticks)
        repeats = len(ticks) - len(np.unique(ticks))
        if repeats > len(ticks) / 3 and repeats - table.duplicated().sum() > len(ticks) / 3:
            raise ValueError(
                f"{repeats} of {len(ticks)} rows repeat a time in {', '.join(self.columns)}. Keep "
                "one series in the table, name a finer clock with --time, or pass --time none"
            )
        every_step = step * _unit(times)
        notes = [f"took the time from {', '.join(self.columns)}: {start} to {times.max()}"]
        notes[0] += f", every {str(every_step).removeprefix('0 days ')}"
        counts = {
            "sorted the rows, oldest first": (np.diff(ticks) < 0).sum(),
            "left out {} row(s) with no time": (~timed).sum(),
            "averaged {} row(s) into others of the same step": repeats,
            "took {} step(s) with no row as gaps": ticks.max() + 1 - len(ticks) + repeats,
        }
        notes += [text.format(count) for text, count in counts.items() if count]
        return Timeline(slots, index, notes), replace(self, step=step, day_first=day_first)

    def after(self, time: Any, steps: Ints) -> pd.Index:
        unit = _unit(pd.Series([time]))
        return time + pd.Index(steps * (self.step or 1)) * unit

    def _step(self, elapsed: Floats, unit: Any) -> float:
        intervals = np.diff(np.unique(elapsed))
        if len(intervals) < 3 and self.step:
            return self.step
        if not len(intervals):
            raise ValueError(f"every row has one time in {', '.join(self.columns)}; see --time")
        usual = np.quantile(intervals, 0.5, method="lower")
        # Rounded stamps, such as hours in fractions of a day, would drift from any one interval.
        step = float(f"{intervals[np.abs(intervals / usual - 1) < 0.05].mean():.9g}")
        if isinstance(unit, pd.Timedelta):
            if step > 1.05 * _USUAL_SECONDS[-1]:
                raise ValueError(
                    "steps of over a week are uneven; sort the rows and pass --time none"
                )
            near = _USUAL_SECONDS[np.abs(_USUAL_SECONDS / step - 1) < 0.05]  # loggers jitter
            step = float(near[0]) if len(near) else step
        if self.step and abs(step / self.step - 1) > 0.05:
            raise ValueError(
                f"the rows are {step * unit} apart, but the model's were {self.step * unit}"
            )
        return self.step or step


def _unit(times: pd.Series) -> Any:
    return 1 if is_numeric_dtype(times) else pd.Timedelta(seconds=1)


def _with_gaps(ticks: Ints) -> Ints:
    """Rising ticks, and after each the start of any gap before the next."""
    lengths = np.append(np.minimum(np.diff(ticks), _LONGEST_OUTAGE), 1)
    if lengths.sum() > MAX_STEPS:
        raise ValueError(f"the rows span more than the limit of {MAX_STEPS:,} steps")
    return np.repeat(ticks - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())

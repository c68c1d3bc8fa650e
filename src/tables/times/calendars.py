"""Steps of a day or more, which follow the calendar: working days, months and years."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas import offsets

from ...numerics.arrays import Ints
from .stamps import NO_CLOCK

DAY = 86_400.0
DAYS, MONTHS = "days", "months"

_MONTH = 365.2425 / 12 * DAY
_WEEK = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MOST_DAYS = 200_000


class Dates(NamedTuple):
    """Rows placed on a calendar's steps."""

    ticks: Ints
    """Each row's place in the `index`."""
    index: pd.DatetimeIndex
    offset: offsets.BaseOffset
    spacing: str
    """The offset, in words."""


def check_calendar(calendar: str | None, step: float | None) -> None:
    """Refuse an unknown calendar, or a step that does not suit it."""
    if calendar is None:
        return
    known = calendar in (DAYS, MONTHS) or set(calendar.split(" ")) < set(_WEEK)
    least = _MONTH if calendar == MONTHS else DAY
    if not known or step is None or not least <= step <= _MOST_DAYS * DAY:
        raise ValueError(f"{calendar!r} is no calendar for steps of {step} seconds")


def find_calendar(times: pd.Series, step: float) -> tuple[float, str]:
    """The step and the calendar of times that are usually `step` seconds apart."""
    days = pd.DatetimeIndex(_dates(times).unique()).sort_values()
    intervals = np.diff((days - days[0]).days)
    months = max(round(step / _MONTH), 1)
    if abs(step / (months * _MONTH) - 1) < 0.06 and (intervals % intervals.min()).any():
        ticks, index, *_ = on_calendar(pd.Series(days), months * _MONTH, MONTHS)
        if np.mean(abs((days - index[ticks]).days) <= 6 * months**0.5) >= 0.8:
            return months * _MONTH, MONTHS
    if step < 7 * DAY and intervals.sum() >= 21 and np.ptp(intervals):
        counts = np.bincount(days.day_of_week, minlength=7)
        worked = counts > counts.max() / 3  # an odd Saturday does not make a working day
        # Rows that are merely sparse may miss a day of the week by chance.
        weeks = len(np.unique(days.to_period("W")))
        is_regular = counts[worked].mean() > 0.75 * weeks and counts[~worked].sum() < len(days) / 8
        if 1 < worked.sum() < 7 and is_regular:
            return step, " ".join(np.array(_WEEK)[worked])
    whole = round(step / DAY) * DAY
    step = whole if step > 7 * DAY or abs(step / whole - 1) < 0.01 else step
    steps = (days - days[0]).days.to_numpy() * DAY / step
    if step > 7 * DAY and np.abs(steps - np.rint(steps)).max() > 0.3:
        raise ValueError(
            f"the rows are about {step / DAY:g} days apart, in neither even steps nor whole "
            f"months; {NO_CLOCK}"
        )
    return step, DAYS


def is_same_pace(times: pd.Series, step: float, learned: float, calendar: str | None) -> bool:
    """Whether times that are usually `step` apart suit a model's step and calendar."""
    if calendar in (None, DAYS, MONTHS) or times.dtype.kind != "M":
        return abs(step / learned - 1) <= (0.1 if calendar == MONTHS else 0.05)
    days = np.unique(_dates(times).to_numpy("datetime64[D]"))
    apart = np.busday_count(days[:-1], days[1:], calendar)
    worked = np.is_busday(days, calendar).mean()
    return bool(step >= DAY and worked >= 0.8 and np.median(apart) < 2)


def on_calendar(times: pd.Series, step: float, calendar: str) -> Dates:
    """Place each time on the nearest step of a monthly or working-day calendar."""
    if times.dtype.kind != "M":
        raise ValueError("the model goes by the calendar, so the rows need whole dates")
    days = pd.DatetimeIndex(_dates(times))
    first, last = days.min(), days.max()
    if (last - first).days > _MOST_DAYS:
        raise ValueError(f"the rows span more than the limit of {_MOST_DAYS:,} days")
    if calendar == MONTHS:
        months = round(step / _MONTH)
        start, offset = _monthly(days, months)
        through, spacing = offset, f"{months} month(s)"
        last += pd.Timedelta(seconds=step)
    else:
        offset, spacing, start = offsets.CustomBusinessDay(weekmask=calendar), calendar, first
        every = pd.date_range(first, last)
        days_off = every[~np.is_busday(every.to_numpy("datetime64[D]"), calendar)].difference(days)
        # A day off that has a row is a step too.
        through = offsets.CustomBusinessDay(weekmask=" ".join(_WEEK), holidays=list(days_off))
    hour = _usual_time(times)
    index = pd.date_range(start + hour, last + hour, freq=through)
    ticks = index.get_indexer(days + hour, method="nearest")
    return Dates(ticks, index[: ticks.max() + 1], offset, spacing)


def _monthly(days: pd.DatetimeIndex, months: int) -> tuple[pd.Timestamp, offsets.BaseOffset]:
    """The first step, and the offset that keeps to the rows' usual day of the month."""
    first = days.min()
    for kind in offsets.MonthBegin, offsets.MonthEnd, offsets.BMonthBegin, offsets.BMonthEnd:
        if all(map(kind().is_on_offset, days)):
            return first, kind(months)
    usual = int(pd.Series(np.where(days.is_month_end, 31, days.day)).mode().iloc[0])
    near = (first + pd.DateOffset(months=n, day=usual) for n in (-1, 0, 1))
    return min(near, key=lambda day: abs(day - first)), pd.DateOffset(months=months, day=usual)


def _usual_time(times: pd.Series) -> pd.Timedelta:
    rounded = times.dt.round("min")
    return (rounded - rounded.dt.normalize()).mode().iloc[0]


def _dates(times: pd.Series) -> pd.Series:
    """A row that was logged a little before midnight belongs to the day that the others start."""
    return (times - _usual_time(times)).dt.round("D")

"""From raw series to the scaled channels that a forecaster reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...numerics.jit import Floats, Ints
from ..shared.scaling import Scaler
from .gaps import fill_gaps
from .windows import unbroken

_DAY = 86_400.0
_CYCLES = {_DAY: 3, 7 * _DAY: 2}  # and how many harmonics of each
_MIN_CYCLES = 8
_INPUT_LIMIT = 5.0  # deviations: a stuck or misread sensor must not dominate a forecast
_MIN_SHARE_OF_WINDOWS = 0.75


class TimeSeries(NamedTuple):
    """Evenly spaced rows, oldest first, with NaN for gaps."""

    X: Floats
    y: Floats
    seconds: Floats
    """Each row's time since 1970, in UTC if it has a zone; or NaN if there is none."""

    def between(self, start: int, end: int) -> "TimeSeries":
        return TimeSeries(*(part[start:end] for part in self))


@dataclass(frozen=True, eq=False)
class Channels:
    """Some of the inputs, then the clock's sines and cosines, then the target's past."""

    columns: Ints
    periods: Floats
    sees_past: bool
    gap_width: int
    max_gap: int
    scaler: Scaler
    """Of every input, then of the target."""

    def of(self, history: TimeSeries) -> Floats:
        """[row, channel], with NaN where a gap is too long to fill."""
        if len(self.periods) and np.isnan(history.seconds).any():
            raise ValueError("this model reads the clock, so index the rows by their times")
        chosen = np.append(self.columns, -1)
        scaler = Scaler(*(part[chosen] for part in vars(self.scaler).values()))
        raw = np.column_stack([history.X[:, self.columns], history.y])
        Z = scaler.transform(fill_gaps(raw, self.gap_width, self.max_gap))
        angles = 2 * np.pi * (history.seconds[:, None] % self.periods) / self.periods
        channels = [Z[:, :-1].clip(-_INPUT_LIMIT, _INPUT_LIMIT), np.sin(angles), np.cos(angles)]
        if self.sees_past:
            channels.append(Z[:, -1])
        return np.column_stack(channels)

    def scale(self, y: Floats) -> Floats:
        return (y - self.scaler.offset[-1]) / self.scaler.scale[-1]

    def unscale(self, z: Floats) -> Floats:
        return z * self.scaler.scale[-1] + self.scaler.offset[-1]

    def to_arrays(self) -> dict[str, np.ndarray]:
        parts = vars(self) | vars(self.scaler)
        return {name: np.asarray(part) for name, part in parts.items() if name != "scaler"}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        scaler = Scaler.from_arrays(arrays)
        sizes = int(arrays["gap_width"]), int(arrays["max_gap"])
        return cls(arrays["columns"], arrays["periods"], bool(arrays["sees_past"]), *sizes, scaler)


def learn_scaler(history: TimeSeries) -> Scaler:
    """Inputs are warped towards normal. The target is not, as its errors count in its units."""
    scalers = [Scaler.robust(_measured(column)) for column in history.X.T]
    scalers.append(Scaler.standard(_measured(history.y)))
    return Scaler(*np.hstack([list(vars(one).values()) for one in scalers]))


def _measured(column: Floats) -> Floats:
    known = column[~np.isnan(column), None]
    return known if len(known) else np.zeros((1, 1))


def clock_periods(seconds: Floats) -> Floats:
    """The daily and weekly harmonics that these rows are close and many enough to show."""
    step, span = np.median(np.diff(seconds)), seconds[-1] - seconds[0]
    cycles = [(cycle, count) for cycle, count in _CYCLES.items() if span >= _MIN_CYCLES * cycle]
    periods = np.array([cycle / k for cycle, count in cycles for k in range(1, count + 1)])
    return periods[periods > 2 * step]


def usable_columns(history: TimeSeries, window: int, max_gap: int) -> Ints:
    """The inputs that vary, less those whose long gaps would cost too many windows."""
    known, wanted = ~np.isnan(fill_gaps(history.X, 1, max_gap)), ~np.isnan(history.y)
    enough = _MIN_SHARE_OF_WINDOWS * wanted[window - 1 :].sum()
    kept, together = [], np.ones(len(known), bool)
    for j in np.argsort(-known[wanted].sum(axis=0), kind="stable"):
        joined = together & known[:, j]
        if np.ptp(_measured(history.X[:, j])) and unbroken(joined, window)[wanted].sum() >= enough:
            kept.append(j)
            together = joined
    return np.sort(np.array(kept, np.int64))

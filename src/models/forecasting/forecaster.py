"""What every forecaster shares, and the linear one that the others must beat."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, validate_data

from ...checks import check_count, check_number
from ...numerics.jit import Floats, Ints
from ..base import Storable
from ..shared.names import target_names
from ..shared.scaling import Scaler
from ..shared.stored import ANY_SIZE, StoredArrays
from .channels import Channels, TimeSeries, clock_periods, learn_scaler, usable_columns
from .gaps import WIDTHS, fill_correlation
from .ridge import apply_ridge, fit_ridge
from .windows import ahead, blocks, unbroken

MAX_REACH = 500  # rows, for each of the window, the horizon and the longest gap filled
_BLOCK = 2**15  # rows whose channels a forecast holds at once
_LATE_SHARE = 0.15
_MIN_WINDOWS = 30


class TrainingSet(NamedTuple):
    """What a forecaster is trained on."""

    levels: Floats
    """[row, channel]"""
    changes: Floats
    """[origin, step]: the scaled target less its last value, or NaN if it was not measured."""
    early: Ints
    late: Ints
    """The newest origins, which validate what was learned from the `early` ones."""


@dataclass(kw_only=True, eq=False, repr=False)
class RidgeForecaster(Storable):
    """Ridge regression on the lags of every input, of the clock and of the target.

    Rows are evenly spaced and oldest first, with NaN for gaps. With a `DatetimeIndex`, the time of
    day and of the week are inputs too.

    Parameters
    ----------
    window
        How many rows a forecast reads, ending with its origin.
    horizon
        Forecast 1 to this many steps ahead; 0 is the origin's own row. By default 1, or 0 for a
        soft sensor.
    soft_sensor
        Never read the target's past.
    gap_width
        How many measured values, 1 to 5, are averaged to fill a gap. By default the number whose
        fills correlate best with the training values.
    max_gap
        A gap is filled for this many rows. Past that it breaks the windows that hold it.

    Attributes
    ----------
    steps_
        How far ahead each column of a prediction is.
    usable_
        The inputs that vary, and whose long gaps leave enough windows.
    channels_
        Its `columns` are the inputs in use, and its `gap_width` is the one chosen.

    Examples
    --------
    >>> import numpy as np
    >>> from qevo.models import RidgeForecaster
    >>> y = np.sin(np.arange(202) / 4)
    >>> model = RidgeForecaster(window=8, horizon=2).fit(None, y[:200])
    >>> next_two = model.predict(None, y[:200])[-1]
    >>> np.allclose(next_two, y[200:], atol=0.2)
    True
    """

    window: int = 24
    horizon: int | None = None
    soft_sensor: bool = False
    gap_width: int | None = None
    max_gap: int = 5

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from a history. `X` may be None, to forecast from the target's past alone."""
        self._learn(self._begin(X, y))
        return self

    def predict(self, X: Any, y: Any = None) -> Floats:
        """Forecast from each row and the rows before it, as [row, step].

        The last row's are the next values. A row whose window is incomplete gets NaN.
        """
        check_is_fitted(self)
        if y is None and self.channels_.sees_past:
            raise ValueError("this model reads the target's past, so call predict(X, y)")
        return self._forecast(self._history(X, y, reset=False))

    def score(self, X: Any, y: Any) -> float:
        """R² at the horizon, over the targets that were measured."""
        from sklearn.metrics import r2_score  # slow to import, and every model file loads this

        found, truth = self.predict(X, y)[:, -1], ahead(np.ravel(y), self.steps_)[:, -1]
        both = ~np.isnan(found + truth)
        return float(r2_score(truth[both], found[both]))

    def _begin(self, X: Any, y: Any) -> TimeSeries:
        self._check_settings()
        self.target_names_ = target_names(y)
        return self._history(X, y, reset=True)

    def _check_settings(self) -> None:
        default = 0 if self.soft_sensor else 1
        horizon = default if self.horizon is None else self.horizon
        sizes = ("window", self.window, 1), ("horizon", horizon, 0), ("max_gap", self.max_gap, 0)
        for name, size, least in sizes:
            check_number(name, check_count(name, size, least), least, MAX_REACH)
        if not (horizon or self.soft_sensor):
            raise ValueError("a horizon of 0 is the row's own target, which needs a soft sensor")
        if self.gap_width is not None and self.gap_width not in WIDTHS:
            raise ValueError(f"gap_width must be from 1 to 5, not {self.gap_width!r}")
        self.window_, self.steps_ = int(self.window), _steps_to(int(horizon))

    def _history(self, X: Any, y: Any, reset: bool) -> TimeSeries:
        index = getattr(y if X is None else X, "index", None)
        X = np.empty((len(y), 0)) if X is None else X
        inputs = np.asarray(X, np.float64)
        target = np.full(len(inputs), np.nan) if y is None else np.ravel(y).astype(np.float64)
        if inputs.ndim != 2 or len(inputs) != len(target):
            raise ValueError(
                f"X of shape {inputs.shape} is not a row for each of y's {len(target)}"
            )
        if np.isinf(inputs).any() or np.isinf(target).any():
            raise ValueError("a value is infinite; a gap is NaN")
        validate_data(self, X, reset=reset, skip_check_array=True)
        seconds = np.full(len(target), np.nan)
        if isinstance(index, pd.DatetimeIndex):
            _check_spacing(index, np.isnan(inputs).all(axis=1) & np.isnan(target))
            seconds = (index.values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return TimeSeries(inputs, target, seconds)

    def _learn(self, history: TimeSeries) -> None:
        self._learn_channels(history)
        self.weights_ = fit_ridge(self.window_, *self._training_set(history))[1]

    def _series_to_read(self, history: TimeSeries) -> tuple[Ints, Floats]:
        """The usable inputs, and their values beside any past of the target."""
        self._check_enough((~np.isnan(history.y[self.window_ :])).sum())
        columns = usable_columns(history, self.window_, self.max_gap)
        if self.soft_sensor and not len(columns):
            raise ValueError("a soft sensor needs an input that varies and has few long gaps")
        if self.soft_sensor:
            return columns, history.X[:, columns]
        return columns, np.column_stack([history.X[:, columns], history.y])

    def _learn_channels(self, history: TimeSeries) -> None:
        self.usable_, read = self._series_to_read(history)
        width = self.gap_width or max(WIDTHS, key=lambda w: fill_correlation(read, w, self.max_gap))
        periods, sizes = clock_periods(history.seconds), (int(width), int(self.max_gap))
        scaler = learn_scaler(history)
        self.channels_ = Channels(self.usable_, periods, not self.soft_sensor, *sizes, scaler)
        self.never_negative_ = bool(np.nanmin(history.y) >= 0)

    def _training_set(self, history: TimeSeries) -> TrainingSet:
        levels = self.channels_.of(history)
        changes = ahead(self.channels_.scale(history.y), self.steps_) - self._last(levels)
        origins = np.intersect1d(self._origins(levels), np.flatnonzero(~np.isnan(changes).all(1)))
        reaching = origins[~np.isnan(changes[origins, -1])]
        self._check_enough(len(reaching))
        first_late = reaching[int(len(reaching) * (1 - _LATE_SHARE))]
        first_late_target = first_late + self.steps_[0]
        early = origins[origins + self.steps_[-1] < first_late_target]
        self._check_enough(len(early))
        return TrainingSet(levels, changes, early, origins[origins >= first_late])

    def _check_enough(self, count: int) -> None:
        if count < _MIN_WINDOWS:
            raise ValueError(
                f"the training rows hold only {count} unbroken window(s) of {self.window_} with a "
                f"target {self.steps_[-1]} ahead, and {_MIN_WINDOWS} is the least; give more "
                "rows, a shorter window or horizon, or a longer max_gap"
            )

    def _origins(self, levels: Floats) -> Ints:
        return np.flatnonzero(unbroken(~np.isnan(levels.sum(axis=1)), self.window_))

    def _last(self, levels: Floats) -> Floats:
        return levels[:, -1:] if self.channels_.sees_past else np.zeros((len(levels), 1))

    @property
    def reach_(self) -> int:
        """No forecast depends on more rows than this."""
        # A window's first row may be filled from values that each lie a longest gap further back.
        return self.window_ + (self.channels_.gap_width + 1) * (self.channels_.max_gap + 1)

    def _forecast(self, history: TimeSeries) -> Floats:
        channels, found = self.channels_, np.empty((len(history.y), len(self.steps_)))
        for start in range(0, len(found), _BLOCK):
            lead = min(self.reach_, start)
            levels = channels.of(history.between(start - lead, start + _BLOCK))
            scaled = self._last(levels) + self._changes(levels)
            found[start : start + _BLOCK] = channels.unscale(scaled[lead:])
        return np.maximum(found, 0, out=found) if self.never_negative_ else found

    def _changes(self, levels: Floats) -> Floats:
        return self._linear(self.weights_, levels)

    def _linear(self, weights: Floats, levels: Floats) -> Floats:
        changes = np.full((len(levels), len(self.steps_)), np.nan)
        for origins, block in blocks(levels, self.window_, self._origins(levels)):
            changes[origins] = apply_ridge(weights, block)
        return changes

    def to_arrays(self) -> dict[str, np.ndarray]:
        names = "window", "steps", "weights", "never_negative"
        own = {name: np.asarray(getattr(self, f"{name}_")) for name in names}
        return own | self.channels_.to_arrays()

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        cls._check_linear_arrays(stored, n_inputs, n_outputs, n_added=0)

    @staticmethod
    def _check_linear_arrays(
        stored: StoredArrays, n_inputs: int, n_outputs: int, n_added: int
    ) -> tuple[int, int]:
        """Returns how many channels a row has, with the `n_added`, and how many are measured."""
        window = int(stored.integers("window", low=1, high=MAX_REACH))
        steps = stored.integers("steps", range(1, MAX_REACH + 1), high=MAX_REACH)
        if not np.array_equal(steps, _steps_to(steps[-1])):
            raise ValueError("the steps do not count up to the horizon")
        stored.integers("gap_width", low=WIDTHS[0], high=WIDTHS[-1])
        stored.integers("max_gap", high=MAX_REACH)
        stored.array("never_negative", dtype=bool)
        Scaler.check_arrays(stored, n_inputs + 1)
        columns = stored.integers("columns", ANY_SIZE, high=n_inputs - 1)
        n_measured = len(columns) + int(stored.array("sees_past", dtype=bool))
        n_channels = n_added + n_measured + 2 * len(stored.array("periods", ANY_SIZE, low=1))
        stored.array("weights", window * n_channels + 1, len(steps))
        if not n_measured or n_outputs != 1:
            raise ValueError("a forecaster reads at least one series, and has one target")
        return n_channels, n_measured

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.channels_, self.weights_ = Channels.from_arrays(arrays), arrays["weights"]
        self.window_, self.steps_ = int(arrays["window"]), arrays["steps"]
        self.never_negative_ = bool(arrays["never_negative"])


def _steps_to(horizon: int) -> Ints:
    return np.arange(min(horizon, 1), horizon + 1)


def _check_spacing(times: pd.DatetimeIndex, empty: np.ndarray) -> None:
    """Time may jump as a calendar does, or after an empty row, which stands for an outage."""
    steps = np.diff(times.asi8)
    is_even = times.freq is not None or len(np.unique(steps[~empty[:-1]])) <= 1
    if (steps <= 0).any() or not is_even:
        raise ValueError(
            "the rows' times must rise in even steps: sort them and call asfreq(), "
            "or leave that to qevo.workflows.forecast_table"
        )

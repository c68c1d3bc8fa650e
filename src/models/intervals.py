"""Prediction intervals for any regressor, from its errors on rows that it was not fitted to."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from ..numerics.arrays import Flags, Floats, Ints
from .shared.conformal import ErrorModel
from .shared.examples import Examples
from .shared.folds import forward_folds
from .shared.replicates import replicates
from .shared.seeding import one_thread
from .shared.weights import timed_rows

_FOLDS = 5
_ENOUGH_TESTED = 1000  # rows, after which a shuffled table needs no further fold
_MOST_ERRORS = 5000
_REACH = 1 / 6  # of the covered range past either end, which is a quarter of the training range


@dataclass(frozen=True, eq=False)
class Calibration:
    """Measures a regressor's held-out errors, on a copy of the rows that it was fitted to."""

    examples: Examples
    table: pd.DataFrame | None = None
    """The columns that X was made from, which tell replicates better if there are any."""

    @classmethod
    def of(
        cls, X: Floats, Y: Floats, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        _, kept, weights, times = timed_rows(X, np.arange(len(X)), sample_weight, times)
        if groups is not None:
            if np.shape(groups) != (len(X),):
                raise ValueError(f"groups must hold {len(X)} labels, not shape {np.shape(groups)}")
            groups = pd.factorize(np.asarray(groups)[kept], use_na_sentinel=False)[0]
        return cls(Examples(X[kept], Y[kept], weights.copy(), times, groups))

    @cached_property
    def units(self) -> Ints:
        """Rows of one number are held out together: replicates, and the rows of a group."""
        X, _, _, times, groups = self.examples
        table = pd.DataFrame(X) if self.table is None else self.table
        codes = replicates(table.rename(columns=str), None if times is None else pd.Series(times))
        if groups is None:
            return codes
        return pd.factorize(groups[np.unique(codes, return_index=True)[1][codes]])[0]

    @property
    def are_independent(self) -> bool:
        return self.examples.times is None and self.units.max() + 1 == len(self.examples.X)

    @cached_property
    def _places(self) -> Ints:
        """Each row's unit's place: in order of time if there is one, and otherwise at random."""
        if self.examples.times is None:
            return np.random.default_rng(0).permutation(self.units.max() + 1)[self.units]
        return pd.Series(self.examples.times).groupby(self.units).transform("max").to_numpy()

    def folds(self) -> Iterator[tuple[Flags, Flags]]:
        """Rows to fit and rows to test. With times, the tested rows are the later ones."""
        if self.examples.times is not None and (forward := forward_folds(self._places, _FOLDS)):
            yield from forward
            return
        numbers = self._places % _FOLDS if self.examples.times is None else self.units % _FOLDS
        for fold in np.unique(numbers) if np.ptp(numbers) else []:
            if np.count_nonzero(numbers < fold) < _ENOUGH_TESTED:
                yield numbers != fold, numbers == fold

    def cross_predict(self, refit: Callable[[Flags, Flags], Floats]) -> tuple[Ints, Floats]:
        """The tested rows' positions, and what `refit(fitted, tested)` predicts for them."""
        rows, predicted = [np.empty(0, int)], [self.examples.Y[:0]]
        for fitted, tested in self.folds():
            # The fit to every row has given the warnings. A fold may have too few rows for it.
            with warnings.catch_warnings(action="ignore"), suppress(ValueError):
                predicted.append(refit(fitted, tested))
                rows.append(np.flatnonzero(tested))
        return np.concatenate(rows), np.concatenate(predicted)

    def error_models(self, rows: Ints, predicted: Floats) -> list[ErrorModel]:
        """One for each target, from held-out predictions of the rows at these positions."""
        if not len(rows):
            return []
        some = np.random.default_rng(0).permutation(len(rows))[:_MOST_ERRORS]
        rows, predicted = rows[some], predicted[some]
        places = np.unique(self._places[rows], return_inverse=True)[1]
        blocks, n_rows = places * _FOLDS // (places.max() + 1), len(np.unique(rows))
        tested = self.examples.take(rows)
        with one_thread():
            return [
                ErrorModel.fit(tested.X, own, y, tested.weights, blocks, n_rows)
                for own, y in zip(predicted.T, tested.Y.T, strict=True)
            ]


class IntervalMixin:
    """Most fits are never asked for an interval, so the errors are measured at first need.

    Until then the model keeps its training rows in `_uncalibrated`. They never reach a pickle.
    """

    _uncalibrated: Any = None
    _error_models: list[ErrorModel] | None = None

    def error_models(self) -> list[ErrorModel]:
        """The model of each target's errors; an empty list if there are no held-out errors."""
        if self._uncalibrated is not None:
            self.set_error_models(self._measure_errors(self._uncalibrated))
        return self._error_models or []

    def set_error_models(self, models: list[ErrorModel]) -> None:
        """Use these for the intervals, one for each target, and forget the training rows."""
        self._error_models, self._uncalibrated = models, None

    def _measure_errors(self, uncalibrated: Any) -> list[ErrorModel]:
        raise NotImplementedError

    def _bounds(
        self, X: Floats, outputs: Floats, level: float, covered: Floats
    ) -> tuple[Floats, Floats]:
        """Low and high, each as [row, target]. `covered` is each input's range, as [end, input].

        Held-out errors say nothing of a row far beyond that range, so its interval has no ends.
        """
        if not (models := self.error_models()):
            raise ValueError(
                "this model has no held-out errors to make intervals from: it was saved by "
                "qevo 0.1.0, or had too few rows or groups to hold any out. Fit it again, or "
                "call calibrate with rows that it was not fitted to"
            )
        each = [one.bounds(X, own, level) for one, own in zip(models, outputs.T, strict=True)]
        low, high = np.stack(each, axis=2)
        start, end = covered
        reach = _REACH * (end - start)
        far = ((start - reach > X) | (end + reach < X)).any(axis=1)
        low[far], high[far] = -np.inf, np.inf
        return low, high

    def __getstate__(self) -> Any:
        self.error_models()
        return super().__getstate__()


def errors_on(X: Floats, outputs: Floats, y: Any) -> list[ErrorModel]:
    """From new rows, the model's outputs for them, and their true targets."""
    Y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    if (Y := Y.reshape(len(Y), -1)).shape != outputs.shape:
        raise ValueError(f"y must hold {len(X)} row(s) of {outputs.shape[1]} target(s)")
    return Calibration.of(X, Y).error_models(np.arange(len(X)), outputs)

"""Locally weighted conformal intervals (Lei and others, JASA 113, 2018), for one target.

Each held-out error is divided by the size that a small regression expects of it. A quantile of
those scores, times the size expected of a new row, is the half-width of that row's interval.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ...checks import check_number
from ...numerics.arrays import Flags, Floats, Ints
from .ridge import RidgePath
from .scaling import Scaler
from .stored import AT_LEAST_ONE, StoredArrays

_MOST_SCORES = 999
_ALPHA = np.array([30.0])  # fixed, since small tables choose a penalty by luck
_FLOOR = 0.3  # of the expected size, added to each error so that a lucky one has no great log
_ROUNDS = 2
_MOST_DEVIATIONS = 3.0
_MOST_LOG_SIZE = 50.0


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """How large a target's errors are, and where. It holds no row."""

    scaler: Scaler
    """Of the prediction, and then the inputs."""
    slopes: Floats
    """Of the log of an error's size, on `_features`."""
    limits: Floats
    """The least and greatest log size among the held-out rows."""
    scores: Floats
    """Of m scores, the k-th is not exceeded with probability k / (m + 1)."""
    never_negative: np.ndarray

    @classmethod
    def fit(
        cls, X: Floats, predicted: Floats, y: Floats, weights: Floats, blocks: Ints, n_rows: int
    ) -> Self:
        """From held-out predictions of `n_rows` distinct rows, which may each have several.

        A row's own error, and those of its block, have no share in the size expected of it.
        """
        columns, errors = np.column_stack([predicted, X]), np.abs(y - predicted)
        scaler, weights = Scaler.robust(columns), weights * n_rows / weights.sum()
        features = _features(scaler.transform(columns))
        slopes, log_sizes = _fit_sizes(features, errors, weights, blocks)
        fitted = features @ slopes
        limits = np.array([fitted.min(), fitted.max()]).clip(-_MOST_LOG_SIZE, _MOST_LOG_SIZE)
        count = min(n_rows, _MOST_SCORES)
        # With one prediction a row, these are the order statistics themselves.
        levels = (np.arange(1, count + 1) * (n_rows + 1) / (count + 1) - 0.5) / n_rows
        scores = errors / np.exp(log_sizes.clip(*limits))
        quantiles = np.quantile(scores, levels, weights=weights, method="inverted_cdf")
        return cls(scaler, slopes, limits, quantiles, np.array(y.min() >= 0))

    @property
    def highest_level(self) -> float:
        return len(self.scores) / (len(self.scores) + 1)

    def bounds(self, X: Floats, predicted: Floats, level: float) -> tuple[Floats, Floats]:
        features = _features(self.scaler.transform(np.column_stack([predicted, X])))
        margins = self._score_at(level) * np.exp((features @ self.slopes).clip(*self.limits))
        floor = np.minimum(predicted, 0.0) if self.never_negative else -np.inf
        return np.maximum(predicted - margins, floor), predicted + margins

    def margin_range(self, level: float) -> Floats:
        """The least and the greatest half-width that any row can have."""
        return self._score_at(level) * np.exp(self.limits)

    def _score_at(self, level: float) -> float:
        if check_level(level) > self.highest_level:
            raise ValueError(
                f"this model's held-out errors are too few for a level of {level:g}; "
                f"the highest is {int(1000 * self.highest_level) / 1000:g}"
            )
        places = np.arange(len(self.scores) + 1)
        return float(np.interp(level * len(places), places, np.append(0.0, self.scores)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return vars(self.scaler) | {name: getattr(self, name) for name in _STORED}

    @classmethod
    def from_stored(cls, stored: StoredArrays, n_inputs: int) -> Self:
        Scaler.check_arrays(stored, 1 + n_inputs)
        scaler = Scaler(*(stored.array(field.name, 1 + n_inputs) for field in fields(Scaler)))
        stored.array("limits", 2, low=-_MOST_LOG_SIZE, high=_MOST_LOG_SIZE)
        return cls(
            scaler,
            stored.array("slopes", 3 + n_inputs),
            stored.ascending("limits", 2),
            stored.ascending("scores", len(stored.array("scores", AT_LEAST_ONE, low=0))),
            stored.array("never_negative", dtype=bool),
        )


_STORED = ("slopes", "limits", "scores", "never_negative")


def check_level(level: float) -> float:
    if not 0 < check_number("level", level) < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.9, not {level:g}")
    return level


def _features(Z: Floats) -> Floats:
    """The prediction, how far it and the inputs lie from their middles, and each input."""
    Z = Z.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    prediction, inputs = Z[:, 0], Z[:, 1:]
    distance = np.sqrt((inputs**2).mean(axis=1))
    shared = inputs / np.sqrt(inputs.shape[1])  # so that together they count as one feature
    return np.column_stack([prediction, np.abs(prediction), 2 * distance, shared])


def _fit_sizes(
    features: Floats, errors: Floats, weights: Floats, blocks: Ints
) -> tuple[Floats, Floats]:
    """The slopes, and each row's log size by slopes that were fitted without its block."""
    if not errors.any() or np.ptp(blocks) == 0:
        return np.zeros(features.shape[1]), np.zeros(len(errors))
    centre = np.average(features, 0, weights)
    relative, deviations = errors / np.average(errors, 0, weights), np.zeros(len(errors))

    def slopes_on(rows: Flags | slice, logs: Floats) -> Floats:
        path = RidgePath.fit(features[rows], logs[rows, None], weights[rows], _ALPHA)
        return path.slopes[0, :, 0]

    for _ in range(_ROUNDS):
        logs = np.log(relative + _FLOOR * np.exp(deviations))
        for block in np.unique(blocks):
            own = blocks == block
            deviations[own] = (features[own] - centre) @ slopes_on(~own, logs)
    slopes = slopes_on(slice(None), logs)
    return slopes, deviations + centre @ slopes

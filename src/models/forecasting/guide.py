"""The random forest's two parts in RF-LSTM: choosing inputs, and a forecast as a channel."""

import warnings

import numpy as np

from ...numerics.jit import Flags, Floats
from ..coverage import OutsideCoverageWarning
from ..forest.estimator import ForestRegressor
from .forecaster import TrainingSet
from .ridge import apply_ridge, fit_ridge
from .windows import blocks

_FOLDS = 4
_MAX_ROWS = 10_000
_THRESHOLDS = (0.2, 0.1, 0.05, 0.0)  # the first is the paper's
_ERROR_RATIO = 0.95  # more inputs, which may drift or have gaps, must cut the error to this


def importances(inputs: Floats, target: Floats, seed: int) -> Floats:
    """Relative to the largest."""
    found = _fit_forest(inputs, target, seed).feature_importances_
    return found / found.max() if found.any() else np.ones_like(found)


def useful_inputs(importances: Floats, data: TrainingSet, window: int, seed: int) -> Flags:
    """Those above a threshold, which is lowered where that clearly helps on the newest windows.

    One strong input makes all others seem unimportant, and so does acting after a delay.
    """
    choices = np.unique([importances >= threshold for threshold in _THRESHOLDS], axis=0)
    if len(choices) == 1:
        return choices[0]
    best, least = choices[0], np.inf
    for kept in choices:  # the fewest inputs first
        levels = np.delete(data.levels, np.flatnonzero(~kept), axis=1)
        error = _late_error(data._replace(levels=levels), window, seed)
        if error < _ERROR_RATIO * least:
            best, least = kept, error
    return best


def _late_error(data: TrainingSet, window: int, seed: int) -> float:
    """The squared error over all steps, by ridge or, if it is better at the horizon, a forest."""
    levels, changes, early, late = data
    weights = fit_ridge(window, *data)[0]
    linear = np.vstack([apply_ridge(weights, block) for _, block in blocks(levels, window, late)])
    trees = forecast(_fit_forest(levels[early], changes[early, -1], seed), levels[late])
    errors = np.nansum((linear - changes[late]) ** 2, axis=0)
    return float(errors[:-1].sum() + min(errors[-1], np.nansum((trees - changes[late, -1]) ** 2)))


def out_of_fold(levels: Floats, target: Floats, seed: int) -> tuple[ForestRegressor, Floats]:
    """A forest on every row; and each stretch of time as forecast by a forest that never saw it."""
    ends = [fold[0] for fold in np.array_split(np.flatnonzero(~np.isnan(target)), _FOLDS)[1:]]
    forecasts = []
    for stretch in np.split(np.arange(len(target)), ends):
        masked = target.copy()
        masked[stretch] = np.nan
        forecasts.append(forecast(_fit_forest(levels, masked, seed), levels[stretch]))
    return _fit_forest(levels, target, seed), np.concatenate(forecasts)


def forecast(forest: ForestRegressor, levels: Floats) -> Floats:
    with warnings.catch_warnings(action="ignore", category=OutsideCoverageWarning):
        return forest.predict(np.nan_to_num(levels))


def _fit_forest(rows: Floats, target: Floats, seed: int) -> ForestRegressor:
    known = np.flatnonzero(~np.isnan(target))
    known = np.random.default_rng(seed).permutation(known)[:_MAX_ROWS]
    forest = ForestRegressor(
        n_estimators=30, max_features=1 / 3, min_samples_leaf=5, random_state=seed
    )
    return forest.fit(np.nan_to_num(rows[known]), target[known])

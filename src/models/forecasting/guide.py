"""The random forest's two parts in RF-LSTM: choosing inputs, and a forecast as a channel."""

import warnings

import numpy as np

from ...numerics.jit import Floats
from ..coverage import OutsideCoverageWarning
from ..forest.estimator import ForestRegressor

_FOLDS = 4
_MAX_ROWS = 10_000


def importances(inputs: Floats, target: Floats, seed: int) -> Floats:
    """Relative to the largest."""
    found = _fit_forest(inputs, target, seed).feature_importances_
    return found / found.max() if found.any() else np.ones_like(found)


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

"""Judging a forecaster's settings on time-ordered splits of its training rows."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ...numerics.jit import Floats, Ints
from .channels import TimeSeries
from .gaps import WIDTHS, fill_correlation
from .windows import ahead

_SPLITS = (0.6, 0.8, 1.0)  # fit to the rows before one, and forecast those up to the next


def last_value(y: Floats, steps: Ints) -> Floats:
    """[origin, step]: the target as last measured. For step 0, that is before the origin."""
    last = pd.Series(y).ffill().shift(int(steps[0] == 0)).to_numpy()
    return np.broadcast_to(last[:, None], (len(y), len(steps)))


def validation_error(forecaster: Any, history: TimeSeries) -> float:
    """RMSE over every step."""
    return _validation_scores(forecaster, history)["validation RMSE"]


def _validation_scores(forecaster: Any, history: TimeSeries) -> dict[str, float]:
    """Over every step. The last value stands in for a missing forecast, so that all settings are
    judged on the same targets."""
    measured = np.flatnonzero(~np.isnan(history.y))
    pairs, ends = [], [measured[int(share * len(measured)) - 1] + 1 for share in _SPLITS]
    for start, end in pairwise(ends):
        past, seen = history.between(0, start), history.between(0, end)
        model = clone(forecaster)
        model._begin(past.X, past.y)
        model._learn(past)
        found = model._forecast(seen)
        found = np.where(np.isnan(found), last_value(seen.y, model.steps_), found)
        pairs.append(np.stack([found, ahead(seen.y, model.steps_)])[:, start:])
    both = np.concatenate(pairs, axis=1).reshape(2, -1)
    found, truth = both[:, ~np.isnan(both).any(axis=0)]
    squared = np.mean((found - truth) ** 2)
    return {
        "validation RMSE": float(squared**0.5),
        "validation MAE": float(np.abs(found - truth).mean()),
        "validation R²": float(1 - squared / truth.var()) if truth.var() else np.nan,
    }


def compare_widths(forecaster: Any, X: Any, y: Any) -> pd.DataFrame:
    """Compare the ways of filling gaps.

    For each gap width: how its fills correlate with measured values, and the forecaster's
    RMSE, MAE and R² on time-ordered splits. Give it training rows only.
    """
    model = clone(forecaster)
    history = model._begin(X, y)
    read = model._series_to_read(history)[1]
    rows, scores = {}, dict[str, float]()
    for width in WIDTHS:
        if not scores or np.isnan(history.X).any() or np.isnan(read).any():  # or all are the same
            scores = _validation_scores(model.set_params(gap_width=width), history)
        rows[width] = {"correlation": fill_correlation(read, width, model.max_gap)} | scores
    return pd.DataFrame.from_dict(rows, "index").rename_axis("width")

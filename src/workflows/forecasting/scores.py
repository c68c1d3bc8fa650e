"""Scores of forecasts, every model's on the same measured targets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...models.forecasting.validation import last_value
from ...numerics.jit import Floats, Ints
from ..scoring.scores import Scores, score

LAST_VALUE = "repeat the last value"
MEAN = "training mean"
RIDGE = "ridge on lags"


def trivial_forecasts(fitted: Any, y: Floats) -> dict[str, Floats]:
    """As [origin, step]. The last is the baseline, which knows no more than `fitted` does."""
    found = {LAST_VALUE: last_value(y, fitted.steps_)}
    if not fitted.channels_.sees_past:
        found[MEAN] = fitted.channels_.unscale(np.zeros(found[LAST_VALUE].shape))
    return found


def score_forecasts(
    forecasts: Mapping[str, Floats], truth: Floats, steps: Ints, target: str, where: str
) -> Scores:
    """Under `models` the scores at the horizon, and under `steps` each step's RMSE.

    The arrays are [origin, step]. It is empty if nothing can be scored.
    """
    common = ~np.isnan(sum(forecasts.values(), truth))
    if not common.any(axis=0).all():
        return {}
    rows, models, errors = common[:, -1], {}, {}
    for name, found in forecasts.items():
        columns = {target: truth[rows, -1], f"predicted {target}": found[rows, -1]}
        run = pd.DataFrame(columns).assign(outside=False)
        scores = score([run], [target], None, ordered=False)
        metrics = {k: v for k, v in scores["metrics"][target].items() if k in ("R²", "MAE", "RMSE")}
        models[name] = {"rows": scores["rows"], "runs": 1, "metrics": {target: metrics}}
        errors[name] = np.sqrt(np.mean((found - truth) ** 2, axis=0, where=common)).tolist()
    measured = np.count_nonzero(~np.isnan(truth[:, -1]))
    return {
        "method": f"{where}, {steps[-1]} step(s) ahead ({rows.sum()} of {measured} targets)",
        "models": models,
        "steps": {"ahead": steps.tolist(), "RMSE": errors},
    }

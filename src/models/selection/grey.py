"""Deng's grey relational analysis."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...checks import check_number
from .columns import finite_columns, unit_range


def grey_relational_grades(
    X: ArrayLike, y: ArrayLike, *, rho: float = 0.5, orient: bool = True
) -> Any:
    """Measure how closely each column follows y, up to 1, once both are scaled to [0, 1].

    The grade is the mean over rows of (Δmin + ρΔmax) / (Δ + ρΔmax), where Δ = |y − column| and the
    extremes are over all the columns, so grades compare only within one call. With `orient`, a
    column that falls as y rises is flipped first; without, it ranks low however tight the relation.
    A constant column gets 0. A DataFrame gives a Series.
    """
    columns, target = unit_range(finite_columns(X, "X")), unit_range(finite_columns(y, "y"))
    if target.shape != (len(columns), 1):
        raise ValueError(f"y must hold {len(columns)} numbers, not shape {np.shape(y)}")
    if not target.any():
        raise ValueError("y is constant, so nothing can be related to it")
    rho, varies = check_number("rho", rho, 1e-6, 1), columns.any(axis=0)
    grades = np.zeros(columns.shape[1])
    if varies.any():  # in place from here on, as the table may be large
        delta = columns if varies.all() else columns[:, varies]
        if orient:
            falls = (target - target.mean())[:, 0] @ delta < 0
            np.subtract(1, delta, out=delta, where=falls)
        np.abs(np.subtract(delta, target, out=delta), out=delta)
        delta += rho * max(delta.max(), 1e-6)  # or rounding would grade a perfect match
        grades[varies] = np.divide(delta.min(), delta, out=delta).mean(axis=0)
    return pd.Series(grades, X.columns, name="grade") if isinstance(X, pd.DataFrame) else grades

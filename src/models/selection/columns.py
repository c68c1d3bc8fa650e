"""What the measures of relation share."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from ...numerics.jit import Floats, Ints


def finite_columns(values: Any, name: str) -> Floats:
    """As [row, column]. A gap is an error that says where it is."""
    X = check_array(values, dtype=np.float64, ensure_2d=False, ensure_all_finite=False)
    X = X.reshape(len(X), -1)
    if not np.isfinite(X).all():
        i, j = np.argwhere(~np.isfinite(X))[0].tolist()
        column = list(getattr(values, "columns", range(X.shape[1])))[j]
        where = f"row {i}" + (f", column {column!r}" if X.shape[1] > 1 else "")
        raise ValueError(f"{name} holds {X[i, j]} at {where}; drop or fill NaN and infinite values")
    return X


def unit_range(X: Floats) -> Floats:
    """Each column scaled to [0, 1]. A constant one becomes 0."""
    shifted = X - X.min(axis=0)
    span = shifted.max(axis=0)
    shifted /= np.where(span > 0, span, 1.0)
    return shifted


def replicates(X: Floats) -> Ints:
    """A number for each row, which equal rows share."""
    rows = np.ascontiguousarray(X).view(f"V{X.itemsize * X.shape[1]}")
    return np.unique(rows.ravel(), return_inverse=True)[1]

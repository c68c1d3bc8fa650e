"""Sample weights."""

from typing import Any

import numpy as np

from ...numerics.jit import Floats, Ints
from .folds import time_ranks


def weighted_rows(X: Any, y: Any, sample_weight: Any) -> tuple[Floats, np.ndarray, Floats]:
    """The rows that have any weight, and their weights."""
    if sample_weight is None:
        return X, y, np.ones(len(X))
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (len(X),):
        raise ValueError(f"sample_weight must hold {len(X)} numbers, not shape {weights.shape}")
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise ValueError("each sample weight must be finite and not negative")
    if not (kept := weights > 0).any():
        raise ValueError("every sample weight is zero")
    return (X, y, weights) if kept.all() else (X[kept], y[kept], weights[kept])


def timed_rows(
    X: Any, y: np.ndarray, sample_weight: Any, times: Any
) -> tuple[Floats, np.ndarray, Floats, Ints | None]:
    """`weighted_rows`, and the ranks of their times if they have any."""
    if (ranks := time_ranks(times, len(X))) is not None:
        ranks = weighted_rows(X, ranks, sample_weight)[1]
    return *weighted_rows(X, y, sample_weight), ranks

"""Ridge regression on windows, without ever laying them all out."""

import numpy as np
from scipy.linalg import solve

from ...numerics.jit import Floats, Ints
from .windows import blocks

_PENALTIES = 10.0 ** np.arange(-4, 1.1)  # for each training row
_MAX_WEIGHTS = 600  # a wide table gets fewer lags, as a solve costs the cube of this


def fit_ridge(window: int, series: Floats, Y: Floats, early: Ints, late: Ints) -> Floats:
    """The weights fitted to the `early` origins, and to all: [2; lag and channel, then 1; step].

    `Y` is [origin, step], with NaN where unknown. Each step takes the penalty with which the
    `early` origins best predict the `late` ones.
    """
    parts = early, late
    lags = min(window, max(_MAX_WEIGHTS // series.shape[1], 1))
    grams = [_products(series, lags, origins, Y) for origins in parts]
    penalised = np.diag([1.0] * (lags * series.shape[1]) + [1e-9])
    weights = []
    for step, y in enumerate(Y.T):
        (A, a), (B, b) = (
            (gram - _products(series, lags, rows[np.isnan(y[rows])], Y)[0], moments[:, step])
            for rows, (gram, moments) in zip(parts, grams, strict=True)
        )
        penalties = [penalised * penalty * max(A[-1, -1], 1) for penalty in _PENALTIES]
        tried = [solve(A + penalty, a, assume_a="pos") for penalty in penalties]
        best = np.argmin([w @ B @ w - 2 * w @ b for w in tried])
        weights.append([tried[best], solve(A + B + penalties[best], a + b, assume_a="pos")])
    unread = (window - lags) * series.shape[1]
    return np.pad(np.stack(weights, axis=-1), [(0, 0), (unread, 0), (0, 0)])


def apply_ridge(weights: Floats, block: Floats) -> Floats:
    return block.reshape(len(block), -1) @ weights[:-1] + weights[-1]


def _products(series: Floats, window: int, origins: Ints, Y: Floats) -> tuple[Floats, Floats]:
    """XᵀX and XᵀY, where X holds each window and a 1."""
    size = window * series.shape[1] + 1
    gram, moments = np.zeros((size, size)), np.zeros((size, Y.shape[1]))
    for some, block in blocks(series, window, origins):
        X = np.column_stack([block.reshape(len(block), -1), np.ones(len(block))])
        gram += X.T @ X
        moments += X.T @ np.nan_to_num(Y[some])
    return gram, moments

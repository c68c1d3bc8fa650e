"""Ordinal logistic regression (McCullagh's proportional odds).

One score gives every class's probability: P(rank > k) = expit(score − threshold[k]). These have a
monotone likelihood ratio, so the class of least expected cost never falls as the score rises.
"""

import numpy as np
import scipy  # which loads scipy.optimize on first use
from scipy.linalg.lapack import dpotrf, dtrtrs
from scipy.special import expit, logit

from ...numerics.elementary import exp, log
from ...numerics.jit import Floats, Ints, fitness_kernel
from .stored import StoredArrays

_PULL = 1e-5
_PSEUDO_COUNT = 0.01  # rows of each class, which keep an absent class's thresholds apart
_MOST_STEPS = 50
_TOLERANCE = 0.01  # in log likelihood


def class_probabilities(scores: Floats, thresholds: Floats) -> Floats:
    """As [row, rank]. Written as a product, which stays exact in both tails."""
    edges = np.concatenate([[-np.inf], thresholds, [np.inf]])
    above = scores[:, None] - edges
    return expit(above[:, :-1]) * expit(-above[:, 1:]) * -np.expm1(-np.diff(edges))


def check_link(stored: StoredArrays, n_classes: int) -> None:
    """A model file's `class_thresholds`, and its `levels`, which are the classes' ranks."""
    stored.ascending("class_thresholds", n_classes - 1)
    if sorted(stored.array("levels", n_classes)) != list(range(n_classes)):
        raise ValueError("the levels do not put the classes in an order")


def thresholds_for(ranks: Ints, row_weights: Floats, n_classes: int) -> Floats:
    """Those at which a score of 0 gives each class its share of the rows."""
    counts = np.bincount(ranks, row_weights, n_classes) + _PSEUDO_COUNT
    return logit(counts.cumsum()[:-1] / counts.sum())


def fit_ordinal(
    columns: Floats,
    ranks: Ints,
    row_weights: Floats,
    penalty: float,
    weights: Floats,
    thresholds: Floats,
    signed: bool = False,
) -> tuple[Floats, Floats, Floats, Floats]:
    """Newton's method from these weights and thresholds, for `columns` as [column, row].

    Returns the weights, which are at least 0 unless `signed`, and the thresholds; then the working
    response and the precisions of the weighted least squares that approximate the likelihood.
    """
    n_free, x = len(thresholds), np.concatenate([thresholds, weights])
    loss, gradient, hessian, *working = _derivatives(x, columns, ranks, row_weights, penalty)
    for _ in range(_MOST_STEPS):
        step = solve_nonnegative(hessian, hessian @ x - gradient, len(x) if signed else n_free) - x
        while -gradient @ step > _TOLERANCE:
            trial = _derivatives(x + step, columns, ranks, row_weights, penalty)
            if trial[0] <= loss:
                break
            step /= 2
        else:
            break  # no step is worth taking
        x, (loss, gradient, hessian, *working) = x + step, trial
    return x[n_free:], x[:n_free], working[0], working[1]


def least_squares_at(
    scores: Floats, thresholds: Floats, ranks: Ints, row_weights: Floats
) -> tuple[Floats, Floats]:
    """The working response and the precisions of rows that have these scores."""
    return _derivatives(np.append(thresholds, 1.0), scores[None].copy(), ranks, row_weights, 0.0)[
        3:
    ]


def solve_nonnegative(hessian: Floats, moments: Floats, n_free: int) -> Floats:
    """The x of least xᵀHx/2 − mᵀx, where all but its first `n_free` entries are at least 0."""
    factor = dpotrf(hessian)[0]
    target = dtrtrs(factor, moments, trans=1)[0]
    x = dtrtrs(factor, target)[0]
    if (x[n_free:] < 0).any():
        bound = factor[n_free:, n_free:]
        x[n_free:] = scipy.optimize.nnls(bound, target[n_free:], maxiter=50 * len(x))[0]
        target[n_free:] = bound @ x[n_free:]
        x[:n_free] = dtrtrs(factor, target)[0][:n_free]
    return x


@fitness_kernel
def _derivatives(
    x: Floats, columns: Floats, ranks: Ints, row_weights: Floats, penalty: float
) -> tuple[float, Floats, Floats, Floats, Floats]:
    """The penalised loss at x = (thresholds, weights), its gradient and Hessian, and the working
    response and precisions. The loss is infinite if the thresholds are out of order.

    A row between thresholds a and b costs softplus(a − f) + softplus(f − b) − log(1 − exp(a − b)).
    """
    n_columns, n_rows = columns.shape
    n_free = len(x) - n_columns
    gradient, hessian = np.zeros(len(x)), np.zeros((len(x), len(x)))
    scores, slopes, precisions = np.zeros(n_rows), np.zeros(n_rows), np.zeros(n_rows)
    for r in range(n_columns):
        for i in range(n_rows):
            scores[i] += x[n_free + r] * columns[r, i]

    loss, counts = 0.0, np.full(n_free + 1, _PSEUDO_COUNT)
    curvatures = np.zeros((len(x), n_rows))  # −∂²loss / ∂parameter ∂score, up to sign
    for i in range(n_rows):
        counts[ranks[i]] += row_weights[i]
        for k in range(max(ranks[i] - 1, 0), min(ranks[i] + 1, n_free)):
            side = 1.0 if k == ranks[i] else -1.0
            excess = side * (scores[i] - x[k])
            odds = exp(-min(abs(excess), 30.0))
            loss += row_weights[i] * (max(excess, 0.0) + log(1 + odds))
            slope = side * row_weights[i] * (1.0 if excess > 0 else odds) / (1 + odds)
            curvature = row_weights[i] * odds / (1 + odds) ** 2
            slopes[i], precisions[i] = slopes[i] + slope, precisions[i] + curvature
            gradient[k], hessian[k, k] = gradient[k] - slope, hessian[k, k] + curvature
            curvatures[k, i] = -curvature
    for k in range(1, n_free):
        gap = x[k] - x[k - 1]
        if gap <= 0:
            return np.inf, gradient, hessian, scores, precisions
        odds = 1 / np.expm1(min(gap, 30.0))
        loss += counts[k] * log(1 + odds)
        gradient[k] -= counts[k] * odds
        gradient[k - 1] += counts[k] * odds
        curvature = counts[k] * odds * (1 + odds)
        hessian[k, k] += curvature
        hessian[k - 1, k - 1] += curvature
        hessian[k, k - 1] = hessian[k - 1, k] = -curvature

    for r in range(n_columns):
        p, slope = n_free + r, 0.0
        for i in range(n_rows):
            curvatures[p, i] = precisions[i] * columns[r, i]
            slope += slopes[i] * columns[r, i]
        for q in range(p + 1):
            total = 0.0
            for i in range(n_rows):
                total += curvatures[q, i] * columns[r, i]
            hessian[p, q] = hessian[q, p] = total
        loss += penalty * x[p] ** 2 / 2
        gradient[p], hessian[p, p] = slope + penalty * x[p], hessian[p, p] + penalty
    for k in range(n_free):  # a weak pull toward 0 bounds the threshold of an absent end class
        loss += _PULL * x[k] ** 2 / 2
        gradient[k], hessian[k, k] = gradient[k] + _PULL * x[k], hessian[k, k] + _PULL
    for i in range(n_rows):
        scores[i] -= slopes[i] / precisions[i]
    return loss, gradient, hessian, scores, precisions

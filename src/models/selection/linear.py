"""Least squares, which sees the small linear effects that trees miss."""

from typing import Any

import numpy as np
from scipy.special import stdtr

from ...numerics.jit import Flags, Floats, Ints

_RIDGE = 1e-8  # on columns of length 1: copies stay solvable
_SPARE_ROWS = 4
_MAX_TERMS = 100


def stepwise(X: Floats, y: Floats, groups: Ints, level: float) -> dict[int, float]:
    """The features that the t-test keeps, each with the rise in squared error without it.

    X and y are centred, with columns of length 1. The k-th term must reach a p-value of
    k × `level` / features, as in Benjamini and Hochberg's procedure. The search goes backward from
    all the features if the rows allow, and otherwise from those that a forward search finds.
    """
    max_terms, step = min(groups.max() + 1 - _SPARE_ROWS, _MAX_TERMS), level / X.shape[1]
    terms = list(range(X.shape[1])) if X.shape[1] <= max_terms else _forward(X, y, max_terms, step)
    gram, moments = X[:, terms].T @ X[:, terms], X[:, terms].T @ y
    inverse = np.linalg.inv(gram + _RIDGE * np.eye(len(terms)))
    while terms:
        coefficients = inverse @ moments
        rises = coefficients**2 / np.diag(inverse)
        residuals = y - X[:, terms] @ coefficients
        dof = len(y) - len(terms) - 1
        t2 = rises * dof / max(residuals @ residuals, _RIDGE * len(y))
        if _p_value(t2.min(), dof) <= step * len(terms):
            t2 /= _design_effects(X[:, terms] @ inverse * residuals[:, None], groups)
            if _p_value(t2.min(), min(dof, groups.max())) <= step * len(terms):
                return dict(zip(terms, rises.tolist(), strict=True))
        worst = int(t2.argmin())
        rest = np.arange(len(terms)) != worst
        inverse -= np.outer(inverse[worst], inverse[worst]) / inverse[worst, worst]
        inverse, moments = inverse[np.ix_(rest, rest)], moments[rest]
        del terms[worst]
    return {}


def _forward(X: Floats, y: Floats, max_terms: int, step: float) -> list[int]:
    terms, basis = list[int](), np.empty((len(y), 0))
    residuals, lengths = y.copy(), np.ones(X.shape[1])
    while len(terms) < max_terms:
        falls = (residuals @ X) ** 2 / np.maximum(lengths, _RIDGE)
        best, dof = int(falls.argmax()), len(y) - len(terms) - 2
        left = max(residuals @ residuals - falls[best], _RIDGE * len(y))
        if _p_value(falls[best] * dof / left, dof) > step * (len(terms) + 1):
            break
        direction = X[:, best] - basis @ (X[:, best] @ basis)
        direction /= np.linalg.norm(direction)
        residuals -= direction * (direction @ residuals)
        lengths -= (direction @ X) ** 2
        terms, basis = [*terms, best], np.column_stack([basis, direction])
    return terms


def correlated(X: Floats, y: Floats, groups: Ints, level: float) -> Flags:
    """The features whose correlation with y passes the t-test, at this false discovery rate."""
    products = unit_length(X) * y[:, None]
    r2 = products.sum(axis=0) ** 2
    t2 = r2 * (len(y) - 2) / np.maximum(1 - r2, _RIDGE) / _design_effects(products, groups)
    return discoveries(_p_value(t2, max(groups.max() - 1, 1)), len(t2), level)


def discoveries(p_values: Floats, n_tests: int, rate: float) -> Flags:
    """By Benjamini and Hochberg's rule. scipy.stats takes longer to import than most selections."""
    ordered = np.sort(p_values)
    adjusted = np.minimum(ordered * n_tests / np.arange(1, len(ordered) + 1), 1)
    return p_values <= ordered[adjusted <= rate].max(initial=-1)


def unit_length(X: Floats) -> Floats:
    return X / (np.linalg.norm(X, axis=0) + 1e-300)


def _p_value(t2: Any, dof: int) -> Any:
    return 2 * stdtr(dof, -np.sqrt(np.maximum(t2, 0)))


def _design_effects(scores: Floats, groups: Ints) -> Floats:
    """How much the correlation within groups inflates each coefficient's variance."""
    totals = group_sums(scores, groups)
    return np.maximum((totals**2).sum(axis=0) / ((scores**2).sum(axis=0) + 1e-300), 1)


def group_sums(values: np.ndarray, groups: Ints) -> np.ndarray:
    """Of rows that are sorted by group."""
    if groups[-1] + 1 == len(groups):
        return values
    return np.add.reduceat(values, np.flatnonzero(np.diff(groups, prepend=-1)))


def leave_one_out(X: Floats, Y: Floats) -> Floats:
    """Each row's residuals from a fit to the others. X and Y are centred."""
    weights = np.linalg.solve(X.T @ X + _RIDGE * np.eye(X.shape[1]), X.T)
    leverages = np.einsum("ij,ji->i", X, weights) + 1 / len(X)
    return (Y - X @ (weights @ Y)) / np.maximum(1 - leverages, 1e-6)[:, None]

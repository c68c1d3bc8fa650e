"""A weighted ridge regression that gains and loses one column at a time, inside kernels."""

from typing import NamedTuple

import numpy as np

from ...numerics.jit import Floats, allocating_part, fitness_part, inline


class Ridge(NamedTuple):
    """The caller counts the columns in use. All are centred, and scaled by the root precisions."""

    roots: Floats
    """The square root of each row's precision."""
    response: Floats
    columns: Floats
    inverse: Floats
    """Of the penalised Gram matrix."""
    weights: Floats
    overlaps: Floats
    solved: Floats
    """`inverse @ overlaps`, for the column that was last tried."""


@allocating_part
def new_ridge(response: Floats, precisions: Floats, capacity: int) -> Ridge:
    ridge = Ridge(
        np.sqrt(precisions),
        response.copy(),
        np.zeros((capacity, len(response))),
        np.zeros((capacity, capacity)),
        np.zeros(capacity),
        np.zeros(capacity),
        np.zeros(capacity),
    )
    _centre(ridge.response, ridge.roots)
    return ridge


@fitness_part
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@fitness_part
def _centre(values: Floats, roots: Floats) -> None:
    total = precision = 0.0
    for i in range(len(values)):
        total += roots[i] ** 2 * values[i]
        precision += roots[i] ** 2
    mean = total / precision
    for i in range(len(values)):
        values[i] = roots[i] * (values[i] - mean)


@fitness_part
def try_column(ridge: Ridge, count: int, penalty: float) -> tuple[float, float]:
    """The weight that the raw values in `columns[count]` would get, and that weight's precision."""
    column, overlaps, solved = ridge.columns[count], ridge.overlaps[:count], ridge.solved[:count]
    _centre(column, ridge.roots)
    for r in range(count):
        overlaps[r] = dot(ridge.columns[r], column)
    for r in range(count):
        solved[r] = dot(overlaps, ridge.inverse[r])
    precision = penalty + max(dot(column, column) - dot(overlaps, solved), 0.0)
    return (dot(column, ridge.response) - dot(overlaps, ridge.weights)) / precision, precision


@fitness_part
def add_column(ridge: Ridge, count: int, penalty: float) -> float:
    """Take in the raw values in `columns[count]`. Returns the precision of their weight."""
    weight, precision = try_column(ridge, count, penalty)
    inverse, solved = ridge.inverse, ridge.solved
    for r in range(count):
        share = solved[r] / precision
        for q in range(count):
            inverse[r, q] += share * solved[q]
        inverse[r, count] = inverse[count, r] = -share
        ridge.weights[r] -= solved[r] * weight
    inverse[count, count], ridge.weights[count] = 1 / precision, weight
    return precision


@fitness_part
def drop_column(ridge: Ridge, count: int, dropped: int) -> None:
    """The last column takes the place of the dropped one."""
    inverse, weights, solved, last = ridge.inverse, ridge.weights, ridge.solved, count - 1
    weight = weights[dropped]
    for r in range(count):
        solved[r] = inverse[dropped, r]
    for r in range(count):
        share = solved[r] / solved[dropped]
        weights[r] -= share * weight
        for q in range(count):
            inverse[r, q] -= share * solved[q]
    for r in range(count):
        inverse[dropped, r] = inverse[last, r]
    for r in range(count):
        inverse[r, dropped] = inverse[r, last]
    weights[dropped] = weights[last]
    for i in range(len(ridge.roots)):
        ridge.columns[dropped, i] = ridge.columns[last, i]


@inline
def worth(ridge: Ridge, column: int) -> float:
    """The log likelihood that is lost with this column; negative if its weight is."""
    weight = ridge.weights[column]
    return weight * abs(weight) / ridge.inverse[column, column] / 2


@fitness_part
def write_residuals(ridge: Ridge, count: int, residuals: Floats) -> None:
    for i in range(len(residuals)):
        residuals[i] = ridge.response[i]
    for r in range(count):
        weight, column = ridge.weights[r], ridge.columns[r]
        for i in range(len(residuals)):
            residuals[i] -= weight * column[i]

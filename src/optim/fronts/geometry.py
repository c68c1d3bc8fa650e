"""Choosing points from a front. Every objective is minimised here."""

import numpy as np

from ...numerics.jit import Floats, Ints, allocating_kernel

_STEEPEST_TRADE = 1e3  # so much of one objective for so little of another is no real choice
_LEAST_BULGE = 0.05  # in the sum of the scaled objectives


def scaled(F: Floats) -> Floats:
    """Each objective from 0 at its best to 1 at its worst.

    A point can be on the front by a hair in one objective and absurd in another. Such points are
    not properly optimal, in Geoffrion's sense, and lie beyond 1.
    """
    import moocore

    Z = F / 2 - F.min(axis=0) / 2  # halved, so that no difference overflows
    rough = Z / _or_one(np.quantile(Z, 0.9, axis=0, method="lower"), Z.max(axis=0))
    rough = rough.clip(max=1e100)
    is_proper = moocore.is_nondominated(rough + rough.sum(axis=1, keepdims=True) / _STEEPEST_TRADE)
    with np.errstate(over="ignore"):
        return (Z / _or_one(Z[is_proper].max(axis=0), Z.max(axis=0))).clip(max=1e100)


def _or_one(first: Floats, second: Floats) -> Floats:
    return np.where(first > 0, first, np.where(second > 0, second, 1.0))


def spread(F: Floats, count: int) -> Ints:
    """The numbers of at most `count` rows: each objective's best, and others evenly between.

    Past three objectives, the points farthest apart would be the worst ones. So there, as in IGD+,
    a point counts as far from another only in the objectives in which it is better.
    """
    if len(F) <= count:
        return np.arange(len(F))
    ends = np.unique(F.argmin(axis=0))[:count]
    Z, floor = scaled(F), -np.inf
    if F.shape[1] > 3:
        usual = 2 * np.quantile(Z, 0.9, axis=0)  # one far point must not flatten an objective
        Z, floor = Z / np.where(usual > 0, usual, 1.0).clip(1e-3, 1), 0.0
    return _farthest_first(np.ascontiguousarray(Z.T), ends, count, floor)


@allocating_kernel
def _farthest_first(columns: Floats, ends: Ints, count: int, floor: float) -> Ints:
    """Gonzalez's traversal: the next point is always the farthest from those before it."""
    chosen, size = np.empty(count, np.int64), columns.shape[1]
    nearest, squares = np.full(size, np.inf), np.zeros(size)
    for step in range(count):
        # Floats that are not negative are in the order of their bits, which vectorise.
        bits, most = nearest.view(np.int64), -1
        for i in range(size):
            most = max(most, bits[i])
        row = 0
        while bits[row] != most:
            row += 1
        chosen[step] = row = ends[step] if step < len(ends) else row
        for k in range(len(columns)):
            centre = columns[k, row]
            for i in range(size):
                squares[i] += max(centre - columns[k, i], floor) ** 2
        for i in range(size):
            nearest[i], squares[i] = min(nearest[i], squares[i]), 0.0
        nearest[row] = -1.0
    return chosen


def compromise(Z: Floats, weights: Floats) -> int:
    """The least weighted Chebyshev distance from the ideal. Unlike a weighted sum, it can choose
    any point, even where the front is concave."""
    return int(np.lexsort([Z.sum(axis=1), Z @ weights, (Z * weights).max(axis=1)])[0])


def knee(Z: Floats) -> int | None:
    """Das's knee, where the front bulges most toward the ideal. None if it does not bulge."""
    sums = Z.sum(axis=1)
    ends = sums[(sums[:, None] - Z).argmin(axis=0)]  # of the point nearest each axis
    return int(sums.argmin()) if sums.min() < ends.min() - _LEAST_BULGE else None

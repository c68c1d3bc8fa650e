"""A column's usual range, which a few outliers, such as a slipped decimal, cannot widen."""

import numpy as np

from ...numerics.arrays import Flags, Floats

_MIN_VALUES = 8  # fewer show no tail to judge by
_TAIL = 30  # values, from which a tail's weight is estimated
_LIGHTEST_TAIL = 0.05  # or beside a tail of equal values, any step would look like a gap
_PRIOR_SIZE, _PRIOR_TAIL = 3, 0.15  # so that a short column's few values do not decide alone
_SIGNIFICANCE = 0.02
_MANY_VALUES = 20  # different ones; among fewer, 0 is a level or a count like the rest
_MAX_REPEATED = 100_000  # rows that weights may stand for
_GAP, _GAP_TOWARD_ZERO = 1.0, 0.25  # of the other values' range; the way to 0 is short


def _max_outliers(n_values: int) -> int:
    """At one end of a column. More are a second population, and no accident."""
    return min(max(n_values // 10, 1), 3 + n_values // 50)


def usual_range(values: Floats) -> tuple[float, float]:
    """The least and the greatest of these finite values, leaving out the outliers."""
    x = _with_one_zero(np.sort(values))
    if len(x) < _MIN_VALUES:
        return float(x[0]), float(x[-1])
    with np.errstate(over="ignore", invalid="ignore"):  # a range past 1e308 has no outliers
        below, above = _count_outliers(-x[::-1]), _count_outliers(x)
    return float(x[below]), float(x[-1 - above])


def usual_ranges(X: Floats, weights: Floats | None = None) -> Floats:
    """As [end, column]. A row of weight w counts as w rows, and at least as one."""
    if weights is None:
        return np.array([usual_range(column) for column in X.T]).T
    counts = weights * min(1, max(len(X), _MAX_REPEATED) / weights.sum())
    counts = np.rint(counts).clip(1).astype(np.int64)
    return np.array([usual_range(column.repeat(counts)) for column in X.T]).T


def are_usual(X: Floats, ends: Floats) -> Flags:
    """Whether each row has no outlier. If most rows have one, as in a wide table, all count."""
    usual = ((ends[0] <= X) & (ends[1] >= X)).all(axis=1)
    return usual if usual.mean() > 0.5 else np.ones(len(X), bool)


def _with_one_zero(x: Floats) -> Floats:
    """A 0 that is written for every gap is one mistake, in up to a tenth of these sorted values."""
    start, stop = x.searchsorted(0.0), x.searchsorted(0.0, "right")
    if 1 < stop - start <= len(x) // 10 and np.count_nonzero(x[1:] != x[:-1]) >= _MANY_VALUES:
        return np.delete(x, slice(start + 1, stop))
    return x


def _count_outliers(x: Floats) -> int:
    """How many of these ascending values are outliers at the top.

    Outliers lie past a gap that is wide beside the range of the rest, and too wide for the tail
    below it. That tail is taken as Pareto's, with its index from Hill's estimator, so the more
    skewed a column is, the wider the gaps that it is allowed.
    """
    most = _max_outliers(len(x))
    if x[-1] - x[-1 - most] <= _GAP_TOWARD_ZERO * (x[-1 - most] - x[most]):
        return 0  # as most columns do, quickly
    top = x[: -most - 2 : -1]
    gaps, ranges = top[:-1] - top[1:], top[1:] - x[most]
    shrunk = abs(top[:-1]) < abs(top[1:]) / 4
    wide = gaps > np.where(shrunk, _GAP_TOWARD_ZERO, _GAP) * ranges
    for count in np.flatnonzero(wide & (ranges > 0))[::-1] + 1:
        if _gap_p_value(x, count) < _SIGNIFICANCE:
            return int(count)
    return 0


def _gap_p_value(x: Floats, count: int) -> float:
    """The probability that the tail of the rest leaves such a gap below the top `count` values."""
    rest, low = x[:-count], x[_max_outliers(len(x))]
    tail = rest[rest > low][::-1][: min(max(len(rest) // 4, 4), _TAIL) + 1]
    if (size := len(tail) - 1) < 2:
        return 1.0
    # Rényi: under a Pareto tail, these are independent exponentials with one mean.
    spacings = -np.diff(np.log(tail - low)) * np.arange(1, size + 1)
    gap = np.log(x[-count] - low) - np.log(tail[0] - low)
    total = max(spacings.sum(), size * _LIGHTEST_TAIL) + _PRIOR_SIZE * _PRIOR_TAIL
    return (1 + gap / total) ** -(size + _PRIOR_SIZE)

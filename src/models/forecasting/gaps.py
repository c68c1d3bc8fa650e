"""Filling short gaps by neighbourhood means. The neighbourhood trails, so no fill looks ahead."""

import numpy as np

from ...numerics.jit import Floats

WIDTHS = range(1, 6)


def fill_gaps(values: Floats, width: int, max_gap: int = 5) -> Floats:
    """Give each NaN of [row, column] the mean of the `width` values last measured before it.

    Only a gap's first `max_gap` rows are filled, and a mean never reaches across a longer gap.

    Examples
    --------
    >>> import numpy as np
    >>> from qevo.models import fill_gaps
    >>> fill_gaps(np.array([1, 3, np.nan, 8]), width=2)
    array([1., 3., 2., 8.])
    """
    filled = np.array(values, np.float64)
    for column in filled.reshape(len(filled), -1).T:
        gaps, measured = np.flatnonzero(np.isnan(column)), np.flatnonzero(~np.isnan(column))
        if len(gaps) and len(measured):
            latest = np.searchsorted(measured, gaps) - 1
            near = (latest >= 0) & (gaps - measured[latest] <= max_gap)
            column[gaps[near]] = _trailing_means(column, width, max_gap)[latest[near]]
    return filled


def fill_correlation(values: Floats, width: int, max_gap: int = 5) -> float:
    """How measured values correlate with what would have filled them: the mean over columns."""
    found = []
    for column in values.T:
        measured = np.flatnonzero(~np.isnan(column))
        near = np.diff(measured) <= max_gap + 1
        truth = column[measured[1:]][near]
        fills = _trailing_means(column, width, max_gap)[:-1][near]
        if len(truth) > 2 and np.ptp(truth) and np.ptp(fills):
            found.append(np.corrcoef(truth, fills)[0, 1])
    return float(np.mean(found)) if found else 0.0


def _trailing_means(column: Floats, width: int, max_gap: int) -> Floats:
    """For each measured value: its mean with those just before it."""
    measured = np.flatnonzero(~np.isnan(column))
    values, stretch = column[measured], np.cumsum(np.diff(measured, prepend=0) > max_gap + 1)
    sums, counts = values.copy(), np.ones(len(values))
    for back in range(1, width):
        joined = stretch[back:] == stretch[:-back]
        sums[back:] += values[:-back] * joined
        counts[back:] += joined
    return sums / counts

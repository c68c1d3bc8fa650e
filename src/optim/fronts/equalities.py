"""Finding the equalities among constraints. Each arrives as two inequalities that face each other,
whether it was declared or its user wrote it so."""

from typing import NamedTuple

import numpy as np

from ...numerics.arrays import Floats

POINTS_NEEDED = 4  # any two lie on a line, and three may by chance
_NARROW = 1e-3  # a half-width, as a share of how far the constraint strays
_ROUNDING = 1e-9


class Equality(NamedTuple):
    """One of its two inequalities."""

    column: int
    half_width: float  # of the band that the two leave; 0 for h ≤ 0 and −h ≤ 0
    size: float  # of its larger residuals


@np.errstate(all="ignore")
def find_equalities(residuals: Floats) -> list[Equality]:
    """From the residuals at some points, a row each."""
    rows = residuals[np.isfinite(residuals).all(axis=1)]
    if len(rows) < POINTS_NEEDED:
        return []
    sizes = np.median(np.sort(abs(rows), axis=0)[-POINTS_NEEDED:], axis=0)
    scaled = rows[:: 1 + len(rows) // 100] / np.ptp(rows, axis=0)
    found = []
    for column, own in enumerate(scaled.T):
        sums = own[:, None] + scaled  # constant, for its opposite
        half_widths = -sums[0] / 2 * np.ptp(rows[:, column])
        relative = half_widths / sizes[column]
        faces = (np.ptp(sums, axis=0) < _ROUNDING) & (relative > -_ROUNDING) & (relative < _NARROW)
        if faces.any():
            found.append(Equality(column, max(half_widths[faces].min(), 0.0), sizes[column]))
    return found


def allowances(residuals: Floats, tolerance: float) -> Floats:
    """By how much each constraint may exceed 0, so that every equality has this tolerance. It is
    scaled down for one in small units, which would otherwise hold everywhere."""
    allowed = np.zeros(residuals.shape[1])
    for column, half_width, size in find_equalities(residuals):
        wanted = tolerance * min(size, 1.0)
        allowed[column] = wanted if half_width < 1e-3 * wanted else 0.0
    return allowed

"""Monotone transforms of a model's outputs, among which the likelihood chooses.

All are asinh((y − centre) / width). That is linear if the width is large; a logarithm if the centre
lies outside the values and the width is small; and otherwise it compresses both tails.
"""

from typing import NamedTuple

import numpy as np

from ....numerics.arrays import Flags, Floats, Ints

_SHIFTS = np.geomspace(0.02, 10, 10)  # of a pole from an end, in distances from end to median
_LINEAR, _SHARP = 1e3, 1e-6


class Transforms(NamedTuple):
    """Each field has a row for each output."""

    unit: Floats  # the values are first divided by this, so that nothing overflows
    centre: Floats
    width: Floats

    @classmethod
    def candidates(cls, Y: Floats, is_constraint: Flags) -> "Transforms":
        """A column for each candidate. `Y` has a row for each output, with NaN for a gap.

        An objective's best values are never compressed, and a constraint's 0 stays within reach.
        """
        is_constraint, ordered = is_constraint[:, None], np.sort(Y)
        last = np.maximum(np.isfinite(Y).sum(axis=1, keepdims=True) - 1, 0)
        ends = np.take_along_axis(ordered, np.hstack([0 * last, last // 2, last]), axis=1)
        ends = np.nan_to_num(ends)
        unit = abs(ends).max(axis=1, keepdims=True).clip(1e-300)
        low, median, high = np.split(ends / unit, 3, axis=1)
        low = np.where(is_constraint, np.minimum(low, 0), low)
        high = np.where(is_constraint, np.maximum(high, 0), high)
        spread = np.where(high > low, high - low, 1.0)
        # Not the median: late in a search, most values of an active constraint are almost 0.
        large = np.nan_to_num(np.take_along_axis(np.sort(abs(Y)), 9 * last // 10, axis=1)) / unit
        below, above, size = (
            np.where(gap > 0, gap, spread).clip(1e-12)
            for gap in (median - low, high - median, large)
        )
        # A cost is often a product, and a constraint a ratio less 1, or 1 less a ratio.
        natural = (is_constraint * [-1.0, 1.0] / unit).clip(-1e9, 1e9)
        poles = np.hstack([natural, low - below * _SHIFTS, high + above * _SHIFTS])
        distances = np.maximum(low - poles, poles - high)
        allowed = (distances > 1e-100) & (is_constraint | (poles < low) | (poles == 0))
        tails = np.where(is_constraint, size * [0.1, 1, 10], _LINEAR * spread)
        middles = np.where(is_constraint, np.zeros(tails.shape), median)
        centre = np.hstack([median, np.where(allowed, poles, median), middles])
        sharp = np.where(allowed, _SHARP * distances, _LINEAR * spread)
        return cls(unit, centre, np.hstack([_LINEAR * spread, sharp, tails]))

    def take(self, chosen: Ints) -> "Transforms":
        """One candidate for each output."""
        rows = np.arange(len(chosen))
        return Transforms(
            self.unit, self.centre[rows, chosen, None], self.width[rows, chosen, None]
        )

    def apply(self, Y: Floats) -> Floats:
        """Shape (outputs, candidates, values)."""
        return np.arcsinh(self._offsets(Y) / self.width[..., None])

    def log_derivative(self, Y: Floats) -> Floats:
        return -np.log(self._offsets(Y) ** 2 + self.width[..., None] ** 2) / 2

    def _offsets(self, Y: Floats) -> Floats:
        return (Y / self.unit)[:, None] - self.centre[..., None]

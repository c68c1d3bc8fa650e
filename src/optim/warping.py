"""Stretching a loose range, so that an algorithm's steps in the unit box suit the variable.

Around a guess c of scale s, x = c + s·sinh(sinh t). That is linear near the guess, where it keeps
full precision. Half of an open range lies within 20·s, and its ends are 1e15·s away.

Where the guess says less, or there is none, x = c + A·asinh((s/A)·sinh t). That is logarithmic from
s up to the knee A, and linear above. So every order of magnitude is searched, and the largest still
gets most of the range.
"""

import math
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.jit import inline

_OPEN_END = 1e15  # scales from the guess

# A range is loose if it is this many times the scale. A guess near 0 in a range around 0 says
# little about the scale, since it may be that small by chance.
_LOOSE_IF_GIVEN, _LOOSE_IF_ONE_SIDED, _LOOSE_AROUND_ZERO = 10, 100, 1e4
_LOOSE_WITHOUT_GUESS, _VERY_LOOSE = 1e5, 2e4
_ROUNDING = 1e-14  # a smaller guess in a range around 0 means 0
_SMALLEST_SHARE = 1e-30  # of the largest value, that is searched with no guess


class Warp(NamedTuple):
    """For each free variable; or empty, as `NO_WARP` is, if none is warped."""

    centre: Floats
    scale: Floats  # 0 if the variable is not warped
    knee: Floats  # inf where the search keeps close to the guess

    @classmethod
    def around(cls, guesses: Floats, given_scale: Floats, low: Floats, high: Floats) -> "Warp":
        """`guesses` has a row for each starting point. `given_scale` is NaN where there is none."""
        centre, width, around_zero = guesses[0], high - low, (low < 0) & (high > 0)
        scale = np.maximum(abs(centre), np.ptp(guesses, axis=0))
        is_given = ~np.isnan(given_scale)
        is_zero = (scale <= _ROUNDING * np.minimum(width, 1.0) * around_zero) & ~is_given
        scale[is_zero] = 1.0
        ratio = np.where(around_zero, _LOOSE_AROUND_ZERO, _LOOSE_IF_ONE_SIDED)
        # Among many guesses that fit their ranges, a few are that small by chance too.
        ratio *= max(1, np.count_nonzero(width / ratio <= scale))
        ratio[is_zero] = _LOOSE_WITHOUT_GUESS
        scale[is_given], ratio[is_given] = given_scale[is_given], _LOOSE_IF_GIVEN
        loose, knee = width / ratio > scale, np.full(len(low), np.inf)
        # Bounds that are not so very wide, or a guess of 0, leave the whole range in play.
        whole = loose & ~is_given & np.isfinite(width) & (is_zero | (width / _VERY_LOOSE < scale))
        scale[whole] = np.maximum(scale, _SMALLEST_SHARE * width)[whole]
        knee[whole] = _knee(width[whole], scale[whole])
        return cls(centre.copy(), np.where(loose, scale, 0.0), knee)

    @classmethod
    def across(cls, low: Floats, high: Floats) -> "Warp":
        """For the ranges that span many orders of magnitude."""
        largest, smallest = np.maximum(-low, high), np.maximum(low, -high)
        smallest[smallest <= 0] = 1.0
        wide = largest / _LOOSE_WITHOUT_GUESS >= smallest
        if not np.count_nonzero(wide):
            return NO_WARP
        # The low end of (1e-16, 10) only keeps the variable off 0.
        wide &= (smallest >= _ROUNDING) | (largest < 1) | (largest >= _LOOSE_WITHOUT_GUESS)
        warp = cls(*np.zeros((3, len(low))))
        warp.scale[wide] = np.maximum(smallest, _SMALLEST_SHARE * largest)[wide]
        warp.knee[wide] = _knee(largest[wide], warp.scale[wide])
        return warp

    def limits(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The bounds, with a finite number in place of each open end."""
        reach = _OPEN_END * np.minimum(self.scale, 1e290)
        return (
            np.where(np.isinf(low), self.centre - reach, low),
            np.where(np.isinf(high), self.centre + reach, high),
        )

    def invert(self, x: Floats) -> None:
        """Turn x into t, in place, along the last axis."""
        guessed, wide = (
            (self.scale > 0) & np.isinf(self.knee),
            (self.scale > 0) & (self.knee < np.inf),
        )
        with np.errstate(over="ignore"):
            scales = (x[..., guessed] - self.centre[guessed]) / self.scale[guessed]
        x[..., guessed] = np.arcsinh(np.arcsinh(scales.clip(-1e300, 1e300)))
        knee = self.knee[wide]
        x[..., wide] = np.arcsinh(
            np.sinh((x[..., wide] - self.centre[wide]) / knee) * (knee / self.scale[wide])
        )


def _knee(reach: Floats, scale: Floats) -> Floats:
    """The logarithmic part then takes about a third of the range."""
    return reach / (2 * np.log(reach / scale))


NO_WARP = Warp(np.zeros(0), np.zeros(0), np.zeros(0))


@inline
def warped(warp: Warp, j: int, t: float) -> float:
    if warp.knee[j] == math.inf:
        return warp.centre[j] + warp.scale[j] * math.sinh(math.sinh(t))
    return warp.centre[j] + warp.knee[j] * math.asinh(warp.scale[j] / warp.knee[j] * math.sinh(t))

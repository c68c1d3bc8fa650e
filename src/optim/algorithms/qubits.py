"""The gene that RQGA and IRQGA share: an angle θ in [0, π/2], with amplitudes (cos θ, sin θ).

Measuring it gives 1 with probability sin²θ, and that is also its position in the unit interval.
"""

import math

import numpy as np

from ...numerics.elementary import sin_near_zero
from ...numerics.jit import Floats, inline, part
from ...numerics.lanes import flat

QUARTER_TURN = math.pi / 2
FIXED_ROTATION = 0.01 * math.pi


def angles_of(points: Floats) -> Floats:
    return np.arcsin(np.sqrt(points))


@part
def decode(points: Floats, angles: Floats, rows: int) -> None:
    """points = sin²θ, for the leading rows."""
    target, source = flat(points), flat(angles)
    for k in range(rows * angles.shape[1]):
        target[k] = sin_near_zero(source[k]) ** 2


@inline
def bits_differ(p: float, q: float, chance: float) -> bool:
    """Measure two genes, at positions p and q, with one uniform number."""
    return chance < p + q - 2.0 * p * q

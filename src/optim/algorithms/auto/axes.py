"""A global search along every axis at once, for as long as the objective proves separable.

Each round probes each axis through one base point, and also tries all the moves together. If the
joint point gains what the single moves add up to, the problem is as many one-variable problems.
Those are searched by parabolas where one promises a gain, and otherwise by STEP's rule of the
easiest interval (Baudiš and Pošík, 2015).
"""

import math
from typing import NamedTuple

import numpy as np

from ....numerics.elementary import clip
from ....numerics.jit import Floats, Scalars, inline, part, scalars
from ....numerics.linalg import copy, largest
from ....numerics.methods import method
from ...population import Batch

MAX_ROUNDS = 200
_FIRST_STEP = 0.38
_MIN_GAIN = 1e-5  # STEP's ε, of an axis's range of values; a descent finds smaller gains
_TOLERANCE = 0.05  # how far the joint gain may differ, as a share of the single ones' total
_PATIENCE, _PATIENCE_IF_EXACT = 4, 30  # rounds in which the joint point makes no gain


class Axes(NamedTuple):
    base: Floats
    places: Floats  # for each axis, where it has been probed, in order
    changes: Floats  # and the value there, less the base's
    now: Scalars


def new_axes(dim: int) -> Axes:
    places, changes = np.zeros((2, dim, MAX_ROUNDS + 1))
    now = scalars(
        base=0.0,  # the base point's value
        known=0,  # points on each axis
        additive=True,  # to within the tolerance
        exact=False,  # additive, but for rounding
        best=0.0,  # of the joint points
        gained_at=0,
    )
    return Axes(np.zeros(dim), places, changes, now)


@inline
def start(axes: Axes, point: Floats, value: float) -> None:
    copy(axes.base, point)
    for j in range(len(point)):
        axes.places[j, 0], axes.changes[j, 0] = point[j], 0.0
    now = axes.now[0]
    now.base, now.known, now.additive, now.exact = value, 1, True, True
    now.best, now.gained_at = value, 0


@method
def ask(axes: Axes, batch: Batch) -> int:
    dim, known, base = len(axes.base), axes.now[0].known, axes.base
    joint = batch.points[dim]
    for j in range(dim):
        places, changes = axes.places[j, :known], axes.changes[j, :known]
        if known < 3:
            outward = math.copysign(_FIRST_STEP, base[j] - 0.5)
            if known == 1:
                step = -outward
            elif abs(base[j] - 0.5) < 0.4:
                step = outward
            else:  # no room on the outer side
                step = -2 * outward
            joint[j] = probe = clip(base[j] + step, 0.0, 1.0)
        else:
            best = _argmin(changes)
            rounding = 1e-14 * abs(axes.now[0].base)
            goal = changes[best] - rounding - _MIN_GAIN * largest(changes) - 1e-300
            joint[j] = probe = _best_vertex(places, changes, goal)
            if math.isnan(probe) or (known > 6 and known % 3 == 0):  # explore now and then
                joint[j], probe = places[best], _easiest_interval(places, changes, goal)
        copy(batch.points[j], base)
        batch.points[j, j] = probe
    if known < 3 or axes.now[0].additive:
        return dim + 1
    # Not separable, yet the parabolas may point downhill: try their vertex, and halfway to it.
    # Under noise, cruder guesses do better: each axis's best probe, and the corner downhill.
    for j in range(dim):
        vertex, changes = joint[j], axes.changes[j, :known]
        batch.points[0, j], batch.points[1, j] = vertex, (vertex + base[j]) / 2
        batch.points[2, j] = axes.places[j, _argmin(changes)]
        batch.points[3, j] = 0.0 if changes[0] < changes[2] else 1.0
    return 4


@method
def tell(axes: Axes, batch: Batch) -> bool:
    """Returns whether to go on."""
    dim, now = len(axes.base), axes.now[0]
    if now.known == 3 and not now.additive:
        return False
    expected = scale = 0.0
    for j in range(dim):
        places, changes, slot = axes.places[j], axes.changes[j], now.known
        while slot > 0 and places[slot - 1] > batch.points[j, j]:
            places[slot], changes[slot] = places[slot - 1], changes[slot - 1]
            slot -= 1
        places[slot], changes[slot] = batch.points[j, j], batch.values[j] - now.base
        if not math.isfinite(changes[slot]):
            now.exact = False
            return False
        if batch.points[dim, j] != places[slot]:
            slot = 0
            while places[slot] != batch.points[dim, j]:
                slot += 1
        expected, scale = expected + changes[slot], scale + abs(changes[slot])
    now.known += 1
    error = abs(batch.values[dim] - now.base - expected)
    now.additive &= error <= _TOLERANCE * scale
    now.exact &= error <= 1e-9 * (scale + abs(now.base))
    if batch.values[dim] < now.best:
        now.best, now.gained_at = batch.values[dim], now.known
    pays = now.known - now.gained_at < (_PATIENCE_IF_EXACT if now.exact else _PATIENCE)
    return ((now.additive and pays) or now.known <= 3) and now.known <= MAX_ROUNDS


@inline
def _argmin(changes: Floats) -> int:
    best = 0
    for k in range(len(changes)):
        best = k if changes[k] < changes[best] else best
    return best


@part
def _best_vertex(x: Floats, f: Floats, goal: float) -> float:
    """Where a parabola through three neighbours dips lowest, if that is below `goal`; else NaN."""
    found, last = math.nan, len(x) - 2
    for k in range(1, last + 1):
        slope = (f[k] - f[k - 1]) / (x[k] - x[k - 1])
        curvature = ((f[k + 1] - f[k]) / (x[k + 1] - x[k]) - slope) / (x[k + 1] - x[k - 1])
        low, high = 0.0 if k == 1 else x[k - 1], 1.0 if k == last else x[k + 1]
        if curvature > 0:
            vertex = clip((x[k - 1] + x[k] - slope / curvature) / 2, low, high)
        else:
            vertex = low if f[k - 1] < f[k + 1] else high
        bracketed = f[k] <= min(f[k - 1], f[k + 1]) or len(x) <= 4
        predicted = f[k - 1] + (vertex - x[k - 1]) * (slope + curvature * (vertex - x[k]))
        nearest = min(abs(vertex - x[k - 1]), abs(vertex - x[k]), abs(vertex - x[k + 1]))
        if (bracketed or not x[0] < vertex < x[-1]) and predicted < goal and nearest > 1e-13:
            found, goal = vertex, predicted
    return found


@part
def _easiest_interval(x: Floats, f: Floats, goal: float) -> float:
    """The middle of the interval where the least curved parabola would reach `goal`."""
    found, least = 0.5, math.inf
    for k in range(len(x) + 1):
        left, right = max(k - 1, 0), min(k, len(x) - 1)
        low, high = x[left] if k > 0 else 0.0, x[right] if k < len(x) else 1.0
        difficulty = (math.sqrt(f[left] - goal) + math.sqrt(f[right] - goal)) / (high - low)
        if difficulty < least and high - low > 1e-6:
            found, least = (low + high) / 2, difficulty
    return found

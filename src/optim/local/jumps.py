"""Jumps in the merit function, such as a tariff's next tier, or the edge of where it is defined.

A line search that meets one accepts ever shorter steps, and a population cannot take over where
there are equalities to follow. So SQP finds the jump by trisection, sees from the next stencil
which variables cross it, and takes it as their bound.
"""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.jit import Floats, Scalars, inline, scalars
from ...numerics.linalg import fill

_STEEPER = 10  # a jump rises by at least this many times what the step should have gained


class Jumps(NamedTuple):
    low: Floats  # each variable's bounds: the unit box, less what lies beyond a jump
    high: Floats
    now: Scalars


def new_jumps(dim: int) -> Jumps:
    now = scalars(
        length=math.inf,  # the shortest step on this line that is known to cross a jump
        merit=0.0,  # after that step
        reached=False,  # the point is within a finite difference of the jump
    )
    return Jumps(np.zeros(dim), np.ones(dim), now)


@inline
def forget(jumps: Jumps) -> None:
    fill(jumps.low, 0.0)
    fill(jumps.high, 1.0)
    begin_line(jumps)


@inline
def begin_line(jumps: Jumps) -> None:
    jumps.now[0].length, jumps.now[0].reached = math.inf, False


@inline
def note_trial(jumps: Jumps, length: float, merit: float, merit_here: float, slope: float) -> None:
    now, rounding = jumps.now[0], 1e-6 * abs(merit_here)
    if length < now.length and merit - merit_here > rounding - _STEEPER * slope * length:
        now.length, now.merit = length, merit


@inline
def is_crossed(jumps: Jumps, merit: float, merit_here: float) -> bool:
    return jumps.now[0].reached and merit >= (merit_here + jumps.now[0].merit) / 2


@inline
def add_bound(jumps: Jumps, k: int, x: float, direction: float) -> None:
    if direction > 0:
        jumps.high[k] = x
    else:
        jumps.low[k] = x


@inline
def probe(jumps: Jumps, k: int, x: float, difference: float, step: float) -> float:
    """Where to take a finite difference: across a jump just reached, but within the bounds."""
    inward = math.copysign(difference, 0.5 - x)
    h = math.copysign(difference, step) if jumps.now[0].reached else inward
    if not jumps.low[k] <= x + h <= jumps.high[k]:
        h = -h
    return x + h if 0 <= x + h <= 1 else x + inward

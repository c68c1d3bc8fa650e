"""IRQGA's moves, on plain rows of genes, apart from any rule for choosing among the results.

In qevo's variant a gene lies in [0, 1], and is the chance of measuring a 1. Every move is built
from differences, so nothing pulls toward the centre.
"""

import math

from ....numerics.elementary import clip, reflect, sin_near_zero
from ....numerics.jit import Floats, Ints, inline, part
from ....numerics.lanes import load, steps, store, total, where
from ....numerics.linalg import copy
from ....numerics.rng import Rng, as_cauchy, below, bits_at, draw, reserve, uniform
from ..qubits import bits_differ

TURN_SPREAD = 0.08


@inline
def adaptive_angle(elapsed: float, theta_min: float, theta_max: float) -> float:
    """Δ(t) = θmax − (θmax − θmin)(t/T)²."""
    return theta_max - (theta_max - theta_min) * elapsed**2


@inline
def rotate(gene: float, guide: float, reach: float, max_angle: float) -> float:
    """The rotation gate: go the share `reach` of the way to the guide, but no further than Δ.

    The limit holds for θ and for sin²θ alike, as a turn of Δ changes sin²θ by at most Δ.
    """
    return gene + clip(reach * (guide - gene), -max_angle, max_angle)


@inline
def draw_turns(turns: Floats, usual: float, rng: Rng) -> None:
    """An angle γ for each trial, up to 1 radian, from a Cauchy distribution about `usual`."""
    block = reserve(rng, len(turns))
    for i in range(len(turns)):
        turns[i] = min(abs(usual + TURN_SPREAD * as_cauchy(bits_at(block, i))), 1.0)


@inline
def spiral_point(turn: float) -> tuple[float, float]:
    """γ·cos γ and γ·sin γ, on Archimedes's spiral."""
    return turn * sin_near_zero(math.pi / 2 - turn), turn * sin_near_zero(turn)


@inline
def spiral_trial(
    trial: Floats,
    own: Floats,
    guide: Floats,
    a: Floats,
    b: Floats,
    mean: Floats,
    turn: float,
    x: float,
    y: float,
    max_angle: float,
) -> None:
    """Rotate every gene toward the guide, and add bald eagle search's x·(a − b) + y·(own − mean).

    Differences between members lie along the valley that they are in, however it is tilted.
    """
    for j in steps(len(trial)):
        gene = load(own, j)
        step = x * (load(a, j) - load(b, j)) + y * (gene - load(mean, j))
        store(trial, j, reflect(rotate(gene, load(guide, j), turn, max_angle) + step, 1.0))


@inline
def masked_trial(
    trial: Floats,
    own: Floats,
    guide: Floats,
    a: Floats,
    b: Floats,
    reach: float,
    x: float,
    max_angle: float,
    thinning: float,
) -> None:
    """Measure each gene and the guide's, and move one in `thinning` of those whose bits differ.

    `trial` comes in holding a uniform number for each gene, or a negative one where it must move.
    """
    for j in steps(len(trial)):
        gene, target = load(own, j), load(guide, j)
        moved = rotate(gene, target, reach, max_angle) + x * (load(a, j) - load(b, j))
        moves = bits_differ(gene, target, thinning * load(trial, j))
        store(trial, j, where(moves, reflect(moved, 1.0), gene))


@inline
def differential_trial(
    trial: Floats, guide: Floats, drift: Floats, a: Floats, b: Floats, r1: float, r2: float
) -> None:
    """guide + r1·drift + r2·(a − b)."""
    for j in steps(len(trial)):
        step = r1 * load(drift, j) + r2 * (load(a, j) - load(b, j))
        store(trial, j, reflect(load(guide, j) + step, 1.0))


@inline
def reseeded_trial(trial: Floats, origin: Floats, rng: Rng) -> None:
    """`origin`, with up to a tenth of its genes, and at least one, drawn afresh."""
    copy(trial, origin)
    for _ in range(1 + below(rng, 1 + len(trial) // 10)):
        trial[below(rng, len(trial))] = uniform(rng)


@part
def mean_distances(distances: Floats, points: Floats, rows: Ints, origin: Floats) -> float:
    """δ, for mutations: how far the rows lie from `origin` in each gene, and on average."""
    overall = 0.0
    for j in steps(len(distances)):
        centre = load(origin, j)
        sums = abs(load(points[rows[0]], j) - centre)
        for k in range(1, len(rows)):
            sums = sums + abs(load(points[rows[k]], j) - centre)
        store(distances, j, sums / float(len(rows)))
        overall += total(sums)
    return overall / (len(rows) * len(distances))


@inline
def gauss_trial(trial: Floats, origin: Floats, deviation: float) -> None:
    """A step of one size in every direction, even those in which the members no longer differ.

    `trial` comes in holding standard normal numbers.
    """
    for j in steps(len(trial)):
        store(trial, j, reflect(load(origin, j) + deviation * load(trial, j), 1.0))


@inline
def cauchy_trial(trial: Floats, origin: Floats, distances: Floats, rng: Rng) -> None:
    """A step in one gene, which is now and then very long."""
    copy(trial, origin)
    j = below(rng, len(trial))
    trial[j] = reflect(origin[j] + 1.5 * distances[j] * as_cauchy(draw(rng)), 1.0)

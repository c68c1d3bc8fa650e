"""How the variables of good points move together, and the repair of a trial that ignores it.

Crossover changes some variables and leaves the others, which throws a point off any narrow ridge,
such as a penalty on a sum. The repair moves one more variable to its expected value given the rest,
under a normal distribution fitted to good points. Where nothing is coupled, it changes little.
"""

from typing import NamedTuple

import numpy as np

from ....numerics.elementary import clip
from ....numerics.jit import Floats, Scalars, inline, part, scalars
from ....numerics.lanes import flat
from ....numerics.linalg import add_gram, add_scaled, cholesky, copy, dot, fill, invert
from ....numerics.methods import method
from ....numerics.rng import Rng, below

MAX_VARIABLES = 200  # above, a search seldom makes enough gains to fit so many covariances
_SAMPLES = 6  # for each variable
_CANDIDATES = 3  # variables, of which the repair moves the most useful


class Coupling(NamedTuple):
    samples: Floats  # a ring of the latest differences between good points
    factor: Floats  # of their covariance
    precision: Floats  # its inverse
    scratch: Floats
    now: Scalars


def new_coupling(dim: int) -> Coupling:
    side = dim if 1 < dim <= MAX_VARIABLES else 0
    samples = np.zeros((_SAMPLES * side + 10, side))
    factor, precision = np.zeros((2, side, side))
    now = scalars(stored=0, fitted_at=0, known=False)
    return Coupling(samples, factor, precision, np.zeros(len(samples)), now)


@inline
def forget(coupling: Coupling) -> None:
    now = coupling.now[0]
    now.stored, now.fitted_at, now.known = 0, 0, False


@inline
def observe(coupling: Coupling, point: Floats, other: Floats) -> None:
    """Learn from two good points."""
    if len(coupling.factor):
        sample = coupling.samples[coupling.now[0].stored % len(coupling.samples)]
        copy(sample, point)
        add_scaled(sample, -1.0, other)
        coupling.now[0].stored += 1


@method
def refit(coupling: Coupling) -> None:
    """Only once enough is new, which keeps the work for each evaluation to about dim² steps."""
    now, dim, factor = coupling.now[0], len(coupling.factor), coupling.factor
    if now.stored < now.fitted_at + dim + 6:
        return
    now.fitted_at, weights = now.stored, coupling.scratch[: min(now.stored, len(coupling.samples))]
    fill(weights, 1.0)
    fill(flat(factor), 0.0)
    add_gram(factor, 1.0, weights, coupling.samples, dim)
    for j in range(dim):
        factor[j, j] = factor[j, j] * (1 + 1e-9) + 1e-30
    now.known = cholesky(factor, dim)
    if now.known:
        invert(coupling.precision, factor, coupling.scratch)


@part
def repair(coupling: Coupling, trial: Floats, parent: Floats, rng: Rng) -> None:
    """Move the unchanged variable that most shortens the step, in Mahalanobis distance."""
    if not coupling.now[0].known:
        return
    step, most, chosen, target = coupling.scratch[: len(trial)], 0.0, 0, trial[0]
    copy(step, trial)
    add_scaled(step, -1.0, parent)
    for _ in range(_CANDIDATES):
        j = below(rng, len(trial))
        j = j if step[j] == 0 else below(rng, len(trial))
        if step[j] == 0:
            slope, curvature = dot(coupling.precision[j], step), coupling.precision[j, j]
            move = clip(-slope / curvature, -trial[j], 1 - trial[j])
            saving = -move * (2 * slope + curvature * move)
            if saving > most:
                most, chosen, target = saving, j, trial[j] + move
    trial[chosen] = target

"""What the default training searches: how wide the rules are, and how far they may differ.

These few numbers are scored by leave-one-out error. Searching every premise on that score would
overfit it, so single premises move only later, and only if held-out rows show that it helps.
"""

import itertools
import math

import numpy as np

from ..models.tuning import TrainingProblem
from ..numerics.jit import Floats, allocating_kernel, fitness_kernel
from .consequents import Rows, leave_one_out, uniform_penalties
from .system import Premises

# Positions in a candidate, which holds logs. Each input's relevance comes after these five.
WIDTH, RIDGE, RULE_SLOPES, SHARED_SLOPES, BELL_SLOPE, RELEVANCE = range(6)
_REACH = (1.2, 4.0, 3.0, 3.0, 0.7)  # of the search, either side of its start
_RELEVANCE_REACH = 1.5
_FIRST_WIDTHS, _FIRST_RIDGES = (1.0, 2.0), (1e-6, 1e-3, 0.03, 0.3, 3.0)
_RELEVANCE_PRIOR = 4.0


@allocating_kernel
def _expand(x: Floats, sharpness: Floats, slopes: Floats, n_terms: int) -> tuple[Floats, ...]:
    """A candidate's sharpness, slopes and penalties."""
    (n_rules, n_inputs), ridge = sharpness.shape, math.exp(x[RIDGE])
    sharper, steeper = np.empty(sharpness.shape), np.empty(sharpness.shape)
    penalties = np.empty((n_rules + 1, n_terms))
    for j in range(n_inputs):
        relevance = x[RELEVANCE + j]
        narrowing, steepening = math.exp(relevance - x[WIDTH]), math.exp(x[BELL_SLOPE])
        for r in range(n_rules):
            sharper[r, j], steeper[r, j] = sharpness[r, j] * narrowing, slopes[r, j] * steepening
        if n_terms > 1:
            penalties[0, j + 1] = ridge * n_inputs * math.exp(-x[SHARED_SLOPES])
            own = ridge * n_inputs / 3 * math.exp(-x[RULE_SLOPES] - 2 * relevance)
            for r in range(n_rules):
                penalties[r + 1, j + 1] = own
    for r in range(n_rules + 1):
        penalties[r, 0] = ridge if r else 1e-9
    return sharper, steeper, penalties


@fitness_kernel
def population_loo(
    candidates: Floats,
    Z: Floats,
    Y: Floats,
    roots: Floats,
    centres: Floats,
    sharpness: Floats,
    slopes: Floats,
    n_terms: int,
) -> Floats:
    """Leave-one-out MSE, raised by a prior that holds the inputs equally relevant.

    The prior fades as 1 / rows, so a small table cannot talk the search into ignoring an input.
    """
    errors, total_weight, n_rows = np.empty(len(candidates)), 0.0, 0
    for root in roots:
        total_weight += root * root
        n_rows += root > 0.0
    for c in range(len(candidates)):
        sharper, steeper, penalties = _expand(candidates[c], sharpness, slopes, n_terms)
        error = unevenness = 0.0
        for residual in leave_one_out(Z, Y, roots, centres, sharper, steeper, penalties).flat:
            error += residual * residual
        for relevance in candidates[c, RELEVANCE:]:
            unevenness += relevance * relevance
        errors[c] = (
            error / (total_weight * len(Y)) * math.exp(_RELEVANCE_PRIOR * unevenness / n_rows)
        )
    return errors


def smoothness_problem(
    premises: Premises, rows: Rows, n_terms: int
) -> tuple[TrainingProblem, float]:
    """The search around the best of a few coarse settings, and that setting's error."""
    uniform_penalties(len(premises), n_terms, 0.0)  # refuses what is too large
    args = (*rows.for_kernels(), *premises.for_kernels(), n_terms)
    reach = np.array([*_REACH, *[_RELEVANCE_REACH] * rows.Z.shape[1]])
    reach[BELL_SLOPE] *= premises.bell
    coarse = np.zeros((len(_FIRST_WIDTHS) * len(_FIRST_RIDGES), len(reach)))
    coarse[:, [WIDTH, RIDGE]] = np.log(list(itertools.product(_FIRST_WIDTHS, _FIRST_RIDGES)))
    errors = population_loo(coarse, *args)
    x0 = coarse[errors.argmin()]
    bounds = np.column_stack([x0 - reach, x0 + reach])
    return TrainingProblem(population_loo, args, bounds, x0), float(errors.min())


def apply_smoothness(x: Floats, premises: Premises, n_terms: int) -> tuple[Premises, Floats]:
    """The premises and penalties that a candidate stands for."""
    sharpness, slopes, penalties = _expand(np.array(x), *premises.for_kernels()[1:], n_terms)
    return Premises(premises.centres, 1 / sharpness, slopes), penalties

"""What the default training searches: how wide the rules are, and how far they may differ.

These few numbers are scored by leave-one-out error or, in a history, on later rows. Searching
every premise on that score would overfit it, so single premises move only later, and only if
held-out rows show that it helps.
"""

import itertools
import math
from typing import Any

import numpy as np

from ..models.shared.decisions import best_sharpness, soften
from ..models.shared.examples import Examples
from ..models.shared.training import TrainingProblem
from ..numerics.blocked import in_blocks
from ..numerics.jit import Floats, allocating_kernel, fitness_kernel
from .consequents import kernel_tables, leave_one_out, uniform_penalties
from .system import Premises
from .validation import folds_of, forward_error

# Positions in a candidate, which holds logs. Each input's relevance comes after these five.
WIDTH, RIDGE, RULE_SLOPES, SHARED_SLOPES, BELL_SLOPE, RELEVANCE = range(6)
_HALF_RANGES = (1.2, 4.0, 3.0, 3.0, 0.7)  # of the search, either side of its start
_LEVERAGE_PENALTY = 0.3
_RELEVANCE_HALF_RANGE = 1.5
_FIRST_WIDTHS, _FIRST_RIDGES = (1.0, 2.0), (1e-6, 1e-3, 0.03, 0.3, 3.0)
_PRIOR_DEVIATIONS = 4.0  # of the prior, in each half-range
_INDEPENDENT_ROWS = 200  # the most that a history's rows count for, against the prior


@allocating_kernel
def _expand(x: Floats, inv_widths: Floats, slopes: Floats, n_terms: int) -> tuple[Floats, ...]:
    """A candidate's 1 / widths, slopes and penalties."""
    (n_rules, n_inputs), ridge = inv_widths.shape, math.exp(x[RIDGE])
    sharper, steeper = np.empty(inv_widths.shape), np.empty(inv_widths.shape)
    penalties = np.empty((n_rules + 1, n_terms))
    for j in range(n_inputs):
        relevance = x[RELEVANCE + j]
        narrowing, steepening = math.exp(relevance - x[WIDTH]), math.exp(x[BELL_SLOPE])
        for r in range(n_rules):
            sharper[r, j], steeper[r, j] = inv_widths[r, j] * narrowing, slopes[r, j] * steepening
        if n_terms > 1:
            penalties[0, j + 1] = ridge * n_inputs * math.exp(-x[SHARED_SLOPES])
            own = ridge * n_inputs / 3 * math.exp(-x[RULE_SLOPES] - 2 * relevance)
            for r in range(n_rules):
                penalties[r + 1, j + 1] = own
    for r in range(n_rules + 1):
        penalties[r, 0] = ridge if r else 1e-3 * ridge  # the overall constant has almost no penalty
    return sharper, steeper, penalties


@fitness_kernel
def population_loo(
    candidates: Floats,
    Z: Floats,
    Y: Floats,
    roots: Floats,
    centres: Floats,
    inv_widths: Floats,
    slopes: Floats,
    n_terms: int,
    truth: Floats,
    prior: Floats,
) -> Floats:
    """Leave-one-out error: the MSE or, given softened classes as `truth`, the calibrated log loss.

    `prior` holds a mean and a precision for each position, and stepping away from it costs that
    much log likelihood. So a small table cannot move the search far from its start. High leverage
    costs too: near-duplicate rows hide it from leave-one-out, but it makes new rows' errors large.
    """
    errors, weights, total_weight = np.empty(len(candidates)), np.empty(len(roots)), 0.0
    for i in range(len(roots)):
        weights[i] = roots[i] * roots[i]
        total_weight += weights[i]
    for c in range(len(candidates)):
        sharper, steeper, penalties = _expand(candidates[c], inv_widths, slopes, n_terms)
        outputs, one_minus_h = leave_one_out(Z, Y, roots, centres, sharper, steeper, penalties)
        squares = cost = 0.0
        for m in range(candidates.shape[1]):
            cost += prior[1, m] * (candidates[c, m] - prior[0, m]) ** 2 / total_weight
        for i in range(len(roots)):
            cost -= (
                _LEVERAGE_PENALTY * weights[i] * math.log(max(one_minus_h[i], 1e-12)) / total_weight
            )
        if len(truth):
            errors[c] = best_sharpness(outputs, truth, weights)[1] + cost / 2
        else:
            for k in range(len(Y)):
                for i in range(len(roots)):
                    squares += weights[i] * (outputs[k, i] - Y[k, i]) ** 2
            errors[c] = squares / (total_weight * len(Y)) * math.exp(cost)
    return errors


def _population_forward(
    candidates: Floats,
    premises: Premises,
    rows: Examples,
    n_terms: int,
    class_scores: bool,
    prior: Floats,
) -> Floats:
    """As `population_loo`, but on later rows: a row left out is predicted from its neighbours."""
    errors = np.empty(len(candidates))
    for c, x in enumerate(candidates):
        smoothed, penalties = apply_smoothness(x, premises, n_terms)
        errors[c] = forward_error(smoothed, rows, penalties, class_scores)
    cost = (candidates - prior[0]) ** 2 @ prior[1] / min(rows.weights.sum(), _INDEPENDENT_ROWS)
    return errors + cost / 2 if class_scores else errors * np.exp(cost)


def smoothness_problem(
    premises: Premises, rows: Examples, n_terms: int, class_scores: bool
) -> tuple[TrainingProblem, float]:
    """The search around the best of a few coarse settings, and that setting's error."""
    uniform_penalties(len(premises), n_terms, 0.0)  # refuses what is too large
    truth = in_blocks(soften(rows.Y), len(rows.Y))[0] if class_scores else np.empty((0, 0))
    loss: Any = population_loo
    args: tuple[Any, ...] = (*kernel_tables(rows), *premises.for_kernels(), n_terms, truth)
    if folds_of(rows):
        loss, args = _population_forward, (premises, rows, n_terms, class_scores)
    half_range = np.array([*_HALF_RANGES, *[_RELEVANCE_HALF_RANGE] * rows.X.shape[1]])
    precision = (_PRIOR_DEVIATIONS / half_range) ** 2
    if not premises.bell:
        half_range[BELL_SLOPE] = 0.0
    coarse = np.zeros((len(_FIRST_WIDTHS) * len(_FIRST_RIDGES), len(half_range)))
    coarse[:, [WIDTH, RIDGE]] = np.log(list(itertools.product(_FIRST_WIDTHS, _FIRST_RIDGES)))
    errors = loss(coarse, *args, np.zeros((2, len(half_range))))
    x0 = coarse[errors.argmin()]
    bounds, prior = np.column_stack([x0 - half_range, x0 + half_range]), np.array([x0, precision])
    return TrainingProblem(loss, (*args, prior), bounds, x0), float(errors.min())


def apply_smoothness(x: Floats, premises: Premises, n_terms: int) -> tuple[Premises, Floats]:
    """The premises and penalties that a candidate stands for."""
    inv_widths, slopes, penalties = _expand(np.array(x), *premises.for_kernels()[1:], n_terms)
    return Premises(premises.centres, 1 / inv_widths, slopes), penalties

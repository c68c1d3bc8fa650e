"""What the default training searches: how wide the rules are, and how far they may differ.

These few numbers are scored by leave-one-out error and marginal likelihood or, in a history, on
later rows. Searching every premise on that score would overfit it, so single premises move only
later, and only if held-out rows show that it helps.
"""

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
_OWN_SLOPES = 1 / 3  # the penalty on a rule's own slopes, beside that on the shared ones
_EVEN_ROWS = 150  # at which leave-one-out error and the marginal likelihood count equally
_RELEVANCE_HALF_RANGE = 1.5
_FIRST_WIDTHS, _FIRST_RIDGES = (1.0, 2.0), (3.0, 0.3, 0.03, 1e-3, 1e-6)
_PRIOR_DEVIATIONS = 4.0  # of the prior, in each half-range
_CARRYING_STEP = 0.15  # of a position's range
_INDEPENDENT_ROWS = 200  # the most that a history's rows count for, against the prior


@allocating_kernel
def _expand(x: Floats, inv_widths: Floats, slopes: Floats, factors: Floats) -> tuple[Floats, ...]:
    """A candidate's 1 / widths, slopes and penalties."""
    (n_rules, n_inputs), penalties = inv_widths.shape, factors.copy()
    sharper, steeper = np.empty(inv_widths.shape), np.empty(inv_widths.shape)
    for j in range(n_inputs):
        relevance = x[RELEVANCE + j]
        narrowing, steepening = math.exp(relevance - x[WIDTH]), math.exp(x[BELL_SLOPE])
        for r in range(n_rules):
            sharper[r, j], steeper[r, j] = inv_widths[r, j] * narrowing, slopes[r, j] * steepening
        if penalties.shape[1] > 1:
            penalties[0, j + 1] *= math.exp(x[RIDGE] - x[SHARED_SLOPES])
            own = math.exp(x[RIDGE] - x[RULE_SLOPES] - 2 * relevance)
            for r in range(n_rules):
                penalties[r + 1, j + 1] *= own
    for r in range(n_rules + 1):
        penalties[r, 0] *= math.exp(x[RIDGE])
    return sharper, steeper, penalties


def penalty_factors(n_rules: int, n_terms: int, own_slopes: bool) -> Floats:
    """The penalties at a ridge of 1. Without `own_slopes`, rules differ only in their constants."""
    factors = uniform_penalties(n_rules, n_terms, n_terms - 1.0)
    factors[1:] *= _OWN_SLOPES if own_slopes else np.inf
    factors[:, 0] = 1.0
    factors[0, 0] = 1e-3  # the overall constant has almost no penalty
    return factors


@fitness_kernel
def population_error(
    candidates: Floats,
    Z: Floats,
    Y: Floats,
    roots: Floats,
    centres: Floats,
    inv_widths: Floats,
    slopes: Floats,
    factors: Floats,
    truth: Floats,
    prior: Floats,
) -> Floats:
    """An MSE or, given softened classes as `truth`, the calibrated leave-one-out log loss.

    The MSE is a weighted geometric mean of two. Leave-one-out's assumes little, but on few rows it
    is noisy, and often chooses too little smoothing. The marginal likelihood's (Wahba's GML) is
    steady, but assumes normal errors, which class scores do not have.

    `prior` holds a mean and a precision for each position, and stepping away from it costs that
    much log likelihood. So a small table cannot move the search far from its start. High leverage
    costs too: near-duplicate rows hide it from leave-one-out, but it makes new rows' errors large.
    """
    errors, weights, total_weight = np.empty(len(candidates)), np.empty(len(roots)), 0.0
    for i in range(len(roots)):
        weights[i] = roots[i] * roots[i]
        total_weight += weights[i]
    share = _EVEN_ROWS / (_EVEN_ROWS + total_weight)  # the marginal likelihood's
    for c in range(len(candidates)):
        sharper, steeper, penalties = _expand(candidates[c], inv_widths, slopes, factors)
        outputs, one_minus_h, log_determinant = leave_one_out(
            Z, Y, roots, centres, sharper, steeper, penalties
        )
        distance = leverage = 0.0
        for m in range(candidates.shape[1]):
            distance += prior[1, m] * (candidates[c, m] - prior[0, m]) ** 2 / total_weight
        for i in range(len(roots)):
            leverage -= weights[i] * math.log(max(one_minus_h[i], 1e-12)) / total_weight
        leverage *= _LEVERAGE_PENALTY
        if len(truth):
            errors[c] = best_sharpness(outputs, truth, weights)[1] + (leverage + distance) / 2
            continue
        squares = penalised = 0.0  # the second is yᵀ(I − H)y
        for k in range(len(Y)):
            for i in range(len(roots)):
                residual = Y[k, i] - outputs[k, i]
                squares += weights[i] * residual**2
                penalised += weights[i] * Y[k, i] * one_minus_h[i] * residual
        left_out = squares * math.exp(leverage)
        marginal = abs(penalised) * math.exp(log_determinant / total_weight)
        errors[c] = left_out ** (1 - share) * marginal**share * math.exp(distance)
        errors[c] /= total_weight * len(Y)
    return errors


def _population_forward(
    candidates: Floats,
    premises: Premises,
    rows: Examples,
    factors: Floats,
    class_scores: bool,
    prior: Floats,
) -> Floats:
    """As `population_error`, but on later rows: a row left out is predicted from its neighbours."""
    errors = np.empty(len(candidates))
    for c, x in enumerate(candidates):
        smoothed, penalties = apply_smoothness(x, premises, factors)
        errors[c] = forward_error(smoothed, rows, penalties, class_scores)
    cost = (candidates - prior[0]) ** 2 @ prior[1] / min(rows.weights.sum(), _INDEPENDENT_ROWS)
    return with_cost(errors, cost, class_scores)


def with_cost(error: Any, deviance: Any, class_scores: bool) -> Any:
    """The log loss or MSE that is worse by this much deviance (−2 log likelihood) for each row."""
    return error + deviance / 2 if class_scores else error * np.exp(deviance)


def smoothness_problem(
    premises: Premises, rows: Examples, factors: Floats, class_scores: bool
) -> tuple[TrainingProblem, float]:
    """The search around the best of a few coarse settings, and that setting's error."""
    truth = in_blocks(soften(rows.Y), len(rows.Y))[0] if class_scores else np.empty((0, 0))
    loss: Any = population_error
    args: tuple[Any, ...] = (*kernel_tables(rows), *premises.for_kernels(), factors, truth)
    if folds_of(rows):
        loss, args = _population_forward, (premises, rows, factors, class_scores)
    half_range = np.array([*_HALF_RANGES, *[_RELEVANCE_HALF_RANGE] * rows.X.shape[1]])
    precision = (_PRIOR_DEVIATIONS / half_range) ** 2
    if not premises.bell:
        half_range[BELL_SLOPE] = 0.0
    x0, least = np.zeros(len(half_range)), math.inf
    for ridge in _FIRST_RIDGES:  # downward, while the error falls
        coarse = np.zeros((len(_FIRST_WIDTHS), len(x0)))
        coarse[:, WIDTH], coarse[:, RIDGE] = np.log(_FIRST_WIDTHS), math.log(ridge)
        errors = loss(coarse, *args, np.zeros((2, len(x0))))
        if errors.min() >= least:
            break
        x0, least = coarse[errors.argmin()], float(errors.min())
    bounds, prior = np.column_stack([x0 - half_range, x0 + half_range]), np.array([x0, precision])
    return TrainingProblem(loss, (*args, prior), bounds, x0), least


def carry_over(move: Floats, problem: TrainingProblem) -> Floats:
    """Repeat the move that a search made with fewer rules, and adjust it to this many.

    That is one Newton step, from a parabola along each setting that the number of rules affects.
    """
    axes = np.diag(_CARRYING_STEP * np.ptp(problem.bounds, axis=1))
    relevance = np.where(np.arange(len(move)) >= RELEVANCE, move / 2, 0.0)
    steps = np.array([*axes[[WIDTH, RIDGE, RULE_SLOPES, BELL_SLOPE]], relevance])
    steps = steps[steps.any(axis=1)]
    errors = problem.loss(points := np.array([problem.x0, problem.x0 + move]))
    x, here = points[errors.argmin()], errors.min()
    above, below = problem.loss(around := np.vstack([x + steps, x - steps])).reshape(2, -1)
    # The floor keeps each move within two steps.
    curvature = np.maximum(above + below - 2 * here, abs(above - below) / 4 + 1e-300)
    further = x + np.outer([1.0, 0.5], (below - above) / (2 * curvature) @ steps)
    errors = np.concatenate([[here], above, below, problem.loss(further)])
    return np.vstack([x, around, further])[np.nanargmin(errors)]


def apply_smoothness(x: Floats, premises: Premises, factors: Floats) -> tuple[Premises, Floats]:
    """The premises and penalties that a candidate stands for."""
    inv_widths, slopes, penalties = _expand(np.array(x), *premises.for_kernels()[1:], factors)
    return Premises(premises.centres, 1 / inv_widths, slopes), penalties

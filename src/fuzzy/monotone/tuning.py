"""The ramps' widths and the ridge penalty, as a problem for any optimiser.

Rules flatter the rows that chose them, so a candidate is judged on the folds of a cross-validation:
each fold's own rules are widened, refitted, and scored on the rows that it held out.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...models.shared.examples import Examples
from ...models.shared.likelihood import Likelihood
from ...models.shared.training import TrainingProblem
from ...numerics.jit import Floats, Ints, allocating_kernel, allocating_part, fitness_kernel
from .ridge import add_column, dot, drop_column, new_ridge, worth
from .rules import Rules
from .system import MAX_CONDITIONS, UNUSED, fire

_REACH = 2.5  # prior deviations
_PENALTY_SD, _WIDTH_SD, _OWN_WIDTH_SD = 0.5, 0.2, 0.15  # of the prior, for their logarithms


class Fold(NamedTuple):
    rules: Rules
    fitted: Examples
    tested: Examples


def tuning_problem(
    folds: Sequence[Fold], likelihood: Likelihood, penalty: float, tuned: Ints
) -> TrainingProblem:
    """A candidate scales the penalty, every ramp's width, and then those of each `tuned` input.

    Its value is the held-out negative log likelihood, to second order, plus that of a normal prior.
    The prior keeps a small table's ramps near the quantiles where they start.
    """
    n_rules = max(len(fold.rules.signs) for fold in folds)
    n_rows = max(len(fold.fitted.X) + len(fold.tested.X) for fold in folds)
    inputs = np.full((len(folds), n_rules, MAX_CONDITIONS), UNUSED)
    knots, signs = np.zeros((*inputs.shape, 2)), np.zeros(inputs.shape[:2])
    columns = np.zeros((len(folds), folds[0].fitted.X.shape[1], n_rows))
    response, precisions = np.zeros((2, len(folds), n_rows))
    for f, (rules, fitted, tested) in enumerate(folds):  # padded with blank rules and rows
        own, rows = slice(len(rules.signs)), slice(len(fitted.X) + len(tested.X))
        inputs[f, own], knots[f, own], signs[f, own] = rules.inputs, rules.knots, rules.signs
        columns[f, :, rows] = np.vstack([fitted.X, tested.X]).T
        held_out = likelihood.approximation(rules.scores(tested.X), rules.fit.offsets, tested)
        response[f, rows] = np.append(rules.fit.working_response, held_out[0])
        precisions[f, rows] = np.append(rules.fit.precisions, held_out[1])
    n_fitted = np.array([len(fold.fitted.X) for fold in folds])
    args = columns, response, precisions, n_fitted, inputs, knots, signs, tuned, penalty
    x0 = np.zeros(2 + len(tuned))
    return TrainingProblem(population_loss, args, np.column_stack([x0 - _REACH, x0 + _REACH]), x0)


@allocating_kernel
def apply_tuning(
    x: Floats, inputs: Ints, knots: Floats, tuned: Ints, penalty: float
) -> tuple[Floats, float]:
    """The knots and the penalty that a candidate stands for. Each ramp keeps its middle."""
    widened = knots.copy()
    for r in range(len(inputs)):
        for c in range(inputs.shape[1]):
            growth = _WIDTH_SD * x[1]
            for k in range(len(tuned)):
                if tuned[k] == inputs[r, c]:
                    growth += _OWN_WIDTH_SD * x[2 + k]
            move = (knots[r, c, 1] - knots[r, c, 0]) * math.expm1(growth) / 2
            widened[r, c, 0], widened[r, c, 1] = knots[r, c, 0] - move, knots[r, c, 1] + move
    return widened, penalty * math.exp(_PENALTY_SD * x[0])


@fitness_kernel
def population_loss(
    candidates: Floats,
    columns: Floats,
    response: Floats,
    precisions: Floats,
    n_fitted: Ints,
    inputs: Ints,
    knots: Floats,
    signs: Floats,
    tuned: Ints,
    penalty: float,
) -> Floats:
    """Of each candidate. The arrays hold a fold in each row, with its fitted rows first."""
    losses = np.empty(len(candidates))
    for p in range(len(candidates)):
        losses[p] = dot(candidates[p], candidates[p]) / 2
        for f in range(len(columns)):
            widened, own = apply_tuning(candidates[p], inputs[f], knots[f], tuned, penalty)
            firing = fire(columns[f], inputs[f], widened)
            losses[p] += _held_out_loss(
                firing, signs[f], response[f], precisions[f], n_fitted[f], own
            )
    return losses


@allocating_part
def _held_out_loss(
    firing: Floats,
    signs: Floats,
    response: Floats,
    precisions: Floats,
    n_fitted: int,
    penalty: float,
) -> float:
    count = len(firing)
    ridge, kept = new_ridge(response[:n_fitted], precisions[:n_fitted], count), np.arange(count)
    for r in range(count):
        for i in range(n_fitted):
            ridge.columns[r, i] = signs[r] * firing[r, i]
        add_column(ridge, r, penalty)
    while count:  # drop the rules that would go against their directions
        weakest = 0
        for r in range(count):
            weakest = r if worth(ridge, r) < worth(ridge, weakest) else weakest
        if ridge.weights[weakest] >= 0:
            break
        drop_column(ridge, count, weakest)
        count -= 1
        kept[weakest] = kept[count]

    residuals = response.copy()
    for r in range(count):
        weight, own = ridge.weights[r] * signs[kept[r]], firing[kept[r]]
        for i in range(len(residuals)):
            residuals[i] -= weight * own[i]
    intercept = dot(precisions[:n_fitted], residuals) / dot(ridge.roots, ridge.roots)
    loss = 0.0
    for i in range(n_fitted, len(residuals)):
        # Less the loss at a score of 0, which is huge where a row's precision is nearly 0.
        change = residuals[i] - intercept - response[i]
        loss += precisions[i] * change * (change / 2 + response[i])
    return loss

"""Each kernel beside a plain computation of the same thing."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from qevo.fuzzy.monotone.ramps import Ramps, spans
from qevo.fuzzy.monotone.rules import NUMBER_FAMILIES, grow_rules
from qevo.fuzzy.monotone.selection import select_rules
from qevo.fuzzy.monotone.system import fire
from qevo.fuzzy.monotone.tuning import Fold, apply_tuning, tuning_problem
from qevo.models.shared.examples import Examples
from qevo.models.shared.likelihood import Gaussian
from qevo.models.shared.ordinal import class_probabilities, fit_ordinal

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.random((150, 3)), RNG.uniform(0.5, 2, 150)
Y = 3 * X[:, 0] * (1 - X[:, 1]) + np.sin(3 * X[:, 2]) + RNG.normal(0, 0.1, 150)
DIRECTIONS, ENDS = np.array([1, -1, 0]), np.array([[0.0] * 3, [1.0] * 3])


def ridge(columns, y, precisions, penalty):
    """The intercept, and then the weights."""
    design = np.vstack([np.ones(len(y)), columns])
    penalties = np.diag([0] + [penalty] * len(columns))
    return np.linalg.solve(design * precisions @ design.T + penalties, design @ (precisions * y))


def test_selection_ends_at_the_ridge_solution_of_its_rules():
    ramps, none = Ramps.over(X, spans(8, 8, 4, 2), DIRECTIONS, ENDS), np.empty((0, 4), np.int64)
    rules, weights = select_rules(ramps, none, Y, 100 * WEIGHTS, 2.0, np.array([0.5, 1, 2]), 12)
    columns = rules[:, :1] * fire(X.T.copy(), *ramps.premises(rules[:, 1:]))
    np.testing.assert_allclose(weights, ridge(columns, Y, 100 * WEIGHTS, 2.0)[1:], rtol=1e-8)
    assert len(np.unique(rules, axis=0)) == 12
    assert weights.min() > 0
    assert np.std(Y - weights @ columns) < 0.13


def test_the_population_loss_is_that_of_held_out_rows():
    rows, folds = Examples(X, Y[:, None], WEIGHTS), []
    family = NUMBER_FAMILIES[1]._replace(most_rules=6)
    for fitted, tested in rows.folds(4, np.random.default_rng(0)):
        folds.append(Fold(grow_rules(fitted, Gaussian(), family, DIRECTIONS, ENDS), fitted, tested))
    tuned, candidates = np.array([0, 2]), np.random.default_rng(1).uniform(-1, 1, (4, 4))

    def plain(x):
        loss = x @ x / 2
        for rules, fitted, tested in folds:
            precisions = Gaussian().approximation(
                rules.scores(tested.X), rules.fit.offsets, tested
            )[1]
            knots, penalty = apply_tuning(x, rules.inputs, rules.knots, tuned, 4.0)
            columns = rules._replace(knots=knots).columns
            intercept, *weights = ridge(
                columns(fitted.X), fitted.Y[:, 0], rules.fit.precisions, penalty
            )
            loss += precisions @ (tested.Y[:, 0] - intercept - weights @ columns(tested.X)) ** 2 / 2
        return loss

    found = tuning_problem(folds, Gaussian(), 4.0, tuned).loss(candidates)
    np.testing.assert_allclose(np.diff(found), np.diff([plain(x) for x in candidates]), rtol=1e-6)


@pytest.mark.parametrize("signed", [False, True])
def test_the_ordinal_fit_is_scipys(signed):
    ranks, columns = np.digitize(Y, [0.9, 1.4, 2]), X.T.copy()

    def probabilities(x):
        return np.diff(expit(x[:3] - (X @ x[3:])[:, None]), axis=1, prepend=0, append=1)

    def loss(x):
        chances = probabilities(x)[np.arange(len(X)), ranks]
        return 0.5 * x[3:] @ x[3:] / 2 - WEIGHTS @ np.log(chances.clip(1e-300))

    start, bounds = np.array([-1.0, 0, 1, 0, 0, 0]), [(None, None)] * 3 + [(0, None)] * 3
    best = minimize(loss, start, method="SLSQP", bounds=None if signed else bounds).x
    weights, thresholds, *_ = fit_ordinal(
        columns, ranks, WEIGHTS, 0.5, start[3:], start[:3], signed
    )
    assert loss(np.append(thresholds, weights)) == pytest.approx(loss(best), abs=0.02)
    assert (weights[1] < 0) if signed else (weights[1] == 0)
    np.testing.assert_allclose(class_probabilities(X @ best[3:], best[:3]), probabilities(best))

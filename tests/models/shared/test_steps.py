from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax
from scipy.stats import skew

from qevo.models.bp.network import Design, Network
from qevo.models.shared.decisions import decide, fit_logit_map, fit_sharpness, soften
from qevo.models.shared.scaling import Scaler
from qevo.models.shared.training import levenberg_marquardt, stop_early


def test_the_robust_scaler_warps_only_what_needs_it():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=500)
    columns = [normal, np.exp(normal), -np.exp(normal), np.append(normal[1:], 1e9), normal > 2]
    X = np.column_stack([*columns, np.full(500, 0.1)])
    scaler = Scaler.robust(X)
    Z = scaler.transform(X)
    assert (scaler.knee > 0).tolist() == [False, True, True, True, False, False]
    assert np.abs(skew(Z[:, 1:3])).max() < 0.7
    assert Z[:-1, 3].std() > 0.5  # the outlier has not squashed the rest
    np.testing.assert_allclose(Z[:, 5], 0, atol=1e-12)
    np.testing.assert_allclose(scaler.unwarp(scaler.warp(X)), X, rtol=1e-9, atol=1e-12)


def sampled_classes(logits, rng):
    return rng.multinomial(1, softmax(logits, axis=1)).astype(float)


def test_sharpness_minimises_the_log_loss():
    rng = np.random.default_rng(1)
    scores, weights = rng.random((200, 3)), rng.random(200)
    truth = sampled_classes(9 * scores, rng)

    def loss(factor):
        return -weights @ (soften(truth) * log_softmax(factor * scores, axis=1)).sum(axis=1)

    best = minimize_scalar(loss, bounds=(0, 100)).x
    assert fit_sharpness(scores, truth, weights) == pytest.approx(best, rel=0.01)


def test_the_logit_map_recovers_true_probabilities():
    rng = np.random.default_rng(2)
    scores = rng.dirichlet([1, 1, 1], 20_000)
    logits = scores @ [[5, 2, 0], [0, 3, 0], [0, 2, 6]] + [0, 0.5, 0]
    matrix, offset = fit_logit_map(scores, sampled_classes(logits, rng), np.ones(20_000))
    np.testing.assert_allclose(softmax(scores @ matrix + offset, 1), softmax(logits, 1), atol=0.03)


@pytest.mark.parametrize(
    ("safe", "miss_cost", "outside", "expected"),
    [
        (0.6, 1, False, "safe"),
        (0.79, 4, False, "burst"),
        (0.81, 4, False, "safe"),
        (1.0, 1, True, "burst"),
    ],
)
def test_the_decision_turns_where_the_costs_balance(safe, miss_cost, outside, expected):
    labels, chances = np.array(["burst", "safe"]), np.array([[1 - safe, safe]])
    assert decide(chances, labels, ["safe", "burst"], miss_cost, np.array([outside])) == [expected]


def test_levenberg_marquardt_solves_rosenbrock():
    def at(x):
        residuals = np.array([1 - x[0], 10 * (x[1] - x[0] ** 2)])
        jacobian = np.array([[1, 0], [20 * x[0], -10]])
        equations = jacobian.T @ jacobian, jacobian.T @ residuals
        return SimpleNamespace(x=x, loss=residuals @ residuals, normal_equations=lambda: equations)

    points = list(islice(levenberg_marquardt(at, np.array([-1.2, 1.0])), 100))
    assert (np.diff([point.loss for point in points]) < 0).all()
    np.testing.assert_allclose(points[-1].x, 1, atol=1e-6)


def test_lbfgs_trains_a_network_as_far_as_scipys_does_in_as_many_steps():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(200, 3))
    Y = np.sin(Z[:, :1]) * Z[:, 1:2]
    network = Network.on(Z, Y, np.ones(200), Design("tanh", 8, 1e-2), classify=False)
    ratios, options = [], {"method": "L-BFGS-B", "options": {"maxiter": 100, "ftol": 0}}
    for start in (network.start(rng) for _ in range(5)):
        x, _ = network.descend(start, 100)
        peer = minimize(network.loss_and_gradient, start, jac=True, **options)
        ratios.append(network.loss_and_gradient(x)[0] / peer.fun)
    assert 0.5 < np.median(ratios) < 1.3


def test_early_stopping_keeps_the_start_unless_a_gain_is_clear():
    noise = np.random.default_rng(3).normal(size=(9, 100))
    noise -= noise.mean(axis=1, keepdims=True)
    for gain, step in [(0.01, 0), (1.0, 2)]:
        errors = noise + gain * np.array([2, 1, 0, 1, 2, 3, 4, 5, -9])[:, None]
        assert stop_early(iter(range(9)), errors.__getitem__, 99, 2) == (step, step)

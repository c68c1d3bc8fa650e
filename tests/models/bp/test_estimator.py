import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax
from sklearn.datasets import load_wine, make_friedman1
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from qevo.models import BPClassifier, BPRegressor
from qevo.models.bp.network import Design, Network, averaged

pytestmark = pytest.mark.filterwarnings("ignore::qevo.models.coverage.OutsideCoverageWarning")

X, Y = make_friedman1(600, 5, noise=0.5, random_state=0)
SMALL = {"hidden_units": 5, "epochs": 30, "n_networks": 2, "activation": "tanh"}


@parametrize_with_checks(
    [
        BPRegressor(**SMALL, alpha=0.1, optimizer="irqga", max_evals=40),
        BPClassifier(**SMALL | {"epochs": 15}),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def plain_outputs(first, second, Z, activation):
    sums = Z @ first[:, :-1].T + first[:, -1]
    hidden = np.tanh(sums) if activation == "tanh" else np.maximum(sums, 0)
    return hidden @ second[:, :-1].T + second[:, -1]


@given(
    st.tuples(st.integers(1, 300), st.integers(1, 9), st.integers(1, 7), st.integers(1, 3)),
    st.sampled_from(["tanh", "relu"]),
    st.booleans(),
)
def test_the_loss_and_its_gradient(sizes, activation, classify):
    (rows, inputs, units, outputs), rng = sizes, np.random.default_rng(sizes)
    Z, weights = rng.normal(size=(rows, inputs)), rng.random(rows)
    truth = rng.dirichlet(np.ones(outputs), rows)
    network = Network.on(Z, truth, weights, Design(activation, units, 0.3), classify)
    x = 2 * network.start(rng)

    def plain_loss(x):
        first, second = averaged([x], inputs, outputs)
        out = plain_outputs(first, second, Z, activation)
        each = -truth * log_softmax(out, axis=1) if classify else (out - truth) ** 2 / 2
        penalty = 0.15 * ((first[:, :-1] ** 2).sum() + (second[:, :-1] ** 2).sum())
        return (weights @ each.sum(axis=1) + penalty) / weights.sum()

    loss, gradient = network.loss_and_gradient(x)
    assert loss == pytest.approx(plain_loss(x), rel=1e-5)
    assert network.problem(x).loss(x) == pytest.approx([loss])
    expected = [(plain_loss(x + h) - plain_loss(x - h)) / 2e-7 for h in 1e-7 * np.eye(len(x))]
    np.testing.assert_allclose(gradient, expected, atol=2e-5)


def test_the_wide_network_is_the_mean_of_its_parts():
    parts = list(np.random.default_rng(0).normal(size=(3, 4 * 6 + 2 * 5)))
    each = [plain_outputs(*averaged([x], 5, 2), X, "tanh") for x in parts]
    np.testing.assert_allclose(plain_outputs(*averaged(parts, 5, 2), X, "tanh"), np.mean(each, 0))


def test_the_defaults_learn_a_curve_and_classes():
    assert BPRegressor(n_networks=1).fit(X[:300], Y[:300]).score(X[300:], Y[300:]) > 0.97
    model = BPClassifier(hidden_units=10, n_networks=1)
    assert cross_val_score(model, *load_wine(return_X_y=True), cv=2).mean() > 0.93


@pytest.mark.parametrize("optimizer", ["irqga", "cmaes"])
def test_either_stage_runs_alone(optimizer):
    model = BPRegressor(hidden_units=3, activation="tanh", alpha=0.1, n_networks=1)
    searched = model.set_params(optimizer=optimizer, epochs=0).fit(X, Y)
    assert (searched.refine_steps_, searched.search_.nfev) == (0, 2000)
    assert searched.score(X, Y) > 0.6
    found = searched.loss_
    assert model.set_params(epochs=100).fit(X, Y).loss_ < model.search_.fun == pytest.approx(found)
    assert model.set_params(optimizer=None).fit(X, Y).search_ is None


def test_validation_chooses_the_size_and_the_penalty():
    model = BPRegressor(hidden_units=[1, 10], activation="tanh", epochs=60, n_networks=1)
    assert model.fit(X, Y).design_.units == 10
    gentle = model.design_.alpha
    assert model.fit(X, np.random.default_rng(0).normal(size=600)).design_.alpha > gentle


def test_repeats_count_as_their_weighted_mean():
    model, noise = BPRegressor(**SMALL), np.tile([-1.0, 1.0], 50)
    whole = np.round(Y[:50])
    repeated = model.fit(X[:50].repeat(2, axis=0), whole.repeat(2) + noise).predict(X)
    np.testing.assert_allclose(model.fit(X[:50], whole, np.full(50, 2)).predict(X), repeated)


def test_a_far_row_is_never_called_safest():
    labels = np.where(X[:, 3] > 0.5, "high", "low")
    model = BPClassifier(**SMALL, classes=["low", "high"]).fit(X, labels)
    assert list(model.predict([[0.5, 0.5, 0.5, 0.1, 0.5], [0.5, 0.5, 0.5, -9, 0.5]])) == [
        "low",
        "high",
    ]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"epochs": 0}, "nothing would train"),
        ({"hidden_units": []}, "hidden_units"),
        ({"activation": "tahn"}, "did you mean 'tanh'"),
        ({"alpha": -1}, "alpha"),
    ],
)
def test_bad_settings_are_named(setting, message):
    with pytest.raises(ValueError, match=message):
        BPRegressor(**setting).fit(X, Y)

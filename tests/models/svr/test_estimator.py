import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_friedman1
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from qevo.models import MixedKernelSVR
from qevo.models.coverage import OutsideCoverageWarning
from qevo.models.svr import search as svr_search
from qevo.models.svr.solver import Hyperparameters, InnerProducts, solve
from qevo.workflows import simulated_pulp

pytestmark = pytest.mark.filterwarnings("ignore::qevo.models.coverage.OutsideCoverageWarning")

X, Y = make_friedman1(120, 5, noise=0.5, random_state=0)


@parametrize_with_checks([MixedKernelSVR(), MixedKernelSVR(optimizer="random", max_evals=2, cv=2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("mix", "degree", "sigma2"), [(0.85, 1, 1), (0.5, 3, 0.2), (0, 2, 4)])
def test_it_is_scikit_learns_svr_with_the_mixed_kernel(mix, degree, sigma2):
    def kernel(A, B):
        radial = rbf_kernel(A, B, gamma=0.5 / sigma2)
        return mix * polynomial_kernel(A, B, degree, gamma=1) + (1 - mix) * radial

    Z = scale(X) / np.sqrt(5)
    expected = SVR(kernel=kernel, C=4).fit(Z, scale(Y)).predict(Z) * Y.std() + Y.mean()
    model = MixedKernelSVR(mix=mix, degree=degree, sigma2=sigma2, scaling="standard")
    np.testing.assert_allclose(model.fit(X, Y).predict(X), expected, atol=0.02)


@given(
    st.integers(1, 80),
    st.builds(
        Hyperparameters,
        *[st.floats(*ends) for ends in [(0.01, 100), (0, 1), (0, 1)]],
        st.integers(1, 3),
        st.floats(0.05, 10),
    ),
)
def test_the_solver_reaches_libsvms_optimum(n_rows, at):
    rng = np.random.default_rng(n_rows)
    Z, y, weights = (
        rng.normal(size=(n_rows, 3)),
        rng.normal(size=n_rows),
        rng.uniform(0.5, 2, n_rows),
    )
    Z[-1] = Z[0]  # twins make the kernel singular
    kernel = InnerProducts.between(Z, Z).kernel(at, np.float32)
    found = solve(kernel, y, weights, at, 10**7)
    peer = SVR(kernel="precomputed", C=at.C, epsilon=at.epsilon, tol=1e-5).fit(kernel, y, weights)
    ours, theirs = found.coefficients, np.zeros(n_rows)
    theirs[peer.support_] = peer.dual_coef_[0]

    def dual(b):
        return b @ kernel @ b / 2 + at.epsilon * abs(b).sum() - y @ b

    assert found.converged
    assert (abs(ours) <= at.C * weights).all()
    assert ours.sum() == pytest.approx(0, abs=1e-8)
    assert dual(ours) == pytest.approx(dual(theirs), rel=1e-4, abs=1e-4)
    free = (ours != 0) & (abs(ours) < at.C * weights)
    errors = y - kernel @ ours - found.intercept
    np.testing.assert_allclose(abs(errors[free]), at.epsilon, atol=1e-3)


@pytest.mark.parametrize("C", [0.1, 4, 300])
def test_a_guess_from_other_settings_leads_to_the_same_fit(C):
    products, weights = InnerProducts.between(scale(X), scale(X)), np.linspace(0, 2, len(X))
    first, at = Hyperparameters(4, 0.2, 0.9, 1, 3), Hyperparameters(C, 0.05, 0.5, 2, 1)
    guess = solve(products.kernel(first, np.float32), Y, weights, first, 10**7).coefficients
    kernel = products.kernel(at, np.float32)
    cold, warm = (solve(kernel, Y, weights, at, 10**7, 1e-5, one) for one in (None, guess))
    assert warm.converged
    assert (abs(warm.coefficients) <= C * weights * (1 + 1e-12)).all()
    fits = [kernel @ found.coefficients + found.intercept for found in (cold, warm)]
    np.testing.assert_allclose(*fits, atol=1e-3)


@pytest.mark.parametrize("apart", [0, 1e-6, 1e-4])
def test_rows_that_are_nearly_twins_do_not_stall_the_solver(apart):
    rng = np.random.default_rng(3)
    Z, y = (part[:40].repeat(4, axis=0) for part in (scale(X), rng.normal(size=40)))
    Z, y = Z + rng.normal(0, apart, Z.shape), y + rng.normal(0, 0.01, 160)
    for at in Hyperparameters(1000, 0.003, 0.5, 3, 0.05), Hyperparameters(300, 0.003, 0.5, 1, 0.5):
        kernel = InnerProducts.between(Z, Z).kernel(at, np.float32)
        assert solve(kernel, y, np.ones(160), at, 10**5).converged


def test_a_solver_that_runs_out_of_steps_says_so():
    at, Z = Hyperparameters(100, 0.01, 0.5, 2, 1), scale(X)
    assert not solve(
        InnerProducts.between(Z, Z).kernel(at, np.float32), Y, np.ones(120), at, 5
    ).converged


def test_units_do_not_matter():
    units = np.array([1e-6, 1, 1e3, 1e9, -2])
    scaled = MixedKernelSVR().fit(X * units + units, Y * 1e6).predict(X * units + units)
    np.testing.assert_allclose(scaled / 1e6, MixedKernelSVR().fit(X, Y).predict(X), atol=0.02)


def test_the_searchs_score_is_the_true_cross_validated_error():
    folds = KFold(3, shuffle=True, random_state=0)
    tuned = MixedKernelSVR(optimizer="auto", max_evals=60, cv=folds).fit(X, Y)

    def error(model):
        return -cross_val_score(model, X, Y, cv=folds, scoring="neg_mean_squared_error").mean()

    assert tuned.cv_error_ == pytest.approx(error(MixedKernelSVR(**tuned.params_)), rel=0.01)
    assert tuned.cv_error_ < 0.7 * error(MixedKernelSVR())


def test_the_search_spends_its_budget_on_settings_that_differ(monkeypatch):
    tried, penalty = set(), svr_search.complexity_penalty
    monkeypatch.setattr(svr_search, "complexity_penalty", lambda p: tried.add(p) or penalty(p))
    means = (mill := simulated_pulp()).groupby(list(mill.filter(like="paper"))).mean()
    MixedKernelSVR(optimizer="auto", max_evals=80).fit(means.index.to_frame(), means["brightness"])
    apart = {tuple(np.round(np.log(np.add(params, 1e-3)) / 0.1)) for params in tried}
    assert len(apart) > 50


def test_hopeless_candidates_are_dropped_early(monkeypatch):
    solved, solve = [], svr_search.solve
    monkeypatch.setattr(svr_search, "solve", lambda *given: solved.append(1) or solve(*given))
    MixedKernelSVR(optimizer="random", max_evals=40).fit(X, Y)
    assert 40 < len(solved) < 0.6 * 5 * 40


def test_repeats_and_groups_do_not_make_the_search_optimistic():
    rng = np.random.default_rng(0)
    inputs, noise = X[:40].repeat(4, axis=0), rng.normal(size=40).repeat(4)
    noise += rng.normal(0, 0.01, 160)
    model = MixedKernelSVR(optimizer="random", max_evals=30)
    assert model.fit(inputs, noise).cv_error_ > 0.6 * noise.var()
    inputs = inputs + rng.normal(0, 1e-4, inputs.shape)
    assert model.fit(inputs, noise).cv_error_ < 0.3 * noise.var()
    assert model.fit(inputs, noise, groups=np.arange(160) // 4).cv_error_ > 0.6 * noise.var()


def test_far_rows_are_flagged_and_stay_sane():
    model = MixedKernelSVR(degree=3).fit(X, Y)
    with pytest.warns(OutsideCoverageWarning):
        assert abs(model.predict(1e200 * X[:1])) < 10 * Y.max()


@pytest.mark.parametrize(
    "setting", [{"C": 0}, {"mix": 2}, {"degree": 1.5}, {"sigma2": -1}, {"scaling": "x"}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        MixedKernelSVR(**setting).fit(X, Y)


def test_only_inputs_that_gain_by_it_are_bent(data):
    table = pd.read_csv(data / "clean" / "concrete.csv").drop(columns="recipe_id")
    y = table.pop("strength_mpa")
    bent = set(table.columns[MixedKernelSVR().fit(table, y).scaler_.knee > 0])
    assert "age_days" in bent
    skewed = np.random.default_rng(0).lognormal(size=(200, 3))
    assert MixedKernelSVR().fit(skewed, skewed.sum(axis=1) + X[:100, :2].ravel()).scaler_.affine


def test_repeats_past_the_row_limit_give_the_model_of_every_reading(monkeypatch):
    rng = np.random.default_rng(0)
    recipes = rng.random((20, 2))
    X = recipes.repeat(rng.integers(1, 120, 20), axis=0)
    y = np.sin(3 * X[:, 0]) + X[:, 1] + rng.exponential(0.3, len(X))
    exact = MixedKernelSVR(scaling="standard").fit(X, y).predict(recipes)
    monkeypatch.setattr("qevo.models.svr.estimator.MAX_ROWS", len(X) // 3)
    pooled = MixedKernelSVR(scaling="standard").fit(X, y)
    assert len(pooled.dual_coef_) <= len(X) // 3
    np.testing.assert_allclose(pooled.predict(recipes), exact, atol=0.05 * y.std())

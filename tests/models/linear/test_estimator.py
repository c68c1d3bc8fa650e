import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from qevo.models import LinearRegressor, LogisticClassifier

pytestmark = pytest.mark.filterwarnings("ignore::qevo.models.coverage.OutsideCoverageWarning")


@parametrize_with_checks([LinearRegressor(), LogisticClassifier(alpha=1.0)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("alpha", "peer"), [(0, LinearRegression()), (30, Ridge(30))])
def test_regression_is_scikit_learns(alpha, peer):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    Y = np.column_stack([y, 1e6 - 1e3 * y])
    expected = make_pipeline(StandardScaler(), peer).fit(X, Y).predict(X)
    np.testing.assert_allclose(LinearRegressor(alpha=alpha).fit(X, Y).predict(X), expected)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classification_is_scikit_learns(n_classes):
    X, y = load_wine(return_X_y=True)
    y = y % n_classes
    peer = make_pipeline(StandardScaler(), LogisticRegression(C=0.25)).fit(X, y)
    found = LogisticClassifier(alpha=4).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(found, peer.predict_proba(X), atol=1e-4)


def test_the_penalty_is_light_for_an_exact_law_and_heavy_for_noise():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(60, 20)), rng.normal(size=60)
    np.testing.assert_allclose(LinearRegressor().fit(X, X[:, 0]).coef_[0, 0], 1, atol=1e-6)
    assert LinearRegressor().fit(X, noise).alpha_ >= 100
    classified = [LogisticClassifier().fit(X, y > 0).alpha_ for y in (X[:, 0], noise)]
    assert classified[0] <= 1 < classified[1]


def test_a_class_of_one_row_is_fitted():
    X = np.arange(20.0)[:, None]
    model = LogisticClassifier().fit(X, [0] * 10 + [1] * 9 + [2])
    assert model.predict([[0.0], [15.0]]).tolist() == [0, 1]


def test_the_formula_computes_the_predictions():
    X = pd.DataFrame(np.random.default_rng(0).normal(50, 5, (30, 2)), columns=["a", "b"])
    model, names = LinearRegressor().fit(X, (2 * X.a - X.b**2).rename("y")), dict(X)
    exec(model.formula(), names)
    np.testing.assert_allclose(names["y"], model.predict(X), rtol=1e-9)

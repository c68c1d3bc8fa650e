import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor

import qevo
from qevo import fuzzy, models
from qevo.models.coverage import OutsideCoverageWarning
from qevo.models.shared.conformal import ErrorModel
from qevo.models.shared.scaling import Scaler

pytestmark = pytest.mark.filterwarnings("ignore:some rows lie outside", "ignore:.*training rows")

REGRESSORS = [
    fuzzy.ANFISRegressor(optimizer=None, n_rules=2, refine=False),
    models.MixedKernelSVR(optimizer="random", max_evals=2),
    models.BPRegressor(hidden_units=4, activation="tanh", n_networks=1, epochs=30),
    models.MARSRegressor(),
    models.ForestRegressor(n_estimators=50, min_samples_leaf=5),
    models.LinearRegressor(),
]


def fanning(count, seed):
    """The noise grows fivefold along the second input, which does not move the mean."""
    rng = np.random.default_rng(seed)
    X = rng.random((count, 2))
    return X, 3 * X[:, 0] + (0.1 + 0.4 * X[:, 1]) * rng.normal(size=count)


def held(model, X, y, level=0.9):
    low, high = model.predict_interval(X, level)
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize("model", REGRESSORS, ids=lambda model: type(model).__name__)
def test_they_hold_where_errors_are_small_and_large_and_after_saving(model, tmp_path):
    model, (X, y) = clone(model).fit(*fanning(500, 0)), fanning(4000, 1)
    calm, noisy = X[:, 1] < 0.25, X[:, 1] > 0.75
    assert held(model, X, y) == pytest.approx(0.9, abs=0.04)
    assert held(model, X, y, 0.5) == pytest.approx(0.5, abs=0.06)
    assert held(model, X[noisy], y[noisy]) > 0.83  # one width would hold 0.75
    low, high = model.predict_interval(X)
    assert (high - low)[noisy].mean() > 1.8 * (high - low)[calm].mean()
    qevo.save(model, tmp_path / "m.qevo")
    np.testing.assert_array_equal(qevo.load(tmp_path / "m.qevo").predict_interval(X), (low, high))


def test_with_nothing_to_tell_sizes_by_the_margin_is_an_order_statistic():
    errors, same = np.random.default_rng(0).permutation(19) + 1.0, np.zeros((19, 1))
    found = ErrorModel.fit(same, same[:, 0], -errors, np.ones(19), np.arange(19) % 5, 19)
    for level, margin in (0.9, 18), (0.5, 10), (0.95, 19):
        np.testing.assert_allclose(found.bounds(same[:1], same[0], level), [[-margin], [margin]])
    with pytest.raises(ValueError, match=r"too few for a level of 0\.96; the highest is 0\.95"):
        found.bounds(same, same[:, 0], 0.96)


@pytest.mark.parametrize("link", ["replicates", "groups"])
def test_rows_that_share_their_noise_are_held_out_together(link):
    rng = np.random.default_rng(0)
    groups = np.arange(80).repeat(4)
    X, y = rng.random((80, 3))[groups], rng.normal(size=80)[groups]
    given = {}
    if link == "groups":
        X, given = X + rng.normal(0, 1e-4, X.shape), {"groups": groups.astype(str)}
    model = models.ForestRegressor(n_estimators=50).fit(X, y, **given)
    assert held(model, rng.random((2000, 3)), rng.normal(size=2000)) > 0.8


def test_a_history_is_tested_on_later_rows():
    times = np.arange(330.0)
    X, y = times[:, None], times + np.random.default_rng(0).normal(size=330)
    forest = models.ForestRegressor(n_estimators=5)
    assert held(clone(forest).fit(X[:300], y[:300]), X[300:], y[300:]) < 0.3
    assert held(forest.fit(X[:300], y[:300], times=times[:300]), X[300:], y[300:]) > 0.75


def test_a_forest_takes_its_errors_out_of_bag(monkeypatch):
    X, y = fanning(100, 0)
    model = models.ForestRegressor().fit(X, y)
    scaled = Scaler.standard(y[:, None]).transform(y[:, None])[:, 0]
    peer = RandomForestRegressor(oob_score=True, random_state=0).fit(model._scaled(X), scaled)
    expected = peer.oob_prediction_ * y.std() + y.mean()
    np.testing.assert_allclose(model._left_out_outputs(X)[:, 0], expected)
    monkeypatch.delattr(models.ForestRegressor, "fit")
    assert held(model, *fanning(1000, 1)) > 0.8


def test_rows_count_by_their_weights():
    rng = np.random.default_rng(0)
    X, noise, weights = rng.random((600, 1)), rng.normal(size=600), np.tile([1, 1e-9, 0], 200)
    model = models.LinearRegressor().fit(X, noise * np.where(weights == 1, 1, 50), weights)
    assert np.subtract(*model.predict_interval([[0.5]])) == pytest.approx(-2 * 1.645, rel=0.2)


def test_each_target_has_its_own_and_a_positive_one_stays_positive():
    X, y = fanning(200, 0)
    low, high = models.LinearRegressor().fit(X, np.c_[y, 10 * y, y**4]).predict_interval(X)
    np.testing.assert_allclose(high[:, 1], 10 * high[:, 0])
    assert low[:, 0].min() < 0
    assert np.median(low[X[:, 0] > 0.3, 2]) >= 0 == abs(low[:, 2]).min()


def test_the_fit_is_remembered_as_it_was_and_no_pickle_holds_its_rows():
    X, y = fanning(60, 0)
    expected, rows = models.MARSRegressor().fit(X, y).predict_interval(X), X.copy()
    model = models.MARSRegressor().fit(X, y).set_params(max_terms=1)
    X[:] = y[:] = 0
    content = pickle.dumps(model)
    assert not any(row.tobytes() in content for row in rows)
    np.testing.assert_array_equal(pickle.loads(content).predict_interval(rows), expected)
    assert model.fit(rows, np.ones(60)).predict_interval(rows[:1]) == ([1.0], [1.0])


def test_new_rows_calibrate_afresh():
    model, (X, y) = models.LinearRegressor().fit(*fanning(100, 0)), fanning(2000, 1)
    assert held(model, X, y + 1) < 0.3
    assert held(model.calibrate(X[:500], y[:500] + 1), X[500:], y[500:] + 1) > 0.86
    with pytest.raises(ValueError, match="2000 row"):
        model.calibrate(X, y[:5])


def test_refusals_and_warnings():
    X, y = fanning(30, 0)
    model = models.MARSRegressor().fit(pd.DataFrame(X), y)
    for level in 0, 1, 90, np.nan, "0.9":
        with pytest.raises(ValueError, match="level must"):
            model.predict_interval(X, level)
    with pytest.warns(OutsideCoverageWarning):
        model.predict_interval([[50.0, 50.0]])
    with pytest.raises(ValueError, match="not fitted"):
        models.MARSRegressor().predict_interval(X)
    with pytest.raises(ValueError, match="too few rows or groups"):
        model.fit(X, y, groups=np.zeros(30)).predict_interval(X)
    with pytest.raises(ValueError, match="groups must hold 30"):
        model.fit(X, y, groups=[1, 2])


def test_an_svr_with_splits_of_its_own_is_refitted_without_them():
    X, y = fanning(60, 0)
    splits = [(np.arange(40), np.arange(40, 60))]
    model = models.MixedKernelSVR(optimizer="random", max_evals=2, cv=splits).fit(X, y)
    assert held(model, *fanning(500, 1)) > 0.8

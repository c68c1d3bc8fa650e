import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from qevo.models import RidgeForecaster, compare_widths, fill_gaps
from qevo.models.forecasting import ridge
from qevo.models.forecasting.windows import ahead, unbroken, windows

NAN = np.nan


def plain_fill(values, width, max_gap):
    filled, recent, waited = [], [], 0
    for value in values:
        waited = waited + 1 if np.isnan(value) else 0
        recent = [] if waited > max_gap else recent if waited else [*recent, value]
        filled.append(value if not waited else np.mean(recent[-width:]) if recent else NAN)
    return filled


@given(st.lists(st.just(NAN) | st.floats(-9, 9), min_size=1), st.integers(1, 5), st.integers(0, 3))
def test_gaps_are_filled_as_a_plain_loop_fills_them(values, width, max_gap):
    expected = plain_fill(values, width, max_gap)
    assert_allclose(fill_gaps(values, width, max_gap), expected, atol=1e-12)


def test_a_long_gap_breaks_the_windows_that_hold_it():
    filled = fill_gaps([1, 3, NAN, NAN, NAN, 5, NAN, 7], width=2, max_gap=2)
    assert_array_equal(filled, [1, 3, 2, 2, NAN, 5, 5, 7])
    assert_array_equal(np.flatnonzero(unbroken(~np.isnan(filled), 3)), [2, 3, 7])


def test_windows_are_views_and_targets_lie_ahead():
    series = np.arange(20.0).reshape(10, 2)
    assert np.shares_memory(windows(series, 4), series)
    assert_array_equal(windows(series, 4)[3], series[3:7])
    assert_array_equal(ahead(np.arange(3.0), np.array([1, 2])), [[1, 2], [2, NAN], [NAN, NAN]])
    assert_array_equal(ahead(np.arange(2.0), np.array([0])), [[0], [1]])


def test_ridge_agrees_with_scikit_learn_on_each_steps_measured_targets(monkeypatch):
    monkeypatch.setattr(ridge, "_PENALTIES", [0.1])
    rng = np.random.default_rng(0)
    series, Y = rng.normal(size=(200, 3)), rng.normal(size=(200, 2))
    Y[::7, 1] = NAN
    weights = ridge.fit_ridge(4, series, Y, np.arange(3, 150), np.arange(150, 200))[1]
    X = windows(series, 4).reshape(197, -1)
    for y, own in zip(Y[3:].T, weights.T, strict=True):
        known = ~np.isnan(y)
        peer = Ridge(0.1 * known[:147].sum()).fit(X[known], y[known])
        assert_allclose(own, [*peer.coef_, peer.intercept_], atol=1e-8)


@pytest.mark.parametrize(("noise", "width"), [(0, 1), (10, 5)])
def test_noisier_series_get_wider_means(noise, width):
    rng = np.random.default_rng(0)
    y = rng.normal(size=3000).cumsum() + noise * rng.normal(size=3000)
    y[rng.random(3000) < 0.15] = NAN
    model = RidgeForecaster(window=1)
    compared = compare_widths(model, None, y)
    assert model.fit(None, y).channels_.gap_width == compared["correlation"].idxmax() == width
    assert abs(compared["validation RMSE"].idxmin() - width) <= 1
    assert (compared["validation MAE"] < compared["validation RMSE"]).all()
    variance = compared["validation RMSE"] ** 2 / (1 - compared["validation R²"])
    assert variance.to_numpy() == pytest.approx(np.nanvar(y[int(0.6 * len(y)) :]), rel=0.1)

"""The default selector: noise goes, and whatever helps stays."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, linregress
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from qevo.models import GreyMICSelector, plot_selection
from qevo.models.selection.linear import (
    correlated,
    discoveries,
    leave_one_out,
    stepwise,
    unit_length,
)


def with_noise(X, rng, times=1):
    n = len(X)
    draws = [
        draw
        for _ in range(times)
        for draw in (
            rng.normal(size=n),
            rng.random(n),
            rng.lognormal(0, 1.5, n),
            rng.integers(0, 4, n),
            rng.binomial(1, 0.08, n),
        )
    ]
    noise = pd.DataFrame(np.column_stack(draws)).add_prefix("noise")
    return pd.DataFrame(X).rename(columns=str).join(noise)


def chosen(X, y, groups=None, **settings):
    return list(GreyMICSelector(**settings).fit(X, y, groups).get_feature_names_out())


def friedman(rng):
    return make_friedman1(300, 5, noise=1, random_state=rng.integers(1000))


def xor(rng):
    X = rng.normal(size=(300, 2))
    return X, np.where(X[:, 0] * X[:, 1] > 0, "same", "different")


def faint_slope(rng):
    X = rng.normal(size=(200, 3))
    return X, X @ [10, 3, 0.1] + rng.normal(0, 0.1, 200)


def small_table(rng):
    X = rng.normal(size=(16, 3))
    return X, X.sum(axis=1) + rng.normal(0, 0.1, 16)


def difference_of_near_duplicates(rng):
    X = rng.normal(size=(200, 1)) + rng.normal(0, 0.05, (200, 2))
    return X, X[:, 0] - X[:, 1]


def one_wild_target(rng):
    X = rng.normal(size=(200, 2))
    return X, np.r_[1e6, X[1:].sum(axis=1)]


@pytest.mark.parametrize(
    "make",
    [friedman, xor, faint_slope, small_table, difference_of_near_duplicates, one_wild_target],
)
def test_useful_columns_stay_and_noise_goes(make):
    noise_kept = []
    for rng in map(np.random.default_rng, range(6)):
        X, y = make(rng)
        support = GreyMICSelector().fit(with_noise(X, rng), y).support_
        assert support[:-5].all()
        noise_kept.append(support[-5:])
    assert np.mean(noise_kept) <= 0.1


def test_a_table_with_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X, y = friedman(rng)
    kept = chosen(with_noise(X, rng, times=80), y)
    assert kept[:5] == list("01234")
    assert len(kept) <= 7


@pytest.mark.parametrize("seed", range(4))
def test_the_more_useful_of_near_duplicates_stays(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, 400))
    X = pd.DataFrame({"rough": a + rng.normal(0, 0.15, 400), "exact": a, "b": b, "copy": -3 * b})
    kept = chosen(X, np.sin(2 * a) + b + rng.normal(0, 0.1, 400))
    assert kept in (["exact", "b"], ["exact", "copy"])


def test_when_all_is_noise_it_says_so():
    X = np.random.default_rng(0).normal(size=(100, 9))
    with pytest.warns(UserWarning, match="no column is significant"):
        selector = GreyMICSelector().fit(X[:, 1:], X[:, 0])
    assert list(selector.report_.query("kept")["why"]) == ["is the best, but may well be noise"]


def test_replicates_do_not_make_noise_look_useful():
    rng = np.random.default_rng(0)
    runs = with_noise(rng.normal(size=(40, 1)), rng, times=2)
    y, groups = 2 * runs["0"] + rng.normal(size=40), np.arange(40).repeat(8)
    X, y = runs.iloc[groups], y.iloc[groups]
    assert chosen(X, y) == chosen(X.assign(jitter=rng.random(320)), y, groups) == ["0"]
    assert len(chosen(X, y, groups=np.arange(320))) > 3


def test_text_is_classes_whatever_its_spelling():
    rng = np.random.default_rng(0)
    seam, lot, x = rng.integers(0, 9, 300), rng.integers(0, 30, 300), rng.normal(size=300)
    level = np.digitize(x + 2 * (seam % 2), [0, 1, 2])
    reports = []
    for letters in (np.array(list("abcdefghi")), np.array(list("hcaigbfed"))):
        X = pd.DataFrame({"seam": letters[seam], "lot": pd.Categorical(lot), "x": x})
        selector = GreyMICSelector().set_output(transform="pandas")
        assert selector.fit_transform(X, letters[level]).equals(X[["seam", "x"]])
        reports.append(selector.report_["importance for y"])
    assert reports[0].to_numpy() == pytest.approx(reports[1].to_numpy(), abs=0.01)
    assert plot_selection(selector, X).axes[0].get_title().startswith("Importance")


def test_each_target_gets_its_columns_and_limits_keep_the_best():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 5)), columns=list("abcde"))
    Y = pd.DataFrame({"big": 1e6 * (3 * X.a + X.b), "small": 1e-6 * (X.c + 3 * X.d)})
    assert chosen(X, Y) == list("abcd")
    assert chosen(X, Y, max_features=2) == chosen(X, Y, quota=1) == list("ad")
    assert chosen(X, Y, keep=["e"], max_features=3) == list("ade")


def test_importances_agree_with_scikit_learns():
    X, y = make_friedman1(1500, 5, noise=1, random_state=0)
    forest = ExtraTreesRegressor(30, min_samples_split=4, random_state=0).fit(X[:1000], y[:1000])
    peer = permutation_importance(forest, X[1000:], y[1000:], random_state=0).importances_mean
    own = GreyMICSelector().fit(X, y).report_["importance for y"].sort_index()
    assert own.to_numpy() == pytest.approx(peer, abs=0.07)


def test_least_squares_agrees_with_its_peers():
    X = np.random.default_rng(0).normal(size=(30, 3))
    X, rows = unit_length(X - X.mean(axis=0)), np.arange(30)
    x, y = X[:, :1], unit_length(X[:, 1] + 0.4 * X[:, 0])
    p_value = linregress(x[:, 0], y).pvalue
    for level, passes in ((1.01 * p_value, True), (0.99 * p_value, False)):
        assert bool(stepwise(x, y, rows, level)) == correlated(x, y, rows, level)[0] == passes
    predicted = cross_val_predict(LinearRegression(), X[:, ::2], y, cv=LeaveOneOut())
    assert leave_one_out(X[:, ::2], y[:, None])[:, 0] == pytest.approx(y - predicted, abs=1e-6)


def test_a_label_for_each_row_is_noise():
    X = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["a", "b"])
    assert chosen(X[["a"]].assign(serial=[f"no. {i}" for i in X.index]), X.a + X.b) == ["a"]


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_do_not_matter(unit):
    X = np.random.default_rng(0).random((200, 3))
    assert chosen(X * unit, X[:, 0] * X[:, 1] * unit) == chosen(X, X[:, 0] * X[:, 1])


@pytest.mark.parametrize("rate", [0, 0.05, 0.5, 1])
def test_discoveries_are_scipys(rate):
    p_values = (np.random.default_rng(0).random(60) ** 4).round(3)
    expected = false_discovery_control(np.append(p_values, np.ones(9)))[:60] <= rate
    np.testing.assert_array_equal(discoveries(p_values, 69, rate), expected)

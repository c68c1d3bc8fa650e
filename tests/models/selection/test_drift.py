import numpy as np
import pandas as pd
import pytest

from qevo.models import GreyMICSelector

ROWS = np.arange(600)


def plant(seed=0):
    """Six unrelated walks, a slow and a quick input, and a drift that no column measures."""
    rng = np.random.default_rng(seed)
    walks = rng.normal(size=(8, len(ROWS))).cumsum(axis=1)
    walks = (walks.T - walks.mean(axis=1)) / walks.std(axis=1)
    X = pd.DataFrame(walks[:, :6]).add_prefix("walk")
    X["slow"], X["quick"] = walks[:, 6], rng.normal(size=len(ROWS))
    return X, 0.6 * walks[:, 7] + rng.normal(0, 0.2, len(ROWS))


def chosen(X, y, times=ROWS, **settings):
    return set(GreyMICSelector(**settings).fit(X, y, times=times).get_feature_names_out())


def test_walks_are_dropped_only_if_the_order_is_known():
    X, hidden = plant()
    y = X.slow + X.quick + hidden
    assert len(chosen(X, y, times=None)) > 4
    selector = GreyMICSelector().fit(X, y, times=ROWS)
    assert set(selector.get_feature_names_out()) == {"slow", "quick"}
    drifting = selector.report_.query("step == 'drift'").index
    assert len(drifting) >= 3
    assert drifting.intersection(selector.candidates_.index).empty


@pytest.mark.parametrize(
    "effect",
    [
        lambda X: X.slow**2 + X.quick,
        lambda X: X.slow * X.quick,
        lambda X: X.slow.shift(4).bfill() + X.quick,
    ],
    ids=["a curve", "a gain", "a delay"],
)
def test_a_slow_input_stays_however_it_acts(effect):
    X, hidden = plant(1)
    assert {"slow", "quick"} <= chosen(X, effect(X) + hidden / 2)


def test_a_steady_trend_and_a_rarely_changed_class_stay():
    X, hidden = plant(2)
    X = X.assign(age=ROWS / 200, coal=np.repeat(list("abcacb"), 100))
    assert "coal" in chosen(X, X.quick + 2 * (X.coal == "b") + hidden)
    assert "age" in chosen(X[["age", "quick", "walk0"]], X.age + X.quick + hidden / 20)


def test_each_target_keeps_its_own_slow_input():
    X, hidden = plant(3)
    Y = pd.DataFrame({"a": X.walk0 + hidden, "b": np.where(X.slow + X.quick > 0, "high", "low")})
    assert {"walk0", "slow", "quick"} <= chosen(X, Y)


def test_rows_are_put_in_order_by_their_dates():
    X, hidden = plant()
    X["y"], dates = X.slow + X.quick + hidden, pd.date_range("2024", periods=len(X), tz="UTC")
    mixed = X.sample(frac=1, random_state=0)
    assert chosen(mixed.drop(columns="y"), mixed.y, dates[mixed.index]) == {"slow", "quick"}


def test_a_drifting_column_can_be_asked_for():
    X, hidden = plant()
    assert chosen(X.filter(like="walk"), hidden, keep=["walk2"]) == {"walk2"}


def test_the_last_column_is_not_called_significant_if_it_only_drifts():
    X, hidden = plant()
    with pytest.warns(UserWarning, match="no column's changes"):
        report = GreyMICSelector().fit(X.filter(like="walk"), hidden, times=ROWS).report_
    assert report["why"][report["kept"]].tolist() == [
        "is the best, but may only drift with the target"
    ]


@pytest.mark.parametrize("times", [ROWS[:30], ROWS // 100], ids=["few rows", "few times"])
def test_a_short_history_is_not_tested(times):
    X, hidden = (part[: len(times)] for part in plant())
    report = GreyMICSelector().fit(X, X.slow + X.quick + hidden, times=times).report_
    assert "drift" not in set(report["step"])


@pytest.mark.parametrize("times", [ROWS[1:], np.where(ROWS == 5, np.nan, ROWS)])
def test_wrong_times_are_refused(times):
    with pytest.raises(ValueError, match="times must"):
        chosen(*plant(), times)

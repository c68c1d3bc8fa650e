from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

import qevo
from qevo.models import LinearRegressor
from qevo.workflows import TableModel, fit_table, model_report, predict_table, prepare, row_report
from qevo.workflows.data.steps import Steps
from qevo.workflows.views.intervals import rounded

STORED = Path(__file__).with_name("storage") / "model_files"


def plant(count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"a": rng.random(count), "line": rng.choice(["old", "new"], count)})
    noise = np.where(table.line == "old", 3.0, 1.0) * rng.normal(size=count)
    return table.assign(y=100 + 20 * table.a + noise, z=rng.normal(5, 0.01, count))


@pytest.fixture(scope="module")
def model():
    return fit_table(prepare(plant(300, 0), "y", drop="z"), "linear")


def test_the_cross_validation_gives_the_errors_so_nothing_is_refitted(model, tmp_path, monkeypatch):
    monkeypatch.setattr(LinearRegressor, "fit", None)
    qevo.save(model, tmp_path / "m.qevo")
    found = predict_table(qevo.load(tmp_path / "m.qevo"), plant(3000, 1))
    rows = found.table
    assert list(rows)[4:] == ["predicted y", "low", "high", "outside", "why"]
    assert (share := rows.y.between(rows.low, rows.high).mean()) == pytest.approx(0.9, abs=0.04)
    assert f"they hold {share:.1%} of the 3,000" in found.notes[-1]
    widths = (rows.high - rows.low).groupby(rows.line).mean()
    assert widths["old"] > 2 * widths["new"]
    for name in "predicted y", "low", "high":
        assert rows[name].astype(str).str.fullmatch(r"\d+\.\d").all()


def test_a_level_and_a_rows_report(model):
    table = plant(2000, 1)
    rows = predict_table(model, table, level=0.5).table
    assert rows.y.between(rows.low, rows.high).mean() == pytest.approx(0.5, abs=0.07)
    found = predict_table(model, table, level=0.999)
    assert "low" not in found.table
    assert "`level=0.99` is the most" in found.notes[-1]
    low, high = model.predict_interval(table[:1])
    assert f"from {low[0]:.4g} to {high[0]:.4g}" in row_report(model, table, 0).summary
    assert "Half-widths" in str(model_report(model))


def test_digits_follow_the_margin():
    values = np.array([1234.5678, 1234.5678, 0.00123456, -0.001, 1 / 3])
    found = rounded(values, np.array([250, 0.025, 2e-5, 3, 0]))
    assert list(map(str, found)) == ["1230.0", "1234.568", "0.001235", "0.0", str(1 / 3)]
    assert rounded(values[:1], np.array([25.0])).astype(str).tolist() == ["1235"]


def test_several_targets_and_their_sum(tmp_path):
    steps, table = Steps(sum_as="total"), plant(1000, 1)
    fitted = fit_table(prepare(plant(200, 0), ["y", "z"], steps=steps), "linear")
    qevo.save(fitted, tmp_path / "m.qevo")
    rows = predict_table(qevo.load(tmp_path / "m.qevo"), table).table.assign(
        total=table.y + table.z
    )
    for name in "y", "z", "total":
        assert 0.84 < rows[name].between(rows[f"low {name}"], rows[f"high {name}"]).mean() < 0.96
    assert fitted.estimator_.predict_interval(fitted.encode(table[:3]))[0].shape == (3, 2)


def test_any_estimator_in_a_table_model_is_held_out_by_group():
    rng, groups = np.random.default_rng(0), np.arange(60).repeat(5)
    X = pd.DataFrame({"a": rng.random(60)[groups] + rng.normal(0, 1e-6, 300)})
    y = pd.Series(rng.normal(size=60)[groups], name="y")
    fitted = TableModel(KNeighborsRegressor(1)).fit(X, y, list(groups))
    low, high = fitted.predict_interval(X)
    assert np.median(high - low) > 3


def test_a_released_file_says_what_it_lacks_and_can_be_calibrated(tmp_path):
    old, table = qevo.load(STORED / "1_svr_regress_table.qevo"), pd.read_csv(STORED / "rows.csv")
    found = predict_table(old, table)
    np.testing.assert_array_equal(
        found.table.filter(like="predicted"), old.assess(table).iloc[:, :1]
    )
    assert "holds no held-out errors" in found.notes[-1]
    assert "no prediction intervals" in str(model_report(old))
    with pytest.raises(ValueError, match="Fit it again, or call calibrate"):
        old.predict_interval(table)
    rows = table[:1].sample(20, replace=True)
    predicted = old.assess(rows).iloc[:, 0]
    _, high = old.calibrate(rows, predicted + 2).predict_interval(rows)
    np.testing.assert_allclose(high, predicted + 2)


def test_a_classifier_has_none():
    table = plant(60, 0)
    fitted = fit_table(prepare(table, "line"), "linear", repeats=1)
    with pytest.raises(ValueError, match="for a regression"):
        fitted.predict_interval(table)
    with pytest.raises(ValueError, match="for a regression"):
        predict_table(fitted, table, level=0.9)


@pytest.mark.filterwarnings("ignore:some rows lie outside")
def test_only_a_row_far_beyond_the_range_has_none(model):
    table = pd.DataFrame({"a": [0.5, 1.4, np.nan, 0.5, 1.6, -30], "line": [*["old"] * 5, "new"]})
    table.loc[3, "line"], table["y"] = "third", 110.0
    far = [False] * 4 + [True] * 2
    low, high = model.predict_interval(table)
    assert np.isneginf(low).tolist() == np.isposinf(high).tolist() == far
    assert np.isposinf(model.estimator_.predict_interval(model.encode(table))[1]).tolist() == far
    found = predict_table(model, table)
    assert found.table.low.isna().tolist() == found.table.high.isna().tolist() == far
    assert found.table["predicted y"].astype(str).str.fullmatch(r"-?\d+\.\d").all()
    assert "2 row(s) have none" in found.notes[-1]
    assert "75.0% of the 4 row(s) with a target and an interval" in found.notes[-1]
    assert "they hold" not in predict_table(model, table[4:]).notes[-1]
    assert "with no interval" in row_report(model, table, 5).summary

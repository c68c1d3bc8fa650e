import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from qevo import load, save
from qevo.models import GreyMICSelector
from qevo.workflows import Steps, fit_table, prepare, select_inputs
from qevo.workflows.explaining import model_report

TREES = {"n_estimators": 20}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 4)), columns=["a", "b", "noise", "y"])
    table["seam"], table["shift"] = rng.choice(list("pqr"), 200), rng.choice(["day", "night"], 200)
    return table.assign(y=0.1 * table.y + table.a + table.b + 2 * (table.seam == "q"))


def fitted(table, **settings):
    steps = Steps(selector=GreyMICSelector(**settings))
    return fit_table(prepare(table, "y", steps=steps), "forest", TREES, repeats=1)


@pytest.mark.filterwarnings("ignore:.*gives training rows away")
def test_a_text_input_is_kept_or_dropped_whole(table, tmp_path):
    save(model := fitted(table), tmp_path / "m.qevo")
    assert model.columns_ == ["a", "b", "seam=p", "seam=q", "seam=r"]
    rows = table[["a", "b", "seam"]]
    assert load(tmp_path / "m.qevo").predict(rows) == pytest.approx(model.predict(rows))


def test_fit_scores_the_same_splits_without_selection(table):
    plain = fit_table(prepare(table, "y"), "forest", TREES, repeats=1).held_out_["models"]
    model = fitted(table, max_features=1)
    scores = model.held_out_["models"]
    assert list(scores) == ["forest", "forest without selection", "training mean"]
    assert scores["forest without selection"]["metrics"] == plain["forest"]["metrics"]
    assert "selection lowered the R² for 'y'" in model.held_out_["notes"][-1]
    assert " with forest, against" in model_report(model).summary


def test_slowly_wandering_noise_is_dropped_from_a_history():
    rng = np.random.default_rng(0)
    slow = lfilter([0.5], [1, -0.9], rng.normal(size=(600, 11)), axis=0)
    table = pd.DataFrame(slow[:, 1:]).add_prefix("noise").assign(fuel=rng.normal(size=600))
    table["y"] = table.fuel + slow[:, 0]
    assert GreyMICSelector().fit(table.drop(columns="y"), table.y).support_.sum() > 6
    history = table.assign(time=pd.date_range("2024", periods=600))
    kept = select_inputs(prepare(history, "y")).selector.get_feature_names_out()
    assert "fuel" in kept
    assert len(kept) <= 3


@pytest.mark.parametrize("group", [None, "day"])
def test_drift_is_dropped_from_a_history(group, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 7)).cumsum(axis=0)).add_prefix("walk")
    table["fuel"] = rng.normal(size=600)
    table["y"] = (table.pop("walk6") + table.walk0 + 6 * table.fuel).mask(table.index % 50 == 0)
    table = table.assign(day=table.index // 24) if group else table
    data = prepare(table, "y", time="rows", group=group, steps=Steps(selector=GreyMICSelector()))
    assert "drift" in set(select_inputs(data).verdicts()["step"])
    model = fit_table(data, "linear", folds=2)
    assert set(model.columns_) == {"walk0", "fuel"}
    save(model, tmp_path / "model.qevo")
    assert load(tmp_path / "model.qevo").columns_ == model.columns_


@pytest.mark.parametrize(("name", "target"), [("auto_mpg", "mpg"), ("concrete", "strength_mpa")])
def test_real_inputs_rank_above_noise(data, name, target):
    table = pd.read_csv(data / "clean" / f"{name}.csv").drop(columns="recipe_id", errors="ignore")
    noise = pd.DataFrame(np.random.default_rng(0).random((len(table), 5))).add_prefix("noise")
    report = select_inputs(prepare(table.join(noise), target)).selector.report_
    assert report["kept"][list(noise)].sum() == 0
    assert report["kept"].sum() >= 6
    assert report.index[0] in ("weight", "age_days", "cement")

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import qevo
from qevo.notes import warnings_among
from qevo.workflows import compare, fit_table, model_report, predict_table, prepare, row_report
from qevo.workflows.scoring.alarms import alarm_tables


def mine(count=1500, strength=0.8, seed=0):
    """About 6% of the rows are hazards, and hardly any is more likely one than not."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(-1.7, 1.7, (count, 2)), columns=["gas", "noise"])
    chance = 1 / (1 + np.exp(3 - strength * table.gas))
    return table.assign(burst=1 * (rng.random(count) < chance))


def fitted(table, classes=None, **options):
    return fit_table(prepare(table, "burst", classes=classes, time="none"), "linear", **options)


@pytest.fixture(scope="module")
def blind():
    return fitted(mine())


@pytest.fixture(scope="module")
def wary():
    return fitted(mine(), miss_cost=15)


def test_the_scores_and_curves_are_scikit_learns(wary):
    rows, scores = wary.held_out_rows_, wary.held_out_["models"]["linear"]
    y, named, chance = rows.burst, rows["predicted burst"], rows["P(1)"]
    found = {name: own["mean"] for name, own in scores["metrics"]["burst"].items()}
    assert found["AUC"] == pytest.approx(metrics.roc_auc_score(y, chance))
    assert found["precision"] == pytest.approx(metrics.precision_score(y, named))
    assert found["recall"] == pytest.approx(metrics.recall_score(y, named))
    assert found["cost"] == pytest.approx((15 * (named < y) + (named > y)).mean())
    [curve] = scores["curves"]
    precision, recall, _ = metrics.precision_recall_curve(y, chance)
    known = set(zip(precision.round(4), recall.round(4), strict=True))
    assert set(zip(curve["precision"], curve["recall"], strict=True)) <= known
    area = metrics.auc([0, *curve["false alarm rate"]], [0, *curve["recall"]])
    assert area == pytest.approx(found["AUC"], abs=0.005)
    expected = calibration_curve(y, chance, n_bins=10, strategy="quantile")
    np.testing.assert_allclose([curve["observed"], curve["predicted"]], expected, atol=1e-4)


def test_the_auc_of_several_classes_is_each_against_the_rest():
    table = mine(300).assign(burst=lambda t: pd.cut(t.gas + t.noise**3, 3, labels=list("abc")))
    model = fitted(table.drop(columns="noise").astype({"burst": str}), repeats=1)
    rows, scores = model.held_out_rows_, model.held_out_["models"]["linear"]
    expected = metrics.roc_auc_score(rows.burst, rows.filter(like="P("), multi_class="ovr")
    assert scores["metrics"]["burst"]["AUC"]["mean"] == pytest.approx(expected)


def test_a_model_that_never_names_a_class_opens_with_that(blind, wary):
    report, count = model_report(blind), mine().burst.sum()
    first = warnings_among(report.notes)[0]
    assert f"never names '1', and so misses all {count} such rows" in first
    assert f"catches 0 of the {count}" in report.summary
    assert "accuracy" not in report.summary + str(report).split("\n\n")[1]
    advised = float(first.split("`miss_cost=")[1].split("`")[0])
    assert 7 <= advised <= 30  # doing nothing and always alarming tie near 15
    scores = fitted(mine(), miss_cost=advised).held_out_["models"]["linear"]
    confusion = np.array(scores["confusion"])
    assert f"calls {confusion[:, 1].sum():.0f} rows '1', and catches {confusion[1, 1]:.0f}" in first


def test_noise_is_useful_at_no_cost():
    for seed in range(3):
        notes = fitted(mine(800, 0.0, seed)).held_out_["notes"]
        assert "no miss cost that makes it useful" in warnings_among(notes)[0]


def test_text_classes_are_advised_an_order_and_a_rare_first_class_is_noticed():
    table = mine()
    notes = fitted(table.assign(burst=table.burst.map({0: "quiet", 1: "bump"}))).held_out_["notes"]
    assert '`classes="quiet,bump"` and `miss_cost=' in warnings_among(notes)[0]
    notes = fitted(table.assign(burst=1 - table.burst)).held_out_["notes"]
    assert "never names '0'" in warnings_among(notes)[0]
    assert "put it last" in warnings_among(notes)[0]


def test_a_miss_cost_is_what_the_model_is_judged_by(wary, tmp_path):
    qevo.save(wary, tmp_path / "m.qevo")
    report, share = model_report(tmp_path / "m.qevo"), mine().burst.mean()
    own, baseline = (one["metrics"]["burst"] for one in wary.held_out_["models"].values())
    assert own["accuracy"]["mean"] < 1 - share
    assert baseline["cost"]["mean"] == pytest.approx(min(15 * share, 1 - share))
    assert not warnings_among(report.notes)
    assert "the cost for burst" in report.summary
    rows = wary.held_out_rows_.query("burst == 1")
    assert f"it catches {rows['predicted burst'].sum()} of the {len(rows)}" in report.summary
    assert report.facts["miss_cost"] == 15
    for text in str(report), str(row_report(wary, mine(), 0)):
        assert "The miss cost is 15" in text
        assert "a probability of 6.25%" in text
    assert "Ranking and calibration" in report.to_html()


def test_predict_judges_by_the_cost_that_it_is_given(blind):
    assert any("never names" in note for note in predict_table(blind, mine(seed=1)).notes)
    found = predict_table(blind, mine(seed=1), miss_cost=15)
    assert not warnings_among(found.notes)
    assert list(found.scores["models"]) == ["model", "cheapest class of these rows"]
    assert "A miss costs 15" in found.report().summary


def test_compare_judges_by_the_cost_or_else_by_auc():
    data = prepare(mine(), "burst", time="none")
    report = compare(data, ["tree", "linear"], runs=2, miss_cost=15).report()
    assert "with linear" in report.summary
    assert "cheapest class" in report.summary
    report = compare(data, ["tree", "linear"], runs=2).report()
    assert "linear catches 0" in report.summary
    assert "linear: alarms raised" in str(report)


def test_grades_count_alarms_for_each_grade_or_worse():
    table = mine(900).assign(burst=lambda t: np.where(t.burst, 2, 1 * (t.gas + t.noise > 0.5)))
    model = fitted(table, [0, 1, 2], miss_cost=5)
    rows = model.held_out_rows_
    named, [table] = rows["predicted burst"], alarm_tables("", model.held_out_["models"]["linear"])
    [line] = [row for row in table.rows if row[0] == "5 (now)"]
    counts = [[(named >= k).sum(), ((named >= k) & (rows.burst >= k)).sum()] for k in (1, 2)]
    assert list(map(int, line[1:5])) == np.ravel(counts).tolist()


def test_under_a_miss_cost_only_a_missed_hazard_or_constant_alarms_are_warned_of():
    table = mine(600).assign(burst=lambda t: np.digitize(t.gas + t.noise, [-0.2, 0.2]))
    scores = (found := fitted(table.drop(columns="noise"), miss_cost=4).held_out_)["models"]
    assert scores["linear"]["recall"][1]["recall"] < 0.2  # most are called worse
    assert not warnings_among(found["notes"])
    notes = fitted(mine(), miss_cost=500).held_out_["notes"]
    assert "never names '0', so every row gets an alarm" in warnings_among(notes)[0]


def test_near_a_tie_the_baseline_costs_no_more_than_one_class_for_every_row():
    table = pd.DataFrame({"x": np.random.default_rng(0).random(203), "bump": "no"})
    table.loc[table.sample(41, random_state=0).index, "bump"] = "yes"
    data = prepare(table, "bump", classes=["no", "yes"])
    scores = fit_table(data, "linear", miss_cost=4, folds=5, repeats=1).held_out_
    cost = scores["models"]["cheapest class"]["metrics"]["bump"]["cost"]["mean"]
    assert cost == pytest.approx(162 / 203)

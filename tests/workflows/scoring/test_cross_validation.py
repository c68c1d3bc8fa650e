import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

from qevo.workflows import (
    TableModel,
    compare,
    fit_table,
    predict_table,
    prepare,
    simulated_outbursts,
)
from qevo.workflows.contenders import new_contenders
from qevo.workflows.scoring.scores import score

CLASSES = ["none", "ordinary", "severe"]
TABLE = simulated_outbursts()


def test_class_scores_match_scikit_learn_and_scipy():
    true, named = np.random.default_rng(0).integers(3, size=(2, 50))
    run = pd.DataFrame({"y": true, "predicted y": named, "outside": False})
    found = score([run, run], ["y"], [0, 1, 2], ordered=True)
    own = {name: value["mean"] for name, value in found["metrics"]["y"].items()}
    assert found["confusion"] == metrics.confusion_matrix(true, named).tolist()
    assert own["accuracy"] == pytest.approx(metrics.accuracy_score(true, named))
    assert own["RMSE"] == pytest.approx(metrics.root_mean_squared_error(true, named))
    assert own["called too low"] == pytest.approx(np.mean(named < true))
    # The second run tests the same rows, so it must not narrow the interval.
    wilson = binomtest(sum(named[true == 2] == 2), sum(true == 2)).proportion_ci(method="wilson")
    assert (found["recall"][2]["low"], found["recall"][2]["high"]) == pytest.approx(tuple(wilson))


def test_regression_scores_match_scikit_learn():
    true, predicted = np.random.default_rng(1).normal(size=(2, 50))
    run = pd.DataFrame({"y": true, "predicted y": predicted, "outside": False})
    own = score([run], ["y"], None, ordered=True)["metrics"]["y"]
    assert own["R²"]["mean"] == pytest.approx(metrics.r2_score(true, predicted))
    assert own["MAE"]["mean"] == pytest.approx(metrics.mean_absolute_error(true, predicted))


def test_shuffled_labels_score_no_better_than_chance():
    shuffled = TABLE.assign(outburst=np.random.default_rng(0).permutation(TABLE.outburst))
    found = fit_table(prepare(shuffled, "outburst"), repeats=2).held_out_["models"]
    assert found["anfis"]["metrics"]["outburst"]["accuracy"]["mean"] < 0.45
    assert found["majority class"]["metrics"]["outburst"]["accuracy"]["mean"] == pytest.approx(
        30 / 84
    )


def test_any_classifier_gets_the_flags_and_the_safety_rule():
    X = TABLE.assign(seam=["A", "B"] * 42)
    y = X.pop("outburst")
    model = TableModel(LogisticRegression(max_iter=999), CLASSES, missing=["-1"]).fit(X, y)
    rows = X.loc[[model.predict_proba(X)[:, 0].argmax()] * 5].reset_index(drop=True)
    rows.loc[1, "porosity_pct"], rows.loc[2, "seam"] = np.nan, "C"
    rows.loc[3, "firmness_f"], rows.loc[4, "firmness_f"] = 99, -1
    found = model.assess(rows[rows.columns[::-1]])
    assert (found["predicted outburst"] == "none").tolist() == [True] + 4 * [False]
    assert found.why.str[:24].tolist() == [
        "",
        "porosity_pct is missing",
        "seam is not a known cate",
        "firmness_f is far outsid",
        "firmness_f is missing",
    ]


def test_a_models_gap_markers_hold_for_the_target_that_scores_it():
    X, y = TABLE[["porosity_pct"]], TABLE.firmness_f
    model = TableModel(LinearRegression(), missing=["-200"]).fit(X, y)
    scores = predict_table(model, X.assign(firmness_f=y.mask(y.index < 4, -200))).scores
    assert scores["models"]["model"]["rows"] == 80


def test_a_comparison_gives_every_search_the_same_start_and_rows():
    data = prepare(TABLE, "outburst", classes=CLASSES)
    found = compare(data, runs=2, test_size=18)
    assert list(found.curves) == ["rqga-anfis", "qpso-anfis", "irqga-paper-anfis", "irqga-anfis"]
    assert found.curves.iloc[0].nunique() == 1
    assert found.curves.index[-1] == 820
    assert (found.curves.diff().dropna() <= 0).all(axis=None)
    assert found.coverage.threshold.is_monotonic_increasing
    predictions = found.predictions()
    assert (predictions.row.nunique(), len(predictions)) == (18, 18 * 2 * 12)
    assert (predictions.outburst == TABLE.outburst[predictions.row].to_numpy()).all()


def test_a_test_tables_targets_change_no_prediction():
    data, test = prepare(TABLE[:60], "outburst", classes=CLASSES), TABLE[60:]
    first, second = (
        compare(data, ["irqga-anfis", "anfis"], runs=1, test=table).predictions()
        for table in (test, test.assign(outburst="none"))
    )
    pd.testing.assert_frame_equal(first.drop(columns="outburst"), second.drop(columns="outburst"))


def test_a_large_table_is_compared_in_fewer_runs():
    for n_rows, runs in [(100, 30), (6000, 5)]:
        found = compare(prepare(simulated_outbursts(n_rows), "outburst"), ["tree"])
        assert len(found.evaluations["tree"].runs) == runs


@pytest.mark.parametrize(
    ("names", "settings", "expected"),
    [
        ("forest tree", {"forest.max_depth": 2}, [2, None]),
        ("forest tree", {"tree.max_depth": 2, "max_depth": 3}, [3, 2]),
        ("forest tree", {"n_estimators": 7}, [7, 1]),
        ("irqga-anfis anfis", {"n_rules": 3}, [3, None]),
        ("anfis plain-anfis", {"anfis.n_rules": 2, "plain_anfis.n_rules": 4}, [2, 4]),
        ("anfis bp", {"max_evals": 9}, [9, 9]),
    ],
)
def test_a_setting_reaches_the_models_that_it_names(names, settings, expected):
    models = new_contenders(prepare(TABLE, "outburst"), names.split(), settings, 1.0)
    name = next(iter(settings)).split(".")[-1]
    assert [getattr(model.estimator, name) for model in models.values()] == expected


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("forest.n_estimator", "did you mean 'n_estimators'"),
        ("n_rules", "unknown setting of forest, tree"),
        ("svr.C", "among those compared"),
        ("tree.n_estimators", "fixed for tree"),
        ("forest.random_state", "`seed=`"),
    ],
)
def test_a_setting_that_reaches_no_model_is_refused(setting, message):
    with pytest.raises(ValueError, match=message):
        compare(prepare(TABLE, "outburst"), ["forest", "tree"], {setting: 5})

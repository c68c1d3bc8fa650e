"""What `compare` adds for the papers' experiments, each beside a plain twin."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVR

from qevo.fuzzy import ANFISClassifier
from qevo.optim import IRQGA
from qevo.workflows import Steps, compare, prepare, simulated_outbursts, simulated_pulp
from qevo.workflows.contenders import new_contenders

pytestmark = pytest.mark.filterwarnings("ignore::qevo.models.coverage.OutsideCoverageWarning")

CLASSES = ["none", "ordinary", "severe"]
MINE = simulated_outbursts()
MILL = simulated_pulp(30, 6).drop(columns="ash").sample(frac=0.8, random_state=0).sort_index()
BLENDS = list(MILL.columns[:-1])


def test_a_hold_out_is_fresh_and_counts_a_recipe_once():
    found = compare(prepare(MILL, "brightness", time="none"), ["linear"], runs=4, hold_out=8)
    assert found.method == "a fresh 8 of the 30 sets of inputs in each run"
    recipes = MILL.groupby(BLENDS).ngroup()
    tested = [recipes[run.index] for run in found.evaluations["linear"].runs]
    assert [own.nunique() for own in tested] == [8] * 4
    assert all(len(own) == recipes.isin(own).sum() for own in tested)
    assert len({frozenset(own) for own in tested}) == 4


@pytest.mark.parametrize(
    ("time", "options", "message"),
    [
        ("none", {"hold_out": 30}, "30 sets of inputs"),
        ("none", {"hold_out": 0}, "does not suit"),
        ("none", {"hold_out": 2.5}, "hold_out"),
        ("none", {"hold_out": 3, "test_size": 3}, "only one"),
        ("rows", {"hold_out": 3}, "in order"),
        ("none", {"ablation": True}, "needs a step"),
    ],
)
def test_an_experiment_that_cannot_be_run_is_refused(time, options, message):
    with pytest.raises(ValueError, match=message):
        compare(prepare(MILL, "brightness", time=time), ["linear"], **options)


def scaled_svr(**settings):
    svr = make_pipeline(MinMaxScaler(), SVR(tol=1e-9, **settings))
    return TransformedTargetRegressor(svr, transformer=StandardScaler())


def test_readings_and_means_are_both_tested_against_means_of_unseen_recipes():
    data = prepare(MILL, "brightness", time="none", average_repeats=True, outlier_sigma=0)
    found = compare(data, ["rbf-svr"], {"tol": 1e-9}, runs=1, hold_out=8, ablation=True)
    assert list(found.scores) == ["rbf-svr", "rbf-svr without averaging", "training mean"]
    recipes = MILL.groupby(BLENDS).ngroup()
    means = MILL.assign(brightness=MILL.brightness.groupby(recipes).transform("mean"))
    for name, table in {
        "rbf-svr": means.drop_duplicates(),
        "rbf-svr without averaging": MILL,
    }.items():
        [run] = found.evaluations[name].runs
        assert run.brightness.to_numpy() == pytest.approx(means.brightness[run.index])
        train = table[~recipes[table.index].isin(recipes[run.index])]
        twin = scaled_svr().fit(train[BLENDS], train.brightness)
        expected = twin.predict(MILL.loc[run.index, BLENDS])
        assert run["predicted brightness"].to_numpy() == pytest.approx(expected)


def test_an_ablation_of_reduction_scores_as_a_table_without_it():
    reduced, whole = (
        prepare(MILL, "brightness", time="none", steps=Steps(reduce=count)) for count in (12, None)
    )
    found = compare(reduced, ["linear"], runs=2, ablation=True).scores
    plain = compare(whole, ["linear"], runs=2).scores["linear"]["metrics"]
    assert found["linear without reduction"]["metrics"] == plain != found["linear"]["metrics"]


def test_the_octane_papers_svr_is_scikit_learns_on_scaled_training_rows():
    train, test = MILL[:100], MILL[120:]
    data = prepare(train, "brightness", time="none")
    found = compare(data, ["rbf-svr"], {"C": 3, "tol": 1e-9}, runs=1, test=test)
    twin = scaled_svr(C=3).fit(train[BLENDS], train.brightness)
    predicted = found.predictions().query("model == 'rbf-svr'")["predicted brightness"]
    assert predicted.to_numpy() == pytest.approx(twin.predict(test[BLENDS]))


def test_unrounded_errors_match_a_model_fitted_by_hand_at_each_rule_count():
    train, test = MINE[:66], MINE[66:]
    data = prepare(train, "outburst", classes=CLASSES)
    found = compare(data, ["untuned-anfis", "qpso-anfis"], runs=1, test=test)
    for count, line in found.coverage.iterrows():
        twin = ANFISClassifier(training="paper", optimizer=None, n_rules=count, classes=CLASSES)
        twin.fit(train.iloc[:, :5], train.outburst)
        for side, rows in {"training": train, "test": test}.items():
            outputs, truth = twin.unrounded(rows.iloc[:, :5]), rows.outburst.map(CLASSES.index)
            assert line[f"{side} MSE"] == pytest.approx(np.mean((outputs - truth) ** 2))
            assert line[f"{side} accuracy"] == np.mean(outputs.round().clip(0, 2) == truth)
    # The searches' own kernel gives the same training errors.
    curve = found.curves["qpso-anfis"]
    assert found.unrounded["training MSE"].tolist() == pytest.approx([curve[1], curve[820]])


def test_classes_that_are_numbers_with_gaps_count_as_their_places():
    coded = MINE.assign(outburst=MINE.outburst.map({"none": 1, "ordinary": 5, "severe": 20}))
    first, second = (
        compare(data, ["untuned-anfis"], {"n_rules": 2}, runs=2).unrounded
        for data in (prepare(MINE, "outburst", classes=CLASSES), prepare(coded, "outburst"))
    )
    pd.testing.assert_frame_equal(first, second)


def test_iterations_to_reach_a_rival_can_be_read_off_the_curves():
    names = ["rqga-anfis", "qpso-anfis", "irqga-paper-anfis"]
    found = compare(prepare(MINE, "outburst", classes=CLASSES), names, {"n_rules": 3}, runs=3)
    curves = found.curves.loc[20:].reset_index(drop=True)
    assert len(curves) == 41
    for rival in names:
        reached = curves <= curves[rival].iloc[-1]
        expected = reached.idxmax().where(reached.any())
        np.testing.assert_array_equal(found.iterations[rival], expected)
    assert "never" in str(found.report())


def test_an_optimisers_setting_reaches_each_search_that_has_it():
    data, names = prepare(MINE, "outburst"), ["irqga-paper-anfis", "irqga-anfis", "qpso-anfis"]
    paper, variant, _ = new_contenders(data, names, {"c1": 1.5, "theta_max": 0.3}, 1).values()
    assert paper.estimator.optimizer == IRQGA.paper(c1=1.5, theta_max=0.3)
    assert variant.estimator.optimizer == IRQGA(pop_size=20, theta_max=0.3)


def test_the_plot_by_sample_draws_the_first_runs_rows():
    found = compare(prepare(MILL, "brightness", time="none"), ["linear"], runs=2, hold_out=3)
    measured, predicted = found.plot_samples().axes[0].lines
    run = found.evaluations["linear"].runs[0]
    assert measured.get_ydata().tolist() == run["brightness"].tolist()
    assert predicted.get_ydata().tolist() == run["predicted brightness"].tolist()

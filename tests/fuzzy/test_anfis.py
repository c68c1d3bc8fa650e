import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import qevo
from qevo.fuzzy import ANFISClassifier, ANFISRegressor, read_fis, write_fis
from qevo.models.coverage import OutsideCoverageWarning
from qevo.optim import QPSO
from qevo.workflows import simulated_outbursts

pytestmark = pytest.mark.filterwarnings("ignore::qevo.models.coverage.OutsideCoverageWarning")

CLASSES = ["none", "ordinary", "severe"]
FOLDS = KFold(5, shuffle=True, random_state=0)


def outbursts(n_rows, seed=0):
    table = simulated_outbursts(n_rows, seed)
    return table, table.pop("outburst")


def wave(n_rows, seed=0):
    X = np.random.default_rng(seed).uniform(-2, 2, (n_rows, 2))
    return X, np.sin(X[:, 0]) * X[:, 1]


@parametrize_with_checks([ANFISClassifier(max_evals=30), ANFISRegressor(max_evals=30, epochs=3)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "table", "least"),
    [
        (ANFISClassifier(), datasets.load_iris(), 0.95),
        (ANFISClassifier(), datasets.load_wine(), 0.97),
        (ANFISRegressor(), datasets.load_diabetes(scaled=False), 0.46),
    ],
    ids=["iris", "wine", "diabetes"],
)
def test_defaults_are_accurate_on_raw_units(model, table, least):
    assert cross_val_score(model, table.data, table.target, cv=FOLDS).mean() >= least


def test_many_rules_that_share_slopes_follow_detail_and_are_saved_and_exported(tmp_path):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(1000, 2))
    X = factors @ rng.normal(size=(2, 40)) + 0.1 * rng.normal(size=(1000, 40))
    y = np.sin(2 * factors[:, 0]) * np.cos(2 * factors[:, 1]) + 0.2 * rng.normal(size=1000)
    model, few = (
        ANFISRegressor(scaling="standard", n_rules=count, max_evals=40).fit(X[:200], y[:200])
        for count in (None, 8)
    )
    assert model.n_rules_ == 64
    assert not np.ptp(model.system_.consequents[0, :, 1:], axis=0).any()
    assert model.score(X[200:], y[200:]) > few.score(X[200:], y[200:]) + 0.05

    qevo.save(model, tmp_path / "model.qevo")
    write_fis(qevo.load(tmp_path / "model.qevo"), tmp_path / "model.fis")
    exported = read_fis(tmp_path / "model.fis").predict(X[:200])[:, 0]
    np.testing.assert_allclose(exported, model.predict(X[:200]), atol=1e-8)


def test_a_linear_table_keeps_few_rules():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 6))
    assert ANFISRegressor().fit(X, X.sum(axis=1) + rng.normal(size=200)).n_rules_ == 2


def test_mackey_glass_beats_jangs_result(data):
    table = pd.read_csv(data / "clean" / "mackey_glass_jang.csv")
    rows, trains = table.iloc[:, :5].to_numpy(), table.split == "train"
    train, test = rows[trains], rows[~trains]
    model = ANFISRegressor(n_rules=16).fit(train[:, :4], train[:, 4])
    assert np.sqrt(np.mean((model.predict(test[:, :4]) - test[:, 4]) ** 2)) < 0.0010
    assert model.refine_steps_ > 0


@pytest.mark.parametrize("training", ["regularized", "paper", "hybrid"])
@pytest.mark.parametrize("membership", ["gaussian", "bell"])
@pytest.mark.parametrize(
    "rules",
    [{"rules": "grid", "grid_size": 4}, {"rules": "cluster", "n_rules": 16}, {"coverage": 0.9}],
)
@pytest.mark.parametrize("order", [0, 1])
def test_every_combination_learns(training, membership, rules, order):
    options = {"training": training, "membership": membership, "order": order, **rules}
    model = ANFISRegressor(max_evals=60, epochs=5, **options).fit(*wave(200))
    assert model.score(*wave(200, seed=1)) > (0.95 if order else 0.7)
    assert model.system_.premises.bell == (membership == "bell")
    assert model.system_.consequents.shape[2] == 1 + 2 * order


def test_units_change_nothing():
    (X, y), new = wave(40), wave(20, seed=1)[0]
    plain = ANFISRegressor(n_rules=4).fit(X, y).predict(new)
    scaled = ANFISRegressor(n_rules=4).fit(X * [1e-9, 1e12] + [0, 5e12], 1e6 * y)
    np.testing.assert_allclose(
        scaled.predict(new * [1e-9, 1e12] + [0, 5e12]) / 1e6, plain, atol=1e-5
    )


def test_a_wild_cell_in_training_spoils_little():
    X, y = wave(200)
    X[0, 0] = 1e6
    assert ANFISRegressor().fit(X, y).score(*wave(200, seed=1)) > 0.9


def test_a_straight_line_through_skewed_inputs_stays_straight():
    X = np.random.default_rng(0).lognormal(size=(100, 2))
    model = ANFISRegressor().fit(X, X @ [2, -3])
    assert model.scaler_.affine
    np.testing.assert_allclose(model.predict([[1.0, 2.0]]), -4, atol=1e-4)


def test_repeated_rows_do_not_pass_noise_off_as_signal():
    rng = np.random.default_rng(0)
    X, y = np.repeat(rng.normal(size=(40, 3)), 5, axis=0), np.repeat(rng.normal(size=40), 5)
    assert ANFISRegressor().fit(X, y).predict(rng.normal(size=(200, 3))).std() < 0.5


def test_several_outputs_keep_their_own_units():
    X, y = wave(200)
    Y = np.column_stack([y, 1000 + 50 * X[:, 0] ** 2])
    model = ANFISRegressor(n_rules=12, epochs=10).fit(X, Y)
    assert model.predict(X).shape == (200, 2)
    assert model.score(X, Y) > 0.98


def test_the_papers_scheme_searches_112_parameters_and_rounds():
    X, y = outbursts(200)
    options = {"training": "paper", "n_rules": 7, "classes": CLASSES}
    untuned = ANFISClassifier(optimizer=None, **options).fit(X, y)
    tuned = ANFISClassifier(optimizer=QPSO(pop_size=20), **options).fit(X, y)
    outputs = [model.system_in_units().predict(X)[:, 0] for model in (untuned, tuned)]
    errors = [np.mean((output - y.map(CLASSES.index)) ** 2) for output in outputs]
    assert (len(tuned.search_.x), tuned.search_.nfev) == (112, 820)
    assert tuned.search_.fun == pytest.approx(errors[1])
    assert errors[1] < errors[0]
    rounded = np.array(CLASSES)[np.rint(outputs[1]).clip(0, 2).astype(int)]
    np.testing.assert_array_equal(tuned.predict(X), rounded)


def test_probabilities_are_calibrated_on_new_rows():
    X, y = outbursts(3250)
    model = ANFISClassifier().fit(X[:250], y[:250])
    chances, right = model.predict_proba(X[250:]), model.predict(X[250:]) == y[250:]
    sure = chances.max(axis=1) > 0.85
    for rows in (sure, ~sure):
        assert chances.max(axis=1)[rows].mean() == pytest.approx(right[rows].mean(), abs=0.06)


def test_noise_gives_no_confidence():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 4)), rng.integers(3, size=150)
    chances = cross_val_predict(ANFISClassifier(), X, y, cv=FOLDS, method="predict_proba")
    assert log_loss(y, chances) < 1.1 * np.log(3)


def test_a_miss_cost_only_ever_raises_the_class():
    X, y = outbursts(400)
    model = ANFISClassifier(classes=CLASSES).fit(X[:100], y[:100])
    plain, chances = model.predict(X), model.predict_proba(X)
    careful = model.set_params(miss_cost=10).predict(X)
    assert (careful >= plain).all()  # these labels happen to sort from safe to dangerous
    assert (careful < y).sum() < (plain < y).sum() / 2
    np.testing.assert_array_equal(model.predict_proba(X), chances)


def test_class_weights_favour_their_class():
    X, y = outbursts(200)
    weights = [None, {"severe": 20.0}]
    plain, heavy = (ANFISClassifier(class_weight=w).fit(X, y).predict(X) for w in weights)
    assert (heavy == "severe").sum() > (plain == "severe").sum()


@pytest.mark.parametrize("training", ["regularized", "paper", "hybrid"])
def test_a_far_row_is_never_quietly_safe(training):
    X, y = outbursts(84)
    model = ANFISClassifier(training=training, classes=CLASSES, monotonic_cst=None).fit(X, y)
    steps = np.vstack([np.eye(5) * size for size in (-1e300, -1e4, -200, 200, 1e4, 1e300)])
    far = pd.DataFrame(X.median().to_numpy() + steps, columns=X.columns)
    with pytest.warns(OutsideCoverageWarning):
        assert "none" not in model.predict(far)
    assert model.outside(far).all()
    assert not model.outside(X).any()
    np.testing.assert_allclose(model.predict_proba(far), 1 / 3, atol=0.05)


def test_a_row_within_every_range_can_still_be_outside():
    line = np.linspace(0, 1, 100)
    X = np.column_stack([line, line + np.random.default_rng(0).normal(0, 0.02, 100)])
    model = ANFISRegressor(n_rules=8, refine=False).fit(X, np.sin(6 * line))
    assert model.outside([[0.5, 0.5], [0.05, 0.95]]).tolist() == [False, True]


def test_pipelines_and_searches_take_dataframes():
    X, y = outbursts(90)
    pipeline = make_pipeline(StandardScaler(), ANFISClassifier(max_evals=20))
    search = GridSearchCV(pipeline, {"anfisclassifier__n_rules": [2, 3]}, cv=3).fit(X, y)
    assert search.best_score_ > 0.6
    assert set(search.predict(X)) == set(CLASSES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": "grid"}, r"2\^13 rules"),
        ({"n_rules": 0}, "n_rules must be"),
        ({"training": "papr"}, "did you mean 'paper'"),
        ({"optimizer": "irqaa"}, "did you mean 'irqga'"),
        ({"coverage": 0.1, "n_rules": 3}, "coverage sets the rule count"),
        ({"training": "paper"}, "order of the classes"),
        ({"miss_cost": 5}, "order of the classes"),
        ({"classes": ["a", "b"]}, "'c' is not among the classes"),
    ],
)
def test_bad_options_are_named(options, message):
    X, y = datasets.load_wine(return_X_y=True)
    with pytest.raises(ValueError, match=message):
        ANFISClassifier(**options).fit(X, np.array(["a", "b", "c"])[y])

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.utils.estimator_checks import parametrize_with_checks

from qevo.models import EvolutionSearchCV, MARSRegressor, plot_effects, plot_gcv
from qevo.models.coverage import OutsideCoverageWarning
from qevo.optim import Integer

pytestmark = pytest.mark.filterwarnings("ignore::qevo.models.coverage.OutsideCoverageWarning")


@pytest.fixture(scope="module")
def friedman():
    return make_friedman1(600, noise=1, random_state=0)


@parametrize_with_checks([MARSRegressor()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_it_finds_the_hinges_that_made_the_data():
    X = np.random.default_rng(0).integers(0, 21, (500, 3)).astype(float)
    y = 4 + 3 * np.maximum(X[:, 0] - 8, 0) * np.maximum(13 - X[:, 1], 0)
    model = MARSRegressor(min_span=1).fit(X, y)
    assert model.formula(6).splitlines()[2:6] == [
        "y = (",
        "    4",
        "    + 3 * max(0, x0 - 8) * max(0, 13 - x1)",
        ")",
    ]
    assert list(model.importances_["used"]) == [True, True, False]


def test_a_straight_line_gets_no_knot():
    rng = np.random.default_rng(0)
    X = rng.random((200, 1))
    model = MARSRegressor().fit(X, 2 * X[:, 0] + rng.normal(0, 0.1, 200))
    assert "max(0" not in model.formula()
    assert model.coef_[0, 1] == pytest.approx(2, abs=0.1)


def test_thinned_knots_fit_a_large_table():
    X, y = make_friedman1(12_000, noise=1, random_state=0)
    model = MARSRegressor().fit(X[:8000], y[:8000])
    assert np.mean((model.predict(X[8000:]) - y[8000:]) ** 2) < 1.1
    assert set(model.importances_.index[:5]) == {"x0", "x1", "x2", "x3", "x4"}


@pytest.mark.parametrize("saturate", [True, False])
def test_the_formula_gives_the_predictions(friedman, saturate):
    X = pd.DataFrame(friedman[0] * 50 - 20, columns=["压力", *"abcdefghi"])
    Y = pd.DataFrame({"first": friedman[1], "second": 1e6 + X["a"] * X["b"]})
    model = MARSRegressor(saturate=saturate).fit(X, Y)
    rows = pd.concat([X[:20], 30 * X[:20]])
    for (_, row), predicted in zip(rows.iterrows(), model.predict(rows), strict=True):
        exec(model.formula(), {}, values := row.to_dict())
        assert [values["first"], values["second"]] == pytest.approx(predicted, rel=1e-9)


def test_odd_names_are_quoted():
    X = pd.DataFrame({"mass (g)": np.arange(30.0)})
    formula = MARSRegressor().fit(X, (2 * X["mass (g)"]).rename("yield")).formula()
    assert "`yield` = (" in formula
    assert "+ 2 * `mass (g)`" in formula


def test_far_rows_are_flagged_and_stay_tame(friedman):
    X, y = friedman
    model, far = MARSRegressor().fit(X, y), np.random.default_rng(0).normal(0, 1e6, (200, 10))
    with pytest.warns(OutsideCoverageWarning):
        predicted = model.predict(far)
    assert np.abs(predicted - (y.max() + y.min()) / 2).max() < 0.751 * np.ptp(y)
    assert model.outside(far).all()
    assert not model.outside(X).any()


def test_units_and_row_order_do_not_matter(friedman):
    X, y = friedman
    expected = MARSRegressor().fit(X, y).predict(X)
    moved, order = X * np.logspace(-6, 6, 10) - 1e3, np.random.default_rng(0).permutation(len(X))
    model = MARSRegressor().fit(moved[order], 1e-9 * y[order] + 5e-6)
    assert (model.predict(moved) - 5e-6) * 1e9 == pytest.approx(expected, abs=1e-4)


def test_a_tie_goes_to_the_first_input(friedman):
    X, y = friedman
    model = MARSRegressor(max_degree=1).fit(np.hstack([X, 3 * X + 1]), y)
    assert max(factor.input for term in model.terms_ for factor in term) < 10


def test_whole_weights_are_repeats_and_others_are_relative(friedman):
    X, y = friedman[0][:300], friedman[1][:300]
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    repeated = MARSRegressor().fit(X.repeat(counts, axis=0), y.repeat(counts))
    weighted = MARSRegressor().fit(X, y, counts)
    assert weighted.predict(X) == pytest.approx(repeated.predict(X))
    assert weighted.gcv_ == pytest.approx(repeated.gcv_)
    shares = MARSRegressor().fit(X, y, np.full(len(X), 1 / 1024))
    assert shares.predict(X) == pytest.approx(MARSRegressor().fit(X, y).predict(X))


def test_outputs_count_equally_whatever_their_units(friedman):
    X = friedman[0]
    Y = np.column_stack([1e6 * np.abs(X[:, 0] - 0.5), 1e-6 * np.abs(X[:, 1] - 0.3), 0 * X[:, 0]])
    errors = MARSRegressor().fit(X, Y).predict(X) - Y
    assert (errors.std(axis=0) <= 0.02 * Y.std(axis=0)).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_degree": 0}, "max_degree must be"),
        ({"max_terms": 10**6}, "max_terms may be at most 500"),
        ({"penalty": -1}, "penalty must be"),
        ({"min_span": 0.5}, "min_span must be"),
    ],
)
def test_bad_settings_are_named(friedman, settings, message):
    with pytest.raises(ValueError, match=message):
        MARSRegressor(**settings).fit(*friedman)


def test_a_stray_value_does_not_hide_the_knots():
    X = np.random.default_rng(0).random((500, 1))
    y = np.abs(X[:, 0] - 0.4)
    X[0] = 1e5
    assert MARSRegressor().fit(X, y).score(X[1:], y[1:]) > 0.99


def test_a_search_tunes_it(friedman):
    space = {"max_terms": Integer(2, 20)}
    search = EvolutionSearchCV(MARSRegressor(), space, optimizer="random", max_evals=8, cv=2)
    assert search.fit(*friedman).best_params_["max_terms"] > 10


def test_the_plots_show_the_model(friedman):
    model = MARSRegressor().fit(*friedman)
    curve, chosen = plot_gcv(model).axes[0].lines
    assert chosen.get_xydata().tolist() == [[len(model.terms_), curve.get_ydata().min()]]
    panel = plot_effects(model).axes[0]
    rows = np.tile(np.median(friedman[0], axis=0), (200, 1))
    rows[:, int(panel.get_xlabel()[1:])] = panel.lines[0].get_xdata()
    assert panel.lines[0].get_ydata() == pytest.approx(model.predict(rows))

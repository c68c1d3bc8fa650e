import warnings

import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.datasets import load_diabetes, load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from qevo.models import EvolutionSearchCV
from qevo.optim import Choice, Integer, Real

X, Y = load_diabetes(return_X_y=True, as_frame=True)
IRIS = load_iris(return_X_y=True)


@parametrize_with_checks(
    [
        EvolutionSearchCV(Ridge(), {"alpha": [0.1, 1.0]}, cv=2, error_score="raise"),
        EvolutionSearchCV(
            DecisionTreeClassifier(random_state=0), {"max_depth": [3, 9]}, cv=2, error_score="raise"
        ),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def assert_same_as_grid(model, grid, *rows, fit=None, **options):
    ours = EvolutionSearchCV(model, grid, **options).fit(*rows, **fit or {})
    theirs = GridSearchCV(model, grid, **options).fit(*rows, **fit or {})
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    order = [ours.cv_results_["params"].index(one) for one in theirs.cv_results_["params"]]
    assert len(order) == len(ours.cv_results_["params"])
    for key, column in theirs.cv_results_.items():
        if key.startswith("param_"):
            assert ours.cv_results_[key][order].tolist() == column.tolist()
        elif "_test_" in key or "_train_" in key:
            np.testing.assert_allclose(ours.cv_results_[key][order], column, atol=1e-9)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    return ours, theirs


def test_a_grid_gives_what_grid_search_gives():
    weights = np.random.default_rng(0).random(len(Y))
    ours, theirs = assert_same_as_grid(
        Ridge(),
        {"alpha": np.logspace(-3, 1, 5), "fit_intercept": (True, False)},
        X,
        Y,
        fit={"groups": np.arange(len(Y)) % 7, "sample_weight": weights},
        cv=GroupKFold(3),
        return_train_score=True,
    )
    assert ours.best_params_ == theirs.best_params_
    assert list(ours.feature_names_in_) == list(X)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


def test_pipelines_lists_of_grids_and_several_metrics():
    steps = Pipeline([("scale", "passthrough"), ("svc", SVC())])
    grids = [
        {"scale": [StandardScaler(), MinMaxScaler()], "svc__C": [0.1, 10]},
        {"svc__kernel": ["poly"], "svc__degree": [1, 2]},
    ]
    scoring = ["accuracy", "f1_macro"]
    ours, theirs = assert_same_as_grid(steps, grids, *IRIS, scoring=scoring, refit="f1_macro", cv=3)
    assert ours.score(*IRIS) == pytest.approx(theirs.score(*IRIS), abs=0.02)
    assert not hasattr(grids[0]["scale"][0], "mean_")


def test_precomputed_kernels_no_target_and_routing():
    assert_same_as_grid(SVC(kernel="precomputed"), {"C": [0.01, 1]}, IRIS[0] @ IRIS[0].T, IRIS[1])
    assert_same_as_grid(KMeans(random_state=0), {"n_clusters": [2, 3]}, IRIS[0], cv=2)
    with sklearn.config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        fit = {"groups": np.arange(len(Y)) % 7, "sample_weight": Y}
        assert_same_as_grid(model, {"alpha": [0.1, 1]}, X, Y, fit=fit, cv=GroupKFold(3))


@pytest.mark.parametrize("optimizer", ["auto", "irqga", "random"])
def test_one_parameter_is_enough(optimizer):
    space = {"alpha": Real(1e-4, 1e3, log=True)}
    search = EvolutionSearchCV(Ridge(), space, optimizer=optimizer, max_evals=25, cv=2)
    fine = GridSearchCV(Ridge(), {"alpha": np.logspace(-3, 0, 12)}, cv=2).fit(X.values, Y)
    assert search.fit(X.values, Y).best_score_ > fine.best_score_ - 1e-3
    assert search.search_.fun == -search.best_score_


class Recorder(BaseEstimator):
    fits = []  # noqa: RUF012

    def __init__(self, level=0, other=0.0):
        self.level, self.other = level, other

    def fit(self, X, y=None):
        self.fits.append(((self.level, self.other), tuple(X[:, 0])))
        if self.level == 3:
            raise ArithmeticError("three")
        return self

    def score(self, X, y=None):
        return -abs(self.level - 3.2)


def test_folds_are_frozen_and_no_candidate_is_fitted_twice():
    Recorder.fits.clear()
    grids = [{"level": Integer(4, 6)}, {"level": Choice([0]), "other": Real(0, 1)}]
    shuffled = KFold(2, shuffle=True, random_state=np.random.RandomState(0))
    search = EvolutionSearchCV(Recorder(), grids, max_evals=60, cv=shuffled, refit=False)
    search.fit(np.arange(20.0)[:, None])
    assert len({rows for _, rows in Recorder.fits}) == 2
    assert len(set(Recorder.fits)) == len(Recorder.fits) < 2 * 60
    assert search.best_params_ == {"level": 4}


@pytest.mark.parametrize("error_score", [np.nan, 0.0])
def test_a_failed_fit_is_worst_and_the_search_goes_on(error_score):
    search = EvolutionSearchCV(Recorder(), {"level": Integer(0, 9)}, error_score=error_score)
    with pytest.warns(FitFailedWarning, match="5 of 50 fits failed.*three"):
        search.fit(X.values)
    assert search.best_params_ == {"level": 4}
    with pytest.raises(ArithmeticError):
        search.set_params(error_score="raise").fit(X.values)
    with pytest.raises(ValueError, match=r"no candidate could be scored.*three"):
        EvolutionSearchCV(Recorder(), {"level": [3]}).fit(X.values)


def test_workers_change_nothing():
    search = EvolutionSearchCV(Ridge(), {"alpha": Real(1e-3, 1, log=True)}, max_evals=8, cv=2)
    alone = search.fit(X, Y).cv_results_
    with warnings.catch_warnings(action="ignore"):
        together = search.set_params(n_jobs=2).fit(X, Y).cv_results_
    assert together["params"] == alone["params"]
    np.testing.assert_allclose(together["mean_test_score"], alone["mean_test_score"])


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ({"alpah": [1]}, {}, "did you mean 'alpha'"),
        ({"alpha": (1, 10)}, {}, "a range or two options"),
        ({"alpha": 1}, {}, "list of options"),
        ([], {}, "must be a dict"),
        ({"alpha": [1]}, {"scoring": ["r2", "explained_variance"]}, "refit must name"),
        ({"alpha": [1]}, {"max_evals": 0}, "max_evals"),
    ],
)
def test_mistakes_are_named(space, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        EvolutionSearchCV(Ridge(), space, **options).fit(X, Y)


def test_a_list_of_grids_that_fits_the_budget_is_finished():
    grids = [
        {"max_depth": [1, 2, 3, 4, 5], "min_samples_leaf": Integer(1, 5)},
        {"max_leaf_nodes": [2, 3, 4, 6, 8], "min_samples_split": [2, 4, 8, 16, 32]},
        {},
    ]
    search = EvolutionSearchCV(DecisionTreeClassifier(), grids, cv=2, max_evals=51)
    tried = search.fit(*load_iris(return_X_y=True)).cv_results_["params"]
    grids[0]["min_samples_leaf"] = range(1, 6)
    assert len(tried) == 51
    assert all(candidate in tried for candidate in ParameterGrid(grids))


def broken_for_small_alpha(model, X, y):
    return 1 / (model.alpha > 1)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("error_score", [np.nan, -7])
@pytest.mark.parametrize(
    ("scoring", "metrics"),
    [
        ("neg_max_error", ["score"]),
        ({"r2": "r2", "worst": "neg_max_error"}, ["r2", "worst"]),
        ({"r2": "r2", "odd": broken_for_small_alpha}, ["r2", "odd"]),
    ],
)
def test_awkward_scorers_fare_as_in_grid_search(scoring, metrics, error_score):
    X, y = load_diabetes(return_X_y=True)
    options = {"scoring": scoring, "refit": metrics[0], "error_score": error_score}
    weights = {} if "odd" in metrics else {"sample_weight": 1 + X[:, 0] * 9}
    ours, theirs = (
        kind(Ridge(), {"alpha": [0.1, 10]}, **options).fit(X, y, **weights)
        for kind in (EvolutionSearchCV, GridSearchCV)
    )
    assert ours.best_params_ == theirs.best_params_
    order = np.argsort(ours.cv_results_["param_alpha"])
    for name in (f"mean_test_{metric}" for metric in metrics):
        np.testing.assert_allclose(ours.cv_results_[name][order], theirs.cv_results_[name])


@pytest.mark.parametrize("error", [KeyboardInterrupt, KeyError])
def test_a_search_that_is_cut_short_keeps_its_candidates_and_no_older_model(error):
    X, y, scores = *load_diabetes(return_X_y=True), []

    def scoring(model, X, y):
        if len(scores) == 2 * 13 + 1:
            raise error
        scores.append(model.score(X, y))
        return scores[-1]

    search = EvolutionSearchCV(Ridge(), {"alpha": Real(0, 1)}, cv=2, max_evals=3).fit(X, y)
    with pytest.raises(error):
        search.set_params(scoring=scoring, max_evals=50, error_score="raise").fit(X, y)
    means = np.reshape(scores[:-1], (13, 2)).mean(axis=1)
    assert search.cv_results_["mean_test_score"] == pytest.approx(means)
    assert search.best_score_ == -search.search_.fun == pytest.approx(means.max())
    assert not hasattr(search, "best_estimator_")

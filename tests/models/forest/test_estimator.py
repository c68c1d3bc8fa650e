import numpy as np
import pytest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from qevo.models import ForestClassifier, ForestRegressor
from qevo.models.forest.trees import Trees, mean_leaves

pytestmark = pytest.mark.filterwarnings("ignore::qevo.models.coverage.OutsideCoverageWarning")


@parametrize_with_checks(
    [ForestClassifier(n_estimators=5), ForestRegressor(n_estimators=5)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "resampling tells weights from repeats"
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_arrays_predict_as_scikit_learn_does():
    X, y = make_friedman1(403, random_state=0)
    Z = X.astype(np.float32)
    forest = RandomForestRegressor(7, random_state=0).fit(Z[:200], np.c_[y, -y][:200])
    expected = forest.predict(Z)
    assert mean_leaves(Trees.taken_from(forest), Z) == pytest.approx(expected)
    X, y = load_iris(return_X_y=True)
    ours = ForestClassifier(n_estimators=7).fit(X, y).predict_proba(X)
    theirs = RandomForestClassifier(7, random_state=0).fit(X, y).predict_proba(X)
    assert np.abs(ours - theirs).mean() < 0.005


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1, 1e9)])
def test_units_do_not_matter(scale, offset):
    X, y = make_friedman1(200, random_state=0)
    moved = X * scale + offset
    assert ForestRegressor(n_estimators=10).fit(moved, y * scale).score(moved, y * scale) > 0.9


def test_a_tree_that_loops_is_refused():
    model = ForestRegressor(n_estimators=1).fit(*make_friedman1(50, random_state=0))
    model.trees_.children[5] = 0
    with pytest.raises(ValueError, match="index out of range"):
        model.from_arrays(model.to_arrays())

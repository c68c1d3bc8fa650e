import numpy as np
import pytest

from qevo.fuzzy import ANFISClassifier, ANFISRegressor
from qevo.models import BPRegressor, ForestRegressor, MARSRegressor, MixedKernelSVR
from qevo.models.shared.outliers import usual_range

pytestmark = pytest.mark.filterwarnings("ignore:some rows lie outside")


@pytest.mark.parametrize("n_rows", [20, 100, 5000])
@pytest.mark.parametrize("outliers", [[15000], [0], [0, 0], [150, 15000], [15000, 1.5e6], [1e300]])
def test_outliers_widen_no_range(outliers, n_rows):
    values = np.random.default_rng(n_rows).normal(1500, 30, n_rows)
    assert usual_range(np.append(values, outliers)) == (values.min(), values.max())
    assert usual_range(-np.append(values, outliers)) == (-values.max(), -values.min())


@pytest.mark.parametrize("n_zeros", [11, 20, 40])
def test_a_zero_for_every_gap_is_still_an_outlier(n_zeros):
    weights = np.random.default_rng(0).uniform(1600, 5000, 380)
    assert usual_range(np.append(weights, [0] * n_zeros)) == (weights.min(), weights.max())


def test_a_zero_that_is_a_count_or_the_end_of_a_range_is_no_outlier():
    assert usual_range(np.repeat([0.0, 1, 2, 3], [20, 100, 100, 100])) == (0, 3)
    assert usual_range(np.append(np.linspace(5, 200, 300), [0] * 20)) == (0, 200)


def test_a_typo_among_the_levels_of_an_experiment():
    assert usual_range(np.array([20.0, 30, 40] * 9 + [400])) == (20, 40)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.normal(size=n),
        lambda rng, n: rng.exponential(size=n),
        lambda rng, n: rng.lognormal(0, 1, n),
        lambda rng, n: rng.lognormal(0, 2.5, n),
        lambda rng, n: rng.pareto(1.2, n),
        lambda rng, n: rng.poisson(0.7, n),
        lambda rng, n: rng.lognormal(size=n) * (rng.random(n) < 0.2),
    ],
)
def test_an_ordinary_tail_is_seldom_cut(draw):
    rng = np.random.default_rng(0)
    columns = [1.0 * draw(rng, n) for n in (15, 60, 1000) for _ in range(100)]
    assert np.mean([usual_range(x) != (x.min(), x.max()) for x in columns]) <= 0.06


@pytest.mark.parametrize(
    "values",
    [[0] * 99 + [1], [*range(100), *range(5000, 5020)], [1, 2, 900], [7] * 20, [-1e308, 1e308] * 9],
)
def test_rare_flags_second_populations_and_short_columns_stay_whole(values):
    assert usual_range(np.array(values, float)) == (min(values), max(values))


def slipped():
    X = np.random.default_rng(0).uniform([1500, 0], [5000, 1], (80, 2))
    y = X[:, 0] / 1000 + X[:, 1]
    X[7, 0] *= 10
    return X, y


@pytest.mark.parametrize(
    "kind",
    [ANFISRegressor, ANFISClassifier, BPRegressor, ForestRegressor, MARSRegressor, MixedKernelSVR],
)
def test_a_slipped_decimal_switches_off_no_models_flag(kind):
    X, y = slipped()
    model = kind().fit(X, y > 4 if kind is ANFISClassifier else y)
    assert model.outside([[3000, 0.5], [9000, 0.5], [25000, 0.5]]).tolist() == [False, True, True]
    assert np.flatnonzero(model.outside(X)).tolist() == [7]


def test_a_far_row_that_is_real_keeps_its_prediction():
    X, _ = slipped()
    model = MARSRegressor().fit(X, y := X @ [1e-3, 1])
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-6)


def test_a_state_that_many_identical_rows_share_is_covered():
    running = np.random.default_rng(0).normal(1500, 30, (80, 2))
    X = np.vstack([running, np.zeros((30, 2))])
    assert not MixedKernelSVR().fit(X, X.sum(axis=1)).outside(X).any()

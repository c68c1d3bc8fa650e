import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.base import clone

from qevo.fuzzy import ANFISClassifier, ANFISRegressor
from qevo.fuzzy.consequents import Ridge, uniform_penalties
from qevo.fuzzy.extraction import by_coverage
from qevo.fuzzy.validation import unseen_outputs
from qevo.models import BPRegressor, MARSRegressor, MixedKernelSVR
from qevo.models.shared.examples import Examples
from qevo.models.shared.folds import forward_folds

pytestmark = pytest.mark.filterwarnings("ignore::qevo.models.coverage.OutsideCoverageWarning")


@pytest.mark.parametrize("seed", range(20))
def test_each_fold_follows_all_the_earlier_rows(seed):
    rng = np.random.default_rng(seed)
    times = rng.integers(rng.integers(4, 200), size=rng.integers(20, 100))
    folds = forward_folds(times, 5)
    assert 1 <= len(folds) <= 5
    for earlier, tested in folds:
        assert (earlier == (times < times[tested].min())).all()
    assert (sum(tested for _, tested in folds) == ~folds[0][0]).all()


def test_inner_folds_run_forward_and_keep_replicates_together():
    rng = np.random.default_rng(0)
    X, times = rng.integers(40, size=(100, 1)) * 1.0, rng.permutation(100)
    rows = Examples.merged(X, 1.0 * times[:, None], None, None, average=False, times=times)
    folds = list(rows.folds(5, rng))
    assert len(folds) == 5
    for fitted, tested in folds:
        assert not set(fitted.X.flat) & set(tested.X.flat)
        assert fitted.Y.max() < pd.Series(tested.Y[:, 0]).groupby(tested.X[:, 0]).max().min()


def test_forward_outputs_match_refitting():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(60, 2))
    rows = Examples(Z, np.sin(Z), rng.uniform(0.5, 1.5, 60), np.arange(60))
    premises, penalties = by_coverage(Z, 3)[0], uniform_penalties(3, 3, 0.1)
    refitted = [
        Ridge(premises, rows.take(slice(start)), penalties).system.predict(Z[start : start + 6])
        for start in range(30, 60, 6)
    ]
    tested, outputs = unseen_outputs(premises, rows, penalties)
    np.testing.assert_array_equal(tested.X, Z[30:])
    np.testing.assert_allclose(outputs, np.vstack(refitted), atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        ANFISRegressor(max_evals=40),
        MixedKernelSVR(optimizer="auto", max_evals=30),
        BPRegressor(hidden_units=8, activation="tanh", n_networks=1, epochs=60),
        MARSRegressor(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_tuning_on_later_rows_predicts_a_drifting_history_better(model):
    ratios = []
    for seed in range(4):
        slow = lfilter([1], [1, -0.95], np.random.default_rng(seed).normal(size=(300, 5)), axis=0)
        X, y = slow[:, 1:], slow[:, 0] + slow[:, 1]
        forward, shuffled = (
            np.mean((clone(model).fit(X[:200], y[:200], times=times).predict(X) - y)[200:] ** 2)
            for times in (pd.date_range("2024-01-01", periods=200), None)
        )
        ratios.append(forward / shuffled)
    assert np.exp(np.log(ratios).mean()) < 1


@pytest.mark.parametrize("training", ["regularized", "paper"])
def test_a_classifier_takes_times_beside_weights(training):
    X = np.random.default_rng(0).normal(size=(120, 2))
    y, weights = 1 * (X[:, 0] > 0), np.arange(120) % 5
    model = ANFISClassifier(training=training, max_evals=20, class_weight="balanced")
    assert model.fit(X, y, weights, times=np.arange(120)).score(X, y) > 0.9


@pytest.mark.parametrize("times", [[1, 2], ["a"] * 9, [np.nan] + [1] * 8])
def test_bad_times_are_refused(times):
    with pytest.raises(ValueError, match="times must"):
        MARSRegressor().fit(np.arange(9.0)[:, None], np.arange(9.0), times=times)

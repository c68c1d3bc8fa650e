"""Each size limit in docs/reference/limits.md that a model sets, refused before any long work."""

import numpy as np
import pytest

from qevo.fuzzy import ANFISClassifier, ANFISRegressor
from qevo.models import (
    BPClassifier,
    BPRegressor,
    ForestClassifier,
    ForestRegressor,
    MARSRegressor,
    MixedKernelSVR,
    RidgeForecaster,
    mic,
    mic_matrix,
)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize(
    ("fit", "shape", "message"),
    [
        (ANFISRegressor(n_rules=513).fit, (600, 2), "at most 512"),
        (ANFISRegressor(rules="grid").fit, (50, 10), "limit is 512"),
        (ANFISRegressor(scaling="standard").fit, (20, 2048), "limit of 4096"),
        (ANFISClassifier().fit, (101, 2), "from 2 to 100"),
        (BPClassifier().fit, (101, 2), "from 2 to 100"),
        (BPRegressor().fit, (10, 20_000), "limit is 1,000,000"),
        (MixedKernelSVR().fit, (10_001, 1), r"limit is 10,000 rows.*average_repeats.*k-means"),
        (MixedKernelSVR(optimizer="auto", cv=1000).fit, (1000, 1), "8 GB.*use fewer folds"),
        (ForestRegressor().fit, (900_000, 1), "limit is 8 GB; raise min_samples_leaf"),
        (ForestClassifier().fit, (3000, 1), "limit is 8 GB"),
        (MARSRegressor(max_terms=501).fit, (50, 2), "at most 500"),
        (MARSRegressor(max_terms=500).fit, (1_100_000, 1), "at most 488 with 1,100,000 rows"),
        (MARSRegressor().fit, (512, 2700), "at most 194 with 512 rows of 2,700"),
        (RidgeForecaster(window=501).fit, (2000, 1), "window must be a number from 1 to 500"),
        (lambda X, y: mic(X[:, 0], y), (101_000, 1), "use a sample"),
        (lambda X, y: mic_matrix(X), (20_000, 200), "at most 190 columns"),
    ],
)
def test_what_is_too_large_is_refused(fit, shape, message):
    with pytest.raises(ValueError, match=message):
        fit(np.random.default_rng(0).random(shape), np.arange(shape[0]))


@pytest.mark.parametrize("setting", [{"max_depth": 1}, {"min_samples_leaf": 0.5}])
def test_a_forest_of_small_trees_is_not(setting, monkeypatch):
    monkeypatch.setattr("qevo.models.forest.estimator.MAX_BYTES", 10_000)
    X = np.arange(1000.0)[:, None]
    assert len(ForestRegressor(n_estimators=10, **setting).fit(X, X[:, 0]).trees_.inputs) <= 30

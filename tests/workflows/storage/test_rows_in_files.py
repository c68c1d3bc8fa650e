"""A model file gives no training row away, or saving says that it does."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import qevo
from qevo.files import read_archive
from qevo.fuzzy import ANFISRegressor
from qevo.models import ForestClassifier, ForestRegressor, MixedKernelSVR
from qevo.models.shared.region import Region
from qevo.models.shared.scaling import Scaler
from qevo.workflows import fit_table, prepare
from qevo.workflows.storage.file import FORMAT_VERSION, TrainingRowsWarning


def rows(count):
    X = np.random.default_rng(count).normal(50, 10, (count, 6))
    return pd.DataFrame(X, columns=list("abcdef"))


def nearest(points, X):
    """In standard deviations, along the input in which they differ most."""
    return cdist(points / X.std(axis=0), X / X.std(axis=0), "chebyshev").min()


@pytest.mark.parametrize("count", [7, 12, 60])
@pytest.mark.parametrize("kind", ["anfis", "bp", "mars"])
def test_no_array_holds_a_row_raw_or_scaled(kind, count, tmp_path):
    table = rows(count)
    table.iloc[0] += [45, -45, 45, -45, 45, -45]  # so far out that it is a cluster of its own
    X, y = table.to_numpy(), table.a + np.sin(table.b) + table.c**2 / 50
    model = fit_table(prepare(table.assign(y=y), "y"), kind, repeats=1)
    with warnings.catch_warnings(action="error"):
        qevo.save(model, tmp_path / "m.qevo")
    _, arrays = read_archive(tmp_path / "m.qevo", "model", FORMAT_VERSION)
    forms = [X, *([Scaler.from_arrays(arrays).transform(X)] if "scale" in arrays else [])]
    for name, array in arrays.items():
        if array.shape[-1:] == (6,):
            assert all(nearest(array.reshape(-1, 6), form) > 0.05 for form in forms), name


def test_the_header_names_suspect_cells_without_their_values(tmp_path):
    table = rows(40).assign(y=lambda t: t.a * t.b)
    table.iloc[3] = 123456.0
    qevo.save(fit_table(prepare(table, "y"), "mars", repeats=1), tmp_path / "m.qevo")
    header = json.dumps(read_archive(tmp_path / "m.qevo", "model", FORMAT_VERSION)[0])
    assert "'a' in row 3" in header
    assert "123456" not in header


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (MixedKernelSVR(), "support vectors"),
        (ForestRegressor(n_estimators=3), "leaves"),
        (ForestClassifier(n_estimators=3), "leaves"),
        (ANFISRegressor(training="paper", optimizer=None), "centres"),
        (ANFISRegressor(rules="coverage", optimizer=None), "centres"),
    ],
)
def test_saving_says_where_a_method_needs_rows(model, reason, tmp_path):
    X = rows(30)
    with pytest.warns(TrainingRowsWarning, match=f"m.qevo gives training rows away.*{reason}"):
        qevo.save(model.fit(X, (X.a > 50).astype(int)), tmp_path / "m.qevo")


def test_a_recipe_that_was_read_many_times_is_no_anchor():
    recipes = rows(30).to_numpy()
    readings = np.repeat(recipes, 40, axis=0) + np.random.default_rng(0).normal(0, 1e-3, (1200, 6))
    anchors = Region.of(readings).anchors
    assert len(anchors) <= 30
    assert nearest(anchors, recipes) > 0.05


def test_the_covariances_of_an_ingredient_used_once_are_not_its_recipe():
    X = rows(50).to_numpy(copy=True)
    X[:, 0] = 5.0 * (np.arange(50) == 9)

    def regressed_on_it(covariance):
        return X.mean(axis=0) + covariance[0] / covariance[0, 0] * (5 - X[:, 0].mean())

    np.testing.assert_allclose(regressed_on_it(np.cov(X.T)), X[9])
    whitening = Region.of(X).whitening
    found = regressed_on_it(np.linalg.inv(whitening @ whitening.T))
    np.testing.assert_allclose(found[1:], X.mean(axis=0)[1:])


def test_an_old_file_keeps_its_region_until_it_is_saved_again(tmp_path):
    path = Path(__file__).with_name("model_files") / "1_mars_regress_table.qevo"
    old_rows = read_archive(path, "model", 1)[1]["region_anchors"]
    np.testing.assert_equal((model := qevo.load(path)).region_.anchors, old_rows)
    qevo.save(model, tmp_path / "m.qevo")
    region = qevo.load(tmp_path / "m.qevo").region_
    assert cdist(region.anchors, old_rows).min() > 0
    assert np.mean(region.remoteness(old_rows) <= 1) >= 0.7

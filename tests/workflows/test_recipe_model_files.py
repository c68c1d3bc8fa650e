"""Model files of the kinds `svr` and `bp`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

import qevo
from qevo.files import read_archive, write_archive
from qevo.models import BPClassifier, BPRegressor, EvolutionSearchCV, MixedKernelSVR
from qevo.workflows import TableModel

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=40), "b": RNG.lognormal(0, 1.5, 40)})
Y = (X["a"] ** 2 + np.log(X["b"])).rename("y")
ROWS = pd.DataFrame({"a": [0.0, 1.0], "b": [1.0, 3.0]})
SMALL = {"hidden_units": [2, 3], "epochs": 20, "n_networks": 2}


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (MixedKernelSVR(optimizer="random", max_evals=3, cv=KFold(2)), Y),
        (MixedKernelSVR(epsilon=100), Y),  # it has no support vector
        (EvolutionSearchCV(MixedKernelSVR(), {"degree": [2, 3]}, cv=2), Y),
        (BPRegressor(**SMALL), X),
        (BPClassifier(**SMALL, classes=["低", "高"], miss_cost=3), np.where(Y > 1, "高", "低")),
        (TableModel(BPRegressor(**SMALL)), Y),
    ],
)
def test_a_loaded_model_predicts_identically(tmp_path, model, y):
    qevo.save(model.fit(X, y), tmp_path / "m.qevo")
    assert qevo.load(tmp_path / "m.qevo").predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("svr", [-0.04489497222, 2.36698059109]), ("bp", [0.03957938432, 2.08782634169])],
)
def test_format_1_still_gives_its_answers(kind, expected):
    """Never regenerate the fixtures: users' files are like them."""
    model = qevo.load(Path(__file__).with_name(f"{kind}_format_1.qevo"))
    np.testing.assert_allclose(model.predict(ROWS), expected, rtol=1e-9)
    assert (model.region_.remoteness(np.array([[0.0, 1.0], [9.0, 1.0]])) > 1).tolist() == [0, 1]


@pytest.mark.parametrize("kind", ["svr", "bp"])
def test_any_array_of_the_wrong_shape_is_refused(tmp_path, kind):
    header, arrays = read_archive(Path(__file__).with_name(f"{kind}_format_1.qevo"), "model", 1)
    for name in arrays:
        write_archive(tmp_path / "m.qevo", "model", 1, header, arrays | {name: np.ones((7, 7))})
        with pytest.raises(ValueError, match="damaged"):
            qevo.load(tmp_path / "m.qevo")

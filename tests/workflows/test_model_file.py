from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

import qevo
from qevo.files import read_archive, write_archive
from qevo.fuzzy import ANFISClassifier, ANFISRegressor, describe_rules
from qevo.optim import IRQGA
from qevo.workflows import TableModel, simulated_outbursts

FIXTURE = Path(__file__).with_name("anfis_format_1.qevo")
X = simulated_outbursts(60)
LABELS = X.pop("outburst")


@pytest.mark.parametrize(
    ("model", "inputs", "y"),
    [
        (ANFISClassifier(classes=("none", "ordinary", "severe"), miss_cost=4), X, LABELS),
        (ANFISClassifier(training="paper", optimizer=IRQGA(pop_size=9)), X, LABELS == "none"),
        (ANFISClassifier(class_weight={3: 2.0}), X.to_numpy(), LABELS.str.len() - 1),
        (ANFISRegressor(n_rules=np.int64(3)), X.iloc[:, 2:], X.iloc[:, :2]),
        (TableModel(ANFISRegressor()), X.iloc[:, 1:].assign(kind=LABELS), X.iloc[:, 0]),
    ],
)
def test_a_loaded_model_predicts_and_explains_identically(tmp_path, model, inputs, y):
    qevo.save(model.fit(inputs, y), tmp_path / "m.qevo")
    loaded = qevo.load(tmp_path / "m.qevo")
    assert type(loaded) is type(model)
    assert loaded.predict(inputs).tolist() == model.predict(inputs).tolist()
    assert describe_rules(loaded, 17) == describe_rules(model, 17)
    assert getattr(loaded, "class_weight", None) == getattr(model, "class_weight", None)


def test_a_search_saves_its_best_and_other_kinds_are_refused(tmp_path):
    search = GridSearchCV(ANFISClassifier(), {"n_rules": [3]}, cv=2, scoring="neg_log_loss")
    qevo.save(search.fit(X, LABELS), path := tmp_path / "m.qevo")
    with pytest.raises(TypeError, match="a Ridge cannot be saved"):
        qevo.save(Ridge().fit(X, X.iloc[:, 0]), path)
    with pytest.raises(NotFittedError):
        qevo.save(ANFISRegressor(), path)
    assert qevo.load(path).n_rules_ == 3


def test_format_1_still_gives_its_answers():
    """Never regenerate the fixture: users' files are like it."""
    model = qevo.load(FIXTURE)
    rows = pd.DataFrame({"压力": [0.8, 2.5, 40.0], "f": [0.6, 0.3, 0.4], "seam": ["A", "B", "A"]})
    found = model.assess(rows)
    assert found["predicted Y"].tolist() == ["无", "大", "大"]
    np.testing.assert_allclose(
        found["P(无)"], [0.859296001417, 0.00898061747614, 0.331913247907], rtol=1e-9
    )
    assert found.outside.tolist() == [False, False, True]
    assert model.held_out_["models"]["anfis"]["rows"] == 84


@pytest.mark.parametrize(
    ("version", "header", "arrays", "message"),
    [
        (2, {}, {}, "upgrade qevo"),
        (1, {"kind": "os.system"}, {}, "holds a 'os.system' model"),
        (1, {"settings": None}, {}, "damaged"),
        (1, {"labels": ["无"]}, {}, "damaged"),
        (1, {}, {"centres": np.zeros((1, 1))}, "damaged"),
        (1, {}, {"offset": np.zeros(1)}, "damaged"),
        (1, {}, {"radius": np.array(np.nan)}, "damaged"),
    ],
)
def test_foreign_and_damaged_files_are_refused(tmp_path, version, header, arrays, message):
    old_header, old_arrays = read_archive(FIXTURE, "model", 1)
    changed = old_header | header | {"version": version}
    write_archive(path := tmp_path / "m.qevo", "model", version, changed, old_arrays | arrays)
    with pytest.raises(ValueError, match=message):
        qevo.load(path)


def test_a_truncated_file_is_refused(tmp_path):
    (path := tmp_path / "m.qevo").write_bytes(FIXTURE.read_bytes()[:-200])
    with pytest.raises(ValueError, match="damaged"):
        qevo.load(path)

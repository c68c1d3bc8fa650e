from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qevo
from qevo.files import read_archive, write_archive
from qevo.models import ForestClassifier, ForestRegressor, GreyMICSelector, MARSRegressor
from qevo.workflows import Steps, fit_table, prepare
from qevo.workflows.reduction import clusters
from qevo.workflows.splits import cross_validation

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.random((150, 3)), columns=["a", "b", "y"]).assign(
    brand=RNG.permutation(np.repeat(["big", "mid", "rare"], [100, 40, 10]))
)


def test_every_fold_holds_a_fifth_of_each_stratum():
    data = prepare(TABLE, "y", drop="brand", steps=Steps(stratify="Brand"))
    for split in cross_validation(data, 5, 2, 0):
        assert TABLE.brand[split.test.inputs.index].value_counts().tolist() == [20, 8, 2]


def test_clusters_stay_within_strata_and_follow_the_chosen_columns():
    found = pd.Series(clusters(TABLE[["a"]], TABLE.brand, 12))
    assert found.groupby(TABLE.brand).nunique().tolist() == [12, 12, 10]
    assert TABLE.brand.groupby(found).nunique().max() == 1
    assert TABLE.a.groupby(found).agg(np.ptp).max() < 0.15


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (MARSRegressor(), TABLE.a * TABLE.b),
        (MARSRegressor(max_terms=1), TABLE[["a", "y"]]),
        (ForestRegressor(n_estimators=3), TABLE[["a", "y"]]),
        (ForestClassifier(n_estimators=3), TABLE.brand),
    ],
)
def test_a_loaded_model_predicts_identically(tmp_path, model, y):
    X = TABLE[["a", "b"]]
    qevo.save(model.fit(X, y), path := tmp_path / "m.qevo")
    assert qevo.load(path).predict(X).tolist() == model.predict(X).tolist()
    header, arrays = read_archive(path, "model", 1)
    for name in arrays.keys() - {"gcv", "roots", "output_shape"}:
        write_archive(path, "model", 1, header, arrays | {name: arrays[name][:-1]})
        with pytest.raises(ValueError, match="damaged"):
            qevo.load(path)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (
            "mars",
            [6.400725733, 35.362282194, 41.763007927, 10.135401554, 24.036854666, 34.17225622],
        ),
        (
            "forest",
            [6.394691226, 37.539678781, 43.934370008, 9.398864484, 23.864295268, 33.263159752],
        ),
    ],
)
def test_format_1_still_gives_its_answers(kind, expected):
    """Never regenerate the fixtures: users' files are like them."""
    model = qevo.load(Path(__file__).with_name(f"{kind}_format_1.qevo"))
    found = model.predict(pd.DataFrame({"mass": [1.2, 1.9], "length": 1.5, "holes": [1.7, 1.1]}))
    assert found.ravel() == pytest.approx(expected, rel=1e-9)


def test_the_octane_paper(data):
    table = pd.read_csv(data / "clean" / "octane_325.csv")
    groups = {"property": ["feed_*", "spent_*", "regen_*"]}
    selector = GreyMICSelector(groups=groups, quota={"property": 6}, max_features=30)
    steps = Steps(selector=selector, rank_by="product_sulfur")
    rows = prepare(table, "product_ron", drop="ron_loss", steps=steps)
    model = fit_table(rows, "forest", {"n_estimators": 50}, folds=3)
    assert len(model.inputs_) <= 30
    assert model.held_out_["models"]["forest"]["metrics"]["product_ron"]["R²"]["mean"] > 0.925

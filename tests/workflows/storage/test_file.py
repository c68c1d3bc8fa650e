"""Every model saves and loads unchanged."""

from fractions import Fraction
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold

import qevo
from qevo import models
from qevo.files import read_archive
from qevo.fuzzy import ANFISClassifier, ANFISRegressor, describe_rules
from qevo.optim import IRQGA, Integer
from qevo.workflows import (
    SeriesModel,
    Steps,
    TableModel,
    fit_table,
    forecast_table,
    predict_table,
    prepare,
)
from qevo.workflows.storage.file import FORMAT_VERSION

pytestmark = pytest.mark.filterwarnings("ignore:some rows lie outside", "ignore:.*training rows")

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=120), "压力": RNG.lognormal(0, 1.5, 120), "still": 1.0})
Y = (X["a"] ** 2 + np.log(X["压力"])).rename("y")
BOTH = pd.DataFrame({"y": Y, "z": X["a"] * Y})
ORDER = ["无", "小", "大"]  # which is not the order that sorting gives
GRADES = pd.qcut(Y, 3, labels=ORDER).astype(str).rename("grade")
CODES = GRADES.map({"无": 3, "小": 2, "大": -1})
TABLE = X.assign(seam=RNG.choice(["A", "B"], 120), b=RNG.random(120), grade=GRADES).join(BOTH)
TIMES = pd.date_range("2024-03-01", periods=120, freq="6h", name="time")

BP = {"hidden_units": [2, 3], "epochs": 5, "n_networks": 2, "alpha": 1.0}
TREES = {"n_estimators": 3}
LSTM = {"window": 3, "hidden_size": 3, "max_epochs": 2}
HAZARD = {"classes": ORDER, "miss_cost": 4}


def bare(model, y=Y, inputs=X):
    return lambda: (model.fit(inputs, y), inputs)


def table(kind, settings, target, miss_cost=1.0, classes=None, **steps):
    def fit():
        unused = [name for name in ("y", "z", "grade") if name not in target]
        data = prepare(TABLE, target, drop=unused, classes=classes, steps=Steps(**steps))
        rows = TABLE.assign(a=X["a"].mask(X.index % 9 == 0), seam=TABLE["seam"].replace("B", "C"))
        return fit_table(data, kind, settings, miss_cost=miss_cost, folds=2, repeats=1), rows

    return fit


def series(variant, **settings):
    rows = TABLE[["a", "seam", "y"]].set_axis(TIMES)
    return lambda: (forecast_table(rows, "y", LSTM | settings, variants=variant).model, rows)


CASES = {
    "anfis, Chinese labels": bare(ANFISClassifier(**HAZARD), GRADES),
    "anfis, bools, an optimiser": bare(
        ANFISClassifier(training="paper", optimizer=IRQGA(pop_size=9), max_evals=30), Y > 1
    ),
    "anfis, ints, no names": bare(ANFISClassifier(class_weight={3: 2.0}), CODES, X.to_numpy()),
    "anfis, NumPy settings": bare(
        ANFISRegressor(n_rules=np.int64(3), random_state=np.random.RandomState(0)), BOTH
    ),
    "anfis, constants": bare(ANFISRegressor(training="hybrid", order=0, epochs=2), BOTH[["y"]]),
    "svr, tuned": bare(models.MixedKernelSVR(optimizer="random", max_evals=3, cv=KFold(2))),
    "svr, no support vector": bare(models.MixedKernelSVR(epsilon=np.float32(100))),
    "bp, two outputs": bare(models.BPRegressor(**BP), BOTH),
    "bp, classes in a Series": bare(
        models.BPClassifier(**BP, classes=pd.Series(ORDER), miss_cost=Fraction(7, 2)), GRADES
    ),
    "bp, floats": bare(models.BPClassifier(**BP, classes=np.array([3.0, 2, -1])), CODES * 1.0),
    "mars": bare(models.MARSRegressor(saturate=False), BOTH),
    "mars, one row": bare(models.MARSRegressor(), Y[:1], X[:1]),
    "forest, two outputs": bare(models.ForestRegressor(**TREES), BOTH),
    "forest, one class": bare(models.ForestClassifier(**TREES), np.full(120, "无")),
    "search": bare(models.EvolutionSearchCV(models.MixedKernelSVR(), {"degree": [2, 3]}, cv=2)),
    "search of tables": bare(
        GridSearchCV(TableModel(models.MARSRegressor()), {}, cv=2, scoring="r2")
    ),
    "table, classes in an array": bare(
        TableModel(models.ForestClassifier(**TREES), np.array(ORDER), 4), GRADES
    ),
    "fit anfis": table("anfis", {"n_rules": 2}, ["grade"], **HAZARD),
    "fit bp, --select": table("bp", BP, ["grade"], selector=models.GreyMICSelector(), **HAZARD),
    "fit forest, --derive": table("forest", TREES, ["grade"], derive={"比": "压力 / b"}),
    "fit svr, --reduce": table("svr", {"C": 1}, ["y"], reduce=9, stratify="seam"),
    "fit mars, --sum-as": table("mars", {}, ["y", "z"], sum_as="total", derive={"c": "ln(a)"}),
    "ridge": bare(models.RidgeForecaster(window=3, horizon=2), inputs=X.set_axis(TIMES)),
    "ridge, no inputs": bare(models.RidgeForecaster(window=3), inputs=None),
    "ridge, wrapped": lambda: (
        SeriesModel.around(models.RidgeForecaster(window=3).fit(X, Y), X),
        X.join(Y),
    ),
}
if find_spec("torch"):
    CASES |= {
        "rf-lstm": bare(models.LSTMForecaster(**LSTM), inputs=X.set_axis(TIMES)),
        "lstm, tuned": bare(
            models.LSTMForecaster(
                **LSTM,
                variant="lstm",
                optimizer="random",
                max_evals=1,
                space={"window": Integer(1, 2)},
            )
        ),
        "forecast ae-lstm": series("ae-lstm", soft_sensor=True),
        "forecast cnn-lstm": series("cnn-lstm", horizon=2),
    }


def answers(model, rows):
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, TableModel | SeriesModel):
        return predict_table(model, rows).table.to_dict("list"), model.held_out_
    if isinstance(model, models.RidgeForecaster):
        return model.predict(rows, Y)
    found = [model.predict(rows).tolist(), model.outside(rows), model.summary()]
    found += [model.predict_proba(rows)] if hasattr(model, "predict_proba") else []
    return [
        *found,
        isinstance(model, ANFISClassifier | ANFISRegressor) and describe_rules(model, 17),
    ]


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_model_gives_identical_answers_and_saves_again(name, tmp_path):
    (model, rows), first, second = CASES[name](), tmp_path / "1.qevo", tmp_path / "2.qevo"
    qevo.save(model, first)
    qevo.save(loaded := qevo.load(first), second)
    assert type(loaded) is type(getattr(model, "best_estimator_", model))
    assert_equal(answers(loaded, rows), answers(model, rows))
    assert_equal(*(read_archive(path, "model", FORMAT_VERSION) for path in (second, first)))


def test_what_could_not_be_loaded_is_not_saved(tmp_path):
    forest, path = models.ForestClassifier(**TREES), tmp_path / "m.qevo"
    unfinite = models.MixedKernelSVR().fit(X, Y)
    unfinite.intercept_ = np.nan
    ordered = models.BPClassifier(**BP).fit(X, GRADES)
    for model, error, message in [
        (Ridge().fit(X, Y), TypeError, "a Ridge cannot be saved"),
        (ANFISRegressor(), NotFittedError, "not fitted"),
        (GridSearchCV(forest, {}, cv=2, refit=False).fit(X, GRADES), ValueError, "refit=True"),
        (unfinite, ValueError, "'intercept' holds a number that is out of range"),
        (ordered.set_params(classes=ORDER[:2]), ValueError, "'大' is not among the classes"),
    ]:
        with pytest.raises(error, match=message):
            qevo.save(model, path)
    assert not path.exists()


def test_a_table_model_never_drops_its_estimators_order_of_classes():
    with pytest.raises(ValueError, match="give classes and miss_cost to the TableModel"):
        TableModel(ANFISClassifier(**HAZARD)).fit(X, GRADES)


@pytest.mark.parametrize(("target", "first"), [("pairs", 1.0), ("y", 1e30)])
def test_an_odd_name_or_one_huge_value_does_not_lose_the_fit(target, first, tmp_path):
    x = np.append(first, np.linspace(1.01, 2, 40))
    data = prepare(pd.DataFrame({"x": x, target: np.sin(np.arange(41))}), target)
    model = fit_table(data, "forest", {"n_estimators": 3}, repeats=1)
    qevo.save(model, tmp_path / "m.qevo")
    loaded = qevo.load(tmp_path / "m.qevo")
    assert loaded.held_out_ == model.held_out_
    pd.testing.assert_frame_equal(loaded.assess(data.inputs), model.assess(data.inputs))

"""Models from outside the package, through everything that takes one of qevo's own."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression

import qevo
from qevo.files import read_archive, write_archive
from qevo.models import Classifier, RowExplanation
from qevo.reporting.report import Listing, Plot
from qevo.workflows import (
    compare,
    fit_table,
    model_report,
    predict_table,
    prepare,
    register_model,
    row_report,
)
from qevo.workflows.contenders import new_contenders
from qevo.workflows.explaining import model_files
from qevo.workflows.pipeline.kinds import KINDS
from qevo.workflows.storage.file import FORMAT_VERSION

EXAMPLE = Path(__file__).parents[3] / "examples" / "own_model.py"
rng = np.random.default_rng(0)
INPUTS = pd.DataFrame(rng.uniform(size=(60, 2)), columns=["a", "b"])
NUMBERS = INPUTS.assign(y=3 * INPUTS.a - INPUTS.b + rng.normal(0, 0.1, 60))
LABELS = INPUTS.assign(y=np.where(INPUTS.a + rng.normal(0, 0.1, 60) > 0.5, "high", "low"))


class NearestCentre(Classifier):
    max_rows = 100

    def fit(self, X, y):
        X, y = self._examples(X, y)
        self._cover(X)
        self.classes_ = np.unique(y)
        self.centres_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def _distances(self, rows):
        return np.linalg.norm(rows[:, None] - self.centres_, axis=2)

    def _outputs(self, rows):
        return np.eye(len(self.classes_))[self._distances(rows).argmin(axis=1)]

    def to_arrays(self):
        return super().to_arrays() | {"centres": self.centres_}

    @classmethod
    def check_arrays(cls, stored, n_inputs, n_outputs):
        super().check_arrays(stored, n_inputs, n_outputs)
        stored.array("centres", n_outputs, n_inputs)

    def from_arrays(self, arrays):
        super().from_arrays(arrays)
        self.centres_ = arrays["centres"]

    def report_rules(self):
        return "IF a centre is nearest THEN its class"

    def report_plots(self):
        figure = Figure()
        figure.subplots().plot(*self.centres_.T)
        yield Plot("The centres", figure)

    def report_row(self, row):
        distances = self._distances(row.to_numpy())[0]
        return RowExplanation({"distances": distances}, [Listing("Why", "It is the nearest.")])


@pytest.fixture
def registered():
    runpy.run_path(EXAMPLE)
    register_model("centres", classify=NearestCentre)
    yield
    del KINDS["mine"], KINDS["centres"]


def test_a_regressor_is_fitted_saved_loaded_and_reported(registered, tmp_path):
    qevo.save(fit_table(prepare(NUMBERS, "y"), "mine", repeats=1), tmp_path / "m.qevo")
    loaded = qevo.load(tmp_path / "m.qevo")
    expected = LinearRegression().fit(INPUTS, NUMBERS.y).predict(INPUTS)
    np.testing.assert_allclose(loaded.predict(INPUTS), expected, atol=1e-5)
    low, high = loaded.predict_interval(INPUTS)
    assert 0.8 < NUMBERS.y.between(low, high).mean() < 1
    report = model_report(loaded)
    assert "Slopes" in str(report)
    assert report.facts["kind"] == "mine"
    found = qevo.recommend(loaded, prices={"a": 1}, at_least={"y": 1}, fixed={"b": 0.5}, margin=0)
    assert found.recipe["a"] == pytest.approx(0.5, abs=0.05)


def test_a_classifier_adds_its_rules_plots_and_reasons_to_reports(registered, tmp_path):
    qevo.save(fit_table(prepare(LABELS, "y"), "centres", repeats=1), tmp_path / "m.qevo")
    loaded = qevo.load(tmp_path / "m.qevo")
    assert (predict_table(loaded, INPUTS).table["predicted y"] == LABELS.y).mean() > 0.8
    assert model_report(loaded).facts["rules"] == "IF a centre is nearest THEN its class"
    report = row_report(loaded, INPUTS, 3)
    centres = INPUTS.groupby(LABELS.y).mean()
    np.testing.assert_allclose(
        report.facts["distances"], np.linalg.norm(centres - INPUTS.loc[3], axis=1)
    )
    page = report.to_html()
    assert all(text in page for text in ("The centres", "It is the nearest.", "THEN its class"))


def test_compare_takes_a_model_with_its_settings_and_where_it_suits(registered):
    data = prepare(NUMBERS, "y")
    errors = [
        compare(data, ["mine"], {"mine.alpha": alpha}, runs=2).scores["mine"]["metrics"]
        for alpha in (0, 1e6)
    ]
    assert errors[0]["y"]["RMSE"]["mean"] < 0.15 < 0.5 < errors[1]["y"]["RMSE"]["mean"]

    def chosen(table, *targets):
        names = new_contenders(prepare(table, targets or "y"), [], {}, 1.0)
        return names.keys() & {"mine", "centres", "svr"}

    assert chosen(NUMBERS) == {"mine", "svr"}
    assert chosen(NUMBERS, "y", "b") == {"mine"}
    assert chosen(LABELS) == {"centres"}
    assert chosen(pd.concat([LABELS, LABELS.assign(b=INPUTS.b + 1)], ignore_index=True)) == set()


def test_a_damaged_file_is_refused_by_the_models_own_checks(registered, tmp_path):
    qevo.save(NearestCentre().fit(INPUTS, LABELS.y), path := tmp_path / "m.qevo")
    header, arrays = read_archive(path, "model", FORMAT_VERSION)
    write_archive(path, "model", FORMAT_VERSION, header, arrays | {"centres": np.zeros((2, 3))})
    with pytest.raises(ValueError, match="the shape of 'centres'"):
        qevo.load(path)


@pytest.mark.parametrize("kind", ["marker", "marker:Model", "marker.Model"])
def test_a_file_cannot_name_code_to_import(registered, tmp_path, monkeypatch, kind):
    (tmp_path / "marker.py").write_text("raise AssertionError('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    qevo.save(NearestCentre().fit(INPUTS, LABELS.y), path := tmp_path / "m.qevo")
    header, arrays = read_archive(path, "model", FORMAT_VERSION)
    write_archive(path, "model", FORMAT_VERSION, header | {"kind": kind}, arrays)
    with pytest.raises(ValueError, match="install the plug-in"):
        qevo.load(path)


@pytest.mark.parametrize(
    ("name", "classes", "message"),
    [
        ("anfis", {"classify": NearestCentre}, "qevo's own"),
        ("my.model", {"classify": NearestCentre}, "letters, digits and hyphens"),
        ("other", {}, "classify, regress or both"),
        ("other", {"regress": LinearRegression}, "not a subclass of qevo.models.Regressor"),
    ],
)
def test_a_bad_registration_is_refused(name, classes, message):
    before = dict(KINDS)
    with pytest.raises((ValueError, TypeError), match=message):
        register_model(name, **classes)
    assert before == KINDS


def test_the_command_finds_an_installed_plugin(python, tmp_path):
    shutil.copy(EXAMPLE, tmp_path)  # `python -m` has the working folder on its path
    (installed := tmp_path / "own_model-1.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: own-model\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text("[qevo.models]\nmine = own_model\n")
    NUMBERS.to_csv(tmp_path / "t.csv", index=False)
    line = "fit t.csv --target y --model mine --repeats 1 --out m.qevo"
    assert "Slopes" in python("-m", "qevo", *line.split()).stdout
    assert json.loads(python("-m", "qevo", "explain", "m.qevo", "--json").stdout)["kind"] == "mine"


class WithoutClasses(NearestCentre):
    def fit(self, X, y):
        del super().fit(X, y).classes_
        return self


class Flat(NearestCentre):
    def _outputs(self, rows):
        return super()._outputs(rows)[:, 0]


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (WithoutClasses, "WithoutClasses.fit must set classes_"),
        (Flat, "Flat._outputs must return a 2-D array"),
    ],
)
def test_a_mistake_in_a_new_model_is_named(faulty, message, monkeypatch):
    monkeypatch.setitem(KINDS, "faulty", KINDS["linear"]._replace(classify=faulty))
    with pytest.raises(TypeError, match=message):
        faulty().fit(INPUTS, LABELS.y).predict(INPUTS)
    with pytest.raises(TypeError, match=message):
        fit_table(prepare(LABELS, "y"), "faulty", repeats=1)


def test_an_empty_table_is_refused_by_name(registered):
    model = fit_table(prepare(NUMBERS, "y"), "mine", repeats=1)
    for predict in (model.predict, model.predict_interval, lambda t: predict_table(model, t)):
        with pytest.raises(ValueError, match="the table has no rows to predict"):
            predict(NUMBERS[:0])


@pytest.mark.parametrize(
    ("table", "targets", "kind", "shown"),
    [
        (NUMBERS, ["y"], "mine", ["predicted y"]),
        (NUMBERS, ["y", "b"], "mine", ["predicted y", "predicted b"]),
        (LABELS, ["y"], "centres", ["P(high)", "P(low)"]),
    ],
)
def test_any_model_saves_its_effects(registered, tmp_path, table, targets, kind, shown):
    model = fit_table(prepare(table, targets), kind, repeats=1)
    [(path, write)] = model_files(model, "effects", tmp_path / "e.svg").items()
    write(path)
    assert all(text in (tmp_path / "e.svg").read_text("utf-8") for text in shown)
    with pytest.raises(ValueError, match=f"this {kind} model has no gcv to save"):
        model_files(model, "gcv", tmp_path / "g.svg")

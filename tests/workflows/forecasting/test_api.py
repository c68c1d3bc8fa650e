import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.metrics import r2_score
from typer.testing import CliRunner

import qevo
from qevo.cli import app
from qevo.models import LSTMForecaster
from qevo.workflows import forecast_table, model_report, predict_table, row_report

SMALL = {"window": 4, "hidden_size": 4, "max_epochs": 2, "horizon": 2}
FIXTURE = Path(__file__).parents[1] / "storage/model_files" / "1_lstm_rf_series.qevo"


def study(table, variants="lstm", **settings):
    return forecast_table(table, "nox", SMALL | settings, variants=variants)


def test_scores_are_of_measured_targets_in_the_last_30_percent(plant):
    plant.iloc[5::10, -1] = np.nan
    found = study(plant)
    truth = plant["nox"][421:].dropna()  # the first origin is the last training row, 419
    expected = {
        "lstm": found.held_out["lstm"],
        "repeat the last value": plant["nox"].ffill().shift(2),
    }
    for name, forecasts in expected.items():
        scores = found.model.held_out_["models"][name]
        assert scores["rows"] == len(truth)
        explained = r2_score(truth, forecasts[truth.index])
        assert scores["metrics"]["nox"]["R²"]["mean"] == pytest.approx(explained)
    errors = (expected["lstm"] - truth).dropna().abs()
    assert 0.9 <= (errors <= found.model.margins[-1]).mean() < 0.92
    assert found.next_values.index.tolist() == [pd.Timestamp(f"2024-03-26 {h}:00") for h in (0, 1)]


def test_nothing_after_an_origin_reaches_its_held_out_forecast(plant):
    plant.iloc[421:424, :2] = np.nan
    before = study(plant, "rf-lstm").held_out
    plant.iloc[422:] = 1000 * plant.iloc[422:].fillna(1.0) ** 2
    after = study(plant, "rf-lstm").held_out
    assert before[1:4].notna().all(axis=None)
    assert_frame_equal(before[:4], after[:4])  # from the origins 419 to 421


def test_a_messy_export_gives_the_clean_tables_forecast(plant, tmp_path):
    plant.iloc[100] = plant.iloc[200:203, 0] = np.nan
    stamps = {"Date": plant.index.strftime("%d/%m/%Y"), "Time": plant.index.strftime("%H.%M.%S")}
    messy = plant.assign(**stamps).drop(plant.index[100]).fillna(-200)
    messy = pd.concat([messy[::-1], messy[50:53]])
    messy.to_csv(tmp_path / "messy.csv", sep=";", decimal=",", index=False)
    with pytest.raises(ValueError, match="`missing=-200`"):
        study(qevo.read_table(tmp_path / "messy.csv"))
    with pytest.raises(ValueError, match="`missing=-200`"):
        study(qevo.read_table(tmp_path / "messy.csv", missing=["lost"]))
    found = study(qevo.read_table(tmp_path / "messy.csv", missing=[-200]))
    assert_allclose(found.next_values["nox"], study(plant).next_values["nox"], rtol=1e-6)


def test_a_target_alone_and_a_text_input_will_do(plant):
    assert study(plant[["nox"]].reset_index(drop=True)).next_values.index.tolist() == [601, 602]
    plant["mode"] = np.where(plant.pop("fuel") > 0, "high", "low")
    assert "mode=high" in " ".join(study(plant).notes)


def test_a_dead_sensor_is_left_out_or_named(plant):
    plant.iloc[50:400, 1] = plant.iloc[-8:, 0] = np.nan
    found = study(plant)
    assert found.next_values is None
    assert "left out for long gaps, or for never changing: air" in found.notes
    assert "a long gap in fuel" in found.notes[-1]


def test_a_soft_sensor_is_applied_without_the_target(plant):
    model = study(plant, soft_sensor=True, horizon=None).model
    found = predict_table(model, plant.drop(columns="nox"))
    assert r2_score(plant["nox"][3:], found.table["predicted nox"][3:]) > 0.5
    assert not found.scores


def test_a_soft_sensor_is_judged_beside_the_mean_as_it_has_no_last_value(plant):
    plant["nox"] = np.sin(np.arange(len(plant)) / 9) + 2
    found = study(plant[:500], soft_sensor=True, horizon=None)
    assert_allclose(found.held_out["training mean"], plant["nox"][:350].mean())
    assert "baseline (training mean)" in found.report().summary
    assert not any("repeat the last value" in note for note in found.notes)
    assert list(predict_table(found.model, plant).scores["models"])[-1] == "training mean"


def test_a_network_that_learned_nothing_is_named(plant):
    notes = study(plant, linear_start=False, learning_rate=0).notes
    assert any(note.startswith("lstm kept 0 epochs") for note in notes)
    learning = {"learning_rate": 0.02, "max_epochs": 10, "batch_size": 16}
    assert not any("kept 0" in note for note in study(plant, linear_start=False, **learning).notes)


@pytest.mark.parametrize(("gap", "filled"), [(0, 0), (7, 5)])
def test_widths_come_with_the_count_of_filled_values(plant, gap, filled):
    plant.iloc[100 : 100 + gap, 0] = np.nan
    found = forecast_table(plant, "nox", SMALL, variants="lstm", widths=True)
    assert any(f"gap filling gives {filled} of the" in note for note in found.notes)
    assert found.widths["validation RMSE"].nunique() == (5 if gap else 1)


def test_a_forecaster_from_python_predicts_a_table(plant):
    X, y = plant.drop(columns="nox"), plant["nox"]
    model = LSTMForecaster(**SMALL, variant="lstm").fit(X, y)
    rows = predict_table(model, plant.reset_index()[::-1]).table
    assert_allclose(rows["predicted nox +2"][::-1], model.predict(X, y)[:, 1])


def test_the_command_saves_a_model_that_predict_applies_to_newer_rows(plant, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plant[:500].to_csv("old.csv")
    plant.iloc[-1, 0] = 99
    plant.iloc[:449:-1, ::-1].to_csv("new.csv")

    def run(command):
        return CliRunner().invoke(app, command.split(), catch_exceptions=False)

    found = run(
        "forecast old.csv --target NOx --horizon 3 --window 4 --set max_epochs=1 --compare-widths "
        "--variants cnn-lstm,lstm --out m.qevo --plot m.svg --report m.html --json"
    )
    found = json.loads(found.stdout)
    assert list(found["models"]) == ["cnn-lstm", "lstm", "ridge on lags", "repeat the last value"]
    assert [row["width"] for row in found["widths"]] == [1, 2, 3, 4, 5]
    assert "next values, with 90% intervals" in Path("m.svg").read_text(encoding="utf-8")

    applied = run("predict m.qevo new.csv --report new.html")
    for page in "m.html", "new.html":
        assert "for the baseline (repeat the last value)" in Path(page).read_text(encoding="utf-8")
    rows = pd.read_csv(io.StringIO(applied.stdout), index_col="time")
    assert "the new rows, 3 step(s) ahead (100 of 100 targets)" in applied.stderr
    assert rows["outside"].tolist() == [True] + [False] * 146 + [True] * 3
    assert rows["why"].iloc[0].startswith("fuel is far outside")
    at_the_end = rows.loc[str(plant.index[499]), ["predicted nox +3", "low +3", "high +3"]]
    assert_allclose(at_the_end.tolist(), list(found["next"][2].values())[1:], rtol=1e-6)

    plant[::2].to_csv("sparse.csv")
    for command, message in {
        "predict m.qevo sparse.csv": "02:00:00 apart, but the model's were",
        "explain m.qevo --fis m.fis": "has no fis",
        "explain m.qevo new.csv --row 151": "row 151 has no forecast",
        "fit old.csv --target nox --model lstm": "see `forecast_table`",
    }.items():
        with pytest.raises(ValueError, match=message):
            run(command)


def test_without_pytorch_a_format_1_file_predicts_and_training_says_why_not(
    plant, python, tmp_path
):
    plant.to_csv(tmp_path / "plant.csv")
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError('torch')")
    predicted = python("-m", "qevo", "predict", FIXTURE, "plant.csv").stdout
    newest = pd.read_csv(io.StringIO(predicted)).iloc[-1]
    assert_allclose(
        newest[["predicted nox +2", "high +2"]].tolist(), [63.53353, 77.13764], rtol=1e-5
    )
    refused = python("-m", "qevo", "forecast", "plant.csv", "--target", "nox", check=False)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "pip install torch" in refused.stderr


def test_a_stored_forecaster_is_explained_and_so_is_one_of_its_forecasts(plant):
    model, report = qevo.load(FIXTURE), model_report(FIXTURE)
    assert report.facts["importances"]["fuel"] > 0
    assert "repeat the last value" in str(report)
    assert "What matters most" in report.to_html()
    assert model_report(model.estimator_).facts["held_out"] is None

    table = plant.reset_index()
    changes = row_report(model, table, 300).facts["changes"]
    for one, name in [(model.inputs[0], model.inputs[0].name), (model.target, "past nox")]:
        real, usual = (
            model.assess(rows)["predicted nox +2"][300]
            for rows in (table, table.assign(**{one.name: one.median}))
        )
        assert changes[name] == pytest.approx(real - usual, abs=1e-3)

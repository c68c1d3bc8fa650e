import base64
import html
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

import qevo
from qevo.reporting import spreadsheets
from qevo.workflows import fit_table, model_report, predict_table, prepare, simulated_outbursts
from qevo.workflows.views.effects import row_curves

NAMES = ["<script>x</script>", r"$\oops$", "_孔隙率", "=坚固性", "放散初速度", "等级"]
TABLE = simulated_outbursts().set_axis(NAMES, axis=1)
TABLE = TABLE.replace({"none": "无", "ordinary": "_一般", "severe": "=严重"})
TABLE.insert(0, "id", [f"{k:03}" for k in range(len(TABLE))])
QUICK = "--folds 2 --repeats 1"
CLASSIFY = "t.csv --target 等级 --classes 无,_一般,=严重"
REGRESS = "t.csv --target 放散初速度"


@pytest.fixture
def report(command):
    """A command's JSON, its page, and the text in the page's plots."""
    TABLE.to_csv("t.csv", index=False)

    def report(line):
        status, out, err = command(f"{line} --json --report r.html")
        assert status == 0, err
        page = Path("r.html").read_text("utf-8")
        assert "<script" not in page
        assert not re.search(r'(src|href)="(?!data:|#)', page)
        assert "--report r.html" in page
        plots = map(base64.b64decode, re.findall(r'svg\+xml;base64,(.*?)"', page))
        drawn = {text for svg in plots for text in ElementTree.fromstring(svg).itertext()}
        return json.loads(out, parse_constant=pytest.fail), html.unescape(page), drawn

    return report


def test_a_classifier_from_its_fit_to_a_workbook(report):
    fit, page, drawn = report(f"fit {CLASSIFY} {QUICK} --rising 放散初速度 --seed 7 --out m.qevo")
    model, baseline = (m["metrics"]["等级"]["accuracy"]["mean"] for m in fit["models"].values())
    assert f"is {model:.1%}, against {baseline:.1%} for the baseline (majority class)" in page
    assert all(text in page for text in ("left out 'id'", "THEN danger", "Seed 7", "Convergence"))
    assert {*NAMES[:5], "_一般", "P(=严重)", "rule 1"} <= drawn
    assert fit == qevo.load("m.qevo").held_out_

    found, page, _ = report("predict m.qevo t.csv")
    rows = pd.DataFrame(found["predictions"])
    scores = {k: v["metrics"]["等级"]["accuracy"] for k, v in found["scores"]["models"].items()}
    assert scores["model"]["mean"] == pytest.approx(
        (rows["predicted 等级"] == TABLE["等级"]).mean()
    )
    assert scores["majority class of these rows"]["mean"] == pytest.approx(30 / 84)
    assert f"is {model:.1%}, against" in page

    assert "predictions" not in report("predict m.qevo t.csv --out p.xlsx")[0]
    header, *cells = openpyxl.load_workbook("p.xlsx", data_only=True).active.values
    assert list(header) == list(rows)
    assert [row[:-1] for row in cells] == list(rows.iloc[:, :-1].itertuples(index=False))
    assert cells[7][0] == "007"

    row, page, _ = report("explain m.qevo t.csv --row 5")
    assert row["prediction"]["predicted 等级"] == rows["predicted 等级"][3]
    assert all(0 <= rule["met"] <= 1 for rule in row["rules"])
    assert "The rules that moved it" in page


@pytest.mark.parametrize(
    ("flags", "section"),
    [
        ("mars", "Formula"),
        ("forest --set n_estimators=5", "Importance"),
        ("svr --set C=4", "support vector"),
        ("bp --set hidden_units=2 --set alpha=0.1 --set activation=tanh", "What matters most"),
    ],
)
def test_each_kind_of_regression(report, flags, section):
    _, page, drawn = report(f"fit {REGRESS} {QUICK} --model {flags}")
    assert section in page
    assert {"actual 放散初速度", "=坚固性"} <= drawn


def test_a_warning_travels_with_the_model(report):
    TABLE.assign(leak=TABLE["放散初速度"] - TABLE["_孔隙率"]).to_csv("t.csv", index=False)
    fit, *_ = report(f"fit {REGRESS} {QUICK} --model mars --out m.qevo")
    warning = next(n for n in fit["notes"] if n.startswith("WARNING: ")).removeprefix("WARNING: ")
    ask = "--price leak=1 --at-least 放散初速度=12 --fix 等级=无 --extrapolate --max-evals 50"
    for line in "explain m.qevo", "predict m.qevo t.csv", f"recommend m.qevo {ask}":
        _, page, _ = report(line)
        assert page.index(warning) < page.index('class="summary"') < page.index("training mean")


def test_compare_and_select(report):
    found, page, drawn = report(
        f"compare {CLASSIFY} --runs 2 --models qpso-anfis,tree --out c.xlsx"
    )
    assert {"method", "models", "convergence", "coverage"} < set(found)
    assert {"majority class", "untuned start"} <= drawn
    assert len(qevo.read_table("c.xlsx")) == 3 * 2 * 17

    found, page, drawn = report(f"select {REGRESS} --out s.xlsx")
    assert f"Kept {len(found['kept'])} of {len(found['columns'])} columns" in page
    assert set(found["kept"]) <= drawn
    assert list(qevo.read_table("s.xlsx").iloc[:, 0]) == list(found["columns"])


def test_too_many_rows_for_excel_are_refused_before_any_fit(command, report, monkeypatch):
    monkeypatch.setattr(spreadsheets, "_EXCEL_ROWS", 60)
    monkeypatch.setattr("qevo.workflows.comparing.evaluate", pytest.fail)
    assert (
        "60 rows of data, not 68"
        in command(f"compare {CLASSIFY} --runs 2 --models tree --out c.xlsx").err
    )


@pytest.fixture(scope="module")
def plane():
    """A model of 3a - b, with 5 more for the second of two kinds."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((8000, 2)), columns=["a", "b"])
    table["kind"] = rng.choice(["p", "q"], len(table), p=[0.2, 0.8])
    table["y"] = 3 * table.a - table.b + 5 * (table.kind == "q") + rng.normal(0, 0.01, len(table))
    return table, fit_table(prepare(table, "y"), "mars", {"max_terms": 7}, folds=2)


def test_effects_are_the_true_ones(plane):
    table, model = plane
    rows = table[:5]
    found = row_curves(model, rows)
    rest = (5 * (rows.kind == "q") - rows.b).to_numpy()[:, None]
    assert found["a"].values[..., 0] == pytest.approx(3 * found["a"].grid + rest, abs=0.03)
    assert np.diff(found["kind"].values[..., 0]) == pytest.approx(5, abs=0.03)


def test_the_plotted_rows_are_the_held_out_ones_and_many_leave_the_page_small(plane):
    table, model = plane
    rows, scores = model.held_out_rows_, model.held_out_["models"]["mars"]["metrics"]["y"]
    assert root_mean_squared_error(rows.y, rows["predicted y"]) == pytest.approx(
        scores["RMSE"]["mean"]
    )
    assert len(model_report(model).to_html()) < 300_000
    assert len(predict_table(model, table).report().to_html()) < 300_000


def test_predicting_again_keeps_every_earlier_column(plane):
    table, model = plane
    table = table[:3].set_axis([0, 0, 1])
    for _ in range(3):
        found = predict_table(model, table)
        table = found.table
    assert (table.shape, table.columns.is_unique) == ((3, 4 + 3 * 5), True)
    assert found.scores["models"]["model"]["metrics"]["y"]["RMSE"]["mean"] < 0.05


def test_a_model_that_learned_nothing_says_so():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", "b", "y"])
    model = fit_table(prepare(noise, "y"), "forest", {"n_estimators": 2}, repeats=1)
    assert "no better than the baseline" in model_report(model).notes[-1]

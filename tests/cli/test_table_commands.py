import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

from qevo import load
from qevo.cli import app
from qevo.fuzzy import read_fis
from qevo.workflows import simulated_outbursts

TABLE = simulated_outbursts().replace({"none": "无", "ordinary": "一般", "severe": "严重"})
COLUMNS = "mine.csv --target outburst --classes 无,一般,严重"


@pytest.fixture
def qevo(tmp_path, monkeypatch):
    """Run a command in this process, beside a GBK table and a model fitted to it."""
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("mine.csv", index=False, encoding="gbk")

    def run(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False)

    run(f"fit {COLUMNS} --out m.qevo --repeats 1 --set scaling=standard")
    return run


def test_fit_beats_the_baseline_and_says_what_it_did(qevo):
    result = qevo(f"fit {COLUMNS} --drop porosity_pct --repeats 2 --json")
    accuracy = [
        m["metrics"]["outburst"]["accuracy"] for m in json.loads(result.stdout)["models"].values()
    ]
    assert accuracy[0]["mean"] > 0.6 > accuracy[1]["mean"]
    assert "classifying outburst as 无 (30) < 一般 (29) < 严重 (25)" in result.stderr


def test_predict_matches_by_name_flags_rows_and_scores_itself(qevo):
    new = TABLE[TABLE.columns[::-1]].assign(remark="=1+1")
    new.loc[2, "gas_pressure_mpa"] = -50
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    result = qevo("predict m.qevo new.csv")
    found = pd.read_csv(io.StringIO(result.stdout))
    assert (found["predicted outburst"] == TABLE.outburst).mean() > 0.7
    assert found.index[found.outside].tolist() == [2]
    assert found["predicted outburst"][2] != "无"
    assert found.remark[0] == "'=1+1"
    assert "1 of 84 row(s) lie outside" in result.stderr
    assert "95% interval" in result.stderr

    qevo("predict m.qevo new.csv --miss-cost 20 --out careful.csv")
    careful = pd.read_csv("careful.csv")["predicted outburst"]
    assert (careful == "无").sum() < (found["predicted outburst"] == "无").sum()


@pytest.mark.filterwarnings("ignore:Glyph")
def test_explain_prints_draws_and_exports(qevo, tmp_path):
    assert "THEN score(" in qevo("explain m.qevo").stdout
    assert str(TABLE.gas_content_m3_t[0]) in qevo("explain m.qevo mine.csv --row 2").stdout
    qevo("explain m.qevo --memberships m.png --surface s.svg --x firmness_f --fis m.fis")
    assert (tmp_path / "m.png").read_bytes().startswith(b"\x89PNG")
    assert "严重" in (tmp_path / "s.svg").read_text("utf-8")
    assert read_fis("m.fis").inputs == tuple(TABLE)[:5]


def test_compare_on_a_fixed_test_file(qevo):
    simulated_outbursts(20, seed=1).assign(outburst="无").to_csv("test.csv", index=False)
    options = "--test test.csv --runs 2 --models qpso-anfis,forest --out rows.csv --plot c.pdf"
    printed = qevo(f"compare {COLUMNS} {options}").stdout
    assert all(text in printed for text in ("same 20 held-out rows", "coverage threshold", "RMSE"))
    assert len(pd.read_csv("rows.csv")) == 3 * 2 * 20


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"fit {COLUMNS} --out mine.csv", "also uses"),
        ("predict m.qevo mine.csv --out ./mine.csv", "also uses"),
        (f"compare {COLUMNS} --out mine.csv", "also uses"),
        ("explain m.qevo --fis m.qevo", "also uses"),
        (f"fit {COLUMNS} --out nowhere/m.qevo", "folder does not exist"),
        (f"fit {COLUMNS} --set n_rule=3", "did you mean 'n_rules'"),
        (f"fit {COLUMNS} --model anfs", "did you mean 'anfis'"),
        ("fit mine.csv --target outburst --miss-cost 5", "--classes"),
        ("predict mine.csv mine.csv", "not a qevo model"),
        ("predict m.qevo short.csv", "no column 'firmness_f'"),
        ("explain m.qevo mine.csv --row 1", "from 2 to 85"),
    ],
)
def test_mistakes_are_named_and_harm_no_file(qevo, command, tmp_path, line, message):
    TABLE.drop(columns="firmness_f").to_csv("short.csv", index=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in command(line).err
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_the_demo_says_that_it_is_simulated(qevo, tmp_path):
    printed = qevo("demo --plot demo.svg").stdout
    assert all(name in printed for name in ("SIMULATED", "untuned-", "rqga-", "qpso-", "qevo fit"))
    assert "simulated" in (tmp_path / "demo.svg").read_text("utf-8")


def test_a_real_outburst_file_from_end_to_end(cli, data):
    path = data / "raw" / "煤与瓦斯.csv"
    fitted = cli(
        "fit",
        path,
        *["--target", "Y", "--model", "anfis", "--optimizer", "irqga", "--out", "m.qevo"],
    )
    assert "majority class" in fitted.stdout
    found = pd.read_csv(io.StringIO(cli("predict", "m.qevo", path).stdout))
    assert set(found["predicted Y"]) <= set("无小中大")
    assert (found["predicted Y"] == found.Y).mean() > 0.5


def test_predict_keeps_names_that_look_like_numbers(qevo, tmp_path):
    seams = {"3.1": 1, "3.10": 9, "B": 5, "C": 5, "D": 5, "-300 level": 3}
    rows = [f"{seam},{i},{value}" for i in range(10) for seam, value in seams.items()]
    (tmp_path / "seams.csv").write_text("\n".join(["seam,x,y", *rows]))
    (tmp_path / "new.csv").write_text("sample,mass,seam,x\n1.1,2.50,3.10,4\n1.10,3.75,3.10,5\n")
    qevo("fit seams.csv --target y --task regress --features seam,x --model mars --out s.qevo")
    found = pd.read_csv(io.StringIO(qevo("predict s.qevo new.csv").stdout), dtype=str)
    assert found.iloc[1, :3].tolist() == ["1.10", "3.75", "3.10"]
    assert found["predicted y"].astype(float).tolist() == pytest.approx([9, 9])

    qevo("predict s.qevo new.csv --out out.xlsx")
    sample, mass = openpyxl.load_workbook("out.xlsx").active[2][:2]
    assert (sample.value, mass.value, mass.number_format) == ("1.1", 2.5, "0.00")
    qevo("predict s.qevo seams.csv --out again.csv")
    assert json.loads(qevo("predict s.qevo again.csv --json").stdout)["outside"] == 0


def test_compare_does_not_train_on_rows_that_the_test_table_repeats(qevo):
    TABLE[:20].to_csv("test.csv", index=False)
    found = json.loads(qevo(f"compare {COLUMNS} --models tree --test test.csv --json").stdout)
    assert "without training on the 20 row(s)" in found["method"]
    assert found["models"]["tree"]["metrics"]["outburst"]["accuracy"]["mean"] < 0.9
    with pytest.raises(ValueError, match="too few are left"):
        qevo(f"compare {COLUMNS} --models tree --test mine.csv")


def test_naming_one_gap_marker_does_not_excuse_another(qevo, command):
    TABLE.assign(firmness_f=TABLE.firmness_f.mask(TABLE.index == 3, -999)).to_csv("gaps.csv")
    assert "--missing=-999" in command("fit gaps.csv --target outburst --missing 未测").err
    qevo("fit gaps.csv --target outburst --model forest --repeats 1 --real=-999")


def test_a_fit_is_the_same_on_one_core_and_on_two(cli, tmp_path):
    simulated_outbursts(320).to_csv(tmp_path / "mine.csv", index=False)
    line = "fit mine.csv --target gas_pressure_mpa --model svr --max-evals 20 --workers"
    for workers in (1, 2):
        cli(*line.split(), workers, "--out", f"{workers}.qevo")
    alone, shared = (load(tmp_path / f"{workers}.qevo") for workers in (1, 2))
    rows = simulated_outbursts(320)
    np.testing.assert_array_equal(alone.predict_interval(rows), shared.predict_interval(rows))

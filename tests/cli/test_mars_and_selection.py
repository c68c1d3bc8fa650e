import io
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from qevo import load
from qevo.cli import app
from qevo.models import GreyMICSelector
from qevo.workflows import Steps, fit_table, prepare
from qevo.workflows.views.text import formula


def cigarettes(n=600):
    rng = np.random.default_rng(0)
    names = ["mass", "length", "holes", "noise_a", "noise_b"]
    table = pd.DataFrame(rng.uniform(1, 2, (n, 5)).round(3), columns=names)
    table["brand"] = rng.choice(["甲", "乙", "丙"], n, p=[0.6, 0.3, 0.1])
    table["paper"] = 8 * table.mass / table.length + rng.normal(0, 0.1, n)
    table["filter"] = 20 * table.holes + 5 * (table.brand == "乙") + rng.normal(0, 0.1, n)
    return table.assign(total=table.paper + table["filter"])


@pytest.fixture
def qevo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cigarettes().to_csv("c.csv", index=False)
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_the_cigarette_workflow(qevo, tmp_path):
    result = qevo(
        "fit c.csv --model mars --target paper,filter --sum-as total --derive fill=mass/length "
        "--features holes,brand --limits noise_a=:1.9 --stratify brand --reduce 40 "
        "--cluster-on fill,holes --tolerance total=0.5 --out m.qevo --json"
    )
    found = json.loads(result.stdout)
    assert f"left out {(cigarettes().noise_a > 1.9).sum()} row(s) with noise_a" in result.stderr
    total = found["models"]["mars"]["metrics"]["total"]
    assert total["NMSE"]["mean"] == pytest.approx(1 - total["R²"]["mean"])
    assert total["NMSE"]["mean"] < 0.002
    assert found["tolerances"]["total"]["MAE"] == pytest.approx(total["MAE"]["mean"])
    assert found["tolerances"]["total"]["within"] > 0.99

    new = cigarettes()[["brand", "length", "holes", "mass"]][:5]
    new.loc[4, "length"] = 0
    new.to_csv("new.csv", index=False)
    rows, model = pd.read_csv(io.StringIO(qevo("predict m.qevo new.csv").stdout)), load("m.qevo")
    assert list(rows.outside) == [False] * 4 + [True]
    assert "fill cannot be computed" in rows.why[4]
    assert list(model.encode(new)) == ["holes", "brand=丙", "brand=乙", "brand=甲", "fill"]
    for _, row in rows[:4].iterrows():
        values = row.to_dict() | {f"brand_{b}": row.brand == b for b in "甲乙丙"}
        exec(formula(model).replace("`brand=", "brand_").replace("`", ""), {}, values)
        assert values["total"] == pytest.approx(row["predicted total"], abs=0.005)

    assert formula(model) in qevo("explain m.qevo").stdout
    assert "predicted total" in qevo("explain m.qevo new.csv --row 2").stdout
    qevo("explain m.qevo --gcv g.svg --effects e.svg")
    assert "holes" in (tmp_path / "e.svg").read_text(encoding="utf-8")


def test_select_ranks_and_gives_every_verdict(qevo, tmp_path):
    (tmp_path / "r.csv").write_text("column,lower,upper\nnoise_b,,1.2\nunknown,0,1\n")
    line = "select c.csv --target paper,filter --drop total,brand --ranges r.csv --quota 1"
    line += " --selector paper"
    found = json.loads(qevo(f"{line} --column-group size=mass,len* --keep noise_a --json").stdout)
    assert {"noise_a", "holes"} < set(found["kept"])
    assert found["columns"]["noise_b"]["step"] == "range"
    assert found["columns"]["length"]["group"] == "size"
    assert "ranks 1 of 4 in its group for filter" in qevo(f"{line} --out v.csv --plot p.svg").stdout
    assert len(pd.read_csv("v.csv")) == 5


@pytest.mark.parametrize("kind", ["forest", "mars"])
def test_a_model_with_selection_asks_only_for_what_it_kept(qevo, kind):
    line = f"fit c.csv --target filter --drop total,brand --model {kind} --folds 2 --out m.qevo"
    assert "Selected 2 of 5" in qevo(f"{line} --select --quota 1 --rank-by paper").stdout
    model, table = load("m.qevo"), cigarettes()
    names = [one.name for one in model.inputs_]
    assert set(names) in ({"holes", "mass"}, {"holes", "length"})
    assert np.corrcoef(model.predict(table[names]), table["filter"])[0, 1] > 0.9


def test_selection_never_sees_the_test_rows(qevo):
    """Choosing 5 of 400 noise columns on all 40 rows would seem to explain much of the noise."""
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 401))).add_prefix("x")
    noise.to_csv("noise.csv", index=False)
    line = "compare noise.csv --target x0 --models mars,tree --select --quota 5 --runs 6 --json"
    line += " --selector paper"
    for scores in json.loads(qevo(line).stdout)["models"].values():
        assert scores["metrics"]["x0"]["R²"]["mean"] < 0


def test_a_forest_classifies_with_selected_inputs(qevo):
    line = "fit c.csv --target brand --model forest --set n_estimators=20 --folds 2 --out m.qevo"
    qevo(f"{line} --features holes,filter,noise_a --select --keep holes --quota 1")
    table = cigarettes()
    assert (load("m.qevo").predict(table) == table.brand).mean() > 0.9


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--derive x=paper*2", "derived from 'paper', which a new row will not have"),
        ("--derive x=mas*2", "did you mean 'mass'"),
        ("--derive mass=holes", "already has a column 'mass'"),
        ("--derive x=brand+1", "is not a number"),
        ("--limits mass=1", "cannot read --limits"),
        ("--limits mass=5:6", "every row has mass outside 5 to 6"),
        ("--sum-as total", "two or more targets"),
        ("--target filter --sum-as total=paper,mass", "'mass' is not one"),
        ("--target filter --sum-as =paper,filter", "NAME or NAME=A,B"),
        ("--cluster-on mass", "needs --reduce"),
        ("--reduce 9 --cluster-on mass --drop mass", "unknown input to cluster on"),
        ("--select --selector papr", "did you mean 'paper'"),
        ("--quota 3", "--quota needs --select"),
        ("--select --rank-by total --features total,mass", "cannot be an input"),
        ("--tolerance filter=1", "no column 'filter'"),
    ],
)
def test_mistakes_are_named(qevo, command, flags, message):
    assert message in command(f"fit c.csv --model mars --target paper {flags}").err


@pytest.mark.filterwarnings("ignore:.*training rows")
@pytest.mark.parametrize("kind", ["mars", "svr --set C=4", "anfis --set n_rules=2 --rising holes"])
def test_separate_models_are_those_fitted_one_at_a_time(qevo, kind):
    pd.DataFrame({"brand": ["甲"], "column": "mass", "lower": 1.7, "upper": None}).to_csv(
        "limits.csv", index=False
    )
    line = f"fit c.csv --model {kind} --features mass,length,holes --folds 2 --repeats 1"
    line += " --limits limits.csv --limits holes=:1.3"
    table = cigarettes()
    count = len(table.query("holes <= 1.3 and (brand != '甲' or mass >= 1.7)"))
    both = qevo(f"{line} --target paper,filter --separate --sum-as total --out both.qevo")
    assert f"of {count} rows" in both.stdout
    found = load("both.qevo").assess(table)
    for name in "paper", "filter":
        qevo(f"{line} --target {name} --out one.qevo")
        alone = load("one.qevo").assess(table)[f"predicted {name}"]
        np.testing.assert_allclose(found[f"predicted {name}"], alone, rtol=1e-9)
    total = found["predicted paper"] + found["predicted filter"]
    np.testing.assert_allclose(found["predicted total"], total)
    assert "predicted total" in qevo("explain both.qevo c.csv --row 2").stdout


def test_a_sum_of_some_targets_and_a_file_for_each_separate_model(qevo, tmp_path):
    table = cigarettes().rename(columns={"noise_a": "../draw"})
    table.to_csv("c.csv", index=False)
    line = "c.csv --target paper,../draw,filter --separate --sum-as total=paper,filter --json"
    qevo(f"fit {line} --model mars --folds 2 --out m.qevo")
    model = load("m.qevo")
    found = model.assess(table)
    total = found["predicted paper"] + found["predicted filter"]
    np.testing.assert_allclose(found["predicted total"], total)
    assert formula(model).endswith("total = paper + filter")

    qevo("explain m.qevo --gcv g.svg")
    for name, own in zip(
        ["1-paper", "2-draw", "3-filter"], model.estimator_.estimators_.values(), strict=True
    ):
        assert f"GCV {own.gcv_:.4g}" in (tmp_path / f"g-{name}.svg").read_text("utf-8")

    table[500:].drop(columns="total").to_csv("test.csv", index=False)
    qevo(f"compare {line} --models mars --runs 1 --test test.csv --out rows.csv")
    rows = pd.read_csv("rows.csv").query("model == 'mars'")
    np.testing.assert_allclose(rows.total, table.total[500:])
    np.testing.assert_allclose(rows["predicted total"], rows.total, atol=1)


def test_compare_says_what_each_split_selected(qevo):
    line = "compare c.csv --target paper --drop total,filter,brand --models linear --runs 3"
    line += " --selector paper --quota 2"
    selected = json.loads(qevo(f"{line} --json").stdout)["selected"]
    assert selected == [["mass", "length"]] * 3
    assert "3 of 3\nEach split kept 2," in qevo(line).stdout


def test_select_holds_out_a_history_in_blocks_as_a_fit_does(qevo):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 7)).cumsum(axis=0)).add_prefix("walk")
    table["fuel"] = rng.normal(size=600)
    table["nox"] = table.pop("walk6") + 8 * table.fuel
    table.assign(time=pd.date_range("2024", periods=600, freq="h")).to_csv("h.csv", index=False)
    in_order, shuffled = (
        json.loads(qevo(f"select h.csv --target nox --json {flag}").stdout)["kept"]
        for flag in ("", "--time none")
    )
    data = prepare(table, "nox", time="rows", steps=Steps(selector=GreyMICSelector()))
    fitted = fit_table(data, "linear", folds=2)
    assert set(in_order) == set(fitted.columns_) < set(shuffled)
    assert in_order == ["fuel"]
    compared = qevo("compare h.csv --target nox --select --models linear --runs 1").stdout
    assert "walk" not in compared.partition("Selected inputs")[2]
    assert "fuel" in compared.partition("Selected inputs")[2]


def test_mars_counts_a_text_column_once(qevo):
    table = cigarettes()
    table["filter"] += 10 * (table.brand == "丙")
    table.to_csv("c.csv", index=False)
    found = qevo("fit c.csv --model mars --target filter --features brand,holes --folds 2")
    assert "on 2 of 2 input(s)" in found.stdout

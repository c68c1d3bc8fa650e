import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from qevo.cli import app
from qevo.workflows import simulated_pulp
from qevo.workflows.simulated import PAPERS

PRICES = ",".join(f"{name}={20 - 2 * place}" for place, name in enumerate(PAPERS))
ASK = f"recommend white.qevo ash.qevo --price {PRICES} --total 100 --max-evals 400"


@pytest.fixture
def qevo(tmp_path, monkeypatch):
    """Run a command in this process, beside a model of each of a simulated mill's readings."""
    monkeypatch.chdir(tmp_path)
    log = simulated_pulp(60).rename(columns={"ash": "灰分(%,dry)"})
    log.assign(batch=log.index // 40).to_csv("mill.csv", index=False)

    def run(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False)

    fit = "fit mill.csv --average-repeats --group batch --folds 2 --repeats 2"
    run.fitted = run(
        f"{fit} --target brightness --drop 灰分(%,dry) --model svr --max-evals 9 --out white.qevo"
    )
    small = "--set hidden_units=3 --set alpha=0.1 --set activation=tanh"
    run(f"{fit} --target 灰分(%,dry) --drop brightness --model bp {small} --out ash.qevo")
    return run


def test_from_a_log_to_a_recipe(qevo):
    assert "into 60 rows" in qevo.fitted.stderr
    assert "grouped by batch" in qevo.fitted.stdout
    assert "range over runs" in qevo.fitted.stdout
    assert "support vector" in qevo("explain white.qevo").stdout

    wanted = "--at-least brightness=60 --between 灰分(%,dry)=10:13,paper_a=5:20 --fix paper_j=0"
    Path("prices.csv").write_text("paper,price\npaper_a,99\nlime,1\n")
    wanted += " --prices prices.csv --derive r=paper_a/paper_b --at-most r=2 --table mill.csv"
    found = json.loads(qevo(f"{ASK} {wanted} --json").stdout)
    assert found["success"]
    assert found["prices"]["paper_a"] == 20
    assert found["derived"]["r"]["value"] <= 2 + 1e-6
    assert all(one["interval"][0] < one["predicted"] for one in found["trade_off"]["recipes"])
    assert sum(found["recipe"].values()) == pytest.approx(100)
    assert found["recipe"]["paper_j"] == 0 < 5 <= found["recipe"]["paper_a"] <= 20
    assert 10 <= found["outputs"]["灰分(%,dry)"]["predicted"] <= 13

    refused = qevo(f"{ASK} --at-least brightness=99")
    assert refused.exit_code == 3
    assert "brightness cannot be reached" in refused.stdout
    assert "held-out RMSE" in refused.stdout

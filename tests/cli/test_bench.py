import pandas as pd
import pytest
from typer.testing import CliRunner

from qevo.cli import app

MINE = """
from qevo.optim.functions import Function

def opt(f, bounds, max_evals, seed):
    while True:
        f([low for low, high in bounds])

problem = Function("plane", sum, [(1, 2), (3, 4)], optimum=4)
"""


def test_a_comparison_of_names_settings_and_files_resumes_in_a_new_process(cli, tmp_path):
    (tmp_path / "my.py").write_text(MINE)
    names = ["my.py:opt", "pymoo:de", "qpso(pop_size=30)"]
    command = ["bench", "--optimizers", *names, "--functions=step", "my.py:problem", "--runs", 4]
    command += ["--max-evals", 200, "--reference", "pymoo:de"]
    first = cli(*command)
    runs = pd.read_csv(tmp_path / "qevo-bench" / "runs.csv")
    assert runs["optimizer"].unique().tolist() == names
    assert (
        runs.query("function == 'plane' and optimizer == 'my.py:opt'")["error"].tolist() == [0] * 4
    )
    assert (runs["evaluations"] == 200).all()
    assert "+ means that pymoo:de is better" in first.stdout
    assert first.stderr == ""
    again = cli(*command, "--out", "qevo-bench")
    assert "reusing 24 of 24 runs" in again.stderr
    assert "24 of the runs are reused" in again.stdout
    # The timings are the same too, so nothing was run again.
    assert again.stdout.splitlines()[1:] == first.stdout.splitlines()[1:]


def test_each_study_gets_a_new_folder_unless_it_never_began(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = ["bench", "--functions", "sphere", "--runs", "1", "--max-evals", "50", "--optimizers"]
    CliRunner().invoke(app, [*small, "qpso"])
    first = (tmp_path / "qevo-bench" / "report.html").read_bytes()
    assert CliRunner().invoke(app, [*small, "misspelt"]).exit_code
    assert "reused" not in CliRunner().invoke(app, [*small, "qpso", "random"]).stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["qevo-bench", "qevo-bench-2"]
    assert (tmp_path / "qevo-bench" / "report.html").read_bytes() == first


def test_the_ready_studies_write_their_reports(tmp_path):
    small = ["bench", "--functions", "sphere", "--runs", "2", "--max-evals", "100"]
    small += ["--out", str(tmp_path), "--study"]
    assert "no gauss_cauchy" in CliRunner().invoke(app, [*small, "ablation"]).stdout
    assert (
        "biased" in CliRunner().invoke(app, [*small, "centre-bias", "--optimizers", "qpso"]).stdout
    )
    folders = {path.parent for path in tmp_path.rglob("report.html")}
    assert folders == {tmp_path, tmp_path / "irqga", tmp_path / "irqga-paper"}


def test_a_plain_function_and_a_table_are_problems(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.py").write_text("def f(x): return sum(x)")
    table = pd.DataFrame({"a": [0.5 * k for k in range(12)], "y": [k**2 % 7.5 for k in range(12)]})
    table.to_csv("t.csv", index=False)
    command = "bench --optimizers qpso --runs 1 --functions my.py:f --bounds -1:1 2:3:int"
    result = CliRunner().invoke(app, f"{command} --table t.csv --target y --set n_rules=2")
    assert result.exit_code == 0, result.exception
    summary = pd.read_csv("qevo-bench/summary.csv")
    assert summary["dim"].tolist() == [2, 8]
    assert summary["best"][0] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--optimizers qspo", "did you mean 'qpso'"),
        ("--bounds 0:1", "--bounds is for"),
        ("--table t.csv", "go together"),
        ("--study ablation --optimizers random", "as in --switches pop_size=10"),
        ("--switches spiral", "--switches is for --study ablation"),
        ("--study center-bias", "did you mean 'centre-bias'"),
        ("--study centre-bias --functions branin", "unknown centred function"),
    ],
)
def test_bad_arguments_are_named_and_leave_no_folder(arguments, message, command, tmp_path):
    assert message in command(f"bench {arguments} --out out").err
    assert not list(tmp_path.iterdir())

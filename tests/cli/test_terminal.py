import json
import os
import re
import signal
import subprocess
import sys
import warnings
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
from typer.main import get_command

from qevo import save
from qevo.cli import app
from qevo.workflows import TableModel, fit_table, prepare, simulated_outbursts

TABLE = simulated_outbursts().rename(columns={"firmness_f": "坚固性"}).replace({"none": "无é"})
FIT = "fit t.csv --target 坚固性 --model mars --folds 2 --repeats 1"
MINIMIZE = "minimize --bounds 0:1 --optimizer random --max-evals 3 mine.py"
FUNCTIONS = """import os, time, warnings

def chatty(x):
    print("from Python")
    os.write(1, b"from a program\\n")
    warnings.warn("a first line\\nand a second")
    return float("nan")

def wordy(x):
    return helper()

def helper():
    raise KeyError("no such key")

def slow(x):
    print("begun", flush=True)
    time.sleep(60)
"""


@pytest.fixture(scope="module")
def model():
    return fit_table(prepare(TABLE, "坚固性"), "mars", repeats=1)


@pytest.fixture(autouse=True)
def files(tmp_path, model):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    save(model, tmp_path / "m.qevo")
    (tmp_path / "mine.py").write_text(FUNCTIONS)
    (tmp_path / "typo.py").write_text("x = 1\ndef f(x:\n")
    (tmp_path / "needy.py").write_text("\n\nimport absent_module\n")


@pytest.fixture
def start(tmp_path):
    def start(line, encoding="utf-8"):
        return subprocess.Popen(
            [sys.executable, "-m", "qevo", *line.split()],
            cwd=tmp_path,
            env=os.environ | {"PYTHONIOENCODING": encoding},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    return start


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fti", 2, "Did you mean 'fit'?"),
        ("fit t.csv", 2, "'--target' (see `qevo fit --help`)"),
        (f"{FIT} --seed many", 2, "'--seed'"),
        (f"{FIT} --seed -1", 2, "'--seed'"),
        (f"{FIT} --workers 0", 2, "-1 for every core"),
        (f"{MINIMIZE}:wordy --workers 2", 1, "failed at line 13"),
        (f"{FIT} --reprot r.html", 2, "--report"),
        ("fit absent.csv --target y", 1, "absent.csv"),
        (f"{FIT} --report r.pdf", 1, "must end in .html"),
        (f"{FIT} --report {'r' * 300}.html", 1, "too long"),
        ("predict m.qevo t.csv --out p.xls", 1, "must end in .csv or .xlsx"),
        ("predict m.qevo t.csv --miss-cost 3", 1, "is a regression"),
        (f"{MINIMIZE}:wordy", 1, "mine.py:wordy failed at line 13: KeyError"),
        (f"{MINIMIZE}:wordy --on-error worst", 1, "at line 13"),
        (f"{MINIMIZE}:wordy --log mine.py", 1, "also uses"),
        (f"{MINIMIZE}:wordy --checkpoint ./mine.py", 1, "also uses"),
        (f"{MINIMIZE}:wordy --checkpoint a --log a", 1, "also uses"),
        (f"{MINIMIZE}:wordy --log a.xlsx", 1, "name a .csv"),
        ("minimize typo.py:f --bounds 0:1", 1, "at line 2: SyntaxError"),
        ("bench --optimizers needy.py:f", 1, "needy.py:f failed at line 3: ModuleNotFoundError"),
        ("bench --table runs.csv --target y --out .", 1, "this study would write"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(command, tmp_path, line, status, message):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}

    before, ending = contents(), command(line)
    assert (ending.status, ending.out, ending.err.count("\n")) == (status, "", 1)
    assert ending.err.startswith("qevo: error: ")
    assert message in ending.err
    assert contents() == before


def test_a_librarys_long_message_is_cut_to_its_first_paragraph(command, monkeypatch):
    def fail(*_):
        raise ValueError("Input X\ncontains \x1b[2JNaN.\n\nConsider a great many things.")

    monkeypatch.setattr("qevo.workflows.storage.file.read_archive", fail)
    assert command("explain m.qevo").err == "qevo: error: Input X contains [2JNaN.\n"


def test_only_json_reaches_standard_output_and_a_warning_is_one_line(command):
    status, out, err = command(f"{MINIMIZE}:chatty --json")
    found = json.loads(out, parse_constant=pytest.fail)
    assert (status, found["success"], found["nfev"]) == (1, False, 3)
    assert found["notes"] == ["WARNING: a first line and a second (mine.py, line 6)"]
    assert sorted(set(err.splitlines())) == [
        "from Python",
        "from a program",
        "qevo: WARNING: a first line and a second (mine.py, line 6)",
    ]


@pytest.fixture
def lock(monkeypatch):
    """As Excel does on Windows, to a file that it opens while the command runs."""
    replace, locked = os.replace, set()

    def refuse(draft, final):
        if Path(final).name in locked:
            raise PermissionError(13, "Permission denied")
        return replace(draft, final)

    monkeypatch.setattr(os, "replace", refuse)
    monkeypatch.setattr("qevo.files._RETRY_DELAYS", (0,))
    return locked.add


def test_a_file_that_cannot_be_replaced_costs_no_other(command, lock):
    lock("p.xlsx")
    status, out, err = command("predict m.qevo t.csv --out p.xlsx --report r.html")
    assert (status, "RMSE" in out, Path("r.html").exists()) == (1, True, True)
    assert err.splitlines()[-1].startswith("qevo: error: cannot replace p.xlsx")

    lock("runs.csv")
    status, out, _ = command("bench --optimizers random --functions step --runs 1 --out b --json")
    assert (status, Path("b/report.html").exists()) == (1, True)
    assert json.loads(out, parse_constant=pytest.fail)["studies"][0]["summary"][0]["std"] is None


def test_a_reader_that_leaves_is_no_error_and_costs_no_file(start, tmp_path):
    with start("predict m.qevo t.csv --report r.html") as process:
        process.stdout.close()
        assert b"pipe" not in process.stderr.read()
    assert (process.returncode, (tmp_path / "r.html").exists()) == (0, True)


@pytest.mark.skipif(os.name == "nt", reason="Ctrl-C cannot be sent to one process there")
def test_ctrl_c_is_quiet(start):
    with start(f"{MINIMIZE}:slow") as process:
        assert process.stdout.readline() == b"begun\n"
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=50)
    err = re.sub(b"qevo: compiling for .*\n", b"", err)
    assert (process.returncode, err, b"interrupted" in out) == (130, b"", True)


@pytest.mark.parametrize("stall", [0, 0.1], ids=["idle machine", "busy machine"])
def test_ctrl_c_is_heeded_even_inside_a_callback_from_c(python, tmp_path, stall):
    source = f"""import ctypes, threading, time
start = threading.Thread.start
threading.Thread.start = lambda thread: (start(thread), time.sleep({stall}))
def interrupted():
    raise KeyboardInterrupt
ctypes.CFUNCTYPE(None)(interrupted)()
for _ in range(3000):
    time.sleep(0.01)
"""
    (tmp_path / "lossy.py").write_text(source)
    ending = python("-m", "qevo", "minimize", "lossy.py:f", "--bounds", "0:1", check=False)
    assert (ending.returncode, ending.stderr) == (130, "")


def test_a_warning_inside_a_fit_is_told_once(command, monkeypatch):
    fit = TableModel.fit

    def warn_and_fit(*arguments):
        warnings.warn("it did not converge", stacklevel=1)
        return fit(*arguments)

    monkeypatch.setattr(TableModel, "fit", warn_and_fit)
    _, out, err = command("compare t.csv --target 坚固性 --models mars --runs 3 --json")
    assert err.count("did not converge") == 1
    assert json.loads(out)["notes"][-1] == "WARNING: it did not converge"


@pytest.mark.parametrize(("encoding", "written"), [("cp936", "cp936"), ("cp1252", "utf-8-sig")])
def test_a_code_page_corrupts_no_cell(start, tmp_path, encoding, written):
    out, err = start("predict m.qevo t.csv", encoding).communicate()
    (tmp_path / "out.csv").write_bytes(out)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "out.csv", encoding=written)[list(TABLE)], TABLE
    )
    assert ("R2" if encoding == "cp936" else "R²") in err.decode(encoding)


def test_the_list_of_commands_cuts_no_summary_short(command):
    assert "..." not in command("--help").out.partition("Commands:")[2]


def test_help_is_ascii_and_loads_no_library(command, python):
    for name in ["", *get_command(app).commands]:
        status, out, _ = command(f"{name} --help")
        assert (status, out.isascii(), "Usage: qevo" in out) == (0, True, True)
    assert command("--version").out == f"qevo {version('qevo')}\n"
    code = "import sys, qevo.cli; qevo.cli.run(['fit', '--help']); print(*sys.modules)"
    assert "numpy" not in python("-c", code).stdout.split()


@pytest.mark.parametrize(
    ("line", "unused"),
    [
        ("predict m.qevo t.csv", "sklearn.metrics scipy.stats"),
        ("select t.csv --target 坚固性", "scipy.stats"),
        ("fit t.csv --target 坚固性 --folds 2 --repeats 1", "sklearn.metrics scipy.stats"),
        (f"{MINIMIZE}:chatty", "pandas sklearn"),
    ],
)
def test_a_command_loads_only_what_it_needs(python, line, unused):
    code = f"import sys, qevo.cli; qevo.cli.run({line.split()}); print(*sys.modules)"
    loaded = set(python("-c", code).stdout.split())
    assert "numba" in loaded
    assert not loaded & {"matplotlib", "jinja2", "xlsxwriter", "torch", "pymoo", *unused.split()}


def test_what_scikit_learn_takes_from_scipy_stats_still_works(python):
    code = """
import sys
from qevo.cli.startup import import_sklearn_without_stats

import_sklearn_without_stats("ensemble")
from sklearn import covariance, metrics, preprocessing

assert "scipy.stats" not in sys.modules
x = [[1.0], [2.0], [4.0], [8.0], [9.0]]
assert metrics.label_ranking_average_precision_score([[1, 0]], [[1, 2]]) == 0.5  # a function
assert 1 < covariance.MinCovDet().fit(x).location_[0] < 9  # a distribution
assert abs(preprocessing.power_transform(x, "box-cox").mean()) < 1e-9  # the module
"""
    python("-c", code)

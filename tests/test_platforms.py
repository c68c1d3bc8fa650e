"""What differs between users' computers: paths, their own modules, and how processes end."""

import os
import subprocess
import sys

import pytest

import qevo
from qevo.workflows.benchmarking import with_bounds
from qevo.workflows.minimizing import minimize_file

FUNCTIONS = """
def bowl(x):
    return ((x - 1) ** 2).sum()

def corner(f, bounds, max_evals, seed, end=0):
    f([pair[end] for pair in bounds])
"""


def test_a_windows_path_names_a_function_or_an_optimiser(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = r"C:\Program Files (x86)\煤 a\f.py" if os.name == "posix" else str(tmp_path / "f.py")
    (tmp_path / file).write_text(FUNCTIONS)
    assert minimize_file(f"{file}:bowl", ["0:1:int"], 2, optimizer="qpso").fun == 0
    problems = with_bounds([f"{file}:bowl"], ["-1:1"], [2])
    study = qevo.benchmark([f"{file}:corner", f"{file}:corner(end=1)"], functions=problems, runs=1)
    assert study.curves[..., -1].ravel().tolist() == [8, 0]


def test_a_users_own_modules_are_theirs_on_workers_too(cli, tmp_path):
    (tmp_path / "optim.py").write_text("SHIFT = 2")
    (tmp_path / "fuzzy.py").write_text("def square(x): return x @ x")
    source = "import fuzzy, optim\ndef f(x): return fuzzy.square(x - optim.SHIFT) + 0.125"
    (tmp_path / "models.py").write_text(source)
    line = "minimize models.py:f --bounds 0:3:int --dim 2 --optimizer qpso --workers 2 --json"
    assert '"fun": 0.125' in cli(*line.split()).stdout


WAITING = """
import multiprocessing, os, time
from concurrent.futures import ProcessPoolExecutor

def wait(*_):
    if multiprocessing.parent_process():
        print("working", flush=True)
    time.sleep(120)

def fit():
    from sklearn.dummy import DummyRegressor
    from qevo.workflows import TableModel, prepare, simulated_outbursts
    from qevo.workflows.data.splits import cross_validation
    from qevo.workflows.scoring.cross_validation import evaluate

    slow = TableModel(type("Slow", (DummyRegressor,), {"fit": wait})())
    data = prepare(simulated_outbursts(30), "gas_pressure_mpa")
    evaluate({"slow": slow}, data, cross_validation(data, 5, 1, 0), workers=2)

if __name__ == "__main__":
    import qevo
    from qevo.processes import serve_parent
    """
POOLS = {
    "minimize": "qevo.minimize(wait, [(0, 1)], optimizer='qpso', workers=2)",
    "fit": "fit()",
    # These know their parent by a handle, as joblib's do on Windows.
    "spawned": "ProcessPoolExecutor(1, multiprocessing.get_context('spawn'), serve_parent)"
    ".submit(wait).result()",
}


@pytest.mark.parametrize("pool", POOLS)
def test_workers_end_when_their_parent_is_killed(pool, tmp_path):
    (script := tmp_path / "run.py").write_text(WAITING + POOLS[pool])
    parent = subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True)
    assert parent.stdout.readline().startswith("working")
    parent.kill()
    parent.communicate(timeout=60)  # the pipe closes only once every worker has ended

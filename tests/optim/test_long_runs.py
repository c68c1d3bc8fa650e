"""Workers, failures, the log and checkpoints."""

import csv
import os
import shutil
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numba
import numpy as np
import pytest

import qevo
from qevo.files import read_archive, write_archive
from qevo.optim import QPSO, Choice
from qevo.optim.fingerprint import fingerprint

BOX = [(-5, 5)] * 3
OPTIONS = {"optimizer": "qpso", "max_evals": 200, "seed": 0}


def sphere(x):
    return float(((x - 1) ** 2).sum())


def minimize(objective, bounds=BOX, **options):
    return qevo.minimize(objective, bounds, **OPTIONS | options)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def counting_arrivals(folder):
    """An objective that leaves a file behind each time that it is unpickled."""

    class Objective:
        def __call__(self, x):
            if x[0] > 4.5 and (folder / "kill").exists():
                (folder / "kill").unlink()
                os._exit(1)
            return float(((x - 1) ** 2).sum())

        def __getstate__(self):
            return "state"

        def __setstate__(self, state):
            (folder / f"arrived-{os.getpid()}-{os.urandom(4).hex()}").touch()

    return Objective()


def test_processes_get_the_objective_once_each_and_give_the_same_result(tmp_path):
    result = minimize(counting_arrivals(tmp_path), workers=2)
    assert result.x.tolist() == minimize(sphere).x.tolist()
    assert len(list(tmp_path.glob("arrived-*"))) <= 2


def test_a_lambda_runs_on_a_spawned_standard_executor_and_its_error_comes_back():
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        result = minimize(lambda X: ((X - 1) ** 2).sum(axis=1), workers=executor, vectorized=True)
        with pytest.raises(KeyError, match="absent") as caught:
            minimize(lambda x: {}["absent"] if x[0] > 4 else 1.0, workers=executor)
    assert result.x.tolist() == minimize(sphere).x.tolist()
    assert caught.value.qevo_result.nfev < 20


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_result(tmp_path):
    from distributed import Client, LocalCluster

    (tmp_path / "kill").touch()
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        result = minimize(counting_arrivals(tmp_path), workers=client.get_executor())
    assert not (tmp_path / "kill").exists()
    assert (result.x.tolist(), result.nfev) == (minimize(sphere).x.tolist(), 200)
    workers = [path.name.split("-")[1] for path in tmp_path.glob("arrived-*")]
    assert len(workers) == len(set(workers))


def test_an_objective_that_cannot_be_sent_is_named():
    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be sent to other processes"):
        minimize(lambda x: lock.locked(), workers=2)


def fragile(x):
    if x[0] < 0:
        raise RuntimeError("mesh collapsed")
    return ((x - 1) ** 2).sum()


@pytest.mark.parametrize("objective", [fragile, numba.njit(fragile)], ids=["plain", "njit"])
def test_a_failed_point_ranks_last_and_is_logged(objective, tmp_path):
    result = minimize(objective, on_error="worst", log=tmp_path / "log.csv")
    assert result.x.tolist() == minimize(lambda x: np.nan if x[0] < 0 else sphere(x)).x.tolist()
    rows = rows_of(tmp_path / "log.csv")
    assert len(rows) == 200
    for row in rows:
        x = np.array([float(row[f"x{j}"]) for j in range(3)])
        failed = ("failed", "nan", "RuntimeError: mesh collapsed")
        expected = failed if x[0] < 0 else ("ok", str(sphere(x)), "")
        assert (row["status"], row["value"], row["error"]) == expected
        assert float(row["seconds"]) > 0


def test_a_first_batch_that_wholly_fails_stops_the_run_and_is_not_kept(tmp_path):
    options = {"on_error": "worst", "checkpoint": tmp_path / "run.ckpt", "checkpoint_key": "k"}
    with pytest.raises(RuntimeError, match=r"(?s)all 20 points.*ZeroDivisionError"):
        minimize(lambda x: 1 / 0, **options)
    assert minimize(sphere, **options).x.tolist() == minimize(sphere).x.tolist()


def test_the_log_appends_keeps_text_as_text_and_refuses_other_columns(tmp_path):
    path, space = tmp_path / "log.csv", {"=煤": Choice(["=1+1", "-2"])}
    for _ in range(2):
        minimize(lambda p: -1.0, space, log=path)
    assert sorted(row["'=煤"] for row in rows_of(path)) == ["'=1+1", "'=1+1", "-2", "-2"]
    before = path.read_bytes()
    with pytest.raises(ValueError, match="other columns"):
        minimize(sphere, log=path)
    assert path.read_bytes() == before


SLOW_SCRIPT = """
import os, sys, time, qevo

def simulate(x):
    with open("calls", "a+") as calls:
        calls.seek(0)
        if len(calls.readlines()) == int(os.environ["DIE_AT"]):
            os.kill(os.getpid(), 9)
        time.sleep(0.03)
        print(x.tolist(), file=calls)
    return ((x - 1) ** 2).sum()

result = qevo.minimize(simulate, [(-5, 5)] * 3, max_evals=40, seed=0, checkpoint="run.ckpt")
print(result.x.tolist(), result.fun, result.nfev, result.nit)
"""


def test_a_killed_run_resumes_mid_batch_and_repeats_nothing(python, tmp_path):
    expected = qevo.minimize(sphere, BOX, max_evals=40, seed=0)
    (tmp_path / "run.py").write_text(SLOW_SCRIPT)
    for count in ("6", "23"):
        assert python("run.py", env={"DIE_AT": count}, check=False).returncode != 0
    last = python("run.py", env={"DIE_AT": "-1"})
    assert "resuming from run.ckpt after 23 evaluations" in last.stderr
    assert last.stdout == f"{expected.x.tolist()} {expected.fun} 40 {expected.nit}\n"
    assert len((tmp_path / "calls").read_text().splitlines()) == 40


def test_an_objective_that_counts_its_calls_resumes_in_the_same_process(tmp_path):
    calls = []

    def counted(x):
        calls.append(x)
        if len(calls) == 30:
            time.sleep(0.01)
            raise KeyboardInterrupt
        return sphere(x)

    with pytest.raises(qevo.Interrupted):
        minimize(counted, checkpoint=tmp_path / "run.ckpt")
    result = minimize(counted, checkpoint=tmp_path / "run.ckpt")
    assert result.x.tolist() == minimize(sphere).x.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bounds": [(-5, 6)] * 3}, "another space"),
        ({"optimizer": QPSO(pop_size=21)}, "another optimiser"),
        ({"max_evals": 300}, r"another max_evals \(200, not 300\)"),
        ({"seed": 1}, "another seed"),
        ({"maximize": True}, "another direction"),
        ({"x0": [0, 0, 0]}, "another x0"),
        ({"objective": lambda x: sphere(x) + 1}, "another objective"),
    ],
)
def test_a_checkpoint_of_another_search_is_refused_and_kept(change, message, tmp_path):
    path = tmp_path / "run.ckpt"
    minimize(sphere, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        minimize(**{"objective": sphere, "checkpoint": path} | change)
    assert path.read_bytes() == before


def test_the_key_that_the_error_offers_accepts_a_harmless_edit(tmp_path):
    path = tmp_path / "run.ckpt"
    first = minimize(sphere, checkpoint=path)
    with pytest.raises(ValueError, match="checkpoint_key=") as caught:
        minimize(lambda x: 1 / 0, checkpoint=path)
    key = str(caught.value).split("'")[-2]
    assert minimize(lambda x: 1 / 0, checkpoint=path, checkpoint_key=key).fun == first.fun


def test_a_damaged_or_newer_checkpoint_is_refused_and_kept(tmp_path):
    path = tmp_path / "run.ckpt"
    minimize(sphere, checkpoint=path)
    whole = path.read_bytes()
    header, arrays = read_archive(path, "checkpoint", 1)
    middle = len(whole) * 3 // 4
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for content in (b"", b"my notes", whole[:middle], flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a qevo checkpoint, or is damaged"):
            minimize(sphere, checkpoint=path)
        assert path.read_bytes() == content
    write_archive(path, "checkpoint", 2, {"settings": header["settings"]}, arrays)
    with pytest.raises(ValueError, match="upgrade qevo"):
        minimize(sphere, checkpoint=path)


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("checkpoints").glob("*.ckpt")))
def test_stored_checkpoints_of_every_format_resume(path, tmp_path, caplog):
    """Each was stopped after its tenth batch."""
    copy, calls = shutil.copy(path, tmp_path), []
    result = qevo.minimize(
        lambda x: calls.append(x) or (sphere(x), x[0] - 4),
        [(-5, 5)] * 2,
        optimizer=path.stem.split("_")[1],
        max_evals=400,
        seed=0,
        n_constraints=1,
        checkpoint=copy,
        checkpoint_key="stored",
    )
    assert f"after {400 - len(calls)} evaluations" in caplog.text
    assert (result.nfev, result.fun) == (400, pytest.approx(0, abs=0.05))
    assert len(calls) <= 380


SOURCE = """
import numpy as np, functools
WEIGHTS, LABELS = np.array([1.0, 2.0]), {"a", "b", "c"}
NOISE = np.random.default_rng()
def helper(x, power=2): return x**power + NOISE.normal()
class Plant:
    rate = 3
    def __init__(self): self.size = 4
    def cost(self, x): return self.rate * self.size * x
    @property
    def tax(self): return 5
    @staticmethod
    def fee(): return 6
@functools.cache
def lookup(): return 7
def make(offset):
    plant = Plant()
    return lambda x: sum(helper(v) for v in WEIGHTS * x) + plant.cost(offset, LABELS, lookup())
f = make(8)
"""


def fingerprint_of(source):
    namespace = {"__name__": "users_script"}
    exec(source, namespace)
    return fingerprint(namespace["f"])


@pytest.mark.parametrize(
    ("old", "new"),
    [("2.0]", "2.5]"), ('"c"', '"d"'), ("x**power", "x*power"), ("sum(", "max(")]
    + [(f" {n}\n", " 9\n") for n in range(3, 8)]
    + [("power=2", "power=3"), ("make(8)", "make(9)")],
)
def test_any_edit_that_the_objective_reaches_changes_its_fingerprint(old, new):
    assert old in SOURCE
    assert fingerprint_of(SOURCE.replace(old, new)) != fingerprint_of(SOURCE)


def test_comments_unreached_code_and_the_process_do_not_change_a_fingerprint(python):
    expected = fingerprint_of(SOURCE)
    assert fingerprint_of(f"# a note\n\ncost = 1\n{SOURCE}") == expected
    script = f"{SOURCE}\nfrom qevo.optim.fingerprint import fingerprint\nprint(fingerprint(f))"
    assert python("-c", script, env={"PYTHONHASHSEED": "5"}).stdout.strip() == expected


@pytest.mark.parametrize("line", ["import helper; helper.rate()", "from helper import rate"])
def test_a_fingerprint_follows_an_import_inside_the_function(line, python, tmp_path):
    script = f"from qevo.optim.fingerprint import *\ndef f():\n {line}\nprint(fingerprint(f))"
    found = set()
    for rate in (1, 22):
        (tmp_path / "helper.py").write_text(f"def rate(): return {rate}")
        found.add(python("-c", script).stdout)
    assert len(found) == 2


def test_an_error_with_work_still_queued_ends_the_process(python):
    script = """
import time, qevo
def f(x):
    time.sleep(0.2)
    raise KeyError("absent")
qevo.minimize(f, [(0, 1)], optimizer="qpso", workers=2)
"""
    process = python("-c", script, check=False)
    assert process.stderr.strip().endswith("KeyError: 'absent'")
    assert "Exception in thread" not in process.stderr


def test_a_fingerprint_reads_tables_and_fitted_models():
    import pandas as pd
    from sklearn.ensemble import RandomForestRegressor

    def model(last):
        table = pd.DataFrame({"x": [1.0, 2.0, last], "name": ["a", "b", "c"]})
        return table, RandomForestRegressor(2, random_state=0).fit(table[["x"]], table["x"])

    for same, again, other in zip(model(3.0), model(3.0), model(4.0), strict=True):
        assert fingerprint(same) == fingerprint(again) != fingerprint(other)

"""Workers, failures, the log and checkpoints."""

import csv
import os
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import numba
import numpy as np
import psutil
import pytest

import qevo
from qevo.optim import QPSO, Choice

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
    options = {"on_error": "worst", "checkpoint": tmp_path / "run.ckpt"}
    with pytest.raises(RuntimeError, match=r"all 20 points.*ZeroDivisionError"):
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


@pytest.mark.parametrize("torn", ["", "\r\n0.5,0."])
def test_the_log_closes_an_unfinished_line(torn, tmp_path):
    (path := tmp_path / "log.csv").write_text("x0,x1,x2,value,status,seconds,error" + torn)
    minimize(sphere, log=path)
    assert [row["status"] for row in rows_of(path)] == [None] * bool(torn) + ["ok"] * 200


def test_a_small_first_batch_may_fail_by_chance():
    calls = []

    def flaky(x):
        calls.append(x)
        return sphere(x) if len(calls) > 10 else 1 / 0

    assert minimize(flaky, optimizer="auto", on_error="worst").success


@pytest.mark.parametrize("error", [KeyError, StopIteration])
def test_an_error_loses_no_finished_evaluation(error, tmp_path):
    calls = []

    def f(x):
        calls.append(x)
        if len(calls) > 15:
            raise error
        return sphere(x)

    with pytest.raises(error) as caught:
        minimize(f, log=tmp_path / "log.csv")
    assert caught.value.qevo_result.nfev == len(rows_of(tmp_path / "log.csv")) == 15


def test_slow_evaluations_after_quick_ones_are_logged_one_by_one(tmp_path):
    logged = []

    def f(x):
        logged.append(None if len(logged) < 3 else len(rows_of(tmp_path / "log.csv")))
        time.sleep(0 if len(logged) < 3 else 0.02)
        return 1.0

    minimize(f, max_evals=8, log=tmp_path / "log.csv")
    assert logged[3:] == [3, 4, 5, 6, 7]
    assert all(float(row["seconds"]) >= 0.015 for row in rows_of(tmp_path / "log.csv")[2:])


def test_an_executor_with_a_new_process_for_each_task_and_an_error_that_does_not_pickle():
    class SolverError(Exception):
        def __init__(self, code, text):
            super().__init__(f"{code} {text}")

    def f(x):
        raise SolverError(7, "diverged")

    with (
        ProcessPoolExecutor(1, max_tasks_per_child=1) as executor,
        pytest.raises(RuntimeError, match="SolverError: 7 diverged"),
    ):
        minimize(f, workers=executor, max_evals=1)


def test_a_checkpoint_stays_put_and_allows_for_options_that_change(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    space = {"model": Choice([[], [0]]), "x": (0, 1)}

    def f(p):
        monkeypatch.chdir(tmp_path / "scratch")
        p["model"].append(p["x"])
        return p["x"]

    for _ in range(2):
        monkeypatch.chdir(tmp_path)
        minimize(f, space, checkpoint="run.ckpt", checkpoint_key="f")
    assert sum(map(len, space["model"].options)) == 1 + 200
    assert not list((tmp_path / "scratch").iterdir())


SLOW_SCRIPT = """
import os, sys, time, qevo

def simulate(x):
    with open("calls", "a+") as calls:
        calls.seek(0)
        if len(calls.readlines()) == int(os.environ["DIE_AT"]):
            os.kill(os.getpid(), 9)
        time.sleep(0.15)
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


ORPHANING_SCRIPT = """
import os, subprocess, sys, time, qevo

def simulate(x):
    sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(30)"]
    child = subprocess.Popen(sleeper, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    print(child.pid, flush=True)
    os.kill(os.getppid(), 9)
    time.sleep(0.05)
    return 0.0

qevo.minimize(simulate, [(0, 1)], optimizer="random", timeout=30)
"""


def test_the_workers_of_a_killed_run_end_quietly_with_their_programs(python, tmp_path):
    (tmp_path / "run.py").write_text(ORPHANING_SCRIPT)
    killed = python("run.py", check=False)
    assert "Traceback" not in killed.stderr
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int(killed.stdout.split()[0])).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("name", ["auto", "cmaes"])
def test_an_extended_run_keeps_what_its_optimiser_had_learned(tmp_path, name):
    def valley(x):
        return float(np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2))

    options = {"bounds": [(-5, 5)] * 5, "optimizer": name, "seed": 0}
    for budget in (50, 100, 100, 150):
        extended = qevo.minimize(valley, max_evals=budget, checkpoint=tmp_path / "c", **options)
    assert extended.x.tolist() == qevo.minimize(valley, max_evals=150, **options).x.tolist()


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
        ({"max_evals": 100}, r"has spent 200 evaluations, which is more than max_evals \(100\)"),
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


def test_an_error_with_work_still_queued_ends_the_process(python):
    script = """
import time, qevo
def f(x):
    time.sleep(0.2)
    raise KeyError("absent")
qevo.minimize(f, [(0, 1)], optimizer="qpso", workers=2)
"""
    process = python("-c", script, check=False)
    assert "KeyError: 'absent'\nOn the worker:" in process.stderr
    assert "Exception in thread" not in process.stderr


def deadly_at(limit):
    return lambda x: os._exit(1) if x[0] > limit else float(((x - 1) ** 2).sum())


def test_a_point_that_kills_its_process_ranks_last_or_ends_the_run(tmp_path):
    options = {"max_evals": 60, "workers": 2}
    result = minimize(deadly_at(4.3), on_error="worst", log=tmp_path / "log.csv", **options)
    expected = minimize(lambda x: np.nan if x[0] > 4.3 else sphere(x), max_evals=60)
    assert result.x.tolist() == expected.x.tolist()
    rows = rows_of(tmp_path / "log.csv")
    assert ["crashed" in row["error"] for row in rows] == [float(row["x0"]) > 4.3 for row in rows]
    with pytest.raises(BrokenExecutor, match="exit code 1") as caught:
        minimize(deadly_at(4.3), **options)
    assert caught.value.qevo_result.nfev < 20


def test_on_dask_only_the_point_that_kills_its_worker_ranks_last(tmp_path):
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options = {"on_error": "worst", "log": tmp_path / "log.csv", "max_evals": 20}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **settings) as cluster,
        Client(cluster) as client,
    ):
        minimize(deadly_at(4.5), workers=client.get_executor(), **options)
    rows = rows_of(tmp_path / "log.csv")
    assert [float(row["x0"]) > 4.5 for row in rows if row["status"] == "failed"] == [True]
    assert len(rows) == 20


def test_every_worker_of_a_wide_executor_gets_work():
    everyone, sizes = threading.Barrier(32, timeout=60), []

    def f(X):
        sizes.append(len(X))
        everyone.wait()
        return X[:, 0]

    with ThreadPoolExecutor(32) as threads:
        minimize(f, vectorized=True, workers=threads, optimizer="qpso(pop_size=64)", max_evals=320)
    assert sizes == [1] * 64 + [2] * 128


def test_a_full_disk_delays_the_log_and_loses_none_of_it(python, tmp_path):
    pytest.importorskip("resource")
    script = """
import resource, qevo
def fill_and_free(result):
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000 if 20 < result.nfev < 150 else -1, -1))
qevo.minimize(sum, [(0, 1)], optimizer="qpso", max_evals=200, callback=fill_and_free, log="log.csv")
"""
    assert python("-c", script).stderr.count("the run goes on") == 1
    assert [row["status"] for row in rows_of(tmp_path / "log.csv")] == ["ok"] * 200


@pytest.mark.parametrize("options", [{}, {"on_error": "worst"}, {"workers": 2}], ids=str)
def test_even_an_exit_carries_the_result_so_far(options):
    with pytest.raises(SystemExit) as caught:
        minimize(
            lambda x: sys.exit(3) if x[0] == 4 else 1.0, x0=[[k, 0, 0] for k in range(5)], **options
        )
    assert caught.value.qevo_result.fun == 1


@pytest.mark.parametrize("kind", ["log", "checkpoint"])
def test_a_second_process_is_refused_until_the_first_has_ended(kind, python, tmp_path):
    script = "import qevo; qevo.minimize(sum, [(-5, 5)] * 3, optimizer='qpso', max_evals=200, "
    script += f"seed=0, checkpoint_key='key', {kind}='file')"
    errors = []

    def start_another(result):
        errors.append(python("-c", script, check=False).stderr)
        return True

    minimize(sum, callback=start_another, checkpoint_key="key", **{kind: tmp_path / "file"})
    assert "file is in use by another qevo run" in errors[0]
    python("-c", script)


def test_resuming_removes_the_draft_of_a_killed_save_and_no_other(python, tmp_path):
    script = (
        "import os, sys; from qevo.files import replacing\nwith replacing(sys.argv[1]): os._exit(0)"
    )
    python("-c", script, "other.ckpt")
    others = list(tmp_path.glob("*.tmp"))
    python("-c", script, "run.ckpt")
    minimize(sphere, checkpoint=tmp_path / "run.ckpt")
    assert list(tmp_path.glob("*.tmp")) == others != []


def test_an_exit_on_a_worker_is_a_failure_like_any_other():
    result = minimize(lambda x: sys.exit() if x[0] > 0 else -x[0], workers=2, on_error="worst")
    assert (result.nfev, result.fun) == (200, pytest.approx(0, abs=0.1))

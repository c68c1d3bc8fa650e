import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest

import qevo

BOX = [(-5, 5)] * 2
HANGS_FIRST = {"x0": [5, 5], "optimizer": "random", "max_evals": 6, "seed": 0}


def test_a_timeout_ends_the_evaluation_and_its_children_even_with_one_worker(tmp_path):
    def cost(x):
        if x[0] == 5:
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            (tmp_path / "pid").write_text(str(child.pid))
            sum(range(10**15))  # holds the GIL
        return x @ x

    result = qevo.minimize(cost, BOX, timeout=1, log=tmp_path / "log.csv", **HANGS_FIRST)
    log = pd.read_csv(tmp_path / "log.csv")
    assert result.nfev == 6
    assert result.fun == pytest.approx(log["value"].min())
    assert log["status"].tolist() == ["failed", *["ok"] * 5]
    assert "timeout of 1 s" in log["error"][0]
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_an_executor_loses_neither_its_worker_nor_its_exit_to_a_hung_point():
    release, stuck = threading.Event(), []

    def cost(x):
        if x[0] == 5:
            stuck.append(threading.current_thread())
            release.wait()
        return x @ x

    with ThreadPoolExecutor(1) as executor:
        result = qevo.minimize(cost, BOX, workers=executor, timeout=0.3, **HANGS_FIRST)
    assert result.nfev == 6
    assert result.success
    assert stuck[0].is_alive()
    assert stuck[0].daemon
    release.set()


def test_a_run_in_which_everything_times_out_says_so():
    release = threading.Event()
    with ThreadPoolExecutor(6) as executor, pytest.raises(RuntimeError, match="the timeout of"):
        qevo.minimize(lambda x: release.wait(), BOX, workers=executor, timeout=0.01, **HANGS_FIRST)
    release.set()


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), "soon"])
def test_a_timeout_must_be_a_positive_number(timeout):
    with pytest.raises((ValueError, TypeError), match="timeout"):
        qevo.minimize(sum, BOX, timeout=timeout)

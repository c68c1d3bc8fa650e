import os
import threading
import time
from functools import partial

import joblib
import pytest

from qevo.processes import count_workers, starting_early
from qevo.workflows.scoring import parallel
from qevo.workflows.scoring.parallel import run_jobs


def test_quick_jobs_start_no_worker(monkeypatch):
    submitted = []
    monkeypatch.setattr(parallel.Processes, "submit", submitted.append)
    assert run_jobs(lambda k: partial(pow, k, 2), 4, 8, lambda: None) == [0, 1, 4, 9]
    assert not submitted


@pytest.mark.parametrize("trouble", [None, "crash", "unpicklable"])
def test_a_worker_shares_long_jobs_and_leaves_what_it_cannot_do(trouble, monkeypatch):
    monkeypatch.setattr(parallel, "_START_SECONDS", 0.01)
    monkeypatch.setattr(parallel, "_import_models", os.getpid)
    parent, offered, done = os.getpid(), threading.Event(), []

    def job_at(k):
        if k == 0:
            assert offered.wait(120)
        if k == 7:
            offered.set()
        lock = threading.Lock() if trouble == "unpicklable" else None

        def job():
            if trouble == "crash" and os.getpid() != parent:
                os._exit(1)
            time.sleep(0 if lock else 0.001)
            return k, os.getpid() == parent

        return job

    results = run_jobs(job_at, 8, 2, lambda: done.append(1))
    assert [k for k, _ in results] == list(range(len(done))) == list(range(8))
    assert results[7][1] == bool(trouble)


def test_an_early_worker_takes_even_quick_jobs_while_this_process_is_busy(monkeypatch):
    monkeypatch.setattr(parallel, "_import_models", os.getpid)
    monkeypatch.setattr(parallel, "_START_SECONDS", 1e6)
    done, finished = threading.Semaphore(0), []

    def wait_for_every_job():
        finished.extend(done.acquire(timeout=120) for _ in range(20))

    def job_at(k):
        return lambda: (k, os.getpid())

    with starting_early(os.getpid):
        runs = [run_jobs(job_at, 20, 2, done.release, wait_for_every_job) for _ in range(2)]
    worker = runs[0][0][1]
    assert all(finished)
    assert worker != os.getpid()
    assert runs == [[(k, worker) for k in range(20)]] * 2


def test_a_job_that_asks_for_every_core_gets_only_its_share():
    assert run_jobs(lambda _: partial(count_workers, -1), 1, 77, lambda: None) == [77]
    assert count_workers(-1) == joblib.cpu_count()

import os
import threading
import time
from functools import partial

import pytest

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

import threading
import time

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.base import clone
from threadpoolctl import threadpool_info

from qevo.fuzzy import ANFISRegressor
from qevo.models import BPRegressor, GreyMICSelector, MixedKernelSVR, threads
from qevo.models.threads import in_threads, stop_if_abandoned, using_threads

RNG = np.random.default_rng(0)
X = RNG.random((1100, 6))
Y = np.sin(6 * X[:, 0]) * X[:, 1] + np.cos(5 * X[:, 2]) + RNG.normal(0, 0.05, len(X))


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(threads, "cpu_count", lambda: 3)


@pytest.mark.parametrize(
    "model",
    [
        ANFISRegressor(epochs=2),
        ANFISRegressor(monotonic_cst=[0] * 6, n_rules=12, max_evals=20),
        BPRegressor(hidden_units=8, epochs=30),
        MixedKernelSVR(optimizer="random", max_evals=5),
    ],
)
def test_threads_change_neither_a_fit_nor_a_prediction(model):
    rows = np.tile(X, (25, 1))
    alone, together = (clone(model).set_params(n_jobs=n).fit(X, Y).predict(rows) for n in (1, 3))
    np.testing.assert_array_equal(alone, together)
    assert np.corrcoef(alone[: len(Y)], Y)[0, 1] > 0.8


def test_threads_do_not_change_a_selection():
    alone, together = (GreyMICSelector(n_jobs=n).fit(X[:400], Y[:400]) for n in (1, 3))
    assert alone.report_.equals(together.report_)
    assert alone.get_support(indices=True).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("n_jobs", "configured", "n_rows", "inline"),
    [(None, 1, 1000, True), (None, 2, 1000, False), (2, 1, 1000, False), (2, 2, 50, True)],
)
def test_threads_start_only_if_asked_for_and_worth_it(n_jobs, configured, n_rows, inline):
    def look(_):
        return threading.current_thread(), {pool["num_threads"] for pool in threadpool_info()}

    with parallel_config("threading", n_jobs=configured), using_threads(n_jobs, n_rows):
        (thread, blas), _ = in_threads(look, range(2))
    assert (thread is threading.current_thread(), blas) == (inline, {1})


def test_an_interruption_ends_the_other_threads():
    def work(item):
        if item == 0:
            raise KeyboardInterrupt
        for _ in range(3000):
            stop_if_abandoned()
            time.sleep(0.01)
        finished.append(item)

    finished = []
    with pytest.raises(KeyboardInterrupt), using_threads(2, 1000):
        list(in_threads(work, range(4)))
    assert not finished


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_a_bad_count_is_named(n_jobs):
    with pytest.raises(ValueError, match="n_jobs must be"):
        BPRegressor(n_jobs=n_jobs).fit(X[:20], Y[:20])

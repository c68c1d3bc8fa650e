import heapq
import itertools
import os
import threading
import time
from collections import deque
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

import qevo
from qevo.optim.running.schedules import IdleWatch
from qevo.optim.running.stream import Window

BOX = [(-5, 5)] * 3


def bowl(x):
    return float(np.sum((x - 1) ** 2))


@pytest.fixture
def threads():
    with ThreadPoolExecutor(4) as executor:
        yield {"workers": executor, "asynchronous": True, "seed": 0}


class Opaque(Executor):
    def __init__(self, inner):
        self.submit = inner.submit


@pytest.mark.parametrize("hides_its_size", [False, True])
def test_the_other_workers_go_on_while_one_point_is_slow(threads, hides_its_size):
    calls, others_done = itertools.count(), threading.Event()

    def cost(x):
        call = next(calls)
        if call == 199:
            others_done.set()
        assert call or others_done.wait(20)
        return bowl(x)

    if hides_its_size:
        threads["workers"] = Opaque(threads["workers"])
    assert qevo.minimize(cost, BOX, optimizer="qpso", max_evals=200, **threads).nfev == 200


@pytest.mark.parametrize(("before", "after"), [(4, 100), (100, 4)])
def test_the_window_follows_an_executor_that_changes_size(before, after):
    rng, window, now = np.random.default_rng(0), Window(), 0.0
    waiting, running = deque(), []
    for workers in (before, after):
        sizes = []
        for _ in range(1_500):
            waiting += [now] * (int(window.size) - len(waiting) - len(running))
            while waiting and len(running) < workers:
                seconds = 10 ** rng.random()
                heapq.heappush(running, (now + seconds, waiting.popleft(), seconds))
            now, sent, seconds = heapq.heappop(running)
            window.update(sent, now, seconds)
            sizes.append(window.size)
        assert workers <= min(sizes[-500:])
        assert np.mean(sizes[-500:]) <= 1.3 * workers + 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": 1.0}, "reached the target"),
        ({"patience": 30}, "patience"),
        ({"callback": lambda result: result.nfev == 7}, "callback"),
        ({"max_time": 0.2, "max_evals": 10**8}, "ran out of time"),
        ({"max_time": 0.4}, "ran out of time"),
    ],
)
def test_it_stops_when_told_to(threads, options, message):
    result = qevo.minimize(bowl, BOX, optimizer="qpso", **options, **threads)
    assert message in result.message
    assert result.fun == bowl(result.x)


def test_failures_are_raised_or_logged(threads, tmp_path):
    def cost(x):
        return bowl(x) if x[0] < 3 else 1 / 0

    options = {"optimizer": "random", "max_evals": 60, **threads}
    with pytest.raises(ZeroDivisionError):
        qevo.minimize(cost, BOX, **options)
    result = qevo.minimize(cost, BOX, on_error="worst", log=tmp_path / "log.csv", **options)
    for table in pd.read_csv(tmp_path / "log.csv"), result.evaluations:
        assert len(table) == 60
        assert (table["status"] == "failed").tolist() == (table["x0"] >= 3).tolist()
    with pytest.raises(RuntimeError, match="points so far failed"):
        qevo.minimize(lambda x: 1 / 0, BOX, on_error="worst", **options)


@pytest.mark.parametrize("name", ["auto", "lshade"])
def test_extending_and_known_results_pay_for_no_point_twice(threads, tmp_path, name):
    seen = []

    def cost(x):
        seen.append(tuple(x))
        return bowl(x)

    options = {"optimizer": name, "noisy": False, "x0": [0, 0, 0], **threads}
    saving = {"checkpoint": tmp_path / "run.ckpt", "checkpoint_key": "bowl"}
    first = qevo.minimize(cost, BOX, max_evals=30, **saving, **options)
    second = qevo.minimize(cost, BOX, max_evals=70, **saving, **options)
    assert qevo.minimize(cost, BOX, max_evals=70, **saving, **options).fun == second.fun
    third = qevo.minimize(cost, BOX, max_evals=400, known=second, **options)
    assert len(seen) == len(set(seen)) == 470
    assert third.fun <= min(second.fun, 0.1) <= first.fun


def test_several_objectives(threads):
    def costs(x):
        return x @ x, -bowl(x)

    front = qevo.pareto(
        costs, BOX, n_objectives=2, maximize=[False, True], max_evals=800, **threads
    )
    assert front.nfev == 800
    assert len(front.X) > 20
    assert np.median(front.X.std(axis=1)) < 0.15  # the front is the diagonal


def test_a_crash_and_a_hang_each_cost_one_point_on_processes():
    def cost(x):
        if x[0] == 5:
            os._exit(1)
        time.sleep(600 * (x[0] == -5))
        return x @ x

    x0 = [[5, 0, 0], [-5, 0, 0]]
    options = {"optimizer": "random", "max_evals": 12, "on_error": "worst", "timeout": 1}
    result = qevo.minimize(cost, BOX, x0=x0, workers=2, asynchronous=True, **options)
    errors = result.evaluations.query("status == 'failed'").set_index("x0")["error"]
    assert (len(errors), result.nfev) == (2, 12)
    assert "crashed" in errors[5]
    assert "timeout" in errors[-5]


def test_dask_workers_may_join_and_leave():
    distributed = pytest.importorskip("distributed")
    settings = {"threads_per_worker": 1, "processes": False, "dashboard_address": None}
    users, sizes = [], []

    def cost(x):
        time.sleep(0.02)
        return float(x @ x), [-1.0 - distributed.get_worker().name]

    with (
        distributed.LocalCluster(n_workers=1, **settings) as cluster,
        cluster.get_client() as client,
    ):

        def rescale(result):
            users.append(result.evaluations["g0"].iloc[-1])
            if len(set(users)) == 3 * len(sizes) + 1:
                sizes.append([4, 1][len(sizes)])
                cluster.scale(sizes[-1])
            return len(sizes) == 2 and len(cluster.workers) == len(set(users[-10:])) == 1

        options = {"optimizer": "random", "n_constraints": 1, "max_evals": 2_000}
        result = qevo.minimize(
            cost, BOX, workers=client.get_executor(), asynchronous=True, callback=rescale, **options
        )
    assert "callback" in result.message
    assert set(result.evaluations["status"]) == {"ok"}


def test_batches_say_once_when_the_workers_are_mostly_idle(monkeypatch, caplog):
    monkeypatch.setattr(IdleWatch, "_LEAST_SECONDS", 0)

    def cost(x):
        time.sleep(0.025)
        return bowl(x)

    with ThreadPoolExecutor(16) as executor:
        qevo.minimize(cost, BOX, optimizer="random(pop_size=2)", max_evals=16, workers=executor)
    assert caplog.text.count("16 workers have been idle") == 1


def test_results_are_saved_before_another_point_is_chosen(threads, tmp_path):
    log, go, saved = tmp_path / "log.csv", threading.Event(), []

    class Slow(qevo.optim.Optimizer):
        steady_state = True

        def propose(self, problem):
            for count in itertools.count(1):
                if count == 5:  # the other three finish while this one is being chosen
                    go.set()
                    time.sleep(0.2)
                saved.append(len(pd.read_csv(log)))
                yield problem.rng.random((1, problem.dim))

    calls = itertools.count()

    def cost(x):
        call = next(calls)
        time.sleep(0.2 if call in (0, 4) else 0)
        assert not call or go.wait(20)
        return bowl(x)

    qevo.minimize(cost, BOX, optimizer=Slow(), max_evals=6, log=log, **threads)
    assert saved[5] >= 4


def test_least_squares_keeps_its_method_and_its_errors(threads):
    t, y = np.arange(4), np.array([10.1, 6.0, 3.7, 2.2])
    options = {"x0": [1, 1], "max_evals": 100} | threads
    fit = qevo.least_squares(lambda p: p[0] * np.exp(-p[1] * t) - y, **options)
    _, covariance = curve_fit(lambda t, a, b: a * np.exp(-b * t), t, y)
    assert fit.x_error == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-3)

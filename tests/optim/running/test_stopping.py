import itertools

import numba
import numpy as np
import pytest

import qevo
from qevo.optim import run

BOX = [(-5, 5)] * 4


def bowl(x):
    return np.sum((x - 1) ** 2)


@pytest.fixture
def clock(monkeypatch):
    """A run's clock, on which only the objective takes time: 1 ms a call."""
    calls = []
    monkeypatch.setattr(run, "time", type("Clock", (), {"perf_counter": lambda: 1e-3 * len(calls)}))
    return lambda x: calls.append(0) or bowl(x)


@pytest.mark.parametrize("optimizer", ["auto", "lshade", "qpso"])
def test_max_time_alone_is_spent_and_every_schedule_ends_within_it(optimizer, clock):
    result = qevo.minimize(clock, BOX, optimizer=optimizer, max_time=20, seed=0)
    assert (result.nfev >= 20_000, result.message) == (True, "ran out of time (max_time=20)")
    assert result.fun == bowl(result.x) < 1e-12
    assert np.all(np.diff(result.history.best) <= 0)


def test_a_short_time_is_planned_for_and_not_merely_cut(clock):
    options = {"optimizer": "lshade", "max_time": 1.5, "seed": 0}
    planned = qevo.minimize(clock, BOX, **options)
    assert planned.fun < 0.01 * qevo.minimize(clock, BOX, max_evals=8000, **options).fun


def test_a_timed_run_still_ends_at_its_target_or_when_it_has_seen_every_point():
    compiled = numba.njit(bowl)
    assert qevo.minimize(compiled, BOX, max_time=60, target=1e-3).message == "reached the target"
    seen = []
    result = qevo.minimize(
        lambda x: seen.append(tuple(x)) or 0, [qevo.Integer(0, 4999)], max_time=60
    )
    assert (len(set(seen)), result.nfev) == (5000, 5001)  # one repeat tests for noise


@pytest.mark.parametrize("optimizer", ["auto", "qpso", "random"])
def test_patience_counts_from_the_last_better_point(optimizer):
    count = itertools.count(1)
    result = qevo.minimize(
        lambda x: -min(next(count), 333), BOX, optimizer=optimizer, patience=200, noisy=False
    )
    assert 533 <= result.nfev <= 633
    assert result.message == "no better point in 200 evaluations (patience)"


@pytest.mark.parametrize(("gap", "success"), [(3e-12, True), (1e-7, False)])
def test_a_violation_as_small_as_rounding_is_no_failure(gap, success):
    result = qevo.minimize(bowl, BOX, constraints=lambda x: [x[0] - 2, 2 + gap - x[0]], seed=0)
    assert (result.success, result.violation) == (success, pytest.approx(gap, rel=0.5))


def test_under_noise_a_budget_of_time_ends_with_an_estimate(clock):
    rng = np.random.default_rng(0)
    result = qevo.minimize(lambda x: clock(x) + rng.normal(), BOX, max_time=5, seed=0)
    assert 4000 < result.nfev <= 5000
    assert abs(result.fun - bowl(result.x)) < 3 * result.fun_error < 0.5

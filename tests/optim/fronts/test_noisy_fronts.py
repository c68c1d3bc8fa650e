"""Several objectives, of which some are noisy."""

import itertools
import time

import numpy as np
import pytest

import qevo

BOX = [(0, 1)] * 3


def truth(X):
    return np.column_stack([1e6 * X[:, 0], np.sqrt(X[:, 0]) - (X[:, 1:] ** 2).sum(axis=1)])


def search(deviation, bounds=BOX, **options):
    """Only the second objective is noisy, and it is maximised, in far smaller units."""
    rng = np.random.default_rng(0)
    options = {"maximize": [False, True], "max_evals": 2_000, "seed": 0} | options
    return qevo.pareto(
        lambda X: truth(X) + [0, deviation] * rng.normal(size=(len(X), 2)),
        bounds,
        vectorized=True,
        **options,
    )


@pytest.mark.parametrize(
    "options", [{}, {"optimizer": "nsga2", "noisy": True}, {"asynchronous": True}]
)
def test_the_values_are_means_that_luck_did_not_choose(options):
    front = search(0.05, **options)
    luck = front.F - truth(front.X)
    assert len(front) > 15
    assert "mean of" in front.message
    assert abs(luck[:, 1].mean()) < 0.015  # single values are 0.07 too good
    assert np.median(front.F_error[:, 1]) == pytest.approx(luck[:, 1].std(), rel=0.5)
    assert not luck[:, 0].any()
    assert not front.table()["f0 error"].any()
    assert np.median(front.X[:, 1:]) < 0.2


@pytest.mark.parametrize("asynchronous", [False, True])
def test_slight_noise_is_measured_and_keeps_the_whole_front(asynchronous):
    front = search(1e-3, asynchronous=asynchronous)
    assert len(front) > 150
    assert front.nfev == 2_000
    assert "under 1%" in front.message
    assert front.F_error[0] == pytest.approx([0, 1e-3], rel=0.5)


def test_without_noise_there_are_no_errors():
    front = search(0)
    assert front.F_error is None
    assert "nois" not in front.message


@pytest.mark.parametrize("ending", [{"patience": 10}, {"max_evals": None, "max_time": 1.0}])
def test_an_asynchronous_run_measures_its_front_however_it_ends(ending, monkeypatch):
    monkeypatch.setattr(time, "perf_counter", itertools.count(step=1e-4).__next__)
    front = search(0.05, asynchronous=True, optimizer="random", noisy=True, **ending)
    assert "mean of" in front.message
    assert np.all(abs(front.F - truth(front.X))[:, 1] < 0.1)


def test_results_may_come_in_any_order_or_never():
    rng, out = np.random.default_rng(0), []
    options = {"maximize": [False, True], "max_evals": 600, "seed": 0, "asynchronous": True}
    asked = qevo.optim.Auto().start(BOX, n_objectives=2, **options)
    while out or not asked.done:
        out += [] if asked.done else list(asked.ask(16 - len(out)))
        x = out.pop(rng.integers(len(out)))
        if rng.random() > 0.1:
            asked.tell(truth(x[None]) + np.array([0, rng.normal(0, 0.05)]), points=[x])
    front = asked.result()
    assert len(front) > 8
    assert abs((front.F - truth(front.X))[:, 1].mean()) < 0.025


@pytest.mark.parametrize("bounds", [BOX, [qevo.Integer(0, 3)] * 3, qevo.Permutation(4)])
@pytest.mark.parametrize("budget", [1, 2, 7, 50, 130])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_budget_is_kept(bounds, budget, asynchronous):
    noisy = None if budget >= 50 else True
    front = search(0.3, bounds, max_evals=budget, noisy=noisy, asynchronous=asynchronous)
    assert front.success
    assert front.nfev <= budget
    assert "noisy" in front.message


def test_a_noisy_limit_holds_on_average():
    rng = np.random.default_rng(0)

    def limited(x):
        return x, 1 - x.sum() + rng.normal(0, 0.05)

    front = qevo.pareto(limited, BOX[:2], n_objectives=2, n_constraints=1, max_evals=3_000, seed=0)
    assert len(front) > 10
    assert np.median(front.X.sum(axis=1)) == pytest.approx(1.02, abs=0.05)  # luck gives 0.9

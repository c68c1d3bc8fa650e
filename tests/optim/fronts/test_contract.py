"""What every algorithm for several objectives promises, however they are evaluated."""

import math
from concurrent.futures import ThreadPoolExecutor

import moocore
import numba
import numpy as np
import pytest

import qevo
from qevo import Choice, Integer, Permutation
from qevo.optim.registry import get_optimizer

BOX = [(-2.0, 2.0), (0.0, 3.0), (-1.0, 1.0)]

pytestmark = pytest.mark.parametrize("name", ["auto", "irqga", "nsga2", "random", "pymoo:nsga2"])


@numba.njit
def two(x):
    return x[0] ** 2 + (x[1] - 1) ** 2 + x[2] ** 2, (x[0] - 1) ** 2 + (x[1] - 2) ** 2 + x[2] ** 2


@numba.njit
def two_columns(X):
    first, second = X[:, 0] ** 2 + (X[:, 1] - 1) ** 2, (X[:, 0] - 1) ** 2 + (X[:, 1] - 2) ** 2
    return first + X[:, 2] ** 2, second + X[:, 2] ** 2


@numba.njit
def two_with_a_limit(x):
    return two(x), (0.5 - x[2],)


def search(name, objective=two, bounds=BOX, **options):
    options = {"n_objectives": 2, "max_evals": 300, "seed": 0} | options
    return qevo.pareto(objective, bounds, optimizer=name, **options)


def best_of(table):
    """The plain twin of the front."""
    feasible = table.filter(regex=r"^g\d").le(0).all(axis=1)
    F = table.loc[feasible].filter(regex=r"^f\d").to_numpy()
    return np.unique(moocore.filter_dominated(F[np.isfinite(F).all(axis=1)]), axis=0).tolist()


@pytest.mark.parametrize(("m", "max_evals"), [(2, 1), (2, 333), (3, 21), (10, 300)])
def test_the_front_is_the_best_of_all_that_was_evaluated(name, m, max_evals):
    centres, calls = np.random.default_rng(0).random((m, 3)), []

    def distances(x):
        calls.append(x)
        return ((x - centres) ** 2).sum(axis=1)

    front = search(name, distances, n_objectives=m, max_evals=max_evals, x0=[0.1, 0.2, 0.3])
    assert front.nfev == len(calls) == len(front.evaluations) == max_evals
    assert calls[0].tolist() == [0.1, 0.2, 0.3]
    assert np.all((np.min(BOX, axis=1) <= calls) & (calls <= np.max(BOX, axis=1)))
    assert front.F.tolist() == best_of(front.evaluations)
    assert front.F.tolist() == [distances(x).tolist() for x in front.X]


def test_every_path_gives_one_result(name, tmp_path):
    told = get_optimizer(name).start(BOX, n_objectives=2, max_evals=300, seed=0)
    while not told.done:
        told.tell([two(x) for x in told.ask()])
    with ThreadPoolExecutor(2) as threads:
        others = [
            told.result(),
            search(name, lambda x: list(two(x))),
            search(name, two_columns, vectorized=True),
            search(name, lambda X: two_columns(X), vectorized=True),
            search(name, lambda X: np.column_stack(two_columns(X)), vectorized=True),
            search(name, workers=2, log=tmp_path / "log.csv", checkpoint=tmp_path / "run"),
            search(name, workers=threads, on_error="worst"),
            search(name, callback=lambda front: len(front.F) < 0),
        ]
    assert [other.X.tolist() for other in others] == [search(name).X.tolist()] * len(others)


@pytest.mark.parametrize("bounds", [BOX, [Integer(-5, 5)] * 3], ids=["real", "whole"])
def test_directions_and_units_change_nothing(name, bounds):
    factors = np.array([2.0**-30, -(2.0**40)])  # powers of two, so that no rounding differs
    front = search(name, lambda x: factors * two(x), bounds, maximize=[False, True])
    plain = search(name, two, bounds)
    assert front.evaluations["x0"].equals(plain.evaluations["x0"])
    assert front.F.tolist() == (plain.F * factors).tolist()
    assert front.knee().row == plain.knee().row


def test_constraints_in_either_form(name):
    front = search(name, two_with_a_limit, n_constraints=1)
    assert front.X[:, 2].min() >= 0.5
    assert front.F.tolist() == best_of(front.evaluations)
    assert front.F.tolist() == search(name, constraints=lambda x: 0.5 - x[2]).F.tolist()


def test_failures_never_reach_the_front(name):
    def fragile(x):
        if x[2] > 0.7:
            raise RuntimeError("diverged")
        return (math.nan, 0) if x[0] < -1.5 else (0, -math.inf) if x[1] > 2.7 else two(x)

    front = search(name, fragile, on_error="worst")
    assert front.F.tolist() == best_of(front.evaluations)
    nothing = search(name, lambda x: (0, math.nan))
    assert (nothing.success, len(nothing), nothing.nfev) == (False, 0, 300)
    assert "never finite" in nothing.message


def test_objectives_that_agree_or_never_change_give_one_point(name):
    assert len(search(name, lambda x: (x @ x, 2 * (x @ x)))) == 1
    assert len(search(name, lambda x: (1, 1))) == 1


def test_a_small_discrete_space_gives_its_exact_front(name):
    def tour(x):
        return x["order"] @ [1, 2, 3] + x["n"], x["order"] @ [3, 2, 1] - x["n"] * len(x["kind"])

    space = {"order": Permutation(3), "n": Integer(0, 3), "kind": Choice(["a", "bb"])}
    front = search(name, tour, space, max_evals=2_000)
    assert front.F.tolist() == [[4, 8], [5, 6], [6, 4], [7, 2], [8, 1], [10, -1], [11, -2]]
    grid = search(name, bounds=[Integer(-2, 2)] * 3)
    assert grid.nfev == (126 if name == "auto" else 125)  # with its test for noise
    assert grid.F.tolist() == [[0, 2], [1, 1], [2, 0]]


def test_a_broken_run_keeps_its_front_and_resumes(name, tmp_path):
    calls = []

    def stopping(x):
        calls.append(x)
        if len(calls) == 150:
            raise OSError("the licence server is down")
        return two(x)

    options = {"checkpoint": tmp_path / "run", "checkpoint_key": "two"}
    with pytest.raises(OSError, match="licence") as stop:
        search(name, stopping, **options)
    assert stop.value.qevo_result.nfev == 149
    assert stop.value.qevo_result.F.tolist() == best_of(stop.value.qevo_result.evaluations)
    assert search(name, stopping, **options).F.tolist() == search(name).F.tolist()
    assert len(calls) == 301


def test_known_results_are_part_of_the_front(name, tmp_path):
    first = search(name, two_with_a_limit, n_constraints=1, log=tmp_path / "log.csv", max_kept=10)
    for known in (first, tmp_path / "log.csv"):  # the first has kept little but its front
        again = search(name, two_with_a_limit, n_constraints=1, known=known, max_evals=60)
        assert again.nfev == 60
        assert again.F.tolist() == best_of(again.evaluations)
        assert moocore.epsilon_additive(again.F, first.F) <= 0


def test_evaluations_may_finish_in_any_order(name):
    with ThreadPoolExecutor(3) as threads:
        front = search(name, workers=threads, asynchronous=True, max_evals=150)
    assert front.nfev == 150
    assert front.F.tolist() == best_of(front.evaluations)


def test_time_patience_and_the_callback_stop_the_run(name):
    assert search(name, callback=lambda front: front.nfev > 100).message.endswith("callback")
    assert "patience" in search(name, lambda x: (1, 1), patience=100).message
    timed = search(name, max_evals=None, max_time=0.1)
    assert timed.success
    assert "max_time" in timed.message

"""`minimize` and ask/tell: the forms of objective they take, and the mistakes they name."""

import copy
import inspect
import pickle
from collections import namedtuple
from fractions import Fraction

import numba
import numpy as np
import pytest

import qevo
from qevo.optim import CMAES, IRQGA, QPSO, Choice, Integer, Optimizer, Real
from qevo.optim.run import run

BOX = [(-5, 5)] * 3
Shift = namedtuple("Shift", "by")


def minimize(objective, bounds=BOX, **options):
    return qevo.minimize(objective, bounds, **{"optimizer": "qpso", "seed": 0} | options)


def sphere(x):
    return ((x - 1) ** 2).sum()


@pytest.mark.parametrize(
    ("objective", "options"),
    [
        (numba.njit("f8(f8[:])")(sphere), {}),
        (numba.njit("f8(f8[::1])")(sphere), {}),
        (numba.njit("f8[::1](f8[:, ::1])")(lambda X: ((X - 1) ** 2).sum(1)), {"vectorized": True}),
        (numba.njit("f8(f8[::1], f8)")(lambda x, by: ((x - by) ** 2).sum()), {"args": (1,)}),
        (numba.njit(lambda x, by=1.0: ((x - by) ** 2).sum()), {}),
        (numba.njit(lambda x: int(1e12 * ((x - 1) ** 2).sum())), {}),
        (numba.njit(lambda x, shift: ((x - shift.by) ** 2).sum()), {"args": (Shift(1.0),)}),
        (numba.njit(lambda X, by=1: ((X - by) ** 2).sum(axis=1)), {"vectorized": True}),
        (
            numba.njit(lambda X: (((X - 1) ** 2).sum(axis=1), X[:, :2] - 4)),
            {"vectorized": True, "n_constraints": 2},
        ),
        (numba.njit(lambda x: (((x - 1) ** 2).sum(), x[0] - 4)), {"n_constraints": 1}),
        (numba.jit(forceobj=True)(sphere), {}),
        (lambda x, by: ((x - by) ** 2).sum(), {"args": 1}),
        (lambda x: np.array([sphere(x)]), {}),
        (lambda x: Fraction(sphere(x)), {}),
        (lambda X: [[sphere(x)] for x in X], {"vectorized": True}),
    ],
)
def test_forms_of_objective(objective, options):
    assert minimize(objective, **options).x == pytest.approx([1, 1, 1], abs=1e-4)


def test_new_arguments_of_the_same_types_compile_nothing():
    shifted = numba.njit(lambda x, by: (x[0] - by[0]) ** 2)
    minimize(shifted, args=(np.array([1.0]),))
    with numba.core.event.install_recorder("numba:compile") as recorder:
        result = minimize(shifted, args=(np.array([2.0]),))
    assert (result.x[0], recorder.buffer) == (pytest.approx(2), [])


@pytest.mark.parametrize(
    ("objective", "options", "message"),
    [
        (lambda x: x, {}, r"returned shape \(3,\), but must give one number"),
        (lambda x: None, {}, "returned None"),
        (lambda x: "1.5", {}, "returned '1.5'"),
        (lambda x: np.complex128(1j), {}, r"returned .*1j"),
        (sphere, {"constraints": lambda x: x[0] >= 1}, "True or False"),
        (lambda x: (1.0, x > 1), {"n_constraints": 3}, "True or False"),
        (numba.njit(lambda x: (1.0, x[0] > 1)), {"n_constraints": 1}, "constraints are numbers"),
        (lambda X: X.sum(), {"vectorized": True}, "one number for each of 20 points"),
        (lambda x: 1.0, {"n_constraints": 1}, r"must return \(value, constraints\)"),
        (lambda x: (1.0, x), {"n_constraints": 2}, "must give 2 numbers"),
        (lambda X: (X[:, 0], X.T), {"vectorized": True, "n_constraints": 3}, "3 numbers for each"),
        (numba.njit(lambda x: x), {}, "must return one real number"),
        (numba.njit(lambda X: X[0, 0]), {"vectorized": True}, "a value for each point"),
        (numba.njit(lambda X: X[0]), {"vectorized": True}, "wrong number of values"),
        (numba.njit(lambda x: (1.0, x)), {"n_constraints": 2}, "wrong number of values"),
        (numba.njit(sphere), {"bounds": {"a": (0, 1)}}, "takes an array"),
        ("sphere", {}, "must be a function"),
        (sphere, {"bounds": [(0, 1), (2, 1)]}, "variable 1: .* reversed"),
        (sphere, {"bounds": [(0, np.inf)]}, "must be finite"),
        (sphere, {"bounds": [(None, 1)]}, "must be finite"),
        (sphere, {"bounds": [(np.nan, 1)]}, "must be finite"),
        (sphere, {"bounds": (0, 1)}, r"\(low, high\) pair"),
        (sphere, {"bounds": []}, "empty"),
        (sphere, {"bounds": None}, "bounds must be"),
        (sphere, {"bounds": [Choice([1, 2])]}, "named space"),
        (sphere, {"optimizer": "irgqa"}, "did you mean 'irqga'"),
        (sphere, {"optimizer": QPSO}, r"write QPSO\(\)"),
        (sphere, {"max_eval": 5}, "max_eval"),
        (sphere, {"max_evals": 0}, "max_evals must be"),
        (sphere, {"max_evals": 2.5}, "max_evals must be"),
        (sphere, {"max_time": -1}, "max_time must be"),
        (sphere, {"target": np.nan}, "target must be"),
        (sphere, {"seed": -1}, "seed must be"),
        (sphere, {"workers": 0}, "workers must be"),
        (sphere, {"on_error": "wrost"}, "did you mean 'worst'"),
        (sphere, {"x0": [0, 0]}, "there are 3 bounds"),
        (sphere, {"x0": [0, 9, 0]}, r"x0\[1\] is 9"),
        (sphere, {"bounds": [Integer(0, 3)], "x0": [0.5]}, r"x0\[0\] is 0.5"),
        (sphere, {"bounds": {"a": (0, 1)}, "x0": {"b": 1}}, r"keys \['a'\]"),
        (sphere, {"constraints": 3}, "a constraint must be"),
    ],
)
def test_mistakes_are_named(objective, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        minimize(objective, **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: IRQGA(popsize=3), "popsize"),
        (lambda: IRQGA(pop_size=3), "pop_size must be"),
        (lambda: IRQGA(variant="papr"), "did you mean 'paper'"),
        (lambda: CMAES(sigma=3), "sigma must be"),
        (lambda: Real(0, 1, log=True), "positive bounds"),
        (lambda: Integer(0.5, 3), "whole bounds"),
        (lambda: Choice("abc"), "list of options"),
        (lambda: Choice([]), "at least one"),
        (lambda: QPSO(10**8).start(BOX), "population would hold 100,000,000 × 3 numbers"),
        (lambda: CMAES(diagonal=False).start([(0, 1)] * 10_001), "full covariance would hold"),
        (lambda: qevo.benchmark("qpso", functions="sphere", runs=10**9), "limit is 1,000,000"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_a_masked_value_is_nan():
    assert minimize(lambda X: np.ma.sqrt(X[:, 0]), vectorized=True).x[0] == pytest.approx(0)


@numba.njit
def turns_slow(x, calls):
    calls[0] += 1
    total = 0.0
    for k in range(300_000 if calls[0] > 5_000 else 1):
        total += np.sin(k * x[0])
    return total


@pytest.mark.parametrize("objective", [turns_slow, lambda x, calls: turns_slow(x, calls)])
def test_the_clock_is_heeded_when_a_quick_objective_turns_slow(objective):
    minimize(objective, args=(np.zeros(1),), max_evals=1)
    assert minimize(objective, args=(np.zeros(1),), max_evals=10**6, max_time=0.1).nfev < 5_500


def test_stop_iteration_from_an_objective_is_not_swallowed():
    with pytest.raises(StopIteration):
        minimize(lambda x: next(iter([])))


def test_ask_and_tell_keep_their_order_and_survive_a_bad_tell():
    search = QPSO(pop_size=4).start(BOX, max_evals=6, seed=0)
    with pytest.raises(RuntimeError, match="needs an ask"):
        search.tell([1, 2, 3, 4])
    points = search.ask()
    with pytest.raises(ValueError, match="each of 4 points"):
        search.tell([1, 2, 3])
    with pytest.raises(ValueError, match="n_constraints=0"):
        search.tell([1, 2, 3, 4], constraints=[0, 0, 0, 0])
    assert np.array_equal(search.ask(), points)
    search.tell([3, 1, 2, 4])
    assert (search.result().x.tolist(), search.result().fun) == (points[1].tolist(), 1)
    search.tell(np.ones(len(search.ask())))
    with pytest.raises(RuntimeError, match="used all 6"):
        search.ask()


def test_a_copy_of_a_search_goes_its_own_way():
    def finish(search):
        while not search.done:
            search.tell((search.ask() ** 2).sum(axis=1))
        return search.result()

    search = IRQGA().start([(-5, 5)] * 3, max_evals=300, seed=0)
    twin = copy.deepcopy(search)
    first = finish(search)
    assert twin.result().nfev == 0
    del search
    assert finish(twin).x.tolist() == first.x.tolist()


def test_a_compiled_objective_may_keep_its_points():
    @numba.njit
    def keeps(x, kept, label):
        kept.append(x)
        return (x * x).sum() + len(label)

    kept = numba.typed.List([np.zeros(2)])
    result = qevo.minimize(keeps, [(1, 2)] * 2, optimizer="qpso", max_evals=99, args=(kept, "ab"))
    assert len({tuple(x) for x in kept[1:]}) == 99
    assert min((x * x).sum() + 2 for x in kept[1:]) == result.fun


def test_tell_takes_constraints():
    search = CMAES().start([(-2, 2)] * 2, n_constraints=1, max_evals=2000, seed=0)
    while not search.done:
        X = search.ask()
        search.tell(X.sum(axis=1), constraints=(X**2).sum(axis=1) - 1)
    assert search.result().fun == pytest.approx(-np.sqrt(2), abs=1e-6)


def test_each_level_of_a_variable_gets_its_share():
    space = {"n": Integer(1, 4), "c": Real(1e-2, 1e2, log=True), "k": Choice([[1], [2]])}
    points = QPSO(pop_size=400).start(space, seed=0).ask()
    assert np.bincount([p["n"] for p in points]).tolist() == [0, 100, 100, 100, 100]
    assert np.histogram([p["c"] for p in points], np.logspace(-2, 2, 5))[0].tolist() == [100] * 4
    assert sum(p["k"] is space["k"].options[0] for p in points) == 200


def test_x0_in_a_named_space_comes_back_as_given():
    x0 = {"c": 0.3, "n": 7, "k": (2, 3)}
    space = {"n": Integer(1, 64, log=True), "c": Real(1e-2, 9, log=True), "k": Choice([1, (2, 3)])}
    assert minimize(lambda p: 0, space, x0=x0, max_evals=1).x == x0


def test_history_stays_small_and_plots():
    calls = np.zeros(1)

    @numba.njit
    def ever_better(x, calls):
        calls[0] += 1
        return 1 / calls[0]

    history = minimize(ever_better, args=(calls,), max_evals=3_000_000).history
    assert len(history.nfev) < 1200
    assert history.best.tolist() == (1 / history.nfev).tolist()
    np.testing.assert_allclose(history.at([0, 1, 50, 1e6]), [np.nan, 1, 0.02, 1e-6], rtol=0.011)
    axes = history.plot(label="qpso")
    assert (axes.get_yscale(), axes.lines[0].get_ydata()[-1]) == ("log", history.best[-1])


def test_the_progress_bar_shows_the_count_the_best_and_the_time_left(capsys):
    minimize(lambda x: 2.5, max_evals=50, progress=False)  # which may have to compile
    minimize(lambda x: 2.5, max_evals=50)
    assert capsys.readouterr().err == ""
    minimize(lambda x: 2.5, max_evals=50, progress=True)
    shown = capsys.readouterr()
    assert all(part in shown.err for part in ("best 2.5", "50/50", "left"))
    assert shown.out == ""


def test_an_interruption_survives_pickling():
    stop = qevo.Interrupted(minimize(sphere, max_evals=5))
    assert pickle.loads(pickle.dumps(stop)).result.fun == stop.result.fun


class Shrinking(Optimizer):
    def propose(self, problem):
        points = problem.sample(3)
        for size in range(4, 60):
            told = yield points
            best = told.points[told.order[0]]
            points = best + 0.85**size * problem.rng.normal(size=(size, problem.dim))


@pytest.mark.parametrize("objective", [sphere, numba.njit(sphere)])
def test_ones_own_optimizer_runs_behind_the_same_interface(objective):
    result = minimize(objective, optimizer=Shrinking())
    assert result.x == pytest.approx([1, 1, 1], abs=0.01)
    assert (result.nfev, result.message) == (
        sum(range(3, 59)),
        "the optimiser stopped proposing points",
    )


def test_ones_own_optimizer_is_checked(tmp_path):
    class Flat(Optimizer):
        def propose(self, problem):
            yield np.zeros(problem.dim)

    with pytest.raises(ValueError, match=r"Flat must propose points of shape \(n, 3\)"):
        minimize(sphere, optimizer=Flat())


def test_every_entry_point_has_the_defaults_that_minimize_shows():
    shown, used = (inspect.signature(f).parameters for f in (qevo.minimize, run))
    options = [name for name in shown if name not in ("objective", "bounds", "optimizer")]
    assert [used[name] for name in options] == [shown[name] for name in options]

"""What every algorithm promises, however its objective is evaluated."""

import math
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import qevo
from qevo.optim import Choice, Integer, Real
from qevo.optim.optimizer import CompiledOptimizer
from qevo.optim.registry import OPTIMIZERS, get_optimizer

BOX = [(-5.0, 5.0), (0.1, 0.7), (-300.0, 2.0), (1.0, 9.0)]

pytestmark = pytest.mark.parametrize("name", OPTIMIZERS)


def is_compiled(name):
    return isinstance(get_optimizer(name), CompiledOptimizer)


def is_baseline(name):
    """Those keep qevo's promises, but how well they search is their own affair."""
    return name == "random" or name.startswith("pymoo:")


def only_if(promised):
    if not promised:
        pytest.skip("this optimiser does not promise that")


def spent(result, name, budget):
    """pycma ends a run when it has converged."""
    return result.nfev == budget or (
        name == "pymoo:cmaes" and "stopped proposing" in result.message
    )


@numba.njit
def bumpy(x):
    total = 0.0
    for value in x:
        total += (value - 1.5) ** 2 + math.sin(3 * value) + 0.1 * value * x[0]
    return total


@numba.njit
def bumpy_rows(X):
    return np.array([bumpy(x) for x in X])


@numba.njit
def fails_after(x, calls, limit):
    calls[0] += 1
    if calls[0] > limit:
        raise ZeroDivisionError("the model diverged")
    return bumpy(x)


@numba.njit
def takes_a_while(x):
    total = 0.0
    for k in range(2_000_000):
        total += math.sin(k * x[0])
    return total


@numba.njit
def scribbles(x):
    value = bumpy(x)
    x[:] = np.nan
    return value


class Spy:
    def __init__(self, function=bumpy):
        self.function, self.points, self.values = function, [], []

    def __call__(self, x):
        self.points.append(x)
        self.values.append(self.function(x))
        return self.values[-1]


def outcome(result):
    history = result.history.nfev.tolist(), result.history.best.tolist()
    return result.x.tolist(), result.fun, result.nfev, result.nit, history


@pytest.mark.parametrize("max_evals", [1, 3, 19, 21, 777])
def test_budget_bounds_and_best(name, max_evals):
    spy = Spy()
    result = qevo.minimize(spy, BOX, optimizer=name, max_evals=max_evals, seed=1)
    low, high = np.transpose(BOX)
    assert len(spy.values) == result.nfev
    assert spent(result, name, max_evals)
    assert np.all((low <= spy.points) & (spy.points <= high))
    assert result.fun == min(spy.values) == bumpy(result.x)
    assert result.success
    best_so_far = np.minimum.accumulate(spy.values)
    assert result.history.best.tolist() == best_so_far[result.history.nfev - 1].tolist()
    assert result.history.nfev[-1] == result.nfev


@given(st.lists(st.tuples(*[st.floats(-1e150, 1e150)] * 2), min_size=1, max_size=11), st.booleans())
def test_any_finite_box_is_respected_up_to_its_walls(name, pairs, upward):
    low, high = np.sort(pairs, axis=1).T
    spy = Spy(lambda x: -x.sum() if upward else x.sum())
    qevo.minimize(spy, np.column_stack([low, high]), optimizer=name, max_evals=150, seed=0)
    assert np.all((low <= spy.points) & (spy.points <= high))


@pytest.mark.parametrize("seed", [0, 7])
def test_every_path_gives_one_result(name, seed, tmp_path):
    options = {"max_evals": 1500 if is_compiled(name) else 250, "seed": seed}
    search = get_optimizer(name).start(BOX, **options)
    while not search.done:
        search.tell([bumpy(x) for x in search.ask()])

    def plain(x):
        return bumpy(x)

    with ThreadPoolExecutor(3) as threads:
        for objective, extra in [
            (plain, {}),
            (lambda X: bumpy_rows(X), {"vectorized": True}),
            (bumpy, {}),
            (bumpy_rows, {"vectorized": True}),
            (bumpy, {"callback": lambda _: False}),
            (bumpy, {"workers": 2}),
            (bumpy, {"max_time": 600}),
            (plain, {"max_time": 600}),
            (plain, {"workers": threads}),
            (plain, {"on_error": "worst", "checkpoint": tmp_path / "run.ckpt"}),
        ]:
            result = qevo.minimize(objective, BOX, optimizer=name, **options, **extra)
            assert outcome(result) == outcome(search.result()), extra


def test_seeds_differ_and_numpys_generator_is_untouched(name):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    found = {
        tuple(qevo.minimize(bumpy, BOX, optimizer=name, max_evals=30, seed=seed).x)
        for seed in (0, 1, None, None)
    }
    assert len(found) == 4
    assert np.array_equal(before, np.random.get_state()[1])  # noqa: NPY002


def test_a_new_process_agrees_and_compiles_only_the_users_function(name, python):
    here = qevo.minimize(bumpy, BOX, optimizer=name, max_evals=500, seed=0)
    script = f"""
import math, sys, numba, qevo
from numba.core import event

@numba.njit
def bumpy(x):
    total = 0.0
    for value in x:
        total += (value - 1.5) ** 2 + math.sin(3 * value) + 0.1 * value * x[0]
    return total

with event.install_recorder("numba:compile") as recorder:
    print(qevo.minimize(bumpy, {BOX}, optimizer={name!r}, max_evals=500, seed=0).x.tolist())
functions = {{item.data["dispatcher"].py_func for _, item in recorder.buffer}}
print(sorted(f.__name__ for f in functions if not f.__module__.startswith("numba")))
print([m for m in ("sklearn", "pandas", "matplotlib", "pymoo", "torch") if m in sys.modules])
"""
    printed = python("-c", script).stdout.splitlines()
    assert printed[:2] == [str(here.x.tolist()), "['bumpy']"]
    assert printed[2] == "[]" or name.startswith("pymoo:")


def test_nan_ranks_last_and_inf_is_legal(name):
    def patchy(x):
        return math.nan if x[0] < 0.5 else math.inf if x[3] > 6 else bumpy(x)

    spy = Spy(patchy)
    result = qevo.minimize(spy, BOX, optimizer=name, max_evals=2000, seed=0)
    assert result.success
    assert result.fun == np.nanmin(spy.values) < math.inf
    assert not np.isnan(spy.points).any()


@pytest.mark.parametrize("values", [[math.nan], [math.inf], [math.nan, math.inf]])
def test_nothing_finite_is_a_failure_with_a_reason(name, values):
    spy = Spy(lambda x: values[len(spy.values) % len(values)])
    result = qevo.minimize(spy, BOX, optimizer=name, max_evals=2000, seed=0)
    assert not result.success
    assert "never finite" in result.message
    np.testing.assert_equal(result.fun, values[-1])


@pytest.mark.parametrize("scale", [0.0, 1e-300, 1e300])
def test_flat_tiny_and_huge_values_spend_the_budget(name, scale):
    result = qevo.minimize(lambda x: scale * bumpy(x), BOX, optimizer=name, max_evals=3000, seed=0)
    assert result.success
    assert spent(result, name, 3000)


@pytest.mark.parametrize("objective", [fails_after, fails_after.py_func], ids=["njit", "plain"])
def test_an_exception_reaches_the_caller_with_the_result_so_far(name, objective):
    calls = np.zeros(1, np.int64)
    with pytest.raises(ZeroDivisionError, match="diverged") as caught:
        qevo.minimize(objective, BOX, optimizer=name, args=(calls, 205), seed=0)
    so_far = caught.value.qevo_result
    assert (205 if objective is fails_after.py_func else 100) <= so_far.nfev <= 205
    assert so_far.fun == bumpy(so_far.x)


@pytest.mark.parametrize("objective", [bumpy, takes_a_while, lambda x: takes_a_while(x)])
def test_ctrl_c_stops_an_endless_run_and_keeps_the_best(name, objective):
    only_if(name != "pymoo:cmaes")  # it converges, and so has no endless run
    qevo.minimize(objective, BOX, optimizer=name, max_evals=2)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.25, signal.raise_signal, [signal.SIGINT]).start()
    try:
        with pytest.raises(qevo.Interrupted) as caught:
            qevo.minimize(objective, BOX, optimizer=name, max_evals=10**12, max_time=60)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert caught.value.result.fun == objective(caught.value.result.x)
    assert caught.value.result.message == "interrupted"


def test_equal_bounds_fix_a_variable(name):
    spy = Spy()
    qevo.minimize(spy, [(-1, 1), (0.3, 0.3), (0, 2)], optimizer=name, max_evals=200, seed=0)
    assert {x[1] for x in spy.points} == {0.3}
    result = qevo.minimize(bumpy, [(0.3, 0.3), (2, 2)], optimizer=name)
    assert (result.x.tolist(), result.nfev) == ([0.3, 2.0], 1)


@pytest.mark.parametrize("dim", [1, 1000])
def test_few_and_many_dimensions(name, dim):
    only_if(dim == 1 or is_compiled(name))

    def sphere(X):
        return ((X - 1) ** 2).mean(axis=1)

    options = {"optimizer": name, "max_evals": 6000, "seed": 0, "vectorized": True}
    result = qevo.minimize(sphere, [(-5, 5)] * dim, **options)
    assert result.fun < (1e-3 if dim == 1 else 0.9 * result.history.best[0])


def test_an_objective_may_overwrite_or_keep_its_argument(name):
    options = {"optimizer": name, "max_evals": 400, "seed": 0}
    spy = Spy()
    expected = outcome(qevo.minimize(spy, BOX, **options))
    assert [bumpy(x) for x in spy.points] == spy.values
    for objective in (scribbles, scribbles.py_func):
        assert outcome(qevo.minimize(objective, BOX, **options)) == expected


@pytest.mark.parametrize("count", [1, 150])
def test_x0_is_evaluated_first_and_exactly(name, count):
    x0 = np.random.default_rng(0).uniform(*np.transpose(BOX), (count, 4))
    spy = Spy()
    qevo.minimize(spy, BOX, optimizer=name, x0=x0.squeeze(), max_evals=300, seed=0)
    assert np.array_equal(spy.points[:count], x0)


def test_maximize_mirrors_minimize(name):
    options = {"optimizer": name, "max_evals": 600, "seed": 3}
    low = qevo.minimize(bumpy, BOX, target=1.0, **options)
    high = qevo.maximize(lambda x: -bumpy(x), BOX, target=-1.0, **options)
    assert (high.x.tolist(), high.fun, high.nfev) == (low.x.tolist(), -low.fun, low.nfev)
    assert high.history.best.tolist() == (-low.history.best).tolist()


def test_target_callback_and_max_time_stop_the_run(name):
    options = {"optimizer": name, "seed": 0}
    reached = qevo.minimize(bumpy, BOX, target=50.0, **options)
    assert (reached.fun <= 50, reached.message) == (True, "reached the target")
    assert reached.nfev < 8000

    seen = []
    stopped = qevo.minimize(
        bumpy, BOX, callback=lambda r: seen.append(r.nit) or r.nit == 5, **options
    )
    assert (seen, stopped.nit, stopped.message) == ([1, 2, 3, 4, 5], 5, "stopped by the callback")

    timed = qevo.minimize(lambda x: time.sleep(0.02) or 1.0, BOX, max_time=0.01, **options)
    assert (timed.nfev, timed.fun, timed.message) == (1, 1.0, "ran out of time (max_time=0.01)")


def test_no_pull_to_the_centre_or_a_corner(name):
    only_if(not is_baseline(name))

    def digits(optimum):
        errors = [
            qevo.minimize(
                lambda X: np.abs(X - optimum).sum(axis=1),
                [(-5, 5)] * 6,
                optimizer=name,
                max_evals=40 if name == "kriging" else 600,
                seed=seed,
                vectorized=True,
            ).fun
            for seed in range(5 if name == "kriging" else 15)
        ]
        return np.median(np.log10(np.maximum(errors, 1e-3)))

    scores = [digits(np.array(o * 3)) for o in ([0, 0], [2.1, -1.3], [4, 4], [-4, -4], [4, -4])]
    assert max(scores) - min(scores) < 1


def test_constraints_come_before_values(name):
    def ring(x):
        return x[0] + x[1], [x @ x - 1, -x[0] - 0.5]

    result = qevo.minimize(ring, [(-2, 2)] * 2, optimizer=name, n_constraints=2, seed=0)
    assert max(ring(result.x)[1]) <= 0 == result.violation
    tolerance = 0.2 if name == "random" else 0.03
    assert result.fun == pytest.approx(-0.5 - math.sqrt(0.75), abs=tolerance)


def test_with_nothing_feasible_the_least_violating_point_is_returned(name):
    result = qevo.minimize(
        lambda x: x[0], [(0, 1)] * 2, optimizer=name, constraints=lambda x: 3 - x[0], seed=0
    )
    assert not result.success
    assert "no feasible point" in result.message
    assert result.violation == 3 - result.x[0] == pytest.approx(2, abs=0.01)


def test_a_named_space_of_mixed_variables(name):
    kinds = {abs: 1.0, None: 0.0, "text": 2.0}
    space = {"c": Real(1e-3, 1e3, log=True), "q": Integer(1, 3), "kind": Choice(list(kinds))}
    spy = Spy(lambda p: (math.log10(p["c"]) + 1) ** 2 + (3 - p["q"]) + kinds[p["kind"]])
    result = qevo.minimize(spy, space, optimizer=name, max_evals=1500, seed=0)
    tolerance = 0.5 if name == "random" else 0.1
    assert result.x == {"c": pytest.approx(0.1, rel=tolerance), "q": 3, "kind": None}
    assert {type(p["q"]) for p in spy.points} == {int}


@pytest.mark.parametrize("max_evals", [90, 10_000])
def test_a_discrete_space_is_never_evaluated_twice(name, max_evals):
    spy = Spy()
    space = [Integer(-2, 2), Integer(0, 7), Integer(1, 3)]
    result = qevo.minimize(spy, space, optimizer=name, max_evals=max_evals, seed=0, noisy=False)
    assert len({tuple(x) for x in spy.points}) == result.nfev
    assert spent(result, name, min(max_evals, 120))
    assert result.fun == min(spy.values)
    assert ("all 120 points" in result.message) == (result.nfev == 120)


@pytest.mark.parametrize("noisy", [None, True])
def test_a_resumed_search_ends_as_an_unbroken_one_does(name, noisy, tmp_path):
    options = {"max_evals": 900 if is_compiled(name) else 330, "seed": 0, "noisy": noisy}
    for _ in range(1000):
        search = get_optimizer(name).start(BOX, checkpoint=tmp_path / "search.ckpt", **options)
        for _ in range(17 if is_compiled(name) or name in ("kriging", "pymoo:cmaes") else 2):
            if not search.done:
                search.tell(bumpy_rows(search.ask()))
        if search.done:
            break
    assert outcome(search.result()) == outcome(qevo.minimize(bumpy, BOX, optimizer=name, **options))


@pytest.mark.parametrize("max_evals", [1, 2, 7, 30, 400])
@pytest.mark.parametrize("x0", [None, [1, 0.5, 0, 2]])
def test_under_noise_the_value_is_a_mean_of_new_evaluations(name, max_evals, x0):
    rng = np.random.default_rng(0)
    spy = Spy(lambda x: bumpy(x) + rng.normal())
    result = qevo.minimize(spy, BOX, optimizer=name, max_evals=max_evals, x0=x0, noisy=True, seed=0)
    assert len(spy.values) == result.nfev
    assert spent(result, name, max_evals) or (name == "pymoo:cmaes" and result.nfev < max_evals)
    if max_evals >= 30:
        count = int(re.search(r"mean of (\d+)", result.message)[1])
        assert np.all(spy.points[-count:] == result.x)
        assert result.fun == pytest.approx(np.mean(spy.values[-count:]))
        assert result.fun_error == pytest.approx(stats.sem(spy.values[-count:]))


@pytest.mark.parametrize("vectorized", [False, True])
def test_functions_may_reuse_their_output_array(name, vectorized):
    work = np.zeros(500)

    def into_work(function):
        def reusing(x):
            values = [function(row) for row in np.atleast_2d(x)]
            work[: len(values)] = values
            return work[: len(values)]

        return reusing

    options = {"optimizer": name, "max_evals": 200, "seed": 0}
    for limits in ([], [lambda x: x[0] - 1, lambda x: 2 - x[3]]):
        expected = qevo.minimize(bumpy, BOX, constraints=limits, **options)
        reusing = {"constraints": list(map(into_work, limits)), "vectorized": vectorized}
        assert outcome(qevo.minimize(into_work(bumpy), BOX, **reusing, **options)) == outcome(
            expected
        )


@pytest.mark.parametrize(
    "variable",
    [
        Real(1e9, 1e9 + 1e-6, log=True),
        Real(1e-300, 1e300, log=True),
        Real(0, 5e-324),
        Real(1e20, 1e20),
        Integer(2**52 - 2, 2**52, log=True),
    ],
    ids=repr,
)
def test_ranges_at_the_limits_of_floats(name, variable):
    spy = Spy(lambda x: x[0] - x[1])
    qevo.minimize(spy, [variable] * 2, optimizer=name, x0=[variable.low] * 2, max_evals=120, seed=0)
    assert variable.low <= np.min(spy.points) <= np.max(spy.points) <= variable.high


@given(
    st.lists(
        st.sampled_from([0, 1, -1e308, 1e308, 5e-324, math.inf, -math.inf, math.nan]), min_size=1
    )
)
def test_no_values_can_push_a_point_out_of_the_box(name, values):
    only_if(not is_baseline(name))
    space, (low, high) = [(0, 1), Integer(0, 50), (-2, 2)], ([0, 0, -2], [1, 50, 2])
    budget = {"kriging": 12, "auto": 760}.get(name, 150)  # with fewer, auto is kriging at first
    for n_constraints in (0, 1):
        search = get_optimizer(name).start(
            space, max_evals=budget, seed=0, n_constraints=n_constraints
        )
        rng = np.random.default_rng(0)
        while not search.done:
            X = search.ask()
            assert np.all((low <= X) & (high >= X))
            search.tell(*rng.choice(values, (1 + n_constraints, len(X))))

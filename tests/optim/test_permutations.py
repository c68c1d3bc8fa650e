import csv
import itertools
import math

import moocore
import numba
import numpy as np
import pytest

import qevo
from qevo import Choice, Integer, Permutation
from qevo.optim.algorithms.permutations import moves
from qevo.optim.engine.driver import rows_from_units
from qevo.optim.space import Space

QUICK = {"optimizer": "qpso", "seed": 0}
MIXED = {"rate": (0, 1), "a": Permutation(5), "one": Permutation(1), "k": Choice(["x", "y"])}
MIXED |= {"b": Permutation(3)}


def displaced(order):
    return float(np.abs(order - np.arange(len(order))[::-1]).sum())


def mixed_cost(x):
    return displaced(x["a"]) + displaced(x["b"]) + (x["rate"] - 0.3) ** 2 + (x["k"] == "x")


def test_keys_decode_as_argsort_does_and_rows_come_back():
    space = Space([(2, 2), Permutation(30), Integer(0, 3), Permutation(2)])
    units = np.random.default_rng(0).random((200, 33))
    units[100:] = units[100:].round(1)  # ties, and both ends
    rows = rows_from_units(space, units)
    assert rows[:, 1:31].tolist() == units[:, :30].argsort(kind="stable").tolist()
    assert rows[:, 32:].tolist() == units[:, 31:].argsort(kind="stable").tolist()
    assert rows_from_units(space, space.units_of(rows)).tolist() == rows.tolist()


@pytest.mark.parametrize("n", [1, 2, 5])
@pytest.mark.parametrize("optimizer", ["auto", "qpso", "random"])
def test_a_tiny_permutation_is_evaluated_once_in_each_order(n, optimizer):
    seen = []

    def cost(order):
        assert order.dtype == np.int64
        seen.append(tuple(order))
        return displaced(order)

    result = qevo.minimize(cost, Permutation(n), optimizer=optimizer, seed=0, noisy=False)
    assert sorted(seen) == list(itertools.permutations(range(n)))
    assert result.x.tolist() == list(range(n))[::-1]
    assert f"all {math.factorial(n)} points" in result.message


def test_a_compiled_objective_gets_ints():
    hours = np.random.default_rng(0).random(12)

    @numba.njit
    def wait(order, hours):
        total = 0.0
        for place in range(len(order)):
            total += hours[order[place]] * (len(order) - place)
        return total

    fast, slow = (
        qevo.minimize(f, Permutation(12), args=(hours,), max_evals=500, seed=0)
        for f in (wait, wait.py_func)
    )
    assert (fast.x.tolist(), fast.fun) == (slow.x.tolist(), slow.fun)


def test_named_permutations_start_at_x0_and_are_logged_a_column_an_item(tmp_path):
    x0 = {"rate": 0.3, "a": [4, 3, 2, 1, 0], "one": [0], "k": "y", "b": (2, 1, 0)}
    result = qevo.minimize(mixed_cost, MIXED, x0=x0, max_evals=30, log=tmp_path / "a.csv", **QUICK)
    assert (result.fun, result.x["a"].tolist(), result.x["k"]) == (0, x0["a"], "y")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        first = next(csv.DictReader(file))
    assert [first[name] for name in ("a[0]", "a[4]", "k", "b[0]")] == ["4", "0", "y", "2"]


@pytest.mark.parametrize("x0", [[0, 1, 1], [1, 2, 3], [0, 1, 2.5], [0, 1, math.nan]])
def test_a_start_that_is_no_permutation_is_refused(x0):
    with pytest.raises(ValueError, match="each of 0 to 2 once"):
        qevo.minimize(displaced, Permutation(3), x0=x0)
    with pytest.raises(ValueError, match=r"x0\['a'\] must hold each of 0 to 2 once"):
        qevo.minimize(displaced, {"a": Permutation(3)}, x0={"a": x0})


def keys_of(order):
    return (np.argsort(order) + 0.5) / len(order)


def moved_by_slicing(order, kind, target, source, length):
    if target > source:  # the mirror image
        last = len(order) - 1
        return moved_by_slicing(order[::-1], kind, last - target, last - source, length)[::-1]
    order = list(order)
    if kind == moves.SWAP:
        order[target], order[source] = order[source], order[target]
    elif kind == moves.REVERSAL:
        first = min(target + 1, source - 1)
        order[first : source + 1] = order[first : source + 1][::-1]
    else:
        stop = source + (1 if kind == moves.INSERTION else length)
        block = order[source:stop][:: -1 if kind == moves.REVERSED_BLOCK else 1]
        order[target:stop] = block + order[target:source]
    return order


@pytest.mark.parametrize("kind", range(moves.N_MUTATIONS))
def test_moves_on_keys_do_what_slicing_does(kind):
    order = [3, 0, 5, 1, 4, 2]
    for (target, source), length in itertools.product(itertools.permutations(range(6), 2), [2, 4]):
        keys = keys_of(order)
        moves.move(keys, kind, target, source, length)
        assert keys == pytest.approx(keys_of(moved_by_slicing(order, kind, target, source, length)))


@pytest.mark.parametrize(
    ("kind", "child"),
    [
        (moves.ORDER_CROSSOVER, [0, 3, 1, 2, 4, 5]),
        (moves.SEGMENT_CROSSOVER, [1, 2, 3, 5, 0, 4]),
        (moves.MAPPED_CROSSOVER, [1, 3, 5, 0, 4, 2]),
    ],
)
def test_crossovers_take_the_donors_segment(kind, child):
    keys = keys_of(range(6))
    moves.cross(keys, keys_of([4, 3, 5, 0, 1, 2]), kind, 1, 3, np.zeros(6, int))
    assert keys == pytest.approx(keys_of(child))


def circle_tour(n):
    """Cities on a circle, in a random order, and the shortest tour's length."""
    cities = np.exp(2j * np.pi * np.random.default_rng(0).permutation(n) / n)
    return lambda order: abs(cities[order] - np.roll(cities[order], 1)).sum(), 2 * n * math.sin(
        math.pi / n
    )


def test_auto_finds_the_moves_for_a_tour_a_schedule_and_an_assignment():
    from scipy.optimize import linear_sum_assignment

    rng = np.random.default_rng(1)
    hours, weights, costs = rng.random(30), rng.random(30), rng.random((12, 12))

    def waits(order):
        return hours[order].cumsum() @ weights[order]

    cases = [
        (*circle_tour(30), 30),
        (waits, waits(np.argsort(hours / weights)), 30),  # Smith's rule
        (lambda to: costs[range(12), to].sum(), costs[linear_sum_assignment(costs)].sum(), 12),
    ]
    for cost, least, n in cases:
        result = qevo.minimize(cost, Permutation(n), max_evals=4_000, seed=0)
        assert result.fun == pytest.approx(least, rel=1e-3)


def test_other_variables_are_found_precisely_beside_permutations():
    def cost(x):
        return mixed_cost(x) + 1e4 * (x["rate"] - x["twin"]) ** 2 + abs(x["count"] - 37)

    space = MIXED | {"twin": (-5, 5), "count": Integer(0, 100)}
    result = qevo.minimize(cost, space, max_evals=2_000, seed=0)
    assert result.fun < 1e-9
    assert result.x["a"].tolist() == [4, 3, 2, 1, 0]


def test_constraints_and_failures_give_the_best_feasible_order():
    rng = np.random.default_rng(2)
    hours, weights = rng.random((2, 8))
    deadlines = hours.cumsum() + 0.6

    def schedule(order):
        ends = hours[order].cumsum()
        return math.nan if order[3] == 3 else ends @ weights[order], ends - deadlines[order]

    orders = np.array(list(itertools.permutations(range(8))))
    ends = hours[orders].cumsum(axis=1)
    allowed = (ends <= deadlines[orders]).all(axis=1) & (orders[:, 3] != 3)
    result = qevo.minimize(schedule, Permutation(8), n_constraints=8, max_evals=1_000, seed=0)
    assert result.fun == pytest.approx((ends * weights[orders]).sum(axis=1)[allowed].min())


@pytest.mark.parametrize("others", [{}, {"rate": (0, 1)}])
def test_noise_is_found_and_the_value_reported_is_honest(others):
    rng = np.random.default_rng(0)
    space = {"a": Permutation(10)} | others
    result = qevo.minimize(
        lambda x: displaced(x["a"]) + rng.normal(), space, max_evals=3_000, seed=0
    )
    assert displaced(result.x["a"]) <= 2
    assert abs(result.fun - displaced(result.x["a"])) < 4 * result.fun_error


def test_pareto_finds_the_whole_front_of_a_schedule():
    hours, first, second = np.random.default_rng(3).random((3, 8))

    def waits(orders):
        ends = hours[orders].cumsum(axis=1)
        return np.column_stack([(ends * own[orders]).sum(axis=1) for own in (first, second)])

    exact = moocore.filter_dominated(waits(np.array(list(itertools.permutations(range(8))))))
    options = {"n_objectives": 2, "vectorized": True, "max_evals": 4_000, "seed": 0}
    front = qevo.pareto(waits, Permutation(8), **options)
    assert waits(front.X).tolist() == front.F.tolist()
    assert moocore.hypervolume(front.F, exact.max(axis=0)) > 0.999 * moocore.hypervolume(
        exact, exact.max(axis=0)
    )


def test_pareto_takes_permutations_beside_other_variables_and_failures():
    def costs(x):
        values = mixed_cost(x), x["rate"], math.nan if x["a"][0] == 1 else x["b"][0]
        return values, [0.1 - x["rate"]]

    front = qevo.pareto(costs, MIXED, n_objectives=3, n_constraints=1, max_evals=2_000, seed=0)
    assert front.F.min(axis=0) == pytest.approx([0, 0.1, 0], abs=1e-3)
    assert all(sorted(x["a"]) == [0, 1, 2, 3, 4] for x in front.X)
    assert len(front.table()) == len(front)


def test_an_asynchronous_search_learns_from_values_in_any_order():
    (length, shortest), rng = circle_tour(15), np.random.default_rng(0)
    search = qevo.optim.Auto().start(Permutation(15), max_evals=800, asynchronous=True, seed=0)
    running = []
    while running or not search.done:
        running += [] if search.done else list(search.ask(8 - len(running)))
        order = running.pop(rng.integers(len(running)))
        search.tell([length(order)], points=[order])
    assert (search.result().fun, search.result().nfev) == (pytest.approx(shortest), 800)

"""Guesses, loose bounds and open ends."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qevo
from qevo import Choice, Integer, Real
from qevo.optim.engine.driver import decode
from qevo.optim.space import Space

SIZES = st.floats(-12, 12).map(lambda power: 10**power)


def decoded(space, units):
    rows = space.blank_rows(len(units))
    decode(space.box, np.array(units, float).reshape(-1, 1), rows, len(rows))
    return rows[:, 0]


def rosenbrock(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


@given(SIZES, st.sampled_from([0, -1e13, None]), st.sampled_from([1e13, None]), st.booleans())
def test_the_map_rises_reaches_both_ends_and_keeps_a_guess_precise(guess, low, high, guessed):
    guessed = guessed or None in (low, high)
    space = Space([(low, high)], [guess] if guessed else None)
    x = decoded(space, np.linspace(0, 1, 99))
    assert np.all(np.diff(x) > 0)
    assert (x[0], x[-1]) == (space.box.low[0], space.box.high[0])
    again = decoded(space, space.units_of(np.array([[guess]])))[0]
    assert again == pytest.approx(guess, rel=1e-13, abs=0 if guessed else 1e-13)


@pytest.mark.parametrize(
    ("bounds", "x0"),
    [
        ((-5, 5), [0]),
        ((-5, 5), [1e-17]),
        ((0, 200), [10]),
        ((0, 1e4), None),
        ((0, 1000), [0]),
        ((1e-16, 10), None),
    ],
)
def test_ordinary_ranges_keep_even_steps(bounds, x0):
    assert (
        decoded(Space([bounds], x0), [0.25, 0.5]).tolist() == np.linspace(*bounds, 5)[1:3].tolist()
    )


@pytest.mark.parametrize("optimizer", ["auto", "cmaes", "lshade", "irqga"])
@pytest.mark.parametrize("bounds", [None, [(-1e9, 1e9)] * 2, [(None, 5), (0, math.inf)]])
def test_rosenbrock_is_solved_from_its_usual_start(optimizer, bounds):
    result = qevo.minimize(rosenbrock, bounds, x0=[-1.2, 1], optimizer=optimizer, seed=0)
    assert result.x == pytest.approx([1, 1], abs=0.02)


def test_modest_bounds_stay_in_play_far_from_the_guess():
    assert np.mean(decoded(Space([(0, 1000)], [1]), np.linspace(0, 1, 99)) > 100) > 0.6


def test_a_guess_that_is_small_by_chance_keeps_even_steps():
    x0 = np.random.default_rng(0).uniform(0, 10, 300)
    assert x0.min() < 0.01
    assert not Space([(0, 10)] * 300, x0).box.warp.scale.any()


def test_variables_of_very_different_sizes_are_found_with_or_without_a_guess():
    best = np.array([3e-4, 20, 7e5])

    def f(x):
        return np.sum(np.log(x / best) ** 2)

    for x0 in (None, 3 * best * [1, 0.1, 0.2]):
        assert qevo.minimize(f, [(1e-7, 1e7)] * 3, x0=x0, seed=0).x == pytest.approx(best, rel=1e-4)


def test_scale_is_how_far_the_first_steps_go():
    space = {"far": (None, None), "near": (None, None), "kind": Choice(["a", "b"])}
    x0 = {"far": 0.0, "near": 1000.0, "kind": "a"}
    search = qevo.optim.RandomSearch().start(space, x0=x0, scale={"far": 1e6, "near": 1e-6}, seed=0)
    offsets = [[abs(point[name] - x0[name]) for name in ("far", "near")] for point in search.ask()]
    assert np.log10(np.median(offsets, axis=0) / [1e6, 1e-6]) == pytest.approx([1.5, 1.5], abs=1.5)


def test_a_good_guess_is_improved_on_a_tiny_budget():
    x0 = 1 + 0.01 * np.random.default_rng(0).normal(size=10)
    result = qevo.minimize(
        lambda x: np.sum((x - 1) ** 2), [(-5, 5)] * 10, x0=x0, max_evals=30, seed=0
    )
    assert result.fun < 0.01 * np.sum((x0 - 1) ** 2)


def test_an_objective_with_no_floor_is_no_success():
    result = qevo.minimize(lambda p: p["a"] ** 2 - p["b"], x0={"a": 1, "b": 1}, seed=0)
    assert not result.success
    assert "variable 'b' runs off to infinity" in result.message


def test_what_cannot_be_searched_is_named():
    for options, message in [
        ({"bounds": [(0, 1), (0, None)]}, "variable 1 has an open end"),
        ({"bounds": [(0, 1)], "scale": 1}, "needs `x0=`"),
        ({"x0": [1, 2], "scale": [1, 0]}, "positive number"),
        ({"x0": [1, 2], "scale": [1, 2, 3]}, "one for each variable"),
        ({"x0": [math.inf]}, "outside"),
    ]:
        with pytest.raises(ValueError, match=message):
            qevo.minimize(sum, **options)
    for kind, log in [(Integer, False), (Real, True)]:
        with pytest.raises(ValueError, match="finite bounds"):
            kind(1, None, log)


def test_the_guess_is_followed_though_a_far_plateau_looks_better():
    def funnel(x):
        distance = np.sum((x - 3) ** 2)
        return distance if distance < 1000 else 0.3

    assert qevo.minimize(funnel, x0=[3.3] * 4, max_evals=100, seed=0).fun < 1e-8

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy import cos, exp, pi, sin, sqrt
from pymoo.problems import get_problem
from scipy.optimize import minimize

from qevo.optim import functions

CLASSIC, SCALABLE = functions.SUITES["classic"], functions.SUITES["scalable"]


def penalty(x, limit):
    return 100 * np.sum(np.maximum(abs(x) - limit, 0) ** 4)


def penalized_1(x):
    y = 1 + (x + 1) / 4
    middle = np.sum((y[:-1] - 1) ** 2 * (1 + 10 * sin(pi * y[1:]) ** 2))
    return pi / len(x) * (10 * sin(pi * y[0]) ** 2 + middle + (y[-1] - 1) ** 2) + penalty(x, 10)


def penalized_2(x):
    middle = np.sum((x[:-1] - 1) ** 2 * (1 + sin(3 * pi * x[1:]) ** 2))
    last = (x[-1] - 1) ** 2 * (1 + sin(2 * pi * x[-1]) ** 2)
    return 0.1 * (sin(3 * pi * x[0]) ** 2 + middle + last) + penalty(x, 5)


def goldstein_price(point):
    x, y = point
    first = 19 - 14 * x + 3 * x**2 - 14 * y + 6 * x * y + 3 * y**2
    second = 18 - 32 * x + 12 * x**2 + 48 * y - 36 * x * y + 27 * y**2
    return (1 + (x + y + 1) ** 2 * first) * (30 + (2 * x - 3 * y) ** 2 * second)


TEXTBOOK = {
    "sphere": lambda x: x @ x,
    "schwefel-2.22": lambda x: abs(x).sum() + abs(x).prod(),
    "schwefel-1.2": lambda x: np.sum(x.cumsum() ** 2),
    "schwefel-2.21": lambda x: abs(x).max(),
    "rosenbrock": lambda x: np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (x[:-1] - 1) ** 2),
    "step": lambda x: np.sum(np.floor(x + 0.5) ** 2),
    "schwefel-2.26": lambda x: -x @ sin(sqrt(abs(x))),
    "rastrigin": lambda x: np.sum(x**2 - 10 * cos(2 * pi * x) + 10),
    "ackley": lambda x: (
        20 + np.e - 20 * exp(-0.2 * sqrt(np.mean(x**2))) - exp(np.mean(cos(2 * pi * x)))
    ),
    "griewank": lambda x: x @ x / 4000 - np.prod(cos(x / sqrt(np.arange(1, len(x) + 1)))) + 1,
    "penalized-1": penalized_1,
    "penalized-2": penalized_2,
    "goldstein-price": goldstein_price,
}


def plain(name, dim=10):
    return functions.get(name, dim, shift=False, rotate=False)


def points_in(f, count=20):
    low, high = np.transpose(f.bounds)
    return np.random.default_rng(1).uniform(low, high, (count, len(low)))


@pytest.mark.parametrize("dim", [2, 7, 30, 65])
@pytest.mark.parametrize("name", TEXTBOOK)
def test_values_match_the_textbook_formula_in_the_moved_frame(name, dim):
    f, home = functions.get(name, dim, seed=3), plain(name, dim).solution
    rotation = f.args[-1]
    assert rotation @ rotation.T == pytest.approx(np.eye(len(home)), abs=1e-12)
    for x in points_in(f):
        assert plain(name, dim)(x) == pytest.approx(TEXTBOOK[name](x), rel=1e-9)
        assert f(x) == pytest.approx(TEXTBOOK[name](home + (x - f.solution) @ rotation), rel=1e-9)


@pytest.mark.parametrize("name", ["rosenbrock", "rastrigin", "ackley", "griewank", "schwefel-2.26"])
def test_values_match_pymoo(name):
    f, theirs = plain(name), get_problem(name.partition("-")[0], n_var=10)
    offset = 418.9829 * 10 if name == "schwefel-2.26" else 0
    X = points_in(f)
    assert [f(x) + offset for x in X] == pytest.approx(theirs.evaluate(X).ravel(), rel=1e-9)


@pytest.mark.parametrize(
    ("name", "x", "published"),
    [
        ("foxholes", [-32, -32], 0.998004),
        ("foxholes", [-16, -32], 1.992031),
        ("foxholes", [0, 0], 12.670506),
        ("kowalik", [0.1928, 0.1908, 0.1231, 0.1358], 0.0003075),
        ("six-hump-camel", [-0.0898, 0.7126], -1.031628),
        ("branin", [-pi, 12.275], 0.397887),
        ("branin", [9.42478, 2.475], 0.397887),
        ("goldstein-price", [1.8, 0.2], 84),
        ("hartmann-3", [0.114614, 0.555649, 0.852547], -3.86278),
        ("hartmann-6", [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573], -3.32237),
        ("shekel-5", [4] * 4, -10.1532),
        ("shekel-5", [1] * 4, -5.0552),
        ("shekel-7", [4] * 4, -10.4028),
        ("shekel-10", [4] * 4, -10.5363),
    ],
)
def test_values_match_published_ones(name, x, published):
    assert plain(name)(x) == pytest.approx(published, rel=2e-5)


@pytest.mark.parametrize("name", CLASSIC)
def test_every_instance_has_its_optimum_inside_the_box_and_nothing_lower(name):
    for seed in range(3):
        f = functions.get(name, 4, seed)
        low, high = np.transpose(f.bounds)
        assert np.all((low < f.solution) & (f.solution < high))
        assert f(f.solution) == pytest.approx(f.optimum, abs=1e-10)
        polished = minimize(f, f.solution, method="Nelder-Mead", bounds=f.bounds)
        searched = f.minimize(optimizer="qpso", max_evals=20_000, seed=seed)
        assert min(polished.fun, searched.fun) > f.optimum - 1e-10


def test_quartic_noise_is_uniform_and_repeats():
    f = plain("quartic")
    X = points_in(f, 2_000)
    noise = np.array([f(x) for x in X]) - X**4 @ np.arange(1, 11)
    assert np.sort(noise) == pytest.approx(np.linspace(0, 1, len(X)), abs=0.04)
    assert f(X[0]) == f(X[0])


@pytest.mark.parametrize("name", SCALABLE)
def test_a_value_does_not_depend_on_its_batch(name):
    f = functions.get(name, 30)
    X = points_in(f)
    assert f.objective(X, *f.args).tolist() == [f(x) for x in X]


def test_the_seed_moves_the_optimum_independently_of_an_optimiser_with_that_seed():
    first, again, second = (functions.get("sphere", seed=seed).solution for seed in (0, 0, 1))
    assert first.tolist() == again.tolist() != second.tolist()
    shifts = functions.get("sphere", 1_000, rotate=False).solution
    assert abs(np.corrcoef(shifts, np.random.default_rng(0).random(1_000))[0, 1]) < 0.1


def test_bad_requests_are_refused_by_name():
    with pytest.raises(ValueError, match="did you mean 'rastrigin'"):
        functions.get("rastrign")
    with pytest.raises(ValueError, match="dim must be"):
        functions.get("sphere", 1)
    with pytest.raises(ValueError, match="rotated up to 2000"):
        functions.get("sphere", 10**5)
    with pytest.raises(ValueError, match="takes 10 numbers"):
        functions.get("sphere")([1.0, 2.0])


def test_a_machines_first_run_gives_the_same_values_as_its_later_ones(tmp_path):
    script = """
import numpy as np
from qevo.optim import functions
for name in functions.SUITES["classic"]:
    f = functions.get(name, 50)
    X = np.random.default_rng(0).uniform(*np.transpose(f.bounds), (9, len(f.bounds)))
    print(f.objective(X, *f.args).tolist())
"""
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, later = (subprocess.check_output([sys.executable, "-c", script], env=env) for _ in "12")
    assert first == later


@pytest.mark.parametrize("count", [1, 4, 7])
def test_a_batch_gives_each_point_the_value_that_it_has_alone(count):
    f = functions.get("rosenbrock", 19)
    X = np.random.default_rng(count).uniform(-30, 30, (count, 19))
    assert f.objective(X, *f.args).tolist() == [f(x) for x in X]

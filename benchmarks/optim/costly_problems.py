"""Problems for budgets of tens of evaluations: ten designs, and six models to tune on real tables.

Each takes a dict, and returns a value to minimise and a list of constraints, feasible where ≤ 0.
The column, the pipe and the catalyst are invented; the other designs are from the literature.
"""

import math
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qevo import Choice, Integer, Real
from qevo.optim.functions.engineering import ENGINEERING


class Task(NamedTuple):
    function: Callable
    space: dict
    n_constraints: int = 0


# Young's modulus, density, yield stress and price.
MATERIALS = {
    "steel": (200e9, 7850, 250e6, 1.0),
    "alu": (70e9, 2700, 240e6, 3.2),
    "ti": (115e9, 4500, 830e6, 20),
    "cfrp": (130e9, 1600, 600e6, 35),
    "iron": (110e9, 7200, 130e6, 0.7),
}


def column(p):
    """Braced tubes under one load, with limits on stress, buckling, wall thickness and mass."""
    young, density, strength, price = MATERIALS[p["material"]]
    outer, wall, is_round = p["D"], min(p["t"], p["D"] / 2), p["shape"] == "round"
    inner = outer - 2 * wall
    area = (outer**2 - inner**2) * (math.pi / 4 if is_round else 1)
    inertia = (outer**4 - inner**4) * (math.pi / 64 if is_round else 1 / 12)
    load, length, mass = 6e5 / p["n"], 8 / (1 + p["braces"]), p["n"] * area * 8 * density
    cost = mass * price + 25 * p["n"] + 12 * p["braces"] * p["n"] ** 0.5 + (30 if is_round else 0)
    return cost, [
        math.log(1.5 * load / area / strength),
        math.log(2 * load * length**2 / (math.pi**2 * young * inertia)),
        math.log(outer / wall / (80 if is_round else 40)),
        math.log(mass / 200),
    ]


# The shift of each of three settings, and the loss at best.
CATALYSTS = {
    "a": (0.2, 0.7, 0.4, 0.9),
    "b": (0.8, 0.3, 0.6, 0.0),
    "c": (0.5, 0.5, 0.2, 0.5),
    "d": (0.3, 0.2, 0.8, 1.4),
    "e": (0.7, 0.8, 0.5, 0.3),
}


def catalyst(p):
    """Each catalyst has its own best settings. Hot runs at high pressure fail."""
    *best, loss = CATALYSTS[p["catalyst"]]
    heat, pressure, feed = gaps = np.array([p["heat"], p["pressure"], p["feed"]]) - best
    if p["heat"] + p["pressure"] > 1.3:
        return math.nan, []
    solvent = {"water": 0.6, "ethanol": 0.0, "toluene": 0.25}[p["solvent"]]
    ripple = 0.1 * (1 - math.cos(12 * feed))
    stages = 0.05 * (p["stages"] - 4 - 6 * pressure) ** 2
    return 1 + loss + solvent + 4 * gaps @ gaps + 3 * heat * feed + ripple + stages, []


HARTMANN_A = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
HARTMANN_P = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def hartmann(p):
    """Hartmann's six variables inside the unit ball, as in Letham and others (2019)."""
    x = np.array(list(p.values()))
    peaks = np.exp(-(HARTMANN_A * (x - HARTMANN_P) ** 2).sum(axis=1))
    return -peaks @ [1, 1.2, 3, 3.2], [math.sqrt(x @ x) - 1]


def concrete_beam(p):
    """Amir and Hasegawa's reinforced beam, whose bars come in standard areas."""
    steel, width, depth = p["steel"], p["width"], p["depth"]
    strength = steel * depth - 7.375 * steel**2 / width
    return 29.4 * steel + 0.6 * width * depth, [depth / width - 4, 180 - strength]


def gramacy(p):
    """Gramacy and others' (2016) plane under a wavy limit."""
    x, y = p["x"], p["y"]
    wave = 1.5 - x - 2 * y - 0.5 * math.sin(2 * math.pi * (x**2 - 2 * y))
    return x + y, [wave, x**2 + y**2 - 1.5]


# Conductivity and price; roughness and price.
INSULATIONS = {
    "wool": (0.045, 300),
    "foam": (0.028, 700),
    "aerogel": (0.015, 4000),
    "cork": (0.05, 450),
}
PIPES = {"steel": (5e-5, 900), "copper": (2e-6, 2500), "concrete": (1e-3, 500)}


def pipe(p):
    """A heated pipeline, with limits on each pump's head and on the fall in temperature."""
    conductivity, insulation_price = INSULATIONS[p["insulation"]]
    roughness, pipe_price = PIPES[p["pipe"]]
    bore, cover, flow = p["bore"], p["cover"], p["flow"]
    speed = 4 * flow / (math.pi * bore**2)
    friction = 0.25 / math.log10(roughness / (3.7 * bore) + 5.74 / (2e6 * speed * bore) ** 0.9) ** 2
    head = friction * 5000 / bore * speed**2 / 19.6
    leak = 2 * math.pi * conductivity * 5000 * 80 / math.log(1 + 2 * cover / bore)
    built = 5 * (pipe_price * bore**1.4 + insulation_price * math.pi * cover * (bore + cover))
    cost = built + 60 * p["pumps"] + 25 * flow * head + 2e-3 * leak + 4 / flow
    return cost, [head / p["pumps"] / 40 - 1, leak / (4.2e6 * flow) - 0.8]


def engineering(name):
    problem = ENGINEERING[name]
    bounds = [b if isinstance(b, Real) else Real(*b) for b in problem.bounds]

    def function(p):
        with np.errstate(all="ignore"):
            cost, limits = problem.objective.py_func(np.array(list(p.values()), float))
        return cost, list(limits)

    return Task(function, {f"x{j}": b for j, b in enumerate(bounds)}, problem.n_constraints)


@cache
def _tuning_studies():
    sys.path.append(str(Path(__file__).parents[1]))
    import tuning_studies

    return tuning_studies


@cache
def _folds(name):
    X, y = _tuning_studies().load(name)
    X, y = X[:600], y[:600]
    return [(X[a], y[a], X[b], y[b]) for a, b in _tuning_studies().FOLDS.split(X)]


def _error(name, settings):
    """1 − accuracy or 1 − R², over three folds."""
    import sklearn

    model, errors = _tuning_studies().TASKS[name][1].set_params(**settings), []
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for X, y, X_test, y_test in _folds(name):
            guess = model.fit(X, y).predict(X_test)
            is_number = y.dtype.kind == "f"
            wrong = (guess - y_test) ** 2 / y_test.var() if is_number else guess != y_test
            errors.append(wrong.mean())
    return float(np.mean(errors)), []


def tuning(name):
    return Task(partial(_error, name), _tuning_studies().TASKS[name][2])


UNIT = Real(0, 1)
DESIGNS = {
    "column": Task(
        column,
        {
            "material": Choice(list(MATERIALS)),
            "shape": Choice(["round", "square"]),
            "n": Integer(1, 8),
            "braces": Integer(0, 6),
            "D": Real(0.02, 0.4),
            "t": Real(5e-4, 0.03, log=True),
        },
        4,
    ),
    "pressure-vessel": engineering("pressure-vessel"),
    "spring": engineering("spring"),
    "catalyst": Task(
        catalyst,
        {
            "catalyst": Choice(list(CATALYSTS)),
            "solvent": Choice(["water", "ethanol", "toluene"]),
            "stages": Integer(1, 10),
        }
        | dict.fromkeys(["heat", "pressure", "feed"], UNIT),
    ),
    "hartmann": Task(hartmann, dict.fromkeys("abcdef", UNIT), 1),
    "welded-beam": engineering("welded-beam"),
    "speed-reducer": engineering("speed-reducer"),
    "concrete-beam": Task(
        concrete_beam,
        {
            "steel": Choice([6, 6.16, 6.32, 6.6, 7, 7.11, 7.2, 7.8, 7.9, 8, 8.4]),
            "width": Integer(1, 40),
            "depth": Real(5, 40),
        },
        2,
    ),
    "gramacy": Task(gramacy, {"x": UNIT, "y": UNIT}, 2),
    "pipe": Task(
        pipe,
        {
            "insulation": Choice(list(INSULATIONS)),
            "pipe": Choice(list(PIPES)),
            "pumps": Integer(1, 8),
            "bore": Real(0.05, 0.6),
            "cover": Real(0.005, 0.3, log=True),
            "flow": Real(0.005, 0.2, log=True),
        },
        2,
    ),
}
TUNED_ON = [*list(DESIGNS)[:5], "rockburst", "concrete", "octane"]
UNSEEN = [*list(DESIGNS)[5:], "diabetes", "breast_cancer", "auto_mpg"]


def get(name):
    return DESIGNS[name] if name in DESIGNS else tuning(name)

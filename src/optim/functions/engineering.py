"""Constrained design problems. Each returns its cost, and residuals that are feasible where ≤ 0."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...numerics.jit import Floats, kernel
from ..variables import Integer
from .function import Function

Design = tuple[float, tuple[float, ...]]


@kernel
def pressure_vessel(x: Floats) -> Design:
    """The shell and the heads are rolled from plate that comes in sixteenths of an inch."""
    shell, head, radius, length = x[0] / 16, x[1] / 16, x[2], x[3]
    cost = (
        0.6224 * shell * radius * length
        + 1.7781 * head * radius**2
        + shell**2 * (3.1661 * length + 19.84 * radius)
    )
    volume = math.pi * radius**2 * (length + 4 / 3 * radius)
    return cost, (
        0.0193 * radius - shell,
        0.00954 * radius - head,
        1 - volume / 1_296_000,
        length / 240 - 1,
    )


@kernel
def spring(x: Floats) -> Design:
    """The limits are on deflection, shear stress, surge frequency and outer diameter."""
    wire, coil, turns = x[0], x[1], x[2]
    stress = (4 * coil**2 - wire * coil) / (12_566 * wire**3 * (coil - wire))
    return (turns + 2) * coil * wire**2, (
        1 - coil**3 * turns / (71_785 * wire**4),
        stress + 1 / (5_108 * wire**2) - 1,
        1 - 140.45 * wire / (coil**2 * turns),
        (wire + coil) / 1.5 - 1,
    )


@kernel
def welded_beam(x: Floats) -> Design:
    """The limits are on shear and bending stress, sizes, deflection and buckling load."""
    weld, joint, height, width = x[0], x[1], x[2], x[3]
    load, span, young, rigidity = 6_000.0, 14.0, 30e6, 12e6
    radius = math.hypot(joint, weld + height) / 2
    inertia = math.sqrt(8) * weld * joint * (joint**2 / 12 + (weld + height) ** 2 / 4)
    direct = load / (math.sqrt(2) * weld * joint)
    torsion = load * (span + joint / 2) * radius / inertia
    shear = math.sqrt(direct**2 + direct * torsion * joint / radius + torsion**2)
    bending = 6 * load * span / (width * height**2)
    deflection = 4 * load * span**3 / (young * height**3 * width)
    buckling = 4.013 * young * height * width**3 / (6 * span**2)
    buckling *= 1 - height / (2 * span) * math.sqrt(young / (4 * rigidity))
    bar = 0.04811 * height * width * (span + joint)
    return 1.10471 * weld**2 * joint + bar, (
        shear / 13_600 - 1,
        bending / 30_000 - 1,
        weld - width,
        (0.10471 * weld**2 + bar) / 5 - 1,
        0.125 - weld,
        deflection / 0.25 - 1,
        1 - buckling / load,
    )


@kernel
def speed_reducer(x: Floats) -> Design:
    """Golinski's gearbox: a pinion, and the length and diameter of each of two shafts."""
    face, module, teeth, l1, l2, d1, d2 = x[0], x[1], x[2], x[3], x[4], x[5], x[6]
    pitch = module * teeth
    weight = (
        0.7854 * face * module**2 * (3.3333 * teeth**2 + 14.9334 * teeth - 43.0934)
        - 1.508 * face * (d1**2 + d2**2)
        + 7.4777 * (d1**3 + d2**3)
        + 0.7854 * (l1 * d1**2 + l2 * d2**2)
    )
    return weight, (
        27 / (face * module * pitch) - 1,
        397.5 / (face * pitch**2) - 1,
        1.93 * l1**3 / (pitch * d1**4) - 1,
        1.93 * l2**3 / (pitch * d2**4) - 1,
        math.sqrt((745 * l1 / pitch) ** 2 + 16.9e6) / (110 * d1**3) - 1,
        math.sqrt((745 * l2 / pitch) ** 2 + 157.5e6) / (85 * d2**3) - 1,
        pitch / 40 - 1,
        5 * module / face - 1,
        face / (12 * module) - 1,
        (1.5 * d1 + 1.9) / l1 - 1,
        (1.1 * d2 + 1.9) / l2 - 1,
    )


@kernel
def three_bar_truss(x: Floats) -> Design:
    """The areas of the bars' cross-sections, with a limit on the stress in each bar."""
    outer, middle = x[0], x[1]
    stiffness = math.sqrt(2) * outer**2 + 2 * outer * middle
    return 100 * (math.sqrt(8) * outer + middle), (
        (math.sqrt(2) * outer + middle) / stiffness - 1,
        middle / stiffness - 1,
        1 / (outer + math.sqrt(2) * middle) - 1,
    )


@kernel
def g06(x: Floats) -> Design:
    """A cubic on a thin crescent, from the CEC2006 suite."""
    return (x[0] - 10) ** 3 + (x[1] - 20) ** 3, (
        100 - (x[0] - 5) ** 2 - (x[1] - 5) ** 2,
        (x[0] - 6) ** 2 + (x[1] - 5) ** 2 - 82.81,
    )


def _problem(
    formula: Callable[[Floats], Design], bounds: list[Any], optimum: float, solution: list[float]
) -> Function:
    name, best = formula.__name__.replace("_", "-"), np.array(solution, float)
    _, residuals = getattr(formula, "py_func", formula)(best)  # uncompiled, so importing is quick
    return Function(name, formula, bounds, optimum, solution=best, n_constraints=len(residuals))


ENGINEERING = {
    problem.name: problem
    for problem in [
        _problem(
            pressure_vessel,
            [Integer(1, 99), Integer(1, 99), (10, 200), (10, 200)],
            6059.714335048436,
            [13, 7, 42.09844559585492, 176.63659584243945],
        ),
        _problem(
            spring,
            [(0.05, 2), (0.25, 1.3), (2, 15)],
            0.012665232788319,
            [0.051689061, 0.356717736, 11.288965978],
        ),
        _problem(
            welded_beam,
            [(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)],
            1.724852308597364,
            [0.205729639786, 3.470488665628, 9.036623910358, 0.205729639786],
        ),
        _problem(
            speed_reducer,
            [(2.6, 3.6), (0.7, 0.8), Integer(17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5)],
            2994.47106614682,
            [3.5, 0.7, 17, 7.3, 7.715319911478, 3.350214666096, 5.28665446498],
        ),
        _problem(
            three_bar_truss,
            [(0, 1), (0, 1)],
            100 * (math.sqrt(2) + math.sqrt(1.5)),
            [0.5 + 1 / math.sqrt(12), 1 / math.sqrt(6)],
        ),
        _problem(g06, [(13, 100), (0, 100)], -6961.81387558015, [14.095, 0.8429607892154796]),
    ]
}

"""Design problems with two objectives and whole numbers. No formula gives their fronts.

Each returns its objectives, and residuals that are feasible where ≤ 0.
"""

import math
from collections.abc import Callable
from typing import Any

from ...numerics.jit import Floats, kernel
from ..variables import Integer
from .engineering import pressure_vessel, speed_reducer
from .function import Function

Design = tuple[tuple[float, float], tuple[float, ...]]


@kernel
def disc_brake(x: Floats) -> Design:
    """Osyczka and Kundu's brake: its mass against its stopping time."""
    inner, outer, force, surfaces = x[0], x[1], x[2], x[3]
    squares, cubes = outer**2 - inner**2, outer**3 - inner**3
    return (4.9e-5 * squares * (surfaces - 1), 9.82e6 * squares / (force * surfaces * cubes)), (
        1 - (outer - inner) / 20,
        2.5 * (surfaces + 1) / 30 - 1,
        force / (3.14 * squares) / 0.4 - 1,
        2.22e-3 * force * cubes / squares**2 - 1,
        1 - 2.66e-2 * force * surfaces * cubes / squares / 900,
    )


@kernel
def clutch(x: Floats) -> Design:
    """Osyczka's multiple-disc clutch: its mass against its stopping time. All five are whole."""
    inner, outer, thickness, force, surfaces = x[0], x[1], x[2] / 2, 10 * x[3], x[4]
    area = math.pi * (outer**2 - inner**2)
    radius = 2 / 3 * (outer**3 - inner**3) / (outer**2 - inner**2) / 1_000
    torque, omega = 0.5 * force * surfaces * radius, math.pi * 250 / 30
    pressure, speed, time = force / area, omega * radius, 55 * omega / (torque + 3)
    return (7.8e-6 * area * thickness * (surfaces + 1), time), (
        1 - (outer - inner) / 20,
        (surfaces + 1) * (thickness + 0.5) / 30 - 1,
        pressure - 1,
        pressure * speed / 10 - 1,
        speed / 10 - 1,
        1 - torque / 60,
        time / 15 - 1,
    )


@kernel
def gear_train(x: Floats) -> Design:
    """Four gears' teeth: the error in their ratio against the size of the largest."""
    error = abs(6.931 - x[2] * x[3] / (x[0] * x[1]))
    return (error, max(x[0], x[1], x[2], x[3])), (error / 6.931 - 0.5,)


@kernel
def coil_spring(x: Floats) -> Design:
    """Kannan and Kramer's spring: its volume against its stress. Wire is in 200ths of an inch."""
    turns, wire, coil = x[0], x[1] / 200, x[2]
    index, stiffness = coil / wire, 11.5e6 * wire**4 / (8 * turns * coil**3)
    wahl = (4 * index - 1) / (4 * index - 4) + 0.615 / index
    stress = 8 * wahl * 1_000 * coil / (math.pi * wire**3)
    volume = math.pi**2 * wire**2 * coil * (turns + 2) / 4
    return (volume, stress), (
        (1_000 / stiffness + 1.05 * (turns + 2) * wire) / 14 - 1,
        (wire + coil) / 3 - 1,
        1 - index / 3,
        300 / stiffness / 6 - 1,
        1 - 700 / stiffness / 1.25,
        stress / 189_000 - 1,
        volume / 30 - 1,
    )


@kernel
def tank(x: Floats) -> Design:
    """The pressure vessel's cost against its volume, which is negated."""
    cost, (shell, head, _, _) = pressure_vessel(x)
    return (cost, -math.pi * x[2] ** 2 * (x[3] + 4 / 3 * x[2])), (shell, head)


@kernel
def gearbox(x: Floats) -> Design:
    """The speed reducer's weight against the stress in its first shaft, which may reach 1,300."""
    weight, g = speed_reducer(x)
    stress = 1_100 * (g[4] + 1)
    return (weight, stress), (*g[:4], stress / 1_300 - 1, *g[5:])


def _problem(formula: Callable[[Floats], Design], bounds: list[Any], count: int) -> Function:
    name = formula.__name__.replace("_", "-")
    return Function(name, formula, bounds, n_constraints=count, n_objectives=2)


TRADE_OFFS = {
    problem.name: problem
    for problem in [
        _problem(disc_brake, [(55, 80), (75, 110), (1_000, 3_000), Integer(2, 20)], 5),
        _problem(
            clutch,
            [Integer(60, 80), Integer(90, 110), Integer(2, 6), Integer(60, 100), Integer(2, 10)],
            7,
        ),
        _problem(gear_train, [Integer(12, 60)] * 4, 1),
        _problem(coil_spring, [Integer(1, 70), Integer(40, 100), (0.6, 3)], 7),
        _problem(tank, [Integer(1, 99), Integer(1, 99), (10, 200), (10, 240)], 2),
        _problem(
            gearbox,
            [(2.6, 3.6), (0.7, 0.8), Integer(17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5)],
            11,
        ),
    ]
}

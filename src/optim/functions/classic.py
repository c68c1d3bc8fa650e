"""The classic 23 functions' boxes and optima, and their shifts and rotations."""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.jit import Floats
from .formulas import evaluate
from .function import Function

MAX_ROTATED_DIM = 2_000  # a rotation takes dim³ time to draw, and dim² for each evaluation
_SHIFT_MARGIN = 0.1  # of the box, on each side


class Entry(NamedTuple):
    low: float | tuple[float, ...]
    high: float | tuple[float, ...]
    solution: float | tuple[float, ...] = 0.0
    optimum: float = 0.0  # for each variable, if it is scalable
    movable: bool = True  # nothing outside the box is lower, so a shift is safe

    @property
    def scalable(self) -> bool:
        return not isinstance(self.solution, tuple)


# In the order of their numbers, f1 to f23.
CLASSIC = {
    "sphere": Entry(-100, 100),
    "schwefel-2.22": Entry(-10, 10),
    "schwefel-1.2": Entry(-100, 100),
    "schwefel-2.21": Entry(-100, 100),
    "rosenbrock": Entry(-30, 30, 1.0),
    "step": Entry(-100, 100),
    "quartic": Entry(-1.28, 1.28),
    "schwefel-2.26": Entry(-500, 500, 420.968746359982, -418.9828872724337, movable=False),
    "rastrigin": Entry(-5.12, 5.12),
    "ackley": Entry(-32, 32),
    "griewank": Entry(-600, 600),
    "penalized-1": Entry(-50, 50, -1.0),
    "penalized-2": Entry(-50, 50, 1.0),
    "foxholes": Entry(-65.536, 65.536, (-31.97833, -31.97833), 0.99800383779445),
    "kowalik": Entry(-5, 5, (0.19283345, 0.19083624, 0.1231173, 0.13576599), 3.074859878056e-4),
    "six-hump-camel": Entry(-5, 5, (0.08984201, -0.7126564), -1.031628453489877),
    "branin": Entry((-5, 0), (10, 15), (math.pi, 2.275), 1.25 / math.pi),
    "goldstein-price": Entry(-2, 2, (0.0, -1.0), 3.0),
    "hartmann-3": Entry(0, 1, (0.11461434, 0.55564885, 0.85254695), -3.86278214782076),
    "hartmann-6": Entry(
        0, 1, (0.2016895, 0.1500107, 0.476874, 0.2753324, 0.3116516, 0.6573005), -3.32236801141551
    ),
    "shekel-5": Entry(0, 10, (4.00003715, 4.00013328, 4.00003715, 4.00013328), -10.1531996790582),
    "shekel-7": Entry(0, 10, (4.00057291, 4.00068937, 3.99948971, 3.99960616), -10.4029405668187),
    "shekel-10": Entry(0, 10, (4.00074653, 4.00059293, 3.9996634, 3.9995098), -10.536409816692),
}


def classic_function(name: str, dim: int, seed: int, shift: bool, rotate: bool) -> Function:
    """The formula at z = z_opt + (x − solution)·R, where `z_opt` is its own minimiser."""
    entry, number = CLASSIC[name], 1 + list(CLASSIC).index(name)
    z_opt = np.full(dim, entry.solution) if entry.scalable else np.array(entry.solution)
    dim = len(z_opt)
    if rotate and dim > MAX_ROTATED_DIM:
        raise ValueError(f"functions are rotated up to {MAX_ROTATED_DIM} variables, not {dim}")
    low, high = np.full(dim, entry.low, float), np.full(dim, entry.high, float)

    # With `seed` alone, an optimiser given the same seed would draw the optimum as its first point.
    rng = np.random.default_rng([seed, number])
    shifted = low + (high - low) * rng.uniform(_SHIFT_MARGIN, 1 - _SHIFT_MARGIN, dim)
    solution = shifted if shift and entry.movable else z_opt.copy()
    rotation = np.zeros((0, 0))
    if rotate and entry.movable:
        rotation = _random_rotation(dim, rng)
    elif rotate:  # mirroring maps the box onto itself, and takes the optimum off the diagonal
        signs = rng.choice([-1.0, 1.0], dim)
        solution, rotation = signs * z_opt, np.diag(signs)

    return Function(
        name,
        evaluate,
        list(zip(low.tolist(), high.tolist(), strict=True)),
        entry.optimum * (dim if entry.scalable else 1),
        solution=solution.copy(),
        args=(number, z_opt, solution, rotation),
        vectorized=True,
    )


def _random_rotation(dim: int, rng: np.random.Generator) -> Floats:
    """Uniform over the orthogonal matrices."""
    q, r = np.linalg.qr(rng.standard_normal((dim, dim)))
    return np.ascontiguousarray(q * np.sign(np.diag(r)))

"""The 23 functions of Yao, Liu and Lin (1999), by their numbers in that paper."""

import math

import numpy as np

from ...numerics import lanes
from ...numerics.elementary import clip, cos, exp, sin
from ...numerics.jit import Floats, fitness_kernel, inline, part
from ...numerics.lanes import flat, load, steps, store
from ...numerics.linalg import add_scaled
from ...numerics.rng import as_uniform, mix

_KOWALIK_RATES = np.array(
    [0.1957, 0.1947, 0.1735, 0.16, 0.0844, 0.0627, 0.0456, 0.0342, 0.0323, 0.0235, 0.0246]
)
_KOWALIK_INPUTS = 1 / np.array([0.25, 0.5, 1, 2, 4, 6, 8, 10, 12, 14, 16])

_HARTMANN_DEPTHS = np.array([1.0, 1.2, 3.0, 3.2])
_HARTMANN_3 = np.array(  # each well's steepness, then its centre
    [
        [[3, 10, 30], [0.3689, 0.117, 0.2673]],
        [[0.1, 10, 35], [0.4699, 0.4387, 0.747]],
        [[3, 10, 30], [0.1091, 0.8732, 0.5547]],
        [[0.1, 10, 35], [0.03815, 0.5743, 0.8828]],
    ]
)
_HARTMANN_6 = np.array(
    [
        [[10, 3, 17, 3.5, 1.7, 8], [0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886]],
        [[0.05, 10, 17, 0.1, 8, 14], [0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991]],
        [[3, 3.5, 1.7, 10, 17, 8], [0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.665]],
        [[17, 8, 0.05, 10, 0.1, 14], [0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381]],
    ]
)

_SHEKEL_WIDTHS = np.array([0.1, 0.2, 0.2, 0.4, 0.4, 0.6, 0.3, 0.7, 0.5, 0.5])
_SHEKEL_CENTRES = np.array(  # a column for each well
    [
        [4, 1, 8, 6, 3, 2, 5, 8, 6, 7],
        [4, 1, 8, 6, 7, 9, 5, 1, 2, 3.6],
        [4, 1, 8, 6, 3, 2, 3, 8, 6, 7],
        [4, 1, 8, 6, 7, 9, 3, 1, 2, 3.6],
    ]
)


@fitness_kernel
def evaluate(X: Floats, number: int, z_opt: Floats, solution: Floats, rotation: Floats) -> Floats:
    """Function `number` at z_opt + (x − solution)·rotation. An empty rotation is the identity."""
    if X.shape[1] != len(z_opt):
        raise ValueError("the points do not have the function's number of variables")
    values, Z, dim = np.empty(len(X)), np.empty(X.shape), len(z_opt)
    _shift_and_rotate(Z, np.empty(X.shape), np.ascontiguousarray(X), z_opt, solution, rotation)
    for i in range(len(X)):
        z, total, product, running = Z[i], 0.0, 1.0, 0.0
        match number:
            case 1:  # sphere
                for j in range(dim):
                    total += z[j] ** 2
            case 2:  # Schwefel 2.22
                for j in range(dim):
                    total += abs(z[j])
                    product *= abs(z[j])
                total += product
            case 3:  # Schwefel 1.2
                for j in range(dim):
                    running += z[j]
                    total += running**2
            case 4:  # Schwefel 2.21
                for j in range(dim):
                    total = max(total, abs(z[j]))
            case 5:  # Rosenbrock
                for j in range(dim - 1):
                    total += 100 * (z[j + 1] - z[j] ** 2) ** 2 + (z[j] - 1) ** 2
            case 6:  # step
                for j in range(dim):
                    total += np.floor(z[j] + 0.5) ** 2
            case 7:  # quartic; its noise is a hash of the value, so that runs repeat
                for j in range(dim):
                    total += (j + 1) * z[j] ** 4
                total += as_uniform(mix(np.float64(total).view(np.uint64)))
            case 8:  # Schwefel 2.26
                for j in range(dim):
                    total -= z[j] * sin(math.sqrt(abs(z[j])))
            case 9:  # Rastrigin, with 10 − 10·cos 2πz as 20·sin² πz
                for j in range(dim):
                    total += z[j] ** 2 + 20 * _sin2_pi(z[j])
            case 10:  # Ackley
                for j in range(dim):
                    total += z[j] ** 2
                    running += _sin2_pi(z[j])
                total = 20 * (1 - exp(-0.2 * math.sqrt(total / dim)))
                total += math.e * (1 - exp(-2 * running / dim))
            case 11:  # Griewank
                for j in range(dim):
                    total += z[j] ** 2 / 4000
                    product *= cos(z[j] / math.sqrt(j + 1))
                total += 1 - product
            case 12:  # penalised 1, in y = (z + 1)/4
                for j in range(dim - 1):
                    running += ((z[j] + 1) / 4) ** 2 * (1 + 10 * _sin2_pi((z[j + 1] + 1) / 4))
                running += 10 * _sin2_pi((z[0] + 1) / 4) + ((z[dim - 1] + 1) / 4) ** 2
                total = math.pi / dim * running + _penalty(z, 10.0)
            case 13:  # penalised 2
                for j in range(dim - 1):
                    running += (z[j] - 1) ** 2 * (1 + _sin2_pi(3 * z[j + 1]))
                last = z[dim - 1]
                running += _sin2_pi(3 * z[0]) + (last - 1) ** 2 * (1 + _sin2_pi(2 * last))
                total = 0.1 * running + _penalty(z, 5.0)
            case _:
                total = _fixed(number, z)
        values[i] = total
    return values


@part
def _shift_and_rotate(
    Z: Floats, offsets: Floats, X: Floats, z_opt: Floats, solution: Floats, rotation: Floats
) -> None:
    """In two passes, as reading a row just after writing it stalls the processor."""
    for i in range(len(X)):
        for j in steps(len(z_opt)):
            store(offsets[i], j, load(X[i], j) - load(solution, j))
            store(Z[i], j, load(z_opt, j))
    if len(rotation):
        _add_rotated(Z, offsets, rotation)
    else:
        add_scaled(flat(Z), 1.0, flat(offsets))


@inline
def _add_rotated(Z: Floats, X: Floats, rotation: Floats) -> None:
    """Z += X·rotation. Four rows at once share each load, and their additions overlap."""
    last = len(X) - 1
    for a in range(0, len(X), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        xa, xb, xc, xd = X[a], X[b], X[c], X[d]
        for j in steps(len(rotation)):
            za, zb, zc, zd = load(Z[a], j), load(Z[b], j), load(Z[c], j), load(Z[d], j)
            for k in range(len(rotation)):
                r = load(rotation[k], j)
                za, zb, zc, zd = za + xa[k] * r, zb + xb[k] * r, zc + xc[k] * r, zd + xd[k] * r
            store(Z[a], j, za)
            store(Z[b], j, zb)
            store(Z[c], j, zc)
            store(Z[d], j, zd)


@inline
def _sin2_pi(x: float) -> float:
    """sin² πx."""
    return sin(math.pi * x) ** 2


@inline
def _penalty(z: Floats, limit: float) -> float:
    """The paper's Σ u(z, limit, 100, 4)."""
    sums = 0.0 * load(z, 0)
    for j in steps(len(z)):
        excess = clip(abs(load(z, j)) - limit, 0.0, math.inf)
        sums = sums + (excess * excess) * (excess * excess)
    return 100 * lanes.total(sums)


@part
def _fixed(number: int, z: Floats) -> float:
    total, x, y = 0.0, z[0], z[1]
    match number:
        case 14:  # Shekel's foxholes, on a 5 × 5 grid
            for k in range(25):
                total += 1 / (k + 1 + (x - 16 * (k % 5 - 2)) ** 6 + (y - 16 * (k // 5 - 2)) ** 6)
            total = 1 / (1 / 500 + total)
        case 15:  # Kowalik
            for k in range(11):
                b = _KOWALIK_INPUTS[k]
                total += (_KOWALIK_RATES[k] - x * (b * b + b * y) / (b * b + b * z[2] + z[3])) ** 2
        case 16:  # six-hump camel
            total = 4 * x**2 - 2.1 * x**4 + x**6 / 3 + x * y - 4 * y**2 + 4 * y**4
        case 17:  # Branin
            total = (y - 5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6) ** 2
            total += 10 * (1 - 1 / (8 * math.pi)) * cos(x) + 10
        case 18:  # Goldstein-Price, in the variables in which it factors
            u, v = x + y + 1, 2 * x - 3 * y - 3
            total = (1 + u**2 * (36 - 20 * u + 3 * u**2)) * (3 + v**2 * (36 + 20 * v + 3 * v**2))
        case 19 | 20:  # Hartmann
            wells = _HARTMANN_3 if number == 19 else _HARTMANN_6
            for k in range(4):
                distance = 0.0
                for j in range(wells.shape[2]):
                    distance += wells[k, 0, j] * (z[j] - wells[k, 1, j]) ** 2
                total -= _HARTMANN_DEPTHS[k] * exp(-distance)
        case 21 | 22 | 23:  # Shekel
            for k in range((5, 7, 10)[number - 21]):
                distance = _SHEKEL_WIDTHS[k]
                for j in range(4):
                    distance += (z[j] - _SHEKEL_CENTRES[j, k]) ** 2
                total -= 1 / distance
    return total

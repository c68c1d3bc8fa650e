"""Small dense linear algebra for kernels.

At an optimiser's sizes these beat a call to LAPACK, and their results do not depend on which BLAS
is installed or on its thread count. Each works on the leading `n` rows and columns.
"""

import math

from .jit import Floats, inline, part
from .lanes import LANES, load, steps, store, total


@inline
def dot(a: Floats, b: Floats) -> float:
    sums = load(a, 0) * load(b, 0)
    for j in range(LANES, len(a), LANES):
        sums = sums + load(a, j) * load(b, j)
    return total(sums)


@inline
def add_scaled(target: Floats, scale: float, source: Floats) -> None:
    for j in steps(len(target)):
        store(target, j, load(target, j) + scale * load(source, j))


@inline
def multiply(target: Floats, scale: float) -> None:
    for j in steps(len(target)):
        store(target, j, scale * load(target, j))


@inline
def copy(target: Floats, source: Floats) -> None:
    for j in steps(len(target)):
        store(target, j, load(source, j))


@inline
def fill(target: Floats, value: float) -> None:
    for j in steps(len(target)):
        store(target, j, value)


@inline
def largest(vector: Floats) -> float:
    """The largest magnitude."""
    top = 0.0
    for j in range(len(vector)):
        top = max(top, abs(vector[j]))
    return top


@part
def add_product(target: Floats, weights: Floats, rows: Floats, first: int) -> None:
    """target += weights @ rows[:, first:], on two sums at once so that their additions overlap."""
    for j in range(0, len(target), 2 * LANES):
        a, b = (j, len(target) - j), (j + LANES, len(target) - j - LANES)
        x, y = load(target, a), load(target, b)
        for k in range(len(weights)):
            row = rows[k, first:]
            x, y = x + weights[k] * load(row, a), y + weights[k] * load(row, b)
        store(target, a, x)
        store(target, b, y)


@part
def add_gram(target: Floats, decay: float, weights: Floats, rows: Floats, n: int) -> None:
    """target ← decay·target + Σ weight·row·rowᵀ, in the upper triangle; some of the lower changes.

    It works on four of the target's rows at once, so that their additions overlap.
    """
    for a in range(0, n, 4):
        b, c, d = min(a + 1, n - 1), min(a + 2, n - 1), min(a + 3, n - 1)
        for start in range(a // LANES * LANES, n, LANES):
            j = start, n - start
            w, x = decay * load(target[a], j), decay * load(target[b], j)
            y, z = decay * load(target[c], j), decay * load(target[d], j)
            for k in range(len(weights)):
                row = rows[k]
                weighted = weights[k] * load(row, j)
                w, x = w + row[a] * weighted, x + row[b] * weighted
                y, z = y + row[c] * weighted, z + row[d] * weighted
            store(target[a], j, w)
            store(target[b], j, x)
            store(target[c], j, y)
            store(target[d], j, z)


@part
def cholesky(matrix: Floats, n: int) -> bool:
    """Overwrite A, read from its upper triangle, with U, where UᵀU = A. False unless A > 0."""
    for i in range(n):
        weights, row = matrix[i, :i], matrix[i, i:n]
        for k in range(i):
            weights[k] = -matrix[k, i]
        add_product(row, weights, matrix, i)
        fill(weights, 0.0)
        if not row[0] > 0.0:
            return False
        multiply(row, 1.0 / math.sqrt(row[0]))
    return True


@part
def solve_lower(factor: Floats, vector: Floats, n: int) -> None:
    """Overwrite b with U⁻ᵀb."""
    for i in range(n):
        vector[i] /= factor[i, i]
        add_scaled(vector[i + 1 : n], -vector[i], factor[i, i + 1 : n])


@part
def solve(factor: Floats, vector: Floats, n: int) -> None:
    """Overwrite b with (UᵀU)⁻¹b."""
    solve_lower(factor, vector, n)
    for i in range(n - 1, -1, -1):
        vector[i] = (vector[i] - dot(factor[i, i + 1 : n], vector[i + 1 : n])) / factor[i, i]


@part
def invert(inverse: Floats, factor: Floats, scratch: Floats) -> None:
    """(UᵀU)⁻¹, by `solve`'s two sweeps on all the identity's columns at once."""
    n = len(factor)
    for i in range(n):
        for k in range(i):
            scratch[k] = -factor[k, i]
        fill(inverse[i], 0.0)
        add_product(inverse[i], scratch[:i], inverse, 0)
        inverse[i, i] = 1.0
        multiply(inverse[i], 1 / factor[i, i])
    for i in range(n - 1, -1, -1):
        multiply(inverse[i], -1.0)
        add_product(inverse[i], factor[i, i + 1 :], inverse[i + 1 :], 0)
        multiply(inverse[i], -1 / factor[i, i])

"""Small dense linear algebra for kernels.

At an optimiser's sizes these beat a call to LAPACK, and their results do not depend on which BLAS
is installed or on its thread count. Each works on the leading `n` rows and columns.
"""

import math

from .jit import Floats, inline, kernel


@inline
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@inline
def add_scaled(target: Floats, scale: float, source: Floats) -> None:
    for j in range(len(target)):
        target[j] += scale * source[j]


@inline
def copy(target: Floats, source: Floats) -> None:
    for j in range(len(target)):
        target[j] = source[j]


@inline
def fill(target: Floats, value: float) -> None:
    for j in range(len(target)):
        target[j] = value


@kernel
def cholesky(matrix: Floats, n: int) -> bool:
    """Overwrite the upper triangle of A with U, where UᵀU = A. False if A is not positive."""
    for i in range(n):
        row = matrix[i, i:n]
        for k in range(i):
            add_scaled(row, -matrix[k, i], matrix[k, i:n])
        if not row[0] > 0.0:
            return False
        scale = 1.0 / math.sqrt(row[0])
        for j in range(len(row)):
            row[j] *= scale
    return True


@kernel
def solve_lower(factor: Floats, vector: Floats, n: int) -> None:
    """Overwrite b with U⁻ᵀb."""
    for i in range(n):
        vector[i] /= factor[i, i]
        add_scaled(vector[i + 1 : n], -vector[i], factor[i, i + 1 : n])


@kernel
def solve(factor: Floats, vector: Floats, n: int) -> None:
    """Overwrite b with (UᵀU)⁻¹b."""
    solve_lower(factor, vector, n)
    for i in range(n - 1, -1, -1):
        vector[i] = (vector[i] - dot(factor[i, i + 1 : n], vector[i + 1 : n])) / factor[i, i]

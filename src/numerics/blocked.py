"""Dense linear algebra for least squares inside kernels, four rows at a time.

Sixteen products share eight loads, which keeps the arithmetic units busy. Row counts must be
multiples of 4, and rows run fastest when their length is a multiple of `LANES`.
"""

import math

import numpy as np

from .jit import Floats, allocating_kernel, fitness_part, inline

LANES = 8


@inline
def padded(count: int) -> int:
    return (count + LANES - 1) // LANES * LANES


@allocating_kernel
def aligned_zeros(n_rows: int, n_columns: int) -> Floats:
    """A matrix that starts on a cache line. Vectors that straddle two take half as long again."""
    buffer = np.zeros(n_rows * n_columns + LANES)
    start = -np.int64(buffer.ctypes.data) // 8 % LANES
    return buffer[start : start + n_rows * n_columns].reshape(n_rows, n_columns)


def in_blocks(table: Floats, block: int = 256) -> Floats:
    """[row, column] as [block, column, row in block], filled up with zeros."""
    n_blocks = -(-len(table) // block)
    size = padded(-(-len(table) // n_blocks))
    filled = np.zeros((n_blocks * size, table.shape[1]))
    filled[: len(table)] = table
    blocks = aligned_zeros(n_blocks, size * table.shape[1]).reshape(n_blocks, -1, size)
    blocks[...] = filled.reshape(n_blocks, size, -1).transpose(0, 2, 1)
    return blocks


@inline
def _read_four(row: Floats, first: int) -> tuple[float, float, float, float]:
    return row[first], row[first + 1], row[first + 2], row[first + 3]


@inline
def _write_four(row: Floats, first: int, values: tuple[float, float, float, float]) -> None:
    row[first], row[first + 1], row[first + 2], row[first + 3] = values


@fitness_part
def gram(matrix: Floats) -> None:
    """Given [· | B], with a square on the left, write the upper triangle of BBᵀ in that square."""
    size = len(matrix)
    for i in range(0, size, 4):
        a, b = matrix[i, size:], matrix[i + 1, size:]
        c, d = matrix[i + 2, size:], matrix[i + 3, size:]
        for j in range(i, size, 4):
            p, q = matrix[j, size:], matrix[j + 1, size:]
            r, s = matrix[j + 2, size:], matrix[j + 3, size:]
            ap = aq = ar = as_ = bp = bq = br = bs = cp = cq = cr = cs = dp = dq = dr = ds = 0.0
            for k in range(len(a)):
                pk, qk, rk, sk = p[k], q[k], r[k], s[k]
                ap, aq, ar, as_ = ap + a[k] * pk, aq + a[k] * qk, ar + a[k] * rk, as_ + a[k] * sk
                bp, bq, br, bs = bp + b[k] * pk, bq + b[k] * qk, br + b[k] * rk, bs + b[k] * sk
                cp, cq, cr, cs = cp + c[k] * pk, cq + c[k] * qk, cr + c[k] * rk, cs + c[k] * sk
                dp, dq, dr, ds = dp + d[k] * pk, dq + d[k] * qk, dr + d[k] * rk, ds + d[k] * sk
            _write_four(matrix[i], j, (ap, aq, ar, as_))
            _write_four(matrix[i + 1], j, (bp, bq, br, bs))
            _write_four(matrix[i + 2], j, (cp, cq, cr, cs))
            _write_four(matrix[i + 3], j, (dp, dq, dr, ds))


@fitness_part
def eliminate(matrix: Floats) -> bool:
    """Turn [A | B] into [U | U⁻ᵀB], where UᵀU = A. False if A is not positive definite.

    Only the upper triangles of A and U mean anything.
    """
    for i in range(0, len(matrix), 4):
        start = i - i % LANES
        a, b = matrix[i, start:], matrix[i + 1, start:]
        c, d = matrix[i + 2, start:], matrix[i + 3, start:]
        for j in range(0, i, 4):
            p, q = matrix[j, start:], matrix[j + 1, start:]
            r, s = matrix[j + 2, start:], matrix[j + 3, start:]
            ap, bp, cp, dp = _read_four(p, i - start)
            aq, bq, cq, dq = _read_four(q, i - start)
            ar, br, cr, dr = _read_four(r, i - start)
            as_, bs, cs, ds = _read_four(s, i - start)
            for k in range(len(a)):
                pk, qk, rk, sk = p[k], q[k], r[k], s[k]
                a[k] -= ap * pk + aq * qk + ar * rk + as_ * sk
                b[k] -= bp * pk + bq * qk + br * rk + bs * sk
                c[k] -= cp * pk + cq * qk + cr * rk + cs * sk
                d[k] -= dp * pk + dq * qk + dr * rk + ds * sk
        for pivot in range(i, i + 4):
            row = matrix[pivot, start:]
            for j in range(i, pivot):
                above, factor = matrix[j, start:], matrix[j, pivot]
                for k in range(len(row)):
                    row[k] -= factor * above[k]
            if not matrix[pivot, pivot] > 0.0:
                return False
            scale = 1.0 / math.sqrt(matrix[pivot, pivot])
            for k in range(len(row)):
                row[k] *= scale
    return True

"""Consequents by ridge regression, and their exact leave-one-out error.

Each rule's consequent is one that all rules share plus a deviation of its own. Penalising the
deviations pulls a rule with few rows toward the table's overall trend, not toward zero. A
coefficient whose penalty is infinite is zero, and takes no part in the arithmetic.
"""

import math

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..models.shared.examples import Examples
from ..models.threads import in_threads
from ..numerics.blocked import aligned_zeros, eliminate, gram, in_blocks, padded
from ..numerics.jit import Floats, allocating_part, fitness_kernel, fitness_part
from .inference import fire
from .system import Premises, SugenoSystem

MAX_COEFFICIENTS = 4096
_JITTER = 1 + 1e-13  # keeps the normal equations positive through rounding


def kernel_tables(rows: Examples) -> tuple[Floats, Floats, Floats]:
    """Inputs, outputs and root weights with rows innermost, padded with rows of no weight."""
    tables = rows.X, rows.Y, np.sqrt(rows.weights)[:, None]
    Z, Y, roots = (in_blocks(table, len(table))[0] for table in tables)
    return Z, Y, roots[0]


def squared_errors(system: SugenoSystem, rows: Examples) -> Floats:
    """Each row's, weighted."""
    return rows.weights * ((system.predict(rows.X) - rows.Y) ** 2).mean(axis=1)


def uniform_penalties(n_rules: int, n_terms: int, penalty: float) -> Floats:
    """Penalties are laid out as [the shared consequent and then each rule's, term]."""
    if n_rules * n_terms > MAX_COEFFICIENTS:
        raise ValueError(
            f"{n_rules} rules of {n_terms} coefficients pass the limit of {MAX_COEFFICIENTS}; "
            "use fewer rules or inputs, or order=0"
        )
    return np.full((n_rules + 1, n_terms), penalty)


@fitness_part
def _fill_design(
    Z: Floats, strengths: Floats, roots: Floats, penalties: Floats, out: Floats
) -> None:
    """Write each free coefficient's weighted regressor in the last columns of its row of `out`."""
    start, m = out.shape[1] - len(roots), 0
    for r in range(len(penalties)):
        constant = out[m, start:]
        for i in range(len(roots)):
            constant[i] = roots[i] * strengths[r - 1, i] if r else roots[i]
        m += 1
        for j in range(penalties.shape[1] - 1):
            if penalties[r, j + 1] < np.inf:
                row = out[m, start:]
                for i in range(len(roots)):
                    row[i] = constant[i] * Z[j, i]
                m += 1


_compiled_fill_design = fitness_kernel(_fill_design)


def design(premises: Premises, rows: Examples, penalties: Floats) -> Floats:
    """The weighted regressors, as [free coefficient, row]."""
    out = np.empty((np.isfinite(penalties).sum(), len(rows.X)))
    strengths, roots = premises.strengths(rows.X), np.sqrt(rows.weights)
    _compiled_fill_design(rows.X.T.copy(), strengths, roots, penalties, out)
    return out


class Ridge:
    """The best consequents for given premises, in memory that does not grow with the rows."""

    def __init__(self, premises: Premises, rows: Examples, penalties: Floats) -> None:
        free, n_outputs = np.isfinite(penalties), rows.Y.shape[1]
        normal, moments = np.diag(penalties[free]), np.zeros((free.sum(), n_outputs))

        def products(chunk: Examples) -> tuple[Floats, Floats]:
            regressors = design(premises, chunk, penalties)
            targets = chunk.Y * np.sqrt(chunk.weights)[:, None]
            return regressors @ regressors.T, regressors @ targets

        for squares, crosses in in_threads(products, rows.chunks()):
            normal += squares
            moments += crosses
        normal[np.diag_indices_from(normal)] *= _JITTER
        self.factor = cho_factor(normal, check_finite=False)
        solution = np.zeros((n_outputs, *penalties.shape))
        solution[:, free] = cho_solve(self.factor, moments, check_finite=False).T
        self.system = SugenoSystem(premises, solution[:, :1] + solution[:, 1:])
        self.penalty = float((penalties[free] * solution[:, free] ** 2).sum())


@allocating_part
def leave_one_out(
    Z: Floats,
    Y: Floats,
    roots: Floats,
    centres: Floats,
    inv_widths: Floats,
    slopes: Floats,
    penalties: Floats,
) -> tuple[Floats, Floats, float]:
    """Outputs[output, row] had the consequents been fitted without that row, 1 − leverage, and
    log det(I + ΦΛ⁻¹Φᵀ), which is what the marginal likelihood charges for complexity."""
    diagonal, n_free = np.ones(padded(penalties.size)), 0
    for penalty in penalties.flat:
        if penalty < np.inf:
            diagonal[n_free] = penalty
            n_free += 1
    n_rows, size = len(roots), padded(n_free)
    wide = size > 1.2 * n_rows  # then it is cheaper to factor a matrix of rows by rows
    strengths = aligned_zeros(len(centres) + 2, n_rows)
    matrix = aligned_zeros(size, n_rows if wide else size + n_rows)
    fire(Z, centres, inv_widths, slopes, strengths)
    _fill_design(Z, strengths[: len(centres)], roots, penalties, matrix)
    if wide:
        matrix = _dual_system(matrix, diagonal[:n_free])
    else:
        gram(matrix)
        for m in range(size):
            matrix[m, m] = matrix[m, m] * _JITTER + diagonal[m]
    solved, log_determinant = eliminate(matrix), 0.0
    for m in range(len(matrix) if solved else 0):
        log_determinant += math.log(matrix[m, m] ** 2 / (1.0 if wide else diagonal[m]))

    # The right of `matrix` is now Q, and QᵀQ is the hat matrix H or, if wide, I − H.
    start, sign = (0.0, 1.0) if wide else (1.0, -1.0)
    residuals, one_minus_h = np.empty(Y.shape), np.full(n_rows, start)
    for k in range(len(Y)):
        for i in range(n_rows):
            residuals[k, i] = start * roots[i] * Y[k, i]
    for m in range(len(matrix)):
        q = matrix[m, len(matrix) :]
        for i in range(n_rows):
            one_minus_h[i] += sign * q[i] * q[i]
        for k in range(len(Y)):
            projection = 0.0
            for i in range(n_rows):
                projection += q[i] * roots[i] * Y[k, i]
            for i in range(n_rows):
                residuals[k, i] += sign * projection * q[i]
    outputs = residuals
    for k in range(len(Y)):
        for i in range(n_rows):
            left_out = residuals[k, i] / max(roots[i] * one_minus_h[i], 1e-30)
            outputs[k, i] = Y[k, i] - left_out if solved else 1e50
    return outputs, one_minus_h, log_determinant


@allocating_part
def _dual_system(regressors: Floats, penalties: Floats) -> Floats:
    """[I + ΦΛ⁻¹Φᵀ | I], for regressors Φᵀ and penalties Λ."""
    size, n_rows = regressors.shape
    scaled, matrix = aligned_zeros(n_rows, n_rows + size), aligned_zeros(n_rows, 2 * n_rows)
    for m in range(len(penalties)):
        factor = 1.0 / math.sqrt(penalties[m])
        for i in range(n_rows):
            scaled[i, n_rows + m] = factor * regressors[m, i]
    gram(scaled)
    for i in range(n_rows):
        for j in range(i, n_rows):
            matrix[i, j] = scaled[i, j]
        matrix[i, i], matrix[i, n_rows + i] = matrix[i, i] * _JITTER + 1.0, 1.0
    return matrix


compiled_leave_one_out = fitness_kernel(leave_one_out)


def left_out_outputs(premises: Premises, rows: Examples, penalties: Floats) -> Floats:
    """What the system would give for each row, had its consequents been fitted without it."""
    outputs = compiled_leave_one_out(*kernel_tables(rows), *premises.for_kernels(), penalties)[0]
    return outputs.T[: len(rows.Y)]

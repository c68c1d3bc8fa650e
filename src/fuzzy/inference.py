"""Sugeno inference over blocks of rows.

Rows are innermost, so every loop vectorises. Firing is summed in log space and shifted by the
strongest rule's, so it never underflows, however far a row lies from the rules.
"""

import math

import numpy as np

from ..numerics.blocked import aligned_zeros, padded
from ..numerics.elementary import exp, log
from ..numerics.jit import Floats, allocating_part, fitness_kernel, fitness_part, inline

BLOCK = 256  # rows: a block's firing strengths stay in the first-level cache
GAUSSIAN = 0.0  # the slope that marks a membership as Gaussian, not bell


@inline
def _gaussian_term(
    centres: Floats, inv_widths: Floats, slopes: Floats, r: int, j: int
) -> tuple[int, float, float]:
    """j, a and p, where log membership is −(a·z[j] − p)²; zeros for a bell or past the inputs."""
    if j >= centres.shape[1] or slopes[r, j] != GAUSSIAN:
        return 0, 0.0, 0.0
    scale = inv_widths[r, j] * math.sqrt(0.5)
    return j, scale, scale * centres[r, j]


@inline
def _slope_term(consequents: Floats, r: int, j: int) -> tuple[int, float]:
    return (j, consequents[r, j + 1]) if j + 1 < consequents.shape[1] else (0, 0.0)


@allocating_part
def _add_bells(
    Z: Floats, centres: Floats, inv_widths: Floats, slopes: Floats, logs: Floats
) -> None:
    """Add the logs of one rule's bells, 1 / (1 + e^t) where t = log |u|^2b.

    log(1 + e^t) = max(t, 0) + log(1 + e^−|t|). Those last factors are at most 2, so hundreds can be
    multiplied and share one logarithm. Joined into one, these loops would not vectorise.
    """
    n_rows = Z.shape[1]
    powers, products = np.empty(n_rows), np.empty(n_rows)
    for first in range(0, len(Z), 512):
        for i in range(n_rows):
            products[i] = 1.0
        for j in range(first, min(first + 512, len(Z))):
            centre, scale, slope = centres[j], inv_widths[j], slopes[j]
            if slope != GAUSSIAN:
                for i in range(n_rows):
                    powers[i] = slope * log(((Z[j, i] - centre) * scale) ** 2 + 1e-300)
                for i in range(n_rows):
                    logs[i] -= powers[i] if powers[i] > 0.0 else 0.0
                for i in range(n_rows):
                    products[i] *= 1.0 + exp(-abs(powers[i]))
        for i in range(n_rows):
            logs[i] -= log(products[i])


@allocating_part
def fire(Z: Floats, centres: Floats, inv_widths: Floats, slopes: Floats, strengths: Floats) -> None:
    """Layers 1 to 3 for inputs Z[j, row], given inv_widths = 1 / width.

    `strengths` has a row for each rule's normalised firing, then one that is left holding the log
    of the strongest rule's raw firing, then one of scratch.
    """
    n_rules, n_rows = len(centres), Z.shape[1]
    peak, total = n_rules, n_rules + 1
    for i in range(n_rows):
        strengths[peak, i], strengths[total, i] = -np.inf, 0.0
    for r in range(n_rules):
        for first in range(0, len(Z), 3):  # three inputs a pass, as stores are what costs
            j, a, p = _gaussian_term(centres, inv_widths, slopes, r, first)
            k, b, q = _gaussian_term(centres, inv_widths, slopes, r, first + 1)
            m, c, s = _gaussian_term(centres, inv_widths, slopes, r, first + 2)
            for i in range(n_rows):
                u, v, w = a * Z[j, i] - p, b * Z[k, i] - q, c * Z[m, i] - s
                strengths[r, i] = (strengths[r, i] if first else 0.0) - u * u - v * v - w * w
        for j in range(len(Z)):
            if slopes[r, j] != GAUSSIAN:
                _add_bells(Z, centres[r], inv_widths[r], slopes[r], strengths[r])
                break
        for i in range(n_rows):
            here, best = strengths[r, i], strengths[peak, i]
            strengths[peak, i] = here if here > best else best
    for r in range(n_rules):
        for i in range(n_rows):
            firing = exp(strengths[r, i] - strengths[peak, i])
            strengths[r, i] = firing
            strengths[total, i] += firing
    for i in range(n_rows):
        strengths[total, i] = 1.0 / strengths[total, i]
    for r in range(n_rules):
        for i in range(n_rows):
            strengths[r, i] *= strengths[total, i]


@fitness_part
def conclude(Z: Floats, strengths: Floats, consequents: Floats, output: Floats) -> None:
    """Layers 4 and 5. A rule's consequent is its constant, then its slopes if it has any."""
    for i in range(len(output)):
        output[i] = 0.0
    for r in range(len(consequents)):
        for first in range(0, max(consequents.shape[1] - 1, 1), 3):
            constant = 0.0 if first else consequents[r, 0]
            j, a = _slope_term(consequents, r, first)
            k, b = _slope_term(consequents, r, first + 1)
            m, c = _slope_term(consequents, r, first + 2)
            for i in range(len(output)):
                output[i] += strengths[r, i] * (constant + a * Z[j, i] + b * Z[k, i] + c * Z[m, i])


@fitness_kernel
def infer(
    X: Floats, centres: Floats, inv_widths: Floats, slopes: Floats, consequents: Floats
) -> tuple[Floats, Floats]:
    """Each row's outputs, and the log of its strongest rule's firing."""
    size = min(BLOCK, padded(len(X)))
    Z, strengths = aligned_zeros(X.shape[1], size), aligned_zeros(len(centres) + 2, size)
    outputs, peaks = np.empty((len(X), len(consequents))), np.empty(len(X))
    output = strengths[len(centres) + 1]
    for start in range(0, len(X), BLOCK):
        count = min(BLOCK, len(X) - start)
        for i in range(count):
            for j in range(len(Z)):
                Z[j, i] = X[start + i, j]
        fire(Z, centres, inv_widths, slopes, strengths)
        for i in range(count):
            peaks[start + i] = strengths[len(centres), i]
        for k in range(len(consequents)):
            conclude(Z, strengths, consequents[k], output)
            for i in range(count):
                outputs[start + i, k] = output[i]
    return outputs, peaks


@fitness_kernel
def population_mse(
    candidates: Floats, Z: Floats, Y: Floats, shares: Floats, n_rules: int, n_terms: int
) -> Floats:
    """The training error of each candidate, over rows laid out by `in_blocks`.

    A candidate holds centres, log widths, log slopes if its memberships are bells, and then
    `n_terms` consequents for each output and rule. `shares` weigh the rows, and sum to 1.
    """
    (n_blocks, n_inputs, size), n_outputs = Z.shape, Y.shape[1]
    each, n_premises = n_rules * n_inputs, candidates.shape[1] - n_outputs * n_rules * n_terms
    shapes = np.zeros((len(candidates), 2 * each))  # inv_widths, then slopes
    for c in range(len(candidates)):
        logs, shape = candidates[c, each:n_premises], shapes[c]
        for m in range(len(logs)):
            shape[m] = exp(-logs[m] if m < each else logs[m])

    errors, strengths = np.zeros(len(candidates)), aligned_zeros(n_rules + 2, size)
    output = strengths[n_rules + 1]
    for b in range(n_blocks):
        for c in range(len(candidates)):
            centres = candidates[c, :each].reshape(n_rules, n_inputs)
            shape = shapes[c].reshape(2, n_rules, n_inputs)
            consequents = candidates[c, n_premises:].reshape(n_outputs, n_rules, n_terms)
            fire(Z[b], centres, shape[0], shape[1], strengths)
            error = 0.0
            for k in range(n_outputs):
                conclude(Z[b], strengths, consequents[k], output)
                for i in range(size):
                    error += shares[b, 0, i] * (output[i] - Y[b, k, i]) ** 2
            errors[c] += error / n_outputs
    return errors

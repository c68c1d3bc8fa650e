"""The loss of a network of one hidden layer, and its gradient.

A weight vector holds a row for each hidden unit, then a row for each output, each with its bias
last. The loss is half the squared error, or the cross-entropy of a softmax, summed over weighted
rows, plus alpha/2 times the squared weights other than biases, all over the rows' total weight.

Rows pass through the network in single precision, which doubles the numbers in each instruction.
The loss and the gradient are summed over the blocks of rows in double precision.
"""

from typing import Any, TypeAlias

import numpy as np

from ...numerics.blocked import aligned_zeros, in_blocks, padded
from ...numerics.elementary import exp, log, tanh
from ...numerics.jit import Floats, allocating_part, fitness_kernel, fitness_part, inline

Singles: TypeAlias = np.ndarray
Form = tuple[bool, bool]
"""Whether the hidden units are ReLU, not tanh, and whether the outputs are class scores."""

_BLOCK = 256  # rows
_NEGLIGIBLE = 1e-12  # a smaller weight would make subnormal products, which are slow
_ZERO, _ONE, _TANH_LIMIT = np.float32(0), np.float32(1), np.float32(7.4)
_TANH_ABOVE = tuple(np.array([13749310575, 1964187225, 64324260, 675675, 2145, 1], np.float32))
_TANH_BELOW = tuple(np.array([13749310575, 6547290750, 413513100, 7567560, 45045, 66], np.float32))


def in_single_blocks(table: Floats) -> Singles:
    """As `in_blocks`, in single precision."""
    doubles = in_blocks(table, _BLOCK)
    n_blocks, n_columns, size = doubles.shape
    singles = aligned_zeros(n_blocks * n_columns, padded(size // 2)).view(np.float32)
    singles[:, :size] = doubles.reshape(-1, size)
    return singles.reshape(n_blocks, n_columns, -1)


@inline
def _affine(weights: Singles, rows: Singles, total: Singles) -> None:
    """total = weights·rows + the last weight. Four rows a pass save most loads and stores."""
    bias, whole = weights[len(rows)], len(rows) - len(rows) % 4
    for i in range(len(total)):
        total[i] = bias
    for j in range(0, whole, 4):
        a, b, c, d = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        for i in range(len(total)):
            total[i] += (
                a * rows[j, i] + b * rows[j + 1, i] + c * rows[j + 2, i] + d * rows[j + 3, i]
            )
    for j in range(whole, len(rows)):
        a = weights[j]
        for i in range(len(total)):
            total[i] += a * rows[j, i]


@fitness_part
def _layer(weights: Singles, rows: Singles, sums: Singles) -> None:
    for unit in range(len(sums)):
        _affine(weights[unit], rows, sums[unit])


@fitness_kernel
def activate(sums: Floats, relu: bool) -> None:
    if relu:
        for i in range(len(sums)):
            sums[i] = sums[i] if sums[i] > 0.0 else 0.0
    else:
        for i in range(len(sums)):
            sums[i] = tanh(sums[i])


@fitness_part
def _activate_singles(sums: Singles, relu: bool) -> None:
    """tanh is Lambert's continued fraction, to within 1e-6, as one quotient of polynomials."""
    if relu:
        for i in range(len(sums)):
            sums[i] = sums[i] if sums[i] > _ZERO else _ZERO
        return
    for i in range(len(sums)):
        x = sums[i] if sums[i] < _TANH_LIMIT else _TANH_LIMIT
        x = x if x > -_TANH_LIMIT else -_TANH_LIMIT
        sums[i] = x * _quintic(x * x, _TANH_ABOVE) / _quintic(x * x, _TANH_BELOW)


@inline
def _quintic(x: Any, c: tuple[Any, ...]) -> float:
    return c[0] + x * (c[1] + x * (c[2] + x * (c[3] + x * (c[4] + x * c[5]))))


@fitness_part
def _output_loss(outputs: Singles, Y: Singles, weights: Singles, classify: bool) -> float:
    """The block's loss. `outputs` is left holding the loss's derivative by each."""
    loss = 0.0
    if classify:
        for i in range(len(weights)):
            top, total = outputs[0, i], 0.0
            for k in range(len(Y)):
                top = max(top, outputs[k, i])
            for k in range(len(Y)):
                loss += weights[i] * Y[k, i] * (top - outputs[k, i])
                outputs[k, i] = exp(outputs[k, i] - top)
                total += outputs[k, i]
            loss += weights[i] * log(total)
            for k in range(len(Y)):
                outputs[k, i] = weights[i] * (outputs[k, i] / total - Y[k, i])
        return loss
    for k in range(len(Y)):
        for i in range(len(weights)):
            error = outputs[k, i] - Y[k, i]
            outputs[k, i] = weights[i] * error
            loss += 0.5 * outputs[k, i] * error
    return loss


@fitness_part
def _add_gradient(deltas: Singles, rows: Singles, gradient: Floats) -> None:
    """The gradient through `_affine`, for every unit of a layer."""
    whole = len(rows) - len(rows) % 4
    for unit in range(len(deltas)):
        for j in range(0, whole, 4):
            a = b = c = d = _ZERO
            for i in range(rows.shape[1]):
                delta = deltas[unit, i]
                a, b = a + delta * rows[j, i], b + delta * rows[j + 1, i]
                c, d = c + delta * rows[j + 2, i], d + delta * rows[j + 3, i]
            for k, total in enumerate((a, b, c, d)):
                gradient[unit, j + k] += total
        for j in range(whole, len(rows)):
            total = _ZERO
            for i in range(rows.shape[1]):
                total += deltas[unit, i] * rows[j, i]
            gradient[unit, j] += total
        total = _ZERO
        for i in range(rows.shape[1]):
            total += deltas[unit, i]
        gradient[unit, len(rows)] += total


@fitness_part
def _backward(W2: Singles, deltas: Singles, hidden: Singles, scratch: Singles, relu: bool) -> None:
    """Replace the hidden units' activations by the loss's derivative by their sums."""
    for h in range(len(hidden)):
        for i in range(len(scratch)):
            scratch[i] = _ZERO
        for k in range(len(deltas)):
            weight = W2[k, h]
            for i in range(len(scratch)):
                scratch[i] += weight * deltas[k, i]
        for i in range(len(scratch)):
            a = hidden[h, i]
            relu_derivative = _ONE if a > _ZERO else _ZERO
            hidden[h, i] = scratch[i] * (relu_derivative if relu else _ONE - a * a)


@allocating_part
def network_loss(
    x: Floats, gradient: Floats, Z: Singles, Y: Singles, shares: Singles, decay: Floats, form: Form
) -> float:
    """Adds the gradient to `gradient`, unless that is empty."""
    (n_blocks, n_inputs, size), n_outputs = Z.shape, Y.shape[1]
    units = (len(x) - n_outputs) // (n_inputs + 1 + n_outputs)
    cut = units * (n_inputs + 1)
    weights = np.empty(len(x), np.float32)
    for m in range(len(x)):
        weights[m] = 0.0 if abs(x[m]) < _NEGLIGIBLE else x[m]
    W1, W2 = weights[:cut].reshape(units, -1), weights[cut:].reshape(n_outputs, -1)
    space = aligned_zeros(units + n_outputs + 1, size // 2).view(np.float32)
    hidden, outputs, scratch = space[:units], space[units:-1], space[-1]
    relu, classify = form
    loss = 0.0
    for b in range(n_blocks):
        _layer(W1, Z[b], hidden)
        _activate_singles(hidden.reshape(-1), relu)
        _layer(W2, hidden, outputs)
        loss += _output_loss(outputs, Y[b], shares[b, 0], classify)
        if len(gradient):
            _add_gradient(outputs, hidden, gradient[cut:].reshape(n_outputs, -1))
            _backward(W2, outputs, hidden, scratch, relu)
            _add_gradient(hidden, Z[b], gradient[:cut].reshape(units, -1))
    for m in range(len(x)):
        loss += 0.5 * decay[m] * x[m] * x[m]
    for m in range(len(gradient)):
        gradient[m] += decay[m] * x[m]
    return loss


compiled_network_loss = fitness_kernel(network_loss)


@fitness_kernel
def population_loss(
    candidates: Floats, Z: Singles, Y: Singles, shares: Singles, decay: Floats, form: Form
) -> Floats:
    """Over rows from `in_single_blocks`. `decay` is each weight's alpha over the total weight."""
    losses, no_gradient = np.empty(len(candidates)), np.empty(0)
    for c in range(len(candidates)):
        losses[c] = network_loss(candidates[c], no_gradient, Z, Y, shares, decay, form)
    return losses

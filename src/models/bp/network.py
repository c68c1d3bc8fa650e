"""A network of one hidden layer: its loss for a population, and its gradient.

A weight vector holds a row for each hidden unit, then a row for each output, each with its bias
last. The loss is half the squared error, or the cross-entropy of a softmax, summed over weighted
rows, plus alpha/2 times the squared weights other than biases, all over the rows' total weight.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from ...numerics.blocked import aligned_zeros, in_blocks
from ...numerics.elementary import exp, log, tanh
from ...numerics.jit import Floats, fitness_kernel, inline
from ..shared.training import TrainingProblem
from .lbfgs import lbfgs

Form = tuple[bool, bool]
"""Whether the hidden units are ReLU, not tanh, and whether the outputs are class scores."""

_BLOCK = 128  # rows
_SEARCH_RADIUS = 2.0  # the box that is searched, in deviations of a random start


@inline
def _affine(weights: Floats, rows: Floats, total: Floats) -> None:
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


@fitness_kernel
def _layer(weights: Floats, rows: Floats, sums: Floats) -> None:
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


@fitness_kernel
def _output_loss(outputs: Floats, Y: Floats, weights: Floats, classify: bool) -> float:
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


@fitness_kernel
def _add_gradient(deltas: Floats, rows: Floats, gradient: Floats) -> None:
    """The gradient through `_affine`, for every unit of a layer."""
    whole = len(rows) - len(rows) % 4
    for unit in range(len(deltas)):
        for j in range(0, whole, 4):
            a = b = c = d = 0.0
            for i in range(rows.shape[1]):
                delta = deltas[unit, i]
                a, b = a + delta * rows[j, i], b + delta * rows[j + 1, i]
                c, d = c + delta * rows[j + 2, i], d + delta * rows[j + 3, i]
            for k, total in enumerate((a, b, c, d)):
                gradient[unit, j + k] += total
        for j in range(whole, len(rows)):
            total = 0.0
            for i in range(rows.shape[1]):
                total += deltas[unit, i] * rows[j, i]
            gradient[unit, j] += total
        total = 0.0
        for i in range(rows.shape[1]):
            total += deltas[unit, i]
        gradient[unit, len(rows)] += total


@fitness_kernel
def _backward(W2: Floats, deltas: Floats, hidden: Floats, scratch: Floats, relu: bool) -> None:
    """Replace the hidden units' activations by the loss's derivative by their sums."""
    for h in range(len(hidden)):
        for i in range(len(scratch)):
            scratch[i] = 0.0
        for k in range(len(deltas)):
            weight = W2[k, h]
            for i in range(len(scratch)):
                scratch[i] += weight * deltas[k, i]
        for i in range(len(scratch)):
            a = hidden[h, i]
            relu_derivative = 1.0 if a > 0.0 else 0.0
            hidden[h, i] = scratch[i] * (relu_derivative if relu else 1.0 - a * a)


@fitness_kernel
def _loss(
    x: Floats, gradient: Floats, Z: Floats, Y: Floats, shares: Floats, decay: Floats, form: Form
) -> float:
    """Adds the gradient to `gradient`, unless that is empty."""
    (n_blocks, n_inputs, size), n_outputs = Z.shape, Y.shape[1]
    units = (len(x) - n_outputs) // (n_inputs + 1 + n_outputs)
    cut = units * (n_inputs + 1)
    W1, W2 = x[:cut].reshape(units, -1), x[cut:].reshape(n_outputs, -1)
    hidden, outputs = aligned_zeros(units, size), aligned_zeros(n_outputs, size)
    scratch = aligned_zeros(1, size)[0]
    relu, classify = form
    loss = 0.0
    for b in range(n_blocks):
        _layer(W1, Z[b], hidden)
        activate(hidden.reshape(-1), relu)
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


@fitness_kernel
def population_loss(
    candidates: Floats, Z: Floats, Y: Floats, shares: Floats, decay: Floats, form: Form
) -> Floats:
    """Over rows laid out by `in_blocks`. `decay` is each weight's alpha over the total weight."""
    losses, no_gradient = np.empty(len(candidates)), np.empty(0)
    for c in range(len(candidates)):
        losses[c] = _loss(candidates[c], no_gradient, Z, Y, shares, decay, form)
    return losses


class Design(NamedTuple):
    activation: str
    units: int
    alpha: float


class Network(NamedTuple):
    """Training a network of one design on some scaled rows."""

    args: tuple[Any, ...]
    spread: Floats
    """Each weight's deviation in a random start."""

    @classmethod
    def on(cls, Z: Floats, Y: Floats, weights: Floats, design: Design, classify: bool) -> Self:
        activation, units, alpha = design
        layers = [(units, Z.shape[1]), (Y.shape[1], units)]
        penalised = np.concatenate([np.tile(np.arange(n + 1) < n, rows) for rows, n in layers])
        spread = np.concatenate([np.full(rows * (n + 1), 1 / math.sqrt(n)) for rows, n in layers])
        total = weights.sum()
        blocks = [in_blocks(table, _BLOCK) for table in (Z, Y, weights[:, None] / total)]
        return cls((*blocks, alpha / total * penalised, (activation == "relu", classify)), spread)

    def start(self, rng: np.random.Generator) -> Floats:
        return self.spread * rng.uniform(-1, 1, len(self.spread))

    def problem(self, x0: Floats) -> TrainingProblem:
        bounds = _SEARCH_RADIUS * np.column_stack([-self.spread, self.spread])
        return TrainingProblem(population_loss, self.args, bounds, x0)

    def loss_and_gradient(self, x: Floats) -> tuple[float, Floats]:
        gradient = np.zeros(len(x))
        return _loss(x, gradient, *self.args), gradient

    def descend(self, x: Floats, epochs: int) -> tuple[Floats, int]:
        """Where at most this many L-BFGS steps lead, and how many were taken."""
        return lbfgs(self.loss_and_gradient, x, epochs)


def averaged(networks: list[Floats], n_inputs: int, n_outputs: int) -> tuple[Floats, Floats]:
    """The two layers of one wide network, whose outputs are the mean of these networks' outputs."""
    cut = (len(networks[0]) - n_outputs) // (n_inputs + 1 + n_outputs) * (n_inputs + 1)
    W1 = np.vstack([x[:cut].reshape(-1, n_inputs + 1) for x in networks])
    seconds = np.array([x[cut:].reshape(n_outputs, -1) for x in networks]) / len(networks)
    return W1, np.column_stack([*seconds[:, :, :-1], seconds[:, :, -1].sum(axis=0)])

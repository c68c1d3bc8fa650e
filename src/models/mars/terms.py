"""A MARS model's terms, each a product of hinges."""

from typing import NamedTuple

import numpy as np

from ...numerics.jit import Floats, Ints, allocating_kernel
from ...numerics.linalg import add_scaled, fill

RIGHT, LEFT, LINEAR = 1, -1, 2
_BLOCK = 256  # rows, so that a block's columns stay in the cache


class Factor(NamedTuple):
    """max(0, x − knot) if RIGHT, max(0, knot − x) if LEFT, and x − knot if LINEAR."""

    input: int
    shape: int
    knot: float

    def at(self, X: Floats) -> Floats:
        past = X[:, self.input] - self.knot
        return past if self.shape == LINEAR else np.maximum(self.shape * past, 0.0)


Term = tuple[Factor, ...]
"""The constant has no factors."""


def as_tables(terms: list[Term], n_inputs: int) -> tuple[Ints, Floats]:
    """Shapes and knots as [term, input], with a shape of 0 where an input is absent."""
    shapes, knots = np.zeros((len(terms), n_inputs), np.int64), np.zeros((len(terms), n_inputs))
    for m, term in enumerate(terms):
        for j, shape, knot in term:
            shapes[m, j], knots[m, j] = shape, knot
    return shapes, knots


def from_tables(shapes: Ints, knots: Floats) -> list[Term]:
    return [
        tuple(Factor(int(j), int(shape[j]), float(knot[j])) for j in np.flatnonzero(shape))
        for shape, knot in zip(shapes, knots, strict=True)
    ]


@allocating_kernel
def evaluate(X: Floats, held: Floats, shapes: Ints, knots: Floats, coefficients: Floats) -> Floats:
    """Σ coefficients[output, term] · term, as [output, row], with inputs held to (low, high)."""
    outputs, product = np.zeros((len(coefficients), len(X))), np.empty(_BLOCK)
    for start in range(0, len(X), _BLOCK):
        rows = X[start : start + _BLOCK]
        for m in range(len(shapes)):
            fill(product, 1.0)
            for j in range(shapes.shape[1]):
                if shapes[m, j]:
                    sign = -1.0 if shapes[m, j] == LEFT else 1.0
                    floor = -np.inf if shapes[m, j] == LINEAR else 0.0
                    low, high, knot = held[0, j], held[1, j], knots[m, j]
                    for i in range(len(rows)):
                        product[i] *= max(floor, sign * (min(max(rows[i, j], low), high) - knot))
            for k in range(len(outputs)):
                add_scaled(outputs[k, start : start + _BLOCK], coefficients[k, m], product)
    return outputs

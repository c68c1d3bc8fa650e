"""Weighted least squares on a growing list of terms, by Gram and Schmidt's method."""

import math

import numpy as np

from ...numerics.jit import Floats, kernel
from ...numerics.linalg import add_scaled, dot, multiply
from .terms import Term

_INDEPENDENT = 1e-8  # the share of a column's length that must lie outside the earlier columns


class Basis:
    """The terms' columns are `vectors`ᵀ·`triangle`, and Y is `vectors`ᵀ·`loadings` + residualsᵀ.

    No sum goes through BLAS, so the result is the same on every machine.
    """

    def __init__(self, X: Floats, Y: Floats, weights: Floats, capacity: int) -> None:
        self.X, self.root_weights = X, np.sqrt(weights)
        self.residuals = np.ascontiguousarray(Y.T * self.root_weights)
        self.vectors = np.empty((capacity, len(X)))  # Qᵀ
        self.triangle = np.zeros((capacity, capacity))  # R
        self.loadings = np.zeros((capacity, Y.shape[1]))  # QᵀY
        self.terms: list[Term] = []
        self.add(())

    def __len__(self) -> int:
        return len(self.terms)

    @property
    def rss(self) -> float:
        return _dot(self.residuals.ravel(), self.residuals.ravel())

    def column(self, term: Term) -> Floats:
        return math.prod((factor.at(self.X) for factor in term), start=self.root_weights)

    def add(self, term: Term) -> bool:
        """False, and no change, if there is no room or the other terms already make this one."""
        if (size := len(self)) == len(self.vectors):
            return False
        self.vectors[size], projections = self.column(term), np.zeros(size + 1)
        if not _orthonormalise(self.vectors, projections, self.residuals, self.loadings[size]):
            return False
        self.triangle[: size + 1, size] = projections
        self.terms.append(term)
        return True

    def replace_last(self, term: Term) -> None:
        """With a term that adds the same direction to the others."""
        self.terms[-1], column = term, self.column(term)
        projections = [_dot(vector, column) for vector in self.vectors[: len(self)]]
        self.triangle[: len(self), len(self) - 1] = projections


@kernel
def _dot(a: Floats, b: Floats) -> float:
    return dot(a, b)


@kernel
def _orthonormalise(
    vectors: Floats, projections: Floats, residuals: Floats, loadings: Floats
) -> bool:
    size = len(projections) - 1
    new = vectors[size]
    before = math.sqrt(_dot(new, new))
    for _ in range(2):  # once more, for what rounding left behind
        for m in range(size):
            projection = _dot(vectors[m], new)
            add_scaled(new, -projection, vectors[m])
            projections[m] += projection
    projections[size] = math.sqrt(_dot(new, new))
    if not projections[size] > _INDEPENDENT * before:
        return False
    multiply(new, 1 / projections[size])
    for r in range(len(residuals)):
        loadings[r] = _dot(new, residuals[r])
        add_scaled(residuals[r], -loadings[r], new)
    return True

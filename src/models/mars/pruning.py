"""The backward pass: the best subset of each size, and what that says of each input."""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.jit import Flags, Floats, Ints, allocating_kernel, kernel
from .basis import Basis
from .knots import TIE

EXACT = 1e-20  # a fit that leaves this share of the sum of squares leaves only rounding


def gcv(rss: float, size: int, n_rows: float, penalty: float) -> float:
    """Generalised cross-validation, where each knot costs `penalty` further parameters."""
    free = 1 - (size + penalty * (size - 1) / 2) / n_rows
    return rss / n_rows / free**2 if free > 0 else math.inf


class Pruning(NamedTuple):
    """Entry k of each array is about the best k + 1 terms."""

    subsets: Flags
    """[size − 1, forward term]"""
    rss: Floats
    gcv: Floats

    @property
    def best(self) -> int:
        """The smallest subset of the least GCV, where an exact fit's GCV counts as 0."""
        return int(np.argmax(self.gcv <= self.gcv.min() * TIE + EXACT * self.rss[0]))

    @property
    def kept(self) -> Flags:
        return self.subsets[self.best]

    def beats(self, other: "Pruning", margin: float) -> bool:
        """By GCV or, where both fit exactly, by size."""
        ours, theirs = (max(one.gcv.min(), EXACT * one.rss[0]) for one in (self, other))
        return ours * margin < theirs or (ours < theirs * TIE and self.best < other.best)

    def importances(self, uses: Flags) -> Floats:
        """[nsubsets, GCV, RSS] of each input, given which `uses`[forward term, input].

        Over the subsets up to the best, an input is credited with each subset that it is in, and
        with that subset's fall from the one before. Roots of the falls are scaled to 100.
        """
        present = (self.subsets @ uses)[1 : self.best + 1]
        falls = -np.diff([self.gcv[: self.best + 1], self.rss[: self.best + 1]]) @ present
        roots = np.sign(falls) * np.sqrt(np.abs(falls))
        top = np.abs(roots).max(axis=1, keepdims=True)
        return np.vstack([present.sum(axis=0), 100 * roots / np.where(top > 0, top, 1.0)])


def prune(basis: Basis, n_rows: float, penalty: float) -> Pruning:
    size = len(basis)
    subsets, rss = np.zeros((size, size), bool), np.full(size, np.inf)
    _eliminate(_system(basis), basis.rss, np.arange(size), subsets, rss)
    scores = [gcv(value, m, n_rows, penalty) for m, value in enumerate(rss, 1)]
    return Pruning(subsets, rss, np.array(scores))


def coefficients(basis: Basis, subset: Flags) -> Floats:
    """The least-squares fit on these terms alone, as [output, term]."""
    system, size = _system(basis), len(basis)
    order = np.arange(size)
    for place in np.flatnonzero(~subset)[::-1]:
        _move_last(system, order, place, size)
        size -= 1
    return _solve(system, size)[:size, len(basis) :].T.copy()


def _system(basis: Basis) -> Floats:
    """[R | Qᵀy], which is all that least squares on any subset needs."""
    size = len(basis)
    return np.hstack([basis.triangle[:size, :size], basis.loadings[:size]])


@allocating_kernel
def _eliminate(system: Floats, full_rss: float, order: Ints, subsets: Flags, least: Floats) -> None:
    """Drop the term that is missed least, until only the constant is left.

    As in Miller's *Subset Selection in Regression*, the leading terms of each ordering on the way
    are candidates too, since their sums of squares come free.
    """
    count = len(system)
    for size in range(count, 0, -1):
        rss = full_rss
        for last in range(count - 1, -1, -1):
            if rss * TIE < least[last]:
                least[last] = rss
                for m in range(count):
                    subsets[last, order[m]] = m <= last
            for r in range(count, system.shape[1]):
                rss += system[last, r] ** 2
        solved, weakest, smallest = _solve(system, size), size - 1, np.inf
        for m in range(size - 1, 0, -1):
            variance = square = 0.0
            for k in range(m, size):
                variance += solved[m, k] ** 2
            for r in range(count, system.shape[1]):
                square += solved[m, r] ** 2
            if square / variance * TIE < smallest:
                weakest, smallest = m, square / variance
        _move_last(system, order, weakest, size)


@allocating_kernel
def _solve(system: Floats, size: int) -> Floats:
    """[R⁻¹ | coefficients], for the leading terms."""
    solved = np.zeros((size, system.shape[1]))
    for m in range(size - 1, -1, -1):
        solved[m, m] = 1.0
        for r in range(len(system), system.shape[1]):
            solved[m, r] = system[m, r]
        for k in range(m + 1, size):
            for column in range(k, system.shape[1]):
                solved[m, column] -= system[m, k] * solved[k, column]
        for column in range(m, system.shape[1]):
            solved[m, column] /= system[m, m]
    return solved


@kernel
def _move_last(system: Floats, order: Ints, place: int, size: int) -> None:
    """Move a term behind the other leading ones, keeping R triangular by Givens's rotations."""
    for m in range(place, size - 1):
        order[m], order[m + 1] = order[m + 1], order[m]
        for k in range(m + 2):
            system[k, m], system[k, m + 1] = system[k, m + 1], system[k, m]
        length = math.sqrt(system[m, m] ** 2 + system[m + 1, m] ** 2)
        cos, sin = system[m, m] / length, system[m + 1, m] / length
        for k in range(m, system.shape[1]):
            upper, lower = system[m, k], system[m + 1, k]
            system[m, k], system[m + 1, k] = cos * upper + sin * lower, cos * lower - sin * upper

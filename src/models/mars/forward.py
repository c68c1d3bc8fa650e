"""The forward pass: add the pair of hinges that helps most, again and again."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from ...numerics.jit import Floats
from .basis import Basis
from .knots import TIE, KnotGrid, best_knot, new_cache, spans, sweep
from .pruning import EXACT, Pruning, coefficients, gcv, prune
from .terms import LEFT, LINEAR, RIGHT, Factor, Term

_MIN_IMPROVEMENT = 1.01  # another pass must lower GCV by this factor


class MARSSettings(NamedTuple):
    max_degree: int
    max_terms: int
    penalty: float
    min_gain: float
    min_span: int | None
    end_span: int | None
    max_knots: int
    passes: int
    max_kept: int | None = None
    """The most terms that pruning may keep."""


class Fit(NamedTuple):
    terms: list[Term]
    """Before pruning."""
    pruning: Pruning
    coefficients: Floats


class _Split(NamedTuple):
    gain: float
    input: int
    knot: int


class _Parent:
    """A term that later terms may multiply."""

    def __init__(
        self, term: Term, basis: Basis, grid: KnotGrid, weights: Floats, settings: MARSSettings
    ) -> None:
        column = basis.column(term)
        self.term, self.rows, self.seen = term, np.flatnonzero(column).astype(np.uint32), 0
        self.values = column[self.rows]
        self.free = np.diff(grid.starts) > 1
        between, beyond = spans(max(self.free.sum(), 1), max(weights[self.rows].sum(), 1.0))
        self.free[[factor.input for factor in term]] = False
        # A product of hinges can rest on a corner of the data, so it keeps farther from the ends.
        end_span = (settings.end_span or beyond) * (2 if term else 1)
        min_span = settings.min_span or between
        self.cache = new_cache(grid, self.values, self.rows, weights, min_span, end_span)

    def best_split(self, basis: Basis, grid: KnotGrid, knot_cost: float) -> _Split:
        unseen, self.seen = basis.vectors[self.seen : len(basis)], len(basis)
        products = sweep(grid, self.cache, self.values, self.rows, basis.residuals, unseen)
        return _Split(*best_knot(grid.starts, self.cache, products, self.free, knot_cost))

    def children(self, split: _Split, grid: KnotGrid) -> list[Term]:
        shapes = [LINEAR] if split.knot == grid.starts[split.input] else [RIGHT, LEFT]
        knot = float(grid.knots[split.knot])
        return [(*self.term, Factor(split.input, shape, knot)) for shape in shapes]


def build(X: Floats, Y: Floats, weights: Floats, settings: MARSSettings) -> Fit:
    """Grow and prune; then regrow from the survivors, for as long as GCV clearly falls."""
    grid = KnotGrid.over(X, settings.max_knots)

    def grow_and_prune(start: list[Term]) -> Fit:
        basis = Basis(X, Y, weights, settings.max_terms)
        _grow(basis, start, grid, weights, settings)
        pruning = prune(basis, weights.sum(), settings.penalty)
        if settings.max_kept is not None:
            pruning.gcv[settings.max_kept :] = np.inf
        return Fit(basis.terms, pruning, coefficients(basis, pruning.kept))

    fit = grow_and_prune([])
    for _ in range(settings.passes - 1):
        if fit.pruning.kept.all():
            break
        regrown = grow_and_prune(list(compress(fit.terms, fit.pruning.kept))[1:])
        if not regrown.pruning.beats(fit.pruning, _MIN_IMPROVEMENT):
            break
        fit = regrown
    return fit


def _grow(
    basis: Basis, start: list[Term], grid: KnotGrid, weights: Floats, settings: MARSSettings
) -> None:
    """Of equal gains, the earliest parent's wins, then the first input's and the lowest knot's."""
    total, n_rows, parents = basis.rss, weights.sum(), list[_Parent]()
    new_terms = [(), *filter(basis.add, start)]
    while (
        len(basis) < settings.max_terms
        and basis.rss > EXACT * total
        and gcv(1.0, len(basis), n_rows, settings.penalty) < np.inf
    ):
        parents += [
            _Parent(term, basis, grid, weights, settings)
            for term in new_terms
            if len(term) < settings.max_degree
        ]
        # A knot must beat the straight line by what GCV will charge for it and its extra term.
        knot_cost = 2 * (1 + settings.penalty) * basis.rss / n_rows
        chosen, best = None, _Split(max(settings.min_gain, EXACT) * total, 0, 0)
        for parent in parents:
            if (split := parent.best_split(basis, grid, knot_cost)).gain > best.gain * TIE:
                chosen, best = parent, split
        if chosen is None:
            break
        size, children = len(basis), chosen.children(best, grid)
        added = list(filter(basis.add, children))
        if not added:  # the gain was rounding error, so it must not be chosen again
            chosen.cache.floor[best.knot] = np.inf
        elif added == children[:-1] and size + 2 <= settings.max_terms:
            _choose_side(basis, children, n_rows, settings.penalty)
        new_terms = basis.terms[size:]


def _choose_side(basis: Basis, pair: list[Term], n_rows: float, penalty: float) -> None:
    """Where the straight line is in already, either hinge fits alike. One may prune better."""
    right = prune(basis, n_rows, penalty)
    basis.replace_last(pair[1])
    if not prune(basis, n_rows, penalty).beats(right, TIE):
        basis.replace_last(pair[0])

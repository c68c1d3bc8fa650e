"""The search for the best hinge under one parent term.

Write c for the parent times max(0, x − knot), and l for c at an input's lowest knot, where it is
linear. A pair of hinges adds c and l to the model, and its gain follows from their products with
the residuals, with each other and with the model's orthonormal basis. Friedman's update carries
such products from knot to knot. Two things make it cheap here: rows are summed into the gaps
between knots without being sorted, and each parent remembers what is left of c·c and c·l, so that
a step visits only the basis vectors that are new to it.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...numerics.blocked import aligned_zeros
from ...numerics.jit import Flags, Floats, Ints, allocating_kernel, kernel
from ...numerics.lanes import LANES, load, store

Indices = NDArray[np.uint32]  # unsigned, so that kernels need not allow for negative ones

TIE = 1 + 1e-9  # a later candidate must be this much better, so rounding never picks the winner
_INDEPENDENT = 1e-11  # a column adds to the model if this share of its square lies outside it
_WIDTH = LANES // 2  # vectors in a sweep: each takes a lane for Σu and one for Σu·offset
_FRONT = np.repeat([1.0, 0.0], _WIDTH)
_BATCH = 512  # rows, which then stay in the nearest cache
_ALPHA = 0.05  # Friedman's chance that a run of noise attracts a knot
_MIN_ROWS = 3  # rows strictly on either side of a knot, however many are tied at it


class KnotGrid(NamedTuple):
    """Every input's candidate knots, end to end, and where each row falls among them."""

    starts: Ints
    """Input j's knots are starts[j] to starts[j + 1]."""
    knots: Floats
    positions: Floats
    """The knots, with each input's range scaled to [0, 1]."""
    gaps: Indices
    """For [input, row], the highest of that input's knots that the row has reached."""
    offsets: Floats
    """How far the row lies past that knot, on the scale of `positions`."""

    @classmethod
    def over(cls, X: Floats, max_knots: int) -> Self:
        gaps, offsets = np.zeros(X.T.shape, np.uint32), np.empty(X.T.shape)
        knots, positions = [], []
        for j, x in enumerate(X.T):
            values = np.unique(x)
            own, span = _thinned(values, max_knots), (values[-1] - values[0]) or 1.0
            _locate(np.ascontiguousarray(x), own, span, gaps[j], offsets[j])
            knots.append(own)
            positions.append((own - own[0]) / span)
        starts = np.cumsum([0, *map(len, knots)])
        return cls(starts, np.concatenate(knots), np.concatenate(positions), gaps, offsets)


def _thinned(values: Floats, count: int) -> Floats:
    """Three in four are spaced by rank, and the rest by distance, which serves a long tail."""
    if len(values) <= count:
        return values
    by_rank = np.linspace(0, len(values) - 1, count - count // 4).astype(np.int64)
    by_distance = np.searchsorted(values, np.linspace(values[0], values[-1], count // 4))
    return values[np.union1d(by_rank, by_distance)]


@kernel
def _locate(x: Floats, knots: Floats, span: float, gaps: Indices, offsets: Floats) -> None:
    """Bisect for every row in step, which leaves no branch to mispredict."""
    count = len(knots)
    while count > 1:
        half = count // 2
        above = knots[half:]
        for i in range(len(x)):
            gaps[i] += half * (above[gaps[i]] <= x[i])
        count -= half
    for i in range(len(x)):
        offsets[i] = (x[i] - knots[gaps[i]]) / span


class KnotCache(NamedTuple):
    """What a parent term keeps for each knot, from one step to the next."""

    allowed: Flags
    floor: Floats
    """Below this, what is left of c·c is rounding error."""
    cc: Floats
    """c·c, less the part that the basis vectors seen so far explain."""
    cl: Floats


def spans(n_inputs: int, n_rows: float) -> tuple[int, int]:
    """Friedman's equations 43 and 45: the rows between two knots, and beyond the outer ones."""
    between = -math.log2(-math.log1p(-_ALPHA) / (n_inputs * n_rows)) / 2.5
    return max(int(between), 1), int(3 - math.log2(_ALPHA / n_inputs))


@allocating_kernel
def new_cache(
    grid: KnotGrid, parent: Floats, rows: Indices, weights: Floats, min_span: int, end_span: int
) -> KnotCache:
    """`parent` holds the term's weighted values on `rows`, which are all that it is not 0 on."""
    size = len(grid.positions)
    cache = KnotCache(np.zeros(size, np.bool_), np.empty(size), np.empty(size), np.empty(size))
    for j in range(len(grid.gaps)):
        first, positions = grid.starts[j], grid.positions[grid.starts[j] : grid.starts[j + 1]]
        sums = np.zeros((len(positions), 5))
        for a in range(len(rows)):
            i, square = rows[a], parent[a] * parent[a]
            gap, offset = grid.gaps[j, i], grid.offsets[j, i]
            sums[gap, 0] += square
            sums[gap, 1] += square * offset
            sums[gap, 2] += square * offset * offset
            sums[gap, 3] += weights[i]
            sums[gap, 4] += weights[i] if offset == 0.0 else 0.0
        s0 = s1 = s2 = 0.0
        for k in range(len(positions) - 1, -1, -1):
            step = positions[min(k + 1, len(positions) - 1)] - positions[k]
            s2 += step * (2 * s1 + step * s0) + sums[k, 2]
            s1 += step * s0 + sums[k, 1]
            s0 += sums[k, 0]
            cache.floor[first + k], cache.cc[first + k] = _INDEPENDENT * s2, s2
            cache.cl[first + k] = s2 + positions[k] * s1
        _space_out(sums[:, 3], sums[:, 4], min_span, end_span, cache.allowed[first:])
    return cache


@kernel
def _space_out(counts: Floats, tied: Floats, min_span: int, end_span: int, allowed: Flags) -> None:
    """Allow a knot at every `min_span`th row, centred between the two end spans."""
    total = 0.0
    for count in counts:
        total += count
    due = end_span + (total - 2 * end_span - 1) % min_span // 2
    below, fewest = 0.0, min(_MIN_ROWS, end_span)
    for k in range(len(counts)):
        reached = below + max(tied[k], 1.0)
        if counts[k] > 0.0 and due < reached and max(due, below) < total - end_span:
            allowed[k] = min(below, total - below - tied[k]) >= fewest
            due += min_span * math.ceil((reached - due) / min_span)
        below += counts[k]


@allocating_kernel
def sweep(
    grid: KnotGrid,
    cache: KnotCache,
    parent: Floats,
    rows: Indices,
    residuals: Floats,
    unseen: Floats,
) -> Floats:
    """Update the cache for the `unseen` basis vectors, and return r·c as [output, knot]."""
    n_outputs, n_vectors = len(residuals), len(residuals) + len(unseen)
    rc, batch = np.empty((n_outputs, len(grid.positions))), aligned_zeros(_BATCH, LANES)
    for done in range(0, n_vectors, _WIDTH):
        end, sums = min(done + _WIDTH, n_vectors), aligned_zeros(len(grid.positions), LANES)
        for start in range(0, len(rows), _BATCH):
            some, values = rows[start : start + _BATCH], parent[start:]
            for v in range(done, end):
                vector = residuals[v] if v < n_outputs else unseen[v - n_outputs]
                for a in range(len(some)):
                    batch[a, v - done] = batch[a, v - done + _WIDTH] = values[a] * vector[some[a]]
            for j in range(len(grid.gaps)):
                _add_rows(sums[grid.starts[j] :], grid.gaps[j], grid.offsets[j], some, batch)
        for j in range(len(grid.gaps)):
            first, last = grid.starts[j], grid.starts[j + 1]
            _carry_down(sums[first:last], grid.positions[first:last])
            for v in range(done, end):
                vc = sums[:, v - done + _WIDTH]
                for k in range(first, last):
                    if v < n_outputs:
                        rc[v, k] = vc[k]
                    else:
                        cache.cc[k] -= vc[k] * vc[k]
                        cache.cl[k] -= vc[k] * vc[first]
    return rc


@kernel
def _add_rows(sums: Floats, gaps: Indices, offsets: Floats, rows: Indices, batch: Floats) -> None:
    """Add each row's u to the front half of its gap's sums, and u·offset to the back half."""
    front = load(_FRONT, 0)
    back = 1.0 - front
    for a in range(len(rows)):
        cell = sums[gaps[rows[a]]]
        store(cell, 0, load(cell, 0) + load(batch[a], 0) * (front + back * offsets[rows[a]]))


@kernel
def _carry_down(sums: Floats, positions: Floats) -> None:
    """Friedman's update, which leaves Σ u·max(0, x − knot) in the back half of sums[knot]."""
    for k in range(len(positions) - 2, -1, -1):
        step = positions[k + 1] - positions[k]
        for v in range(_WIDTH):
            sums[k, v + _WIDTH] += sums[k + 1, v + _WIDTH] + step * sums[k + 1, v]
            sums[k, v] += sums[k + 1, v]


@kernel
def best_knot(
    starts: Ints, cache: KnotCache, rc: Floats, free: Flags, knot_cost: float
) -> tuple[float, int, int]:
    """The greatest fall in the sum of squares over the `free` inputs, its input and its knot.

    A knot's gain is reduced by `knot_cost`, and a straight line's is not.
    """
    best, best_input, best_index = 0.0, 0, 0
    for j in range(len(free)):
        if not free[j]:
            continue
        first = starts[j]
        per_ll = 1 / cache.cc[first] if cache.cc[first] > cache.floor[first] else 0.0
        linear = 0.0
        for r in range(len(rc)):
            linear += rc[r, first] ** 2 * per_ll
        if linear > best * TIE:
            best, best_input, best_index = linear, j, first
        for k in range(first + 1, starts[j + 1]):
            along = cache.cl[k] * per_ll
            left = cache.cc[k] - along * cache.cl[k]
            if cache.allowed[k] and left > cache.floor[k]:
                squares = 0.0
                for r in range(len(rc)):
                    squares += (rc[r, k] - along * rc[r, first]) ** 2
                gain = linear + squares / left - knot_cost
                if gain > best * TIE:
                    best, best_input, best_index = gain, j, k
    return best, best_input, best_index

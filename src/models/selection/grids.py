"""ApproxMaxMI, of Reshef and others (Science 334, 2011, supplement, algorithms 2 to 5).

One axis is cut into rows of equal mass, and the other into the columns that best predict them.
With f(n) = n·log n, a column's score is Σ f(its count in each row) − f(its count). Scores add up
over columns, so the best cuts come from a max-plus recurrence that takes no logarithm.
"""

import math

import numpy as np

from ...numerics.jit import Floats, Ints, Scalars, allocating_kernel, inline, kernel
from ...numerics.lanes import LANES, load, store, where


@allocating_kernel
def best_grid(
    x: tuple[Ints, Ints], y: tuple[Ints, Ints], f: Floats, cells: int, c: float, enough: float
) -> float:
    """The greatest normalised information with y's rows fixed, or the first that is over `enough`.

    Each variable comes as its sorting order, and the edges of its runs of equal values.
    """
    (x_order, x_edges), (y_order, y_edges) = x, y
    n = len(x_order)
    x_place, rows = np.empty(n, np.int64), np.empty(n, np.int64)
    row_edges, clumps = np.empty(n + 1, np.int64), np.empty(n + 1, np.int64)
    merged = np.empty(n + 1, np.int64)
    for place in range(n):
        x_place[x_order[place]] = place
    best = 0.0
    for wanted in range(2, cells // 2 + 1):
        n_rows, entropy = _equipartition(y_edges, wanted, row_edges), f[n]
        for row in range(n_rows):
            entropy -= f[row_edges[row + 1] - row_edges[row]]
            for place in range(row_edges[row], row_edges[row + 1]):
                rows[x_place[y_order[place]]] = row
        columns = cells // wanted
        edges, most = clumps[: _clump(x_edges, rows, clumps) + 1], max(int(c * columns), 1)
        if len(edges) - 1 > most:
            edges = merged[: _equipartition(edges, most, merged) + 1]
        if n_rows > 1 and len(edges) > 2:
            scores = _best_cuts(edges, rows, n_rows, min(columns, len(edges) - 1), f)
            for used in range(2, len(scores) + 1):
                best = max(best, (scores[used - 1] + entropy) / (n * math.log(min(used, n_rows))))
        if best > enough:
            break
    return min(best, 1.0)


@kernel
def _equipartition(edges: Ints, wanted: int, merged: Ints) -> int:
    """Merge runs into about `wanted` parts of equal mass. Returns how many there are."""
    n, parts = edges[-1], 1
    merged[0] = 0
    share = n / wanted
    for k in range(1, len(edges) - 1):
        held = edges[k] - merged[parts - 1]
        if abs(held + edges[k + 1] - edges[k] - share) >= abs(held - share):
            merged[parts], share = edges[k], (n - edges[k]) / (wanted - parts)
            parts += 1
    merged[parts] = n
    return parts


@kernel
def _clump(x_edges: Ints, rows: Ints, clumps: Ints) -> int:
    """Merge neighbours in x that share a row: no best cut splits them. Returns the clump count."""
    count, previous = 0, -1
    for k in range(len(x_edges) - 1):
        row = rows[x_edges[k]]
        for place in range(x_edges[k] + 1, x_edges[k + 1]):
            if rows[place] != row:
                row = -2 - k  # tied values in several rows are a clump of their own
        clumps[count] = x_edges[k]
        count += row != previous
        previous = row
    clumps[count] = x_edges[-1]
    return count


@allocating_kernel
def _best_cuts(edges: Ints, rows: Ints, n_rows: int, columns: int, f: Floats) -> Floats:
    """The best total score with at most 1, 2, ... `columns` columns, cut only at `edges`."""
    last = len(edges) - 1
    counts = np.zeros((n_rows + 1, last + 1), np.uint64)  # before each edge; then all rows' sum
    for t in range(1, last + 1):
        for row in range(n_rows):
            counts[row, t] = counts[row, t - 1]
        for place in range(edges[t - 1], edges[t]):
            counts[rows[place], t] += np.uint64(1)
        counts[n_rows, t] = edges[t]
    width = (last // LANES + 1) * LANES
    best, scores = np.empty((columns, width)), np.zeros(width)
    _score_columns(counts, 0, 1, f, scores)
    for used in range(columns):
        for t in range(width):
            best[used, t] = scores[t]
    for s in range(1, last):
        # A column from edge s to edge t. The grid's final column can only end at the last edge.
        _score_columns(counts, s, s + 1 if columns > 2 else last, f, scores)
        scores[s - 1] = scores[s] = -np.inf
        for used in range(1, columns - 1):
            _improve(best[used], best[used - 1, s], scores, s // LANES * LANES)
        best[-1, last] = max(best[-1, last], best[-2, s] + scores[last])
    return best[:, last].copy()


@inline
def _score_columns(counts: Scalars, s: int, first: int, f: Floats, scores: Floats) -> None:
    """The score of the column from edge s to each edge from `first` on."""
    own = scores[first : counts.shape[1]]
    totals, start = counts[-1, first:], counts[-1, s]
    for t in range(len(own)):
        own[t] = -f[totals[t] - start]
    for row in range(len(counts) - 1):
        ends, start = counts[row, first:], counts[row, s]
        for t in range(len(own)):
            own[t] += f[ends[t] - start]


@inline
def _improve(best: Floats, before: float, scores: Floats, first: int) -> None:
    for t in range(first, len(best), LANES):
        old, new = load(best, t), before + load(scores, t)
        store(best, t, where(new > old, new, old))

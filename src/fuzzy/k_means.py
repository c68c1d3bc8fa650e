"""k-means, as scikit-learn does it. Importing that takes longer than most ANFIS fits."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from ..numerics.arrays import Floats, Ints

_MOST_STEPS = 30
_TOLERANCE = 1e-4  # on the centres' summed squared moves, as a share of an input's variance


def k_means(Z: Floats, count: int, seed: int) -> tuple[Floats, Ints]:
    """The centres and each row's cluster, by Lloyd's algorithm. An empty cluster stays put."""
    centres, least = _first_centres(Z, count, seed), _TOLERANCE * Z.var(axis=0).mean()
    for _ in range(_MOST_STEPS):
        labels = _nearest(Z, centres)
        sizes = np.bincount(labels, minlength=count)[:, None]
        sums = np.column_stack([np.bincount(labels, column, count) for column in Z.T])
        before, centres = centres, np.where(sizes, sums / np.maximum(sizes, 1), centres)
        if ((centres - before) ** 2).sum() <= least:
            break
    return centres, _nearest(Z, centres)


def _nearest(Z: Floats, centres: Floats) -> Ints:
    closeness = Z @ centres.T
    closeness -= np.vecdot(centres, centres) / 2
    return closeness.argmax(axis=1)


def _first_centres(Z: Floats, count: int, seed: int) -> Floats:
    """Arthur and Vassilvitskii's greedy k-means++: each is the best of a few far rows."""
    random = np.random.RandomState(seed)
    chosen = [int(random.uniform() * len(Z))]
    squares = cdist(Z[chosen], Z, "sqeuclidean")[0]
    for _ in range(1, count):
        draws = random.uniform(size=2 + int(math.log(count))) * squares.sum()
        tried = squares.cumsum().searchsorted(draws).clip(max=len(Z) - 1)
        after = np.minimum(squares, cdist(Z[tried], Z, "sqeuclidean"))
        best = after.sum(axis=1).argmin()
        chosen.append(tried[best])
        squares = after[best]
    return Z[chosen]

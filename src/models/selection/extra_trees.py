"""Extremely randomised trees that measure Breiman's out-of-bag permutation importance.

Each tree is tested as soon as it is grown, and none is kept. A node tries every feature in one
pass along the rows, which vectorises, so that selection can afford dozens of forests.
"""

import numpy as np

from ...numerics.jit import Flags, Floats, Ints, allocating_kernel, fitness_part

_MIN_SPLIT = 4  # rows
_TRIES = 3  # to find a cut that splits a node's rows


@allocating_kernel
def out_of_bag(
    Z: np.ndarray, Y: Floats, columns: Ints, bags: Flags, shuffle: bool, rng: np.random.Generator
) -> tuple[Floats, np.ndarray]:
    """Summed over the trees that leave it out: each row's prediction and, if `shuffle`, the rise in
    its squared error when each column is shuffled.

    Z is [row, feature], as single-precision ranks centred on 0. `columns` gives each feature's
    column, in rising order. `bags` is [tree, row].
    """
    predictions = np.zeros(Y.shape)
    rises = np.zeros((len(Z), columns[-1] + 1 if shuffle else 0), np.float32)
    for bag in bags:
        features, cuts, children, means = _grow(Z, Y, np.flatnonzero(bag), rng)
        last_row = np.full(rises.shape[1], -1)
        path = np.empty(len(cuts), np.int64)
        # Shuffled among the tested rows: a training row's rare value would always seem worse.
        tested = np.flatnonzero(~bag)
        for i in tested:
            leaf = depth = 0
            while children[leaf]:
                path[depth], depth = leaf, depth + 1
                leaf = children[leaf] + (Z[i, features[leaf]] > cuts[leaf])
            for k in range(Y.shape[1]):
                predictions[i, k] += means[leaf, k]
            if not shuffle:
                continue
            for node in path[:depth]:  # only the columns on its path can move a row
                column = columns[features[node]]
                if last_row[column] == i:
                    continue
                last_row[column], donor = i, tested[int(rng.random() * len(tested))]
                while children[node]:
                    source = donor if columns[features[node]] == column else i
                    node = children[node] + (Z[source, features[node]] > cuts[node])
                for k in range(Y.shape[1]):
                    shuffled, real = Y[i, k] - means[node, k], Y[i, k] - means[leaf, k]
                    rises[i, column] += shuffled**2 - real**2
    return predictions, rises


@allocating_kernel
def _grow(
    Z: np.ndarray, Y: Floats, rows: Ints, rng: np.random.Generator
) -> tuple[Ints, np.ndarray, Ints, Floats]:
    """Each node's feature, cut, first child (0 for a leaf) and mean target."""
    most = 2 * len(rows)
    features, children = np.zeros(most, np.int64), np.zeros(most, np.int64)
    cuts, means = np.zeros(most, np.float32), np.zeros((most, Y.shape[1]))
    starts, ends = np.zeros(most, np.int64), np.full(most, len(rows))
    scratch = np.empty((4, Z.shape[1]), np.float32)
    node, n_nodes = 0, 1
    while node < n_nodes:
        own = rows[starts[node] : ends[node]]
        for i in own:
            for k in range(Y.shape[1]):
                means[node, k] += Y[i, k] / len(own)
        n_tries = _TRIES if len(own) >= _MIN_SPLIT else 0
        for _ in range(n_tries):
            a, b = own[int(rng.random() * len(own))], own[int(rng.random() * len(own))]
            feature, cut = _best_cut(Z, Y, own, means[node], a, b, scratch)
            if feature >= 0:
                middle = starts[node]
                for place, i in enumerate(own):
                    below, other = Z[i, feature] <= cut, rows[middle]
                    own[place] = i + below * (other - i)  # a branch would be guessed wrongly
                    rows[middle] = other + below * (i - other)
                    middle += below
                features[node], cuts[node], children[node] = feature, cut, n_nodes
                starts[n_nodes], ends[n_nodes] = starts[node], middle
                starts[n_nodes + 1], ends[n_nodes + 1] = middle, ends[node]
                n_nodes += 2
                break
        node += 1
    return features, cuts, children, means


@fitness_part
def _best_cut(
    Z: np.ndarray, Y: Floats, rows: Ints, mean: Floats, a: int, b: int, scratch: np.ndarray
) -> tuple[int, float]:
    """Of the cuts midway between rows a and b, the best. The feature is −1 if none gains.

    The targets are projected on row a's, so that many classes cost no more than one number.
    """
    cuts, counts, sums, gains = scratch[0], scratch[1], scratch[2], scratch[3]
    zero, one, n = np.float32(0), np.float32(1), np.float32(len(rows))
    for f in range(len(cuts)):
        # Moved towards the median, so that a cut on a common value separates it from the others.
        cuts[f] = (Z[a, f] + Z[b, f]) * np.float32(0.499999)
        counts[f] = sums[f] = zero
    for i in rows:
        projected = 0.0
        for k in range(len(mean)):
            projected += (Y[i, k] - mean[k]) * (Y[a, k] - mean[k])
        target, row = np.float32(projected), Z[i]
        for f in range(len(cuts)):
            below = one if row[f] <= cuts[f] else zero
            counts[f] += below
            sums[f] += below * target
    for f in range(len(cuts)):
        pairs = counts[f] * (n - counts[f])
        gains[f] = sums[f] * sums[f] / pairs if pairs > zero else zero
    # An argmax does not vectorise, so each gain's bits go above its turn, and a maximum finds both.
    first, most = (a + b * len(Z)) % len(cuts), 0  # ties favour no feature
    for f in range(len(cuts)):
        turns_left = first - 1 - f if f < first else first - 1 - f + len(cuts)
        most = max(most, int(np.float32(gains[f]).view(np.int32)) << 32 | turns_left)
    best = (first - 1 - (most & 2**32 - 1)) % len(cuts)
    return best if gains[best] > np.float32(1e-30) else -1, cuts[best]

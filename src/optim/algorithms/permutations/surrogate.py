"""A linear model of what a move will change, learned from the moves that were tried.

Its features are which items are adjacent, which follows which, and which item has which place. A
move alters only a few. The weights follow a Kalman filter with a diagonal covariance.
"""

import math
from typing import NamedTuple

import numpy as np

from ....numerics.jit import Floats, Ints, inline
from . import moves

MOST_FEATURES = 12  # that one move alters
_MOST_WEIGHTS = 2**22  # past this, features share them
_ADJACENT, _FOLLOWS, _PLACED = range(3)
_PRIOR_VARIANCES = (1.0, 0.2, 1.0, 0.0)  # of each of those; 4 of them make an index a shift
_DRIFT, _NOISE = 0.01, 0.5  # variances: of a weight at each use, and of an observation


class Surrogate(NamedTuple):
    weights: Floats
    variances: Floats


def new_surrogate(dim: int, longest: int) -> Surrogate:
    size = min(1 << (4 * dim * longest).bit_length(), _MOST_WEIGHTS)
    return Surrogate(np.zeros(size), np.tile(_PRIOR_VARIANCES, size // 4))


@inline
def describe(
    features: Ints, order: Ints, offset: int, kind: int, target: int, source: int, length: int
) -> int:
    """Write the features that a move gains and loses, by turns, and return how many there are.

    `offset` keeps one permutation's features apart from another's. The ends count as adjacent.
    """
    n = len(order)
    if kind == moves.SWAP:
        for k, (here, there) in enumerate(((target, source), (source, target))):
            features[2 * k] = _feature(_PLACED, offset + order[here], there, n)
            features[2 * k + 1] = _feature(_PLACED, offset + order[here], here, n)
        return 4
    start, middle, stop = moves.segments(n, kind, target, source, length)
    before, after = order[start - 1], order[stop if stop < n else 0]
    a, b, c, d = order[start], order[middle - 1], order[middle], order[stop - 1]
    if kind == moves.REVERSAL:
        for k, (left, right) in enumerate(((before, d), (before, a), (a, after), (d, after))):
            features[k] = _feature(_ADJACENT, offset + min(left, right), max(left, right), n)
        return 4
    lost = (before, a), (b, c), (d, after)
    if kind == moves.REVERSED_BLOCK:
        a, b, c, d = (a, b, d, c) if target < source else (b, a, c, d)
    gained = (before, c), (d, a), (b, after)
    for k in range(6):
        left, right = lost[k // 2] if k % 2 else gained[k // 2]
        features[k] = _feature(_ADJACENT, offset + min(left, right), max(left, right), n)
        features[6 + k] = _feature(_FOLLOWS, offset + left, right, n)
    return MOST_FEATURES


@inline
def _feature(table: int, row: int, column: int, n: int) -> int:
    return (4 * (row * n + column) + table) % _MOST_WEIGHTS


@inline
def predict(model: Surrogate, features: Ints) -> tuple[float, float]:
    """The change, and its variance in units of the prior's."""
    change = variance = 0.0
    for k in range(0, len(features), 2):
        gained, lost = features[k], features[k + 1]
        change += model.weights[gained] - model.weights[lost]
        variance += model.variances[gained] + model.variances[lost]
    return change, variance


@inline
def lower_bound(model: Surrogate, features: Ints, usual_change: float) -> float:
    """A standard deviation below the prediction, so that untried moves get their turn."""
    change, variance = predict(model, features)
    return change - usual_change * math.sqrt(variance)


@inline
def learn(model: Surrogate, features: Ints, change: float) -> None:
    predicted, variance = predict(model, features)
    for k in range(len(features)):
        j, error = features[k], predicted - change if k % 2 else change - predicted
        gain = model.variances[j] / (variance + _NOISE)
        model.weights[j] += gain * error
        model.variances[j] += _DRIFT * _PRIOR_VARIANCES[j % 4] - gain * model.variances[j]

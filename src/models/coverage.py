"""Telling when a row lies outside what a model was trained on."""

import warnings

import numpy as np

from ..numerics.jit import Flags, Floats, allocating_kernel

_MARGIN = 0.25  # of an input's range


class OutsideCoverageWarning(UserWarning):
    """A row is unlike any that the model was trained on, so its prediction is a guess."""


def covered_range(low: Floats, high: Floats) -> Floats:
    """What a model may be asked: the training range, and a quarter of it past either end."""
    margin = _MARGIN * (high - low) + 1e-9 * np.abs(high) + 1e-300
    return np.array([low - margin, high + margin])


@allocating_kernel
def rows_remoteness(X: Floats, covered: Floats) -> Floats:
    """Each row's farthest input: 0 mid-range, and 1 at either end of the `covered_range`.

    An input whose range is infinite does not count.
    """
    farthest = np.zeros(len(X))
    for j in range(X.shape[1]):
        middle, radius = (covered[0, j] + covered[1, j]) / 2, (covered[1, j] - covered[0, j]) / 2
        if radius < np.inf:
            for i in range(len(X)):
                farthest[i] = max(farthest[i], abs(X[i, j] - middle) / radius)
    return farthest


def warn_of(outside: Flags) -> None:
    """For a model's `predict` to call."""
    if outside.any():
        warnings.warn(
            "some rows lie outside what the model covers, so their predictions are guesses; "
            "outside(X) marks them",
            OutsideCoverageWarning,
            stacklevel=3,
        )

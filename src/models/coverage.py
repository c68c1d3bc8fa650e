"""Telling when a row lies outside what a model was trained on."""

import warnings

import numpy as np

from ..numerics.jit import Flags, Floats

_MARGIN = 0.25  # of an input's range


class OutsideCoverageWarning(UserWarning):
    """A row is unlike any that the model was trained on, so its prediction is a guess."""


def covered_range(low: Floats, high: Floats) -> Floats:
    """What a model may be asked: the training range, and a quarter of it past either end."""
    margin = _MARGIN * (high - low) + 1e-9 * np.abs(high) + 1e-300
    return np.array([low - margin, high + margin])


def beyond_range(X: Floats, low: Floats, high: Floats) -> Flags:
    """Whether each [row, input] lies outside the `covered_range`."""
    start, end = covered_range(low, high)
    return (start > X) | (end < X)


def range_remoteness(X: Floats, low: Floats, high: Floats) -> Floats:
    """For each [row, input]: 0 mid-range, and 1 at either end of the `covered_range`."""
    start, end = covered_range(low, high)
    with np.errstate(over="ignore"):
        return np.abs(X - (start + end) / 2) / ((end - start) / 2)


def warn_of(outside: Flags) -> None:
    """For a model's `predict` to call."""
    if outside.any():
        warnings.warn(
            "some rows lie outside what the model covers, so their predictions are guesses; "
            "outside(X) marks them",
            OutsideCoverageWarning,
            stacklevel=3,
        )

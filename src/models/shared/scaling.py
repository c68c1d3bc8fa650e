"""The scaling that models apply inside `fit`, so that users can work in raw units."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ...numerics.jit import Floats
from .stored import POSITIVE, StoredArrays

_SKETCH = 400  # quantiles that stand for a column
_FEW_VALUES = 8  # a column with no more distinct values than this is a code, and is not warped


@dataclass(frozen=True, eq=False)
class Scaler:
    """z = (t − offset) / scale, where t = asinh((x − pivot) / knee), or t = x where knee is 0.

    asinh is linear within a knee of the pivot and logarithmic beyond it. A pivot at one end of a
    column removes skew, and one in the middle pulls in outliers. Unlike a log it takes any value.
    """

    offset: Floats
    scale: Floats
    pivot: Floats
    knee: Floats

    @classmethod
    def standard(cls, X: Floats) -> Self:
        """To mean 0 and deviation 1. A constant column becomes 0."""
        size = np.abs(X).max(axis=0)
        size[size == 0] = 1.0
        unit = X / size  # or squares could overflow
        deviation, zeros = unit.std(axis=0), np.zeros(X.shape[1])
        scale = size * np.where(deviation > 1e-14, deviation, 1.0)
        return cls(size * unit.mean(axis=0), scale, zeros, zeros)

    @classmethod
    def robust(cls, X: Floats) -> Self:
        """`standard`, after warping each column that is clearly more normal for it."""
        pivot, knee = np.array([_best_warp(column) for column in X.T]).T
        standard = cls.standard(_warp(X, pivot, knee))
        return cls(standard.offset, standard.scale, pivot, knee)

    @staticmethod
    def check_arrays(stored: StoredArrays, n_columns: int) -> None:
        stored.array("pivot", n_columns)
        stored.array("knee", n_columns, low=0)
        stored.array("offset", n_columns)
        stored.array("scale", n_columns, low=POSITIVE)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(*(arrays[field.name] for field in fields(cls)))

    @property
    def affine(self) -> bool:
        return not self.knee.any()

    def warp(self, X: Floats) -> Floats:
        """t: the asinh step alone."""
        return _warp(X, self.pivot, self.knee)

    def unwarp(self, T: Floats) -> Floats:
        warped = self.knee > 0
        limited = np.where(warped, np.clip(T, -600, 600), 0.0)  # or sinh would overflow
        return np.where(warped, self.pivot + self.knee * np.sinh(limited), T)

    def transform(self, X: Floats) -> Floats:
        Z = np.subtract(self.warp(X), self.offset, order="C")
        Z /= self.scale
        return Z


def _warp(X: Floats, pivot: Floats, knee: Floats) -> Floats:
    if not len(warped := (knee > 0).nonzero()[0]):
        return X
    T = X.copy()
    T[:, warped] = np.arcsinh((X[:, warped] - pivot[warped]) / knee[warped])
    return T


def _best_warp(column: Floats) -> tuple[float, float]:
    """The pivot and knee under which the column is likeliest as a normal sample, or zeros."""
    x = np.sort(column)[np.linspace(0, len(column) - 1, min(len(column), _SKETCH)).astype(int)]
    levels = np.quantile(x, [0, 0.25, 0.5, 0.75, 1, 0.1, 0.9])
    spread = levels[-1] - levels[-2]
    if len(np.unique(x)) <= _FEW_VALUES or spread == 0:
        return 0.0, 0.0
    # Round numbers, as they are printed with the rules.
    digits = 2 - int(np.floor(np.log10(spread)))
    pivots = np.round(levels[:5], digits)
    knees = np.round(spread * np.array([0.05, 0.1, 0.2, 0.4, 0.8]), digits)
    u = ((x - pivots[:, None, None]) / knees[:, None]).clip(-1e150, 1e150)
    roots = np.sqrt(1 + u * u)
    warped = np.copysign(np.log(abs(u) + roots), u)  # arcsinh, several times as fast
    # A row's log likelihood: the log of the warp's derivative, less that of the deviation after it.
    deviations = warped.std(axis=2) * knees / spread
    gains = np.log(np.std(x / spread) / deviations) - np.log(roots).mean(axis=2)
    if not gains.max() > 0.02 + 2 / len(x):
        return 0.0, 0.0
    best_pivot, best_knee = np.unravel_index(gains.argmax(), gains.shape)
    return pivots[best_pivot], knees[best_knee]

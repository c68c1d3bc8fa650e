"""The region that a model's training rows fill, which is far smaller than their bounding box."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from ..numerics.jit import Floats
from .scaling import Scaler

MAX_INPUTS = 100
_MOST_ROWS, _MOST_ANCHORS = 2000, 500


@dataclass(frozen=True, eq=False)
class Region:
    """The points that lie as near to an anchor as three in four training rows do to another.

    Anchors are distinct training rows. Distances are Mahalanobis's, so inputs that moved together
    in training, such as shares of a whole, must move together here.
    """

    anchors: Floats
    whitening: Floats
    """Differences between rows, times this, have unit length in every direction."""
    radius: Floats

    @classmethod
    def of(cls, X: Floats) -> Self | None:
        if X.shape[1] > MAX_INPUTS:
            return None
        rng = np.random.default_rng(0)
        if len(X) > 10 * _MOST_ROWS:
            X = X[rng.choice(len(X), 10 * _MOST_ROWS, replace=False)]
        rows = rng.permutation(np.unique(X, axis=0))[:_MOST_ROWS]
        (n_rows, n_inputs), scaler = rows.shape, Scaler.standard(rows)
        Z = scaler.transform(rows)
        variances, directions = np.linalg.eigh(Z.T @ Z / n_rows)
        doubt = max((n_inputs / n_rows) ** 2, 1e-4)  # few rows leave some directions unexplored
        whitening = directions / np.sqrt(abs(variances) + doubt)
        gaps = cdist(Z @ whitening, Z[:_MOST_ANCHORS] @ whitening)
        np.fill_diagonal(gaps, np.inf)
        radius = np.quantile(gaps.min(axis=1), 0.75) if n_rows > 1 else 1.0
        if not radius > 0:  # beside one huge value, the other rows all coincide
            return None
        return cls(rows[:_MOST_ANCHORS], whitening / scaler.scale[:, None], np.array(radius))

    def remoteness(self, X: Floats) -> Floats:
        """Each row's distance from the nearest anchor, in radii. Above 1 it is outside."""
        anchors, rows = ((A - self.anchors[0]) @ self.whitening for A in (self.anchors, X))
        nearest = ((anchors**2).sum(axis=1) / 2 - rows @ anchors.T).argmin(axis=1)
        return np.linalg.norm(rows - anchors[nearest], axis=1) / self.radius

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {f"region_{name}": array for name, array in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        if not arrays.get("region_radius"):
            return None
        return cls(*(arrays[f"region_{name}"] for name in ("anchors", "whitening", "radius")))

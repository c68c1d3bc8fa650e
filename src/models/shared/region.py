"""The region that a model's training rows fill, which is far smaller than their bounding box."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from ...numerics.jit import Floats
from .scaling import Scaler
from .stored import AT_LEAST_ONE, StoredArrays

MAX_INPUTS = 100
_MAX_ROWS, _MAX_ANCHORS = 2000, 200
_GROUP = 5  # the fewest rows that an anchor stands for
_JITTER = 0.3  # standard deviations: the most that an anchor is moved in each direction
_MAX_LEVERAGE = 0.8


@dataclass(frozen=True, eq=False)
class Region:
    """The balls around some anchors, which together hold three in four training rows.

    Distances are Mahalanobis's, so inputs that moved together in training, such as shares of a
    whole, must move together here. It goes into model files, so it must give no row away: an anchor
    is the mean of a group of rows (microaggregation), with noise added.
    """

    anchors: Floats
    whitening: Floats
    """Differences between rows, times this, have unit length in every direction."""
    radius: Floats
    holds_rows: bool = False
    """In a model file of format 1, the anchors are training rows."""

    @classmethod
    def of(cls, X: Floats) -> Self | None:
        if X.shape[1] > MAX_INPUTS:
            return None
        if len(X) > 10 * _MAX_ROWS:
            X = X[np.random.default_rng(0).choice(len(X), 10 * _MAX_ROWS, replace=False)]
        if len(rows := np.unique(X, axis=0)) < _GROUP:
            return None
        # The same rows give the same noise, and nobody who lacks them can compute it.
        rng = np.random.default_rng(int.from_bytes(hashlib.sha256(rows.tobytes()).digest()))
        rows = rng.permutation(rows)[:_MAX_ROWS]
        whitening = _whitening(rows, rng)
        Z = (rows - (origin := rows[0])) @ whitening
        groups = _groups(Z, max(_GROUP, len(Z) // _MAX_ANCHORS))
        means = np.array([Z[group].mean(axis=0) for group in groups])
        anchors = means + rng.uniform(-_JITTER, _JITTER, means.shape)

        distances = cdist(Z, anchors)
        for j, group in enumerate(groups):  # as for a new row, which has no share in the mean
            others = (len(group) * means[j] - Z[group]) / (len(group) - 1)
            distances[group, j] = np.linalg.norm(Z[group] - others - anchors[j] + means[j], axis=1)
        radius = np.quantile(distances.min(axis=1), 0.75)
        anchors = anchors[distances.min(axis=0) <= radius]  # a group may straddle a hole
        return cls(origin + anchors @ np.linalg.inv(whitening), whitening, np.array(radius))

    def remoteness(self, X: Floats) -> Floats:
        """Each row's distance from the nearest anchor, in radii. Above 1 it is outside."""
        anchors, rows = ((A - self.anchors[0]) @ self.whitening for A in (self.anchors, X))
        nearest = ((anchors**2).sum(axis=1) / 2 - rows @ anchors.T).argmin(axis=1)
        return np.linalg.norm(rows - anchors[nearest], axis=1) / self.radius

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """The anchors, and random points about them to make up this count."""
        steps = rng.normal(size=(max(count - len(self.anchors), 0), len(self.whitening)))
        steps *= 0.7 * self.radius / np.linalg.norm(steps, axis=1, keepdims=True)
        around = np.resize(self.anchors, steps.shape) + steps @ np.linalg.pinv(self.whitening)
        return np.vstack([self.anchors, around])

    def to_arrays(self) -> dict[str, np.ndarray]:
        region = self.of(self.anchors) if self.holds_rows else self
        return {f"region_{name}": getattr(region, name) for name in _STORED} if region else {}

    @staticmethod
    def check_arrays(stored: StoredArrays, n_inputs: int) -> None:
        if "region_radius" in stored:
            stored.array("region_anchors", AT_LEAST_ONE, n_inputs)
            stored.array("region_whitening", n_inputs, n_inputs)
            stored.array("region_radius", low=0)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], holds_rows: bool) -> Self | None:
        if not arrays.get("region_radius"):
            return None
        anchors, whitening, radius = (arrays[f"region_{name}"] for name in _STORED)
        return cls(anchors, whitening, radius, holds_rows)


_STORED = ("anchors", "whitening", "radius")


def _whitening(rows: Floats, rng: np.random.Generator) -> Floats:
    """From a covariance that gives no row away.

    The covariances of an input that only one row uses are that row. So rows of high leverage count
    in no correlation. Random weights keep them from being found by subtraction.
    """
    scaler, weights = Scaler.standard(rows), rng.uniform(0.5, 1.5, len(rows))
    Z = scaler.transform(rows)
    shared = np.arange(len(Z))
    while len(shared) >= _GROUP and (alone := _leverages(Z[shared]) > _MAX_LEVERAGE).any():
        shared = shared[~alone]
    covariance = np.zeros((Z.shape[1], Z.shape[1]))
    if len(shared) >= _GROUP:
        covariance += np.cov(Z[shared].T, aweights=weights[shared], bias=True)
    unseen = (covariance.diagonal() < 1e-12) & Z.any(axis=0)
    variances, directions = np.linalg.eigh(covariance + np.diag(unseen))
    ridge = max((Z.shape[1] / len(Z)) ** 2, 1e-4)  # few rows leave some directions unexplored
    return directions / np.sqrt(abs(variances) + ridge) / scaler.scale[:, None]


def _leverages(Z: Floats) -> Floats:
    centred = Z - Z.mean(axis=0)
    inverse = np.linalg.inv(centred.T @ centred + 1e-6 * np.eye(Z.shape[1]))
    return (centred @ inverse * centred).sum(axis=1) + 1 / len(Z)


def _groups(Z: Floats, size: int) -> list[np.ndarray]:
    """The outermost row and its nearest neighbours, over and over.

    A group takes in all that are nearly one row, or the noise in their anchors would average out.
    """
    squares = (Z * Z).sum(axis=1)
    left, groups = np.argsort(-np.linalg.norm(Z - Z.mean(axis=0), axis=1)), []
    while len(left) >= size:
        distances = (squares - 2 * Z @ Z[left[0]])[left] + squares[left[0]]
        near = distances <= max(np.partition(distances, size - 1)[size - 1], _JITTER**2)
        groups.append(left[near])
        left = left[~near]
    return groups

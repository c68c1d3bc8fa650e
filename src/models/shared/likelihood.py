"""How one score accounts for a target: as a number with Gaussian noise, or as an ordered class."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...numerics.jit import Floats
from .examples import Examples
from .ordinal import (
    class_probabilities,
    fit_ordinal,
    least_squares_at,
    solve_nonnegative,
    thresholds_for,
)

_LEAST_NOISE = 1e-6  # of the target's variance
_LEAST_PROBABILITY = 1e-3
_MOST_CELLS, _ROWS = 4e5, (500, 5000)  # of a sample
_FREEDOM = 1.5  # degrees that a rule takes, as it was chosen from many


class Fit(NamedTuple):
    weights: Floats
    offsets: Floats
    """A regression's intercept, or the classes' thresholds."""
    working_response: Floats
    precisions: Floats
    """With `working_response`, the weighted least squares that approximate the likelihood here."""


@dataclass(frozen=True)
class Gaussian:
    """For a standardised target. The noise is estimated from each fit's residuals."""

    def start(self, rows: Examples) -> Fit:
        y = rows.Y[:, 0].copy()
        return Fit(np.empty(0), np.average(rows.Y, 0, rows.weights), y, rows.weights.copy())

    def refit(
        self, fit: Fit, columns: Floats, rows: Examples, penalty: float, signed: bool = False
    ) -> Fit:
        """The best weights for `columns`, which are [column, row]; at least 0 unless `signed`."""
        y, design = rows.Y[:, 0].copy(), np.vstack([np.ones(len(rows.X)), columns])
        weighted = design * fit.precisions
        hessian = weighted @ design.T
        hessian[1:, 1:] += (penalty + 1e-12 * hessian[0, 0]) * np.eye(len(columns))
        x = solve_nonnegative(hessian, weighted @ y, len(design) if signed else 1)
        freedom = max(len(y) - _FREEDOM * len(columns), len(y) / 4)
        noise = max(rows.weights @ (y - x @ design) ** 2 / freedom, _LEAST_NOISE)
        return Fit(x[1:], x[:1], y, rows.weights / noise)

    def shifted(self, offsets: Floats, shift: float) -> Floats:
        """The offsets that change nothing once `shift` is added to every score."""
        return offsets - shift

    def losses(self, scores: Floats, offsets: Floats, rows: Examples) -> Floats:
        """Each row's squared error."""
        return (scores + offsets - rows.Y[:, 0]) ** 2

    def approximation(
        self, scores: Floats, offsets: Floats, rows: Examples
    ) -> tuple[Floats, Floats]:
        """The working response and the precisions of rows that have these scores."""
        noise = float(self.losses(scores, offsets, rows) @ rows.weights) / len(scores)
        return rows.Y[:, 0], rows.weights / max(noise, _LEAST_NOISE)


@dataclass(frozen=True)
class Ordinal:
    """For a target that is each row's rank among the classes."""

    n_classes: int

    def start(self, rows: Examples) -> Fit:
        thresholds = thresholds_for(rows.Y[:, 0].astype(np.int64), rows.weights, self.n_classes)
        blank = Fit(np.empty(0), thresholds, np.empty(0), np.empty(0))
        return self.refit(blank, np.empty((0, len(rows.X))), rows, 1.0)

    def refit(
        self, fit: Fit, columns: Floats, rows: Examples, penalty: float, signed: bool = False
    ) -> Fit:
        ranks, start = rows.Y[:, 0].astype(np.int64), (fit.weights, fit.offsets)
        return Fit(*fit_ordinal(columns, ranks, rows.weights, penalty, *start, signed))

    def shifted(self, offsets: Floats, shift: float) -> Floats:
        return offsets + shift

    def losses(self, scores: Floats, offsets: Floats, rows: Examples) -> Floats:
        """Each row's log loss, which is capped so that one wrong label cannot decide a choice."""
        ranks = rows.Y.astype(np.int64)
        chances = np.take_along_axis(class_probabilities(scores, offsets), ranks, axis=1)
        return -np.log(chances[:, 0] + _LEAST_PROBABILITY)

    def approximation(
        self, scores: Floats, offsets: Floats, rows: Examples
    ) -> tuple[Floats, Floats]:
        return least_squares_at(scores, offsets, rows.Y[:, 0].astype(np.int64), rows.weights)


Likelihood = Gaussian | Ordinal


def informative_sample(
    rows: Examples, likelihood: Likelihood, rng: np.random.Generator
) -> Examples:
    """Of a large table. It keeps the rows of a rare class, which hold most of the information."""
    most = int(np.clip(_MOST_CELLS / rows.X.shape[1], *_ROWS))
    if len(rows.X) <= most or not isinstance(likelihood, Ordinal):
        return rows.sample_in_order(most, rng)
    ranks = rows.Y[:, 0].astype(np.int64)
    draws = rng.random(len(ranks)) * np.bincount(ranks)[ranks]
    return rows.take(np.sort(np.argpartition(draws, most)[:most]))

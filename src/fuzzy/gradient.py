"""Moving premises down the gradient, with the consequents solved again at every point."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit

from ..models.shared.examples import Examples
from ..models.shared.training import levenberg_marquardt
from ..models.threads import in_threads
from ..numerics.jit import Floats
from .consequents import Ridge, design, squared_errors
from .system import Premises, SugenoSystem

_LOG_LIMIT = 12.0  # on log widths and log slopes


class Projected:
    """The penalised sum of squares as a function of the premises alone (variable projection)."""

    def __init__(self, like: Premises, rows: Examples, penalties: Floats, x: Floats) -> None:
        self.x, self._rows, self._penalties = x.copy(), rows, penalties
        logs = self.x[like.centres.size :]
        np.clip(logs, -_LOG_LIMIT, _LOG_LIMIT, out=logs)
        self._ridge = Ridge(like.unpack(self.x), rows, penalties)
        self.system = self._ridge.system
        self.loss = squared_errors(self.system, rows).sum() * rows.Y.shape[1] + self._ridge.penalty

    def negative_gradient(self) -> Floats:
        """Jᵀr: the negative gradient of half the loss."""
        parts = (part for chunk in self._rows.chunks() for part in _linearise(self.system, chunk))
        return sum((jacobian @ residuals for jacobian, residuals in parts), np.zeros(len(self.x)))

    def normal_equations(self) -> tuple[Floats, Floats]:
        """Kaufman's: the Jacobian less the part of it that the consequents can absorb."""
        factor, size = self._ridge.factor[0], len(self.x)
        JtJ, Jtr = np.zeros((size, size)), np.zeros(size)
        overlaps = np.zeros((self._rows.Y.shape[1], len(factor), size))
        for products in in_threads(self._products, self._rows.chunks()):
            for total, part in zip((JtJ, Jtr, overlaps), products, strict=True):
                total += part
        for overlap in overlaps:
            absorbed = solve_triangular(factor, overlap, trans="T", check_finite=False)
            JtJ -= absorbed.T @ absorbed
        return JtJ, Jtr

    def _products(self, chunk: Examples) -> tuple[Floats, Floats, Floats]:
        """These rows' JᵀJ and Jᵀr, and for each output the regressors' products with J."""
        regressors, size = design(self.system.premises, chunk, self._penalties), len(self.x)
        JtJ, Jtr, overlaps = np.zeros((size, size)), np.zeros(size), []
        for jacobian, residuals in _linearise(self.system, chunk):
            JtJ += jacobian @ jacobian.T
            Jtr += jacobian @ residuals
            overlaps.append(regressors @ jacobian.T)
        return JtJ, Jtr, np.array(overlaps)


def _linearise(system: SugenoSystem, rows: Examples) -> Iterator[tuple[Floats, Floats]]:
    """For each output, its Jacobian as [packed premise, row] and its residuals, both weighted."""
    premises, roots = system.premises, np.sqrt(rows.weights)
    widths = premises.widths[..., None]
    u = (rows.X.T.copy() - premises.centres[..., None]) / widths
    # Derivatives of log membership by the centre, the log width and the log slope.
    if premises.bell:
        slopes, squared = premises.slopes[..., None], u * u + 1e-12
        exponent = slopes * np.log(squared)
        complement = expit(exponent)  # 1 − membership
        by_width = 2 * slopes * complement
        derivatives = np.array(
            [by_width * u / (squared * widths), by_width, -complement * exponent]
        )
    else:
        derivatives = np.array([u / widths, u * u])
    strengths = premises.strengths(rows.X)
    for conclusions, targets in zip(system.conclusions(rows.X), rows.Y.T, strict=True):
        output = (strengths * conclusions).sum(axis=0)
        by_firing = roots * strengths * (conclusions - output)  # ∂output/∂(log firing)
        yield (derivatives * by_firing[:, None]).reshape(-1, len(roots)), roots * (targets - output)


def descent(premises: Premises, rows: Examples, penalties: Floats) -> Iterator[Projected]:
    """The start, and then each Levenberg-Marquardt step."""
    return levenberg_marquardt(partial(Projected, premises, rows, penalties), premises.pack())


def descend(premises: Premises, rows: Examples, penalties: Floats, steps: int) -> Premises:
    return deque(islice(descent(premises, rows, penalties), steps + 1), 1)[0].system.premises


def hybrid_learning(premises: Premises, rows: Examples, penalties: Floats, epochs: int) -> Premises:
    """Jang's rule: least squares, then a gradient step of a set length, adapted to the error's run.

    Rules that start with the same membership, as on a grid, keep sharing it.
    """
    ties = _ties(premises)
    point = best = Projected(premises, rows, penalties, premises.pack())
    length, changes = 0.05, ""
    for _ in range(epochs):
        direction = np.bincount(ties, point.negative_gradient())
        if not (norm := np.linalg.norm(direction)) > 0:
            break
        before = point.loss
        point = Projected(premises, rows, penalties, point.x + length / norm * direction[ties])
        best = point if point.loss < best.loss else best
        changes += "↓" if point.loss < before else "↑"
        if changes.endswith(("↓↓↓↓", "↑↓↑↓")):
            length, changes = length * (1.1 if changes.endswith("↓↓") else 0.9), ""
    return best.system.premises


def _ties(premises: Premises) -> np.ndarray:
    """For each packed parameter, a number that it shares with its copies in other rules."""
    n_rules, n_inputs = premises.centres.shape
    first = (premises.centres[:, None] == premises.centres).argmax(axis=0)
    ties = (first * n_inputs + np.arange(n_inputs)).ravel()
    n_parts = 3 if premises.bell else 2
    return np.concatenate([ties + part * n_rules * n_inputs for part in range(n_parts)])

"""The search for an SVR's hyperparameters."""

import math
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from ...optim.variables import Integer, Real
from ..coverage import covered_range
from ..scaled import choose_scaler
from ..shared.examples import Examples
from ..shared.scaling import Scaler
from ..threads import in_threads
from .solver import TOLERANCE, Hyperparameters, InnerProducts, solve

SPACE = {
    "C": Real(2**-5, 2**10, log=True),
    "epsilon": Real(0.003, 0.6, log=True),
    "mix": Real(0.0, 0.99),
    "degree": Integer(1, 3),
    "sigma2": Real(2**-6, 2**8, log=True),
}
_MAX_BYTES = 4e9
_STEPS_PER_ROW = 60  # of the solver, past which a candidate is given up
_ROUGHNESS = 0.1  # the solver's tolerance in a search, as a share of the least RMSE so far
_RACE_MARGIN = 2.5  # over the root of the rows tested: the share by which one may trail the best


def complexity_penalty(params: Hyperparameters) -> float:
    """A factor on the error. A flexible model often wins by luck, so it must win clearly."""
    flexibility = params.degree - 1 + math.log(max(params.C * (1 - params.mix), 1))
    return 1 + 0.04 * flexibility + 0.01 * math.log(min(params.sigma2, 1)) ** 2


class Fold:
    """Scaled on its own training rows, as a model that was fitted to only those would be."""

    def __init__(self, fitted: Examples, tested: Examples, scaling: str) -> None:
        scaler = choose_scaler(fitted, scaling)
        covered = covered_range(fitted.X.min(axis=0), fitted.X.max(axis=0))
        Z, self.outputs = scaler.transform(fitted.X), Scaler.standard(fitted.Y)
        self.within = InnerProducts.between(Z, Z)
        self.across = InnerProducts.between(scaler.transform(np.clip(tested.X, *covered)), Z)
        self.y, self.weights = self.outputs.transform(fitted.Y)[:, 0], fitted.weights
        self.tested = tested

    def error(self, params: Hyperparameters, tolerance: float) -> tuple[float, bool]:
        """The held-out mean squared error, and whether the solver finished in time.

        `tolerance` is in the target's units.
        """
        steps = _STEPS_PER_ROW * max(len(self.y), 600)
        kernel = self.within.kernel(params, np.float32)
        tolerance = max(tolerance / self.outputs.scale.item(), TOLERANCE)
        found = solve(kernel, self.y, self.weights, params, steps, tolerance)
        scaled = self.across.kernel(params) @ found.coefficients + found.intercept
        predicted = scaled * self.outputs.scale + self.outputs.offset
        squares = (predicted - self.tested.Y[:, 0]) ** 2
        return float(np.average(squares, weights=self.tested.weights)), found.converged


def prepared_folds(pairs: list[tuple[Examples, Examples]], scaling: str) -> list[Fold]:
    size = 8 * sum(len(fitted.X) * (len(fitted.X) + len(tested.X)) for fitted, tested in pairs)
    if size > _MAX_BYTES:
        raise ValueError(
            f"tuning on {len(pairs):,} folds would take {size / 1e9:.0f} GB, and the limit is "
            f"{_MAX_BYTES / 1e9:.0f} GB; use fewer folds"
        )
    return [Fold(*pair, scaling) for pair in pairs]


class Race:
    """The penalised cross-validated error, as an objective that stops poor candidates early.

    Such a candidate gets an estimate that still guides the search, and never beats the best.
    """

    def __init__(self, folds: Sequence[Fold]) -> None:
        self.folds, self.best = folds, np.full(len(folds), math.inf)
        self.limits = 1 + _RACE_MARGIN / np.sqrt(np.cumsum([len(fold.tested.X) for fold in folds]))

    def __call__(self, candidate: dict[str, Any]) -> float:
        params, totals = Hyperparameters(**candidate), list[float]()
        least = self.best[-1] / len(self.folds)
        tolerance = _ROUGHNESS * math.sqrt(least) if math.isfinite(least) else 0.0
        with closing(in_threads(lambda fold: fold.error(params, tolerance), self.folds)) as errors:
            for (error, finished), best, limit in zip(errors, self.best, self.limits, strict=True):
                totals.append(complexity_penalty(params) * error + (totals[-1] if totals else 0.0))
                if math.isfinite(best) and (not finished or totals[-1] > limit * best):
                    ratio = max(totals[-1] / (best + 1e-300), 1.0) * (1.0 if finished else 1.05)
                    return ratio * self.best[-1] / len(self.folds)
        if totals[-1] < self.best[-1]:
            self.best = np.array(totals)
        return totals[-1] / len(self.folds)

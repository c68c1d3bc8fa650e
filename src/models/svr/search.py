"""The search for an SVR's hyperparameters."""

import math
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from ...numerics.arrays import Floats
from ...optim.variables import Integer, Real
from ..coverage import covered_range
from ..scaled import choose_scaler
from ..shared.examples import Examples
from ..shared.scaling import Scaler
from ..threads import in_threads
from .solver import TOLERANCE, Hyperparameters, InnerProducts, Solution, solve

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
_RACE_MARGIN = 1.0  # standard errors by which a candidate may trail the best, row for row


def rounded(candidate: Mapping[str, Any]) -> Hyperparameters:
    """To two digits. Finer steps would only follow the solver's error, and waste the budget."""
    return Hyperparameters(**{name: type(x)(float(f"{x:.2g}")) for name, x in candidate.items()})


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

    def losses(
        self, params: Hyperparameters, tolerance: float, guess: Floats | None
    ) -> tuple[Floats, Solution]:
        """Each held-out row's part of the mean squared error, and the solution, converged or not.

        `tolerance` is in the target's units.
        """
        steps = _STEPS_PER_ROW * max(len(self.y), 600)
        kernel = self.within.kernel(params, np.float32)
        tolerance = max(tolerance / self.outputs.scale.item(), TOLERANCE)
        found = solve(kernel, self.y, self.weights, params, steps, tolerance, guess)
        scaled = self.across.kernel(params) @ found.coefficients + found.intercept
        predicted = scaled * self.outputs.scale + self.outputs.offset
        squares = (predicted - self.tested.Y[:, 0]) ** 2
        return squares * self.tested.weights / self.tested.weights.sum(), found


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
        self._folds, self._least = folds, math.inf
        self._best = np.empty(0)  # the best candidate's penalised loss on each row
        self._guesses: Sequence[Floats | None] = [None] * len(folds)  # and its coefficients
        self._tried: dict[Hyperparameters, float] = {}

    def exact_error(self, params: Hyperparameters) -> float:
        """The mean squared error, with no penalty and no short cut."""
        return float(np.mean([losses.sum() for losses, _ in self._each_fold(params, 0.0)]))

    def __call__(self, candidate: dict[str, Any]) -> float:
        if (params := rounded(candidate)) not in self._tried:
            self._tried[params] = self._run(params)
        return self._tried[params]

    def _run(self, params: Hyperparameters) -> float:
        losses, solved = np.empty(0), []
        is_first = not len(self._best)
        tolerance = 0.0 if is_first else _ROUGHNESS * math.sqrt(self._least)
        with closing(self._each_fold(params, tolerance)) as folds:
            for own, found in folds:
                losses = np.append(losses, complexity_penalty(params) * own)
                solved.append(found.coefficients)
                if not is_first and (not found.converged or self._trails(losses)):
                    ratio = max(losses.sum() / (self._best[: len(losses)].sum() + 1e-300), 1.0)
                    return ratio * (1.0 if found.converged else 1.05) * self._least
        if (error := losses.sum() / len(self._folds)) < self._least:
            self._least, self._best, self._guesses = error, losses, solved
        return error

    def _trails(self, losses: Floats) -> bool:
        """Whether the rows that are left are unlikely to make up for the first ones."""
        excess, left = losses - self._best[: len(losses)], 1 - len(losses) / len(self._best)
        return excess.sum() > _RACE_MARGIN * excess.std() * math.sqrt(len(excess) * left)

    def _each_fold(
        self, params: Hyperparameters, tolerance: float
    ) -> Generator[tuple[Floats, Solution], None, None]:
        starts = list(zip(self._folds, self._guesses, strict=True))
        return in_threads(lambda start: start[0].losses(params, tolerance, start[1]), starts)

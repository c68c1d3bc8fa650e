"""The search behind `recommend`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...checks import check_count
from ...numerics.arrays import Floats
from ...optim.api import minimize
from ...optim.optimizer import Optimizer
from ..pipeline.table_model import TableModel
from .space import RecipeSpace

_STARTS = 300  # in each model's region
_LOCAL_STEPS, _STEPS_PER_ROUND = 240, 40
_TOLERANCE = 1e-4  # of an output's spread: how far it may miss a target that is one exact value


class Candidates(NamedTuple):
    """A row for each recipe. `misses` and `violations` are acceptable where they are at most 0.

    `misses` are of the outputs' targets; `violations` are of the total and the training region.
    """

    recipes: Floats
    costs: Floats
    outputs: Floats
    misses: Floats
    violations: Floats


Goal = Callable[[Candidates], tuple[Floats, Floats]]
"""The values to minimise, and the constraints."""


@dataclass(eq=False)
class RecipeSearch:
    """A constrained search for the cheapest recipe whose predicted outputs are within `aims`."""

    models: list[TableModel]
    space: RecipeSpace
    prices: Floats
    aims: Floats
    """The least value of each output, then the most."""
    extrapolate: bool
    spreads: Any = 1.0

    def evaluate(self, points: Floats) -> Candidates:
        """The recipes that these points mean, with their costs, outputs and constraints."""
        recipes, excess = self.space.complete(points)
        table, outputs, violations = self.space.table(recipes), [], [excess]
        for model in self.models:
            X = model.encode(table)
            outputs.append(model.outputs(X))
            if not self.extrapolate and (far := remoteness(model, X)) is not None:
                violations.append(far**2 - 1)
        values = np.hstack(outputs)
        misses = np.hstack([self.aims[0] - values, values - self.aims[1]]) / self.spreads
        misses = np.maximum(misses - _TOLERANCE * np.tile(self.aims[0] == self.aims[1], 2), -1e3)
        return Candidates(
            recipes, recipes @ self.prices, values, misses, np.column_stack(violations)
        )

    def solve(self, optimizer: str | Optimizer, budget: int, seed: int) -> Candidates:
        """The cheapest recipe that meets the aims; failing that, the one that misses by least."""
        rng = np.random.default_rng(check_count("seed", seed, 0))
        starts = self._starts(rng)
        self.spreads = np.tile(
            [column.std() or 1.0 for column in self.evaluate(starts).outputs.T], 2
        )

        def search(goal: Goal, points: Floats) -> Floats:
            x0 = self._local_searches(goal, points, rng)
            return minimize(
                lambda points: goal(self.evaluate(points)),
                self.space.bounds,
                x0=x0,
                scale=np.ptp(self.space.bounds) or None,  # even steps: a small amount is no guess
                noisy=False,
                vectorized=True,
                n_constraints=goal(self.evaluate(x0))[1].shape[1],
                optimizer=optimizer,
                max_evals=budget,
                seed=rng,
                max_kept=0,
            ).x[None]

        def meets_all(point: Floats) -> bool:
            return bool((_cheapest(self.evaluate(point))[1] <= 0).all())

        best = search(_cheapest, starts)
        if not meets_all(best):
            best = search(_closest, starts)
            if meets_all(best):
                best = search(_cheapest, np.vstack([best, starts]))
        return self.evaluate(best)

    def _local_searches(self, goal: Goal, starts: Floats, rng: np.random.Generator) -> Floats:
        """Search from every start at once, and return the best point reached.

        The region is a union of balls, each with its own cheapest recipe, so one descent would end
        in the wrong ball. Steps are differences of starts, which run along the region.
        """

        def ranking_keys(points: Floats) -> np.ndarray:
            """Complex numbers compare by one part and then the other: here, feasibility first."""
            values, G = goal(self.evaluate(points))
            return np.maximum(G, 0).sum(axis=1) + 1j * values

        points, now, sizes = starts.copy(), ranking_keys(starts), np.full(len(starts), 0.1)
        for step in range(1, _LOCAL_STEPS + 1):
            a, b = starts[rng.integers(len(starts), size=(2, len(points)))]
            trials = (points + sizes[:, None] * (a - b)).clip(*self.space.bounds.T)
            better = (found := ranking_keys(trials)) < now
            points[better], now[better] = trials[better], found[better]
            sizes *= np.where(better, 1.5, 0.93)
            if step % _STEPS_PER_ROUND == 0:  # copies of the better half replace the worse
                kept = np.argsort(now)[np.arange(len(now)) // 2]
                points, now, sizes = points[kept], now[kept], sizes[kept]
        return points[now.argmin(), None]

    def _starts(self, rng: np.random.Generator) -> Floats:
        """Points in the training region and anywhere, each moved to the nearest allowed recipe."""
        space = self.space
        recipes = [rng.uniform(space.low, space.high, (100, len(space.names)))]
        for model in self.models:
            if model.region_ is not None:
                middle = space.table((space.low + space.high)[None] / 2)
                points = pd.DataFrame(model.region_.sample(_STARTS, rng), columns=model.columns_)
                recipes.append(
                    points.reindex(columns=space.names).fillna(middle.iloc[0]).to_numpy(float)
                )
        return np.unique([space.nearest(recipe) for recipe in np.vstack(recipes)], axis=0)


def _cheapest(candidates: Candidates) -> tuple[Floats, Floats]:
    return candidates.costs, np.hstack([candidates.misses, candidates.violations])


def _closest(candidates: Candidates) -> tuple[Floats, Floats]:
    return (np.maximum(candidates.misses + _TOLERANCE, 0) ** 2).sum(axis=1), candidates.violations


def remoteness(model: TableModel, X: pd.DataFrame) -> Floats | None:
    """By the training region or the estimator's own measure, whichever is larger. 1 is the edge."""
    measures = [] if model.region_ is None else [model.region_.remoteness(X.to_numpy())]
    if hasattr(model.estimator_, "remoteness"):
        measures.append(model.estimator_.remoteness(X) * (1 + 1e-9))  # clear of rounding
    return np.max(measures, axis=0) if measures else None

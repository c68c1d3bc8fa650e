"""The search behind `recommend`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...checks import check_count
from ...numerics.arrays import Flags, Floats
from ...optim.algorithms.auto.optimizer import Auto
from ...optim.algorithms.lshade import LSHADE
from ...optim.api import minimize
from ...optim.optimizer import Optimizer
from ..pipeline.table_model import TableModel
from .derived import Derived
from .space import RecipeSpace

_STARTS = 300  # in each model's region
_DESCENTS, _DESCENT_BATCHES = 100, 50
_EVOLUTION_EVALS = 5_000  # more would mostly find the spots where a forest is too optimistic
_TOLERANCE = 1e-4  # of a column's spread: how far it may miss a target that is one exact value
_ROUNDING = 1e-9  # a prediction's last digits depend on which rows are predicted with it


class Candidates(NamedTuple):
    """A row for each recipe. `misses` and `violations` are acceptable where they are at most 0.

    `misses` are of the outputs' targets. `violations` are of the limits on derived columns, first,
    and then of the total and the training region.
    """

    points: Floats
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
    derived: Derived
    derived_limits: Floats
    """Likewise, for each derived column."""
    extrapolate: bool
    seed: int

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(check_count("seed", self.seed, 0))
        self.starts = self._starts(self.rng)
        self._output_spreads, self._derived_spreads = np.ones(1), np.ones(1)
        sample = self.evaluate(self.starts)
        self._output_spreads = _spreads(sample.outputs)
        self._derived_spreads = _spreads(self.derived.values(sample.recipes))

    def evaluate(self, points: Floats, aims: Floats | None = None) -> Candidates:
        """The recipes that these points mean, with their costs, outputs and constraints.

        `aims`, in place of the search's own, may have a pair of rows for each point.
        """
        recipes, excess = self.space.complete(points)
        derived = _excess(self.derived.values(recipes), self.derived_limits, self._derived_spreads)
        limited = np.isfinite(self.derived_limits).ravel()
        table, outputs, violations = self.space.table(recipes), [], [derived[:, limited], excess]
        for model in self.models:
            X = model.encode(table)
            outputs.append(model.outputs(X))
            if not self.extrapolate and (far := remoteness(model, X)) is not None:
                violations.append(far**2 - 1)
        values = np.hstack(outputs)
        misses = _excess(values, self.aims if aims is None else aims, self._output_spreads)
        costs = recipes @ self.prices
        return Candidates(points, recipes, costs, values, misses, np.column_stack(violations))

    def solve(self, optimizer: str | Optimizer, budget: int) -> Candidates:
        """The cheapest recipe that meets the aims; failing that, the one that misses by least.

        The region is a union of balls, each with its own cheapest recipe, so there are many
        descents. Evolution follows, for models whose predictions go in steps.
        """

        def search(goal: Goal, *known: Floats) -> Candidates:
            starts = self.rng.permutation(self.starts)[:_DESCENTS]
            points = np.vstack([*known, self.descend(goal, starts), self.starts[::3]])
            evolution = LSHADE(max(len(points), 20), elite_share=0.03)
            for method, evaluations in (evolution, _EVOLUTION_EVALS), (optimizer, budget):
                points = minimize(
                    lambda points: goal(self.evaluate(points)),
                    self.space.bounds,
                    x0=points,
                    vectorized=True,
                    optimizer=method,
                    max_evals=evaluations,
                    noisy=False,
                    **self.options(goal),
                ).x[None]
            return self.evaluate(points)

        best = search(cheapest)
        if not is_acceptable(best)[0]:
            best = search(_closest)
            if is_acceptable(best)[0]:
                best = search(cheapest, best.points)
        return best

    def refined(self, point: Floats) -> Candidates:
        """An acceptable point, after a descent."""
        return self.evaluate(self.descend(cheapest, point[None]))

    def options(self, goal: Goal) -> dict[str, Any]:
        """What every search of this space is given."""
        return {
            "scale": np.ptp(self.space.bounds) or None,  # even steps: a small amount is no guess
            "n_constraints": goal(self.evaluate(self.starts[:1]))[1].shape[1],
            "seed": self.rng,
            "max_kept": 0,
        }

    def descend(self, goal: Goal, starts: Floats, aims: Floats | None = None) -> Floats:
        """Where `auto` gets to from each start, in its first few batches. It may have its own aims.

        The searches go in step, so that a model predicts for all of them at once.
        """
        options = self.options(goal) | {"max_evals": 10**6, "noisy": False}
        searches = [Auto().start(self.space.bounds, x0=start, **options) for start in starts]
        for _ in range(_DESCENT_BATCHES):
            if any(search.done for search in searches):  # as when every amount is fixed
                break
            batches = [search.ask() for search in searches]
            sizes = [len(batch) for batch in batches]
            own_aims = None if aims is None else aims.repeat(sizes, axis=0)
            values, G = goal(self.evaluate(np.vstack(batches), own_aims))
            for search, size, end in zip(searches, sizes, np.cumsum(sizes), strict=True):
                search.tell(values[end - size : end], G[end - size : end])
        return np.array([search.result().x for search in searches])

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


def _spreads(table: Floats) -> Floats:
    """Of each column, by quartiles, since a ratio can be huge or have no value."""
    lower, upper = pd.DataFrame(table).quantile([0.25, 0.75]).to_numpy()
    return np.where(upper > lower, upper - lower, 1.0)


def _excess(values: Floats, limits: Floats, spreads: Floats) -> Floats:
    """How far each column lies below its least, and then how far above its most."""
    low, high = limits[..., 0, :], limits[..., 1, :]
    slack = _TOLERANCE * (low == high)
    excess = np.hstack([(low - values) / spreads - slack, (values - high) / spreads - slack])
    return np.nan_to_num(excess, nan=1e3).clip(-1e3, 1e100)


def is_allowed(candidates: Candidates) -> Flags:
    return candidates.violations.max(axis=1, initial=0.0) <= _ROUNDING


def is_acceptable(candidates: Candidates) -> Flags:
    return is_allowed(candidates) & (candidates.misses <= 0).all(axis=1)


def cheapest(candidates: Candidates) -> tuple[Floats, Floats]:
    return candidates.costs, np.hstack([candidates.misses + _ROUNDING, candidates.violations])


def _closest(candidates: Candidates) -> tuple[Floats, Floats]:
    return (np.maximum(candidates.misses + _TOLERANCE, 0) ** 2).sum(axis=1), candidates.violations


def remoteness(model: TableModel, X: pd.DataFrame) -> Floats | None:
    """By the training region or the estimator's own measure, whichever is larger. 1 is the edge."""
    measures = [] if model.region_ is None else [model.region_.remoteness(X.to_numpy())]
    if hasattr(model.estimator_, "remoteness"):
        measures.append(model.estimator_.remoteness(X) * (1 + 1e-9))  # clear of rounding
    return np.max(measures, axis=0) if measures else None

"""Points of the unit box, as the features that a model sees."""

from typing import Any

import numpy as np

from ....numerics.arrays import Floats
from ...engine.driver import rows_from_units
from ...space import Space
from ...variables import Choice

_MAX_RATIO = 100  # of a range's ends; past it, the logarithm is shifted so as not to dwarf the rest


class Encoding:
    """A feature for each number, and then a one-hot block for each categorical variable.

    Physical quantities tend to follow power laws. So a positive number also has a logarithmic form,
    and a model may blend the two.
    """

    def __init__(self, space: Space) -> None:
        self._space, box = space, space.box
        self.levels, self.dim = space.levels.copy(), len(space.levels)
        for start, stop in box.permutations:
            self.levels[start:stop] = np.inf  # random keys
        self._whole = np.isfinite(self.levels)
        variables = [space.variables[j] for j in box.column]
        self.categorical = np.array([isinstance(v, Choice) and not v.is_ordered for v in variables])
        self.numeric = np.flatnonzero(~self.categorical)
        widths = self.levels[self.categorical].astype(int)
        self._owner = np.flatnonzero(self.categorical).repeat(widths)
        self._option = np.arange(widths.sum()) - (widths.cumsum() - widths).repeat(widths)
        self.variable = np.concatenate([self.numeric, self._owner])
        """The variable that each feature belongs to."""

        low = box.low - 0.5 * box.whole  # a whole number sits at the middle of its step
        is_linear = (
            (self._whole == box.whole)
            & ~box.log
            & (box.warp.scale == 0 if len(box.warp.scale) else True)
        )
        with np.errstate(all="ignore"):
            growth = np.where(is_linear & (low > 0), box.span / low, 0.0)
        self._growth = growth[self.numeric].clip(1e-6, _MAX_RATIO)

    def snapped(self, points: Floats) -> Floats:
        """Each discrete variable at the middle of its step, so that one point has one form."""
        if not self._whole.any():
            return points.clip(0, 1)
        middles = self._space.units_of(rows_from_units(self._space, points))
        return np.where(self._whole, middles, points.clip(0, 1))

    def perturbed(
        self,
        centres: Floats,
        count: int,
        reach: Floats | float,
        rng: np.random.Generator,
        box: tuple[Any, Any] = (0.0, 1.0),
    ) -> Floats:
        """The centres, the first most often, with some variables moved by up to about `reach`.

        A discrete variable may also go to the next level, or to any other category.
        """
        shape, (which, size, share) = (count, self.dim), rng.random((3, count, 1))
        points = centres[(len(centres) * which[:, 0] ** 2).astype(int)]
        moves = (rng.random(shape) < np.maximum(share, 1.5 / self.dim)) & ~self.categorical
        points = (points + moves * rng.standard_normal(shape) * reach * 0.05**size).clip(*box)
        if not self._whole.any():
            return points
        jumps = self._whole & (rng.random(shape) < 0.6 / max(self._whole.sum(), 2))
        points = np.where(jumps & self.categorical, rng.random(shape), points)
        rows = rows_from_units(self._space, points)
        rows[:, self._space.box.column] += (jumps & ~self.categorical) * rng.choice([-1, 1], shape)
        middles = self._space.units_of(rows.clip(self._space.low, self._space.high))
        return np.where(self._whole, middles, points)

    def features(self, points: Floats) -> tuple[Floats, Floats]:
        """Centred on 0; and what to add to them for their logarithmic form."""
        numbers = points[:, self.numeric]
        is_chosen = np.floor(points[:, self._owner] * self.levels[self._owner]) == self._option
        plain = np.concatenate([numbers - 0.5, is_chosen * 0.5**0.5], axis=1)
        to_log = np.zeros(plain.shape)
        to_log[:, : len(self.numeric)] = (
            np.log1p(self._growth * numbers) / np.log1p(self._growth) - numbers
        )
        return plain, to_log

    def to_log_derivative(self, point: Floats) -> Floats:
        """For each numeric variable."""
        growth = self._growth
        return growth / (1 + growth * point[self.numeric]) / np.log1p(growth) - 1

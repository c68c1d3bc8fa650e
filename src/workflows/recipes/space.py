"""The recipes that may be recommended: the user's limits, within what the models have seen."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from ...checks import check_name, check_number
from ...numerics.arrays import Floats
from ...tables.cells import as_number, label_text
from ...tables.encoding import Input
from ..pipeline.table_model import TableModel
from .names import Limits


@dataclass(frozen=True, eq=False)
class RecipeSpace:
    """Every numeric input has a range, which is one point if it is fixed.

    With a total, the widest of its parts makes up the balance, so the total always holds exactly.
    """

    names: list[str]
    low: Floats
    high: Floats
    categories: dict[str, str]
    parts: list[int]
    total: float

    @classmethod
    def of(
        cls,
        models: Sequence[TableModel],
        limits: Limits,
        fixed: Mapping[str, Any],
        extrapolate: bool,
        parts: Iterable[str],
        total: float,
    ) -> Self:
        """From the user's limits and fixed values, and the models' training ranges."""
        seen: dict[str, list[Input]] = {}
        for one in (one for model in models for one in model.inputs_):
            seen.setdefault(one.name, []).append(one)
        ranges, categories = {}, {}
        for name, inputs in seen.items():
            if inputs[0].categories:
                categories[name] = _category(inputs, fixed, limits)
                continue
            low, high = limits.get(name, (-math.inf, math.inf))
            if name in fixed:
                value = as_number(given, ".") if isinstance(given := fixed[name], str) else None
                low = high = check_number(name, given if value is None else value, low, high)
            ranges[name] = _range(inputs, low, high, extrapolate)
        if not ranges:
            raise ValueError("every input is a category, so there are no amounts to recommend")
        names, (low, high) = list(ranges), np.array(list(ranges.values()), np.float64).T
        indices = sorted(map(names.index, parts), key=lambda j: low[j] - high[j])
        least, most, slack = low[indices].sum(), high[indices].sum(), 1e-9 * abs(total)
        if indices and not least - slack <= total <= most + slack:
            raise ValueError(
                f"the total cannot be {total:g}: within their limits and training ranges, "
                f"{', '.join(names[j] for j in sorted(indices))} add up to {least:g} to {most:g}"
            )
        return cls(names, low, high, categories, indices, total)

    @property
    def bounds(self) -> Floats:
        """For the optimiser, which does not choose the balance."""
        high = self.high.copy()
        high[self.parts[:1]] = self.low[self.parts[:1]]
        return np.column_stack([self.low, high])

    def complete(self, points: Floats) -> tuple[Floats, Floats]:
        """The recipes that these points mean, and by how much their balance breaks its limits."""
        if not self.parts:
            return points, np.empty((len(points), 0))
        recipes, (j, *others) = points.copy(), self.parts
        recipes[:, j] = self.total - points[:, others].sum(axis=1)
        excess = np.column_stack([self.low[j] - recipes[:, j], recipes[:, j] - self.high[j]])
        return recipes, excess / (abs(self.total) or 1.0) - 1e-12

    def nearest(self, recipe: Floats) -> Floats:
        """The point that is allowed, and most like this recipe."""
        point, parts = recipe.clip(self.low, self.high), self.parts
        low, high = self.low[parts], self.high[parts]

        def shifted(shift: float) -> Floats:
            return (point[parts] + shift * (high - low)).clip(low, high)

        if parts and low.sum() < self.total < high.sum():
            point[parts] = shifted(
                brentq(lambda s: shifted(s).sum() - self.total, -2, 2, xtol=1e-15)
            )
        elif parts:
            point[parts] = low if self.total <= low.sum() else high
        return point.clip(*self.bounds.T)

    def table(self, recipes: Floats) -> pd.DataFrame:
        """The recipes as the models take them, with the fixed categories."""
        return pd.DataFrame(recipes, columns=self.names).assign(**self.categories)


def _category(inputs: list[Input], fixed: Mapping[str, Any], limits: Limits) -> str:
    name, known = inputs[0].name, inputs[0].categories
    if name not in fixed or name in limits:
        raise ValueError(
            f"{name!r} is a category, so set it in `fixed=` to one of {', '.join(known)}"
        )
    for one in inputs:
        check_name(name, label_text(fixed[name]), one.categories)
    return label_text(fixed[name])


def _range(inputs: list[Input], low: float, high: float, extrapolate: bool) -> tuple[float, float]:
    """The user's limits within every model's training range; or, to extrapolate, in its place."""
    name, first, last = inputs[0].name, max(i.low for i in inputs), min(i.high for i in inputs)
    if first > last:
        raise ValueError(f"the models were trained on ranges of {name!r} that do not overlap")
    if extrapolate:
        low = low if math.isfinite(low) else min(first, high)
        return low, high if math.isfinite(high) else max(last, low)
    if low > last or high < first:
        asked = low if low > last else high
        raise ValueError(
            f"{name!r} was from {first:g} to {last:g} in training, not {asked:g}; "
            "change that, or pass `extrapolate=True`"
        )
    return max(low, first), min(high, last)

"""Columns that follow from a recipe's amounts, such as a water to cement ratio."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...checks import check_name
from ...numerics.arrays import Floats
from ...tables.expressions import Expression
from ..pipeline.table_model import TableModel
from .names import spelling


@dataclass(frozen=True, eq=False)
class Derived:
    """Each formula may use the amounts and the formulas before it."""

    amounts: list[str]
    formulas: dict[str, Expression]

    @classmethod
    def of(
        cls,
        models: Sequence[TableModel],
        derive: Mapping[str, str],
        amounts: list[str],
        taken: Collection[str],
    ) -> Self:
        """The models' own derived inputs, then the user's. No new name may be in `taken`."""
        formulas: dict[str, Expression] = {}
        for one in (one for model in models for one in model.derived_):
            if set((formula := Expression(one.formula)).columns) <= {*amounts, *formulas}:
                formulas.setdefault(one.name, formula)
        for name, text in derive.items():
            formula, known = Expression(text), [*amounts, *formulas]
            if spelling(name, [*taken, *known]) in [*taken, *known]:
                raise ValueError(f"the models already have {name!r}; derive it under another name")
            if not formula.columns:
                raise ValueError(f"{name} = {text} uses no input")
            formula.columns = [spelling(source, known) for source in formula.columns]
            for source in formula.columns:
                check_name(f"numeric input, in {name} = {text},", source, known)
            formulas[name] = formula
        return cls(amounts, formulas)

    def values(self, recipes: Floats) -> Floats:
        """A column for each formula, with NaN where it has no value."""
        columns = dict(zip(self.amounts, recipes.T, strict=True))
        for name, formula in self.formulas.items():
            columns[name] = formula(columns.__getitem__)
        return np.column_stack(list(columns.values()))[:, len(self.amounts) :]

    def of_recipe(self, recipe: Floats) -> dict[str, float]:
        return dict(zip(self.formulas, self.values(recipe[None])[0].tolist(), strict=True))

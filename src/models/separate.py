"""A model of several targets that is one model for each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from ..numerics.jit import Flags, Floats
from ..reporting.report import Listing, Plot
from ..reporting.table import Table
from .base import MultiRegressor, RowExplanation
from .shared.stored import StoredArrays, arrays_under


@dataclass(eq=False, repr=False)
class SeparateRegressor(MultiRegressor):
    """A copy of `estimator` for each target, so that they share no terms, rules or settings.

    Attributes
    ----------
    estimators_ : dict
        Each target's fitted model.
    """

    estimator: Any

    def fit(self, X: pd.DataFrame, y: pd.DataFrame, groups: Any = None, times: Any = None) -> Self:
        """`groups` and `times` go to an estimator that takes them."""
        self._cover(self._examples(X, y, groups=groups, times=times)[0])
        known = {"groups": groups, "times": times}
        taken = {name: known[name] for name in known if has_fit_parameter(self.estimator, name)}
        self.estimators_ = {
            name: clone(self.estimator).fit(X, column, **taken)
            for name, (_, column) in zip(self.target_names_, y.items(), strict=True)
        }
        self._gather()
        return self

    def _gather(self) -> None:
        parts = self.estimators_.values()
        self.directions_ = getattr(next(iter(parts)), "directions_", None)
        contradicted = (name for part in parts for name in getattr(part, "contradicted_", ()))
        self.contradicted_ = list(dict.fromkeys(contradicted))

    def _assess(self, rows: Floats) -> tuple[Floats, Flags]:
        outputs, outside = zip(
            *(one._assess(rows) for one in self.estimators_.values()), strict=True
        )
        return np.hstack(outputs), np.any(outside, axis=0)

    def _remoteness(self, rows: Floats) -> Floats:
        return np.max([one._remoteness(rows) for one in self.estimators_.values()], axis=0)

    def remoteness(self, X: ArrayLike) -> Floats:
        """Above 1, a row lies outside what one of the models covers."""
        return self._by_blocks(lambda rows: [self._remoteness(rows)], X)[0]

    def summary(self) -> str:
        return "; ".join(f"for {name}, {one.summary()}" for name, one in self.estimators_.items())

    def training_rows_kept(self) -> str:
        return max((one.training_rows_kept() for one in self.estimators_.values()), key=len)

    def report_formula(self, indicators: Sequence[str], digits: int) -> str | None:
        found = [one.report_formula(indicators, digits) for one in self.estimators_.values()]
        return None if None in found else "\n".join(found)

    def report_rules(self) -> str | None:
        found = [one.report_rules() for one in self.estimators_.values()]
        return None if None in found else "\n\n".join(found)

    def report_sections(self) -> list[Listing | Table]:
        return list(self._titled(lambda one: one.report_sections()))

    def report_plots(self) -> Iterator[Plot]:
        return self._titled(lambda one: one.report_plots())

    def report_row(self, row: pd.DataFrame) -> RowExplanation:
        facts = {name: one.report_row(row).facts for name, one in self.estimators_.items()}
        sections = self._titled(lambda one: one.report_row(row).sections)
        return RowExplanation({"by_target": facts}, list(sections))

    def _titled(self, blocks_of: Any) -> Iterator[Any]:
        for name, one in self.estimators_.items():
            yield from (replace(block, title=f"{block.title}: {name}") for block in blocks_of(one))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = super().to_arrays()
        for k, one in enumerate(self.estimators_.values()):
            arrays |= {f"target.{k}.{name}": array for name, array in one.to_arrays().items()}
        return arrays

    def check_arrays(self, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:  # type: ignore[override]
        MultiRegressor.check_arrays(stored, n_inputs, n_outputs)
        for k in range(n_outputs):
            self.estimator.check_arrays(stored.under(f"target.{k}."), n_inputs, 1)

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().from_arrays(arrays)
        self.estimators_ = {name: clone(self.estimator) for name in self.target_names_}
        for k, (name, one) in enumerate(self.estimators_.items()):
            one.n_features_in_, one.target_names_ = self.n_features_in_, [name]
            one.feature_names_in_ = self.feature_names_in_
            one.from_arrays(arrays_under(f"target.{k}.", arrays))
        self._gather()

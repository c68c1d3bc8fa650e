"""From a table's columns to the numbers that a model takes, as learned from training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ..models.coverage import range_remoteness
from ..numerics.jit import Floats
from .cells import NO_NUMBER, as_number
from .columns import find_column
from .expressions import Expression


@dataclass(frozen=True)
class Input:
    """A column of numbers, or of text, which becomes a 0/1 column for each category."""

    name: str
    low: float = 0.0
    median: float = 0.0
    """It fills gaps."""
    high: float = 0.0
    categories: list[str] = field(default_factory=list)
    formula: str = ""
    """If given, the column is not read but computed, from the inputs before it."""

    @classmethod
    def learn(cls, column: pd.Series) -> Self:
        known = column.dropna()
        if not is_numeric_dtype(column):
            return cls(str(column.name), categories=sorted(map(str, known.unique())))
        spread = np.quantile(known.to_numpy(np.float64), [0, 0.5, 1]) if len(known) else np.zeros(3)
        return cls(str(column.name), *spread.tolist())

    @property
    def features(self) -> list[str]:
        """The names of the columns that it becomes."""
        return [f"{self.name}={c}" for c in self.categories] or [self.name]

    def encode(self, column: pd.Series) -> tuple[dict[str, Floats], np.ndarray]:
        """The model's columns, and for each row a reason to doubt a prediction, or ""."""
        doubts = np.full(len(column), "", object)
        if self.categories:
            text = as_labels(column)
            encoded = {
                name: 1.0 * (text == c)
                for name, c in zip(self.features, self.categories, strict=True)
            }
            doubts[~np.isin(text, self.categories)] = f"{self.name} is not a known category"
            gaps = column.isna().to_numpy()
        else:
            values = as_numbers(column)
            far = range_remoteness(values, np.array(self.low), np.array(self.high)) > 1
            doubts[far] = f"{self.name} is far outside {self.low:g} to {self.high:g}"
            gaps = np.isnan(values)
            encoded = {self.name: np.where(gaps, self.median, values)}
        doubts[gaps] = f"{self.name} {'cannot be computed' if self.formula else 'is missing'}"
        return encoded, doubts


def encode(
    inputs: list[Input], table: pd.DataFrame, missing: Sequence[str]
) -> tuple[pd.DataFrame, np.ndarray]:
    """The columns are matched by name. Each row's doubts are joined."""
    columns: dict[str, Floats] = {}
    doubts = np.full(len(table), "", object)
    for one in inputs:
        if one.formula:
            column = pd.Series(Expression(one.formula)(columns.__getitem__))
        else:
            column = column_of(table, one.name, missing)
        encoded, own = one.encode(column)
        columns |= encoded
        rows = np.flatnonzero(own)
        doubts[rows] = [
            f"{old}; {new}".removeprefix("; ")
            for old, new in zip(doubts[rows], own[rows], strict=True)
        ]
    return pd.DataFrame(columns, index=table.index), doubts


def column_of(table: pd.DataFrame, name: str, missing: Sequence[str]) -> pd.Series:
    """The column of this name, with gaps where it holds one of the `missing` markers."""
    column = table[find_column(table, name)]
    markers = [*missing, *(as_number(marker, ".") for marker in missing)]
    return column.mask(column.isin(markers)) if markers else column


def as_numbers(column: pd.Series) -> Floats:
    """With NaN for gaps. Any other cell that is not a finite number is an error that names it."""
    if is_numeric_dtype(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
        wrong = np.isinf(values)
    else:
        cells = as_labels(column)
        parsed = [np.nan if cell in NO_NUMBER else as_number(cell, ".") for cell in cells]
        values, wrong = np.array(parsed, np.float64), np.equal(parsed, None)  # type: ignore[call-overload]
        # With decimal commas every cell is "wrong", so name one that is wrong either way.
        worse = wrong & [as_number(cell, ",") is None for cell in cells]
        wrong = worse if worse.any() else wrong
    if wrong.any():
        first, *rest = np.flatnonzero(wrong)
        others = f", nor are {len(rest)} more" if rest else ""
        raise ValueError(
            f"row {column.index[first]}, column {column.name!r}: "
            f"{str(column.iloc[first])!r} is not a number{others}"
        )
    return values


def as_labels(column: pd.Series) -> np.ndarray:
    """Cells as text, with "" for gaps. A whole number is spelt alike whatever its column's type."""
    codes, distinct = pd.factorize(column)
    return np.array([*map(label_text, distinct), ""], object)[codes]


def label_text(label: object) -> str:
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)

"""From a table's columns to the numbers that a model takes, as learned from training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ..models.coverage import covered_range
from ..models.shared.outliers import usual_range
from ..numerics.arrays import Flags, Floats, Ints
from .cells import NO_NUMBER, as_number, as_seen, is_number, label_text
from .columns import find_column, folded, match_columns
from .expressions import Expression
from .metadata import dialect_of

_BOOLEANS = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Input:
    """A column of numbers, or of text, which becomes a 0/1 column for each category."""

    name: str
    low: float = 0.0
    median: float = 0.0
    """It fills the gaps of a column of numbers."""
    high: float = 0.0
    """`low` and `high` leave out outliers."""
    categories: list[str] = field(default_factory=list)
    formula: str = ""
    """If given, the column is not read but computed, from the inputs before it."""

    @classmethod
    def learn(cls, column: pd.Series) -> Self:
        """Take the categories, or the median and the range, from a training column."""
        if not is_numeric_dtype(column):
            return cls(str(column.name), categories=sorted(set(distinct_labels(column)[1]) - {""}))
        values = column.to_numpy(np.float64, na_value=np.nan)
        known = values[~np.isnan(values)]
        if not len(known):
            return cls(str(column.name))
        low, high = usual_range(known)
        return cls(str(column.name), low, float(np.median(known)), high)

    @property
    def features(self) -> list[str]:
        """The names of the columns that it becomes."""
        return [f"{self.name}={c}" for c in self.categories] or [self.name]

    def encode(self, column: pd.Series) -> tuple[dict[str, Floats], np.ndarray]:
        """The model's columns, and for each row a reason to doubt a prediction, or ""."""
        encoded, reasons = np.empty((len(self.features), len(column))), _no_reasons(len(column))
        self.encode_into(encoded, reasons, column)
        return dict(zip(self.features, encoded, strict=True)), reasons

    def encode_into(
        self, encoded: Floats, reasons: np.ndarray, column: pd.Series, ranges: bool = True
    ) -> None:
        """Fill `encoded`, which is [feature, row], and add to the rows' `reasons`."""
        if self.categories:
            codes, labels = distinct_labels(column)
            places = match_labels(labels, self.categories)[codes]
            np.equal(places, np.arange(len(encoded))[:, None], out=encoded)
            gaps = np.equal(labels, "")[codes]
            _add_reason(reasons, (places < 0) & ~gaps, f"{self.name} is not a known category")
        else:
            values = encoded[0]
            values[:] = as_numbers(column)
            self._check_percentages(column, values)
            start, end = covered_range(np.array(self.low), np.array(self.high))
            far = ranges & ((values < start) | (values > end))
            _add_reason(reasons, far, f"{self.name} is far outside {self.low:g} to {self.high:g}")
            gaps = np.isnan(values)
            values[gaps] = self.median
        _add_reason(
            reasons, gaps, f"{self.name} {'cannot be computed' if self.formula else 'is missing'}"
        )

    def _check_percentages(self, column: pd.Series, values: Floats) -> None:
        if self.high > 1 and are_percentages(column):
            usual = np.nanmedian(values)
            if abs(100 * usual - self.median) < abs(usual - self.median):
                raise ValueError(
                    f"column {column.name!r} holds percentages, so 12% means 0.12, but the model "
                    f"learned from {self.low:g} to {self.high:g}; leave out the % signs"
                )


def learn_inputs(table: pd.DataFrame) -> list[Input]:
    """An `Input` for each column. No two may give a feature of one name."""
    inputs = [Input.learn(column) for _, column in table.items()]
    owners: dict[str, str] = {}
    for one in inputs:
        for feature in one.features:
            if (other := owners.setdefault(feature, one.name)) != one.name:
                raise ValueError(
                    f"the columns {other!r} and {one.name!r} would both give an input named "
                    f"{feature!r}, since a category's is COLUMN=CATEGORY; rename or drop one"
                )
    return inputs


def encode(
    inputs: list[Input], table: pd.DataFrame, missing: Sequence[str], ranges: bool = True
) -> tuple[pd.DataFrame, np.ndarray]:
    """The columns are matched by name. Each row's reasons are joined.

    Without `ranges`, a value far outside its training range is no reason.
    """
    read = iter(match_columns(table, [one.name for one in inputs if not one.formula]))
    names = [name for one in inputs for name in one.features]
    encoded, reasons = np.empty((len(names), len(table))), _no_reasons(len(table))
    start = 0
    for one in inputs:
        if one.formula:
            column = pd.Series(Expression(one.formula)(lambda name: encoded[names.index(name)]))
        else:
            column = masked(table[next(read)], missing)
        end = start + len(one.features)
        one.encode_into(encoded[start:end], reasons, column, ranges)
        start = end
    features = pd.DataFrame(encoded.T, table.index, names, copy=False)
    if len(set(names)) < len(names):  # in an old model file: see `learn_inputs`
        features = features.loc[:, ~features.columns.duplicated(keep="last")]
    return features, reasons


def column_of(table: pd.DataFrame, name: str, missing: Sequence[str]) -> pd.Series:
    """The column of this name, with gaps where it holds one of the `missing` markers."""
    return masked(table[find_column(table, name)], missing)


def as_numbers(column: pd.Series) -> Floats:
    """With NaN for gaps. Any other cell that is not a finite number is an error that names it."""
    decimal = dialect_of(column).decimal
    if is_numeric_dtype(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        codes, labels = distinct_labels(column)
        values = _read_numbers(labels, decimal)[codes]
    if (wrong := np.isinf(values)).any():
        first, others = wrong.argmax(), wrong.sum() - 1
        cell = str(column.iloc[first])
        message = f"row {column.index[first]}, column {column.name!r}: {cell!r} is not a number"
        if is_number(cell):
            message += f" with {decimal!r} as the decimal mark"
        if others:
            message += f", nor are {others} more"
        raise ValueError(message)
    return values


def are_percentages(column: pd.Series) -> bool:
    """Whether every cell is a gap or a number with a % sign."""
    return not is_numeric_dtype(column) and _are_percentages(distinct_labels(column)[1])


def as_labels(column: pd.Series) -> np.ndarray:
    """Cells as text, with "" for gaps."""
    codes, labels = distinct_labels(column)
    return np.array(labels, object)[codes]


def distinct_labels(column: pd.Series) -> tuple[Ints, list[str]]:
    """Each row's place in a list of the different cells as text, whose last is "" for gaps."""
    codes, distinct = column.array.factorize()
    return codes, [*map(label_text, distinct.tolist()), ""]


def match_labels(labels: list[str], known: Sequence[str]) -> Ints:
    """Each label's place among the `known`, or −1. TRUE may stand for True, and 1.50 for 1.5."""
    places = {label: place for place, label in enumerate(known)}
    if unknown := set(labels) - {"", *known}:
        keys = [_label_key(label) for label in known]
        alike = {key: place for place, key in enumerate(keys) if keys.count(key) == 1}
        places |= {label: alike.get(_label_key(label), -1) for label in unknown}
    return np.array([places.get(label, -1) for label in labels])


def _label_key(label: str) -> object:
    label = label.removeprefix("'")  # which a CSV from `predict` puts before a "-"
    number = as_number(label, ".")
    return _BOOLEANS.get(folded(label), folded(label)) if number is None else number


def _read_numbers(labels: list[str], decimal: str) -> Floats:
    """With infinity for a label that is no number."""
    cells = [as_seen(label) for label in labels]
    cells = ["" if cell in NO_NUMBER else cell for cell in cells]
    if all(cell.casefold() in _BOOLEANS for cell in cells if cell):
        return np.array([_BOOLEANS.get(cell.casefold(), np.nan) for cell in cells])
    if _are_percentages(cells):  # by the exponent, as dividing would round twice
        cells = [cell[:-1].rstrip() + "e-2" if cell else "" for cell in cells]

    def read(mark: str) -> Floats:
        numbers = (as_number(cell, mark) if cell else np.nan for cell in cells)
        return np.array([np.inf if number is None else number for number in numbers])

    values = read(decimal)
    if np.isinf(values).any() and not any("," in cell for cell in cells):
        return read(".")  # a column of points, in a file of commas
    return values


def _are_percentages(cells: list[str]) -> bool:
    known = (cell for cell in cells if cell not in NO_NUMBER)
    return not NO_NUMBER.issuperset(cells) and all(
        cell[-1] in "%％" and is_number(cell[:-1].strip()) for cell in known
    )


def masked(column: pd.Series, missing: Sequence[str]) -> pd.Series:
    """With gaps where it holds one of the `missing` markers."""
    if not missing:
        return column
    missing = [missing] if isinstance(missing, str) else missing
    numbers = [as_number(marker, ".") for marker in missing if is_number(marker)]
    if is_numeric_dtype(column):
        marked = np.isin(column.to_numpy(np.float64, na_value=np.nan), np.array(numbers, float))
    else:
        marked = column.isin([*missing, *numbers]).to_numpy()
    return column.mask(marked) if marked.any() else column


def _no_reasons(rows: int) -> np.ndarray:
    return np.full(rows, "", object)


def _add_reason(reasons: np.ndarray, rows: Flags, reason: str) -> None:
    if rows.any():
        codes, before = pd.factorize(reasons[rows])
        joined = [f"{old}; {reason}".removeprefix("; ") for old in before]
        reasons[rows] = np.array(joined, object)[codes]

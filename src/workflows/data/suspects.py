"""Probable mistakes: gap markers, which are refused, and outliers, which are named."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...checks import check_number
from ...models.shared.outliers import usual_range
from ...notes import WarningNote
from ...numerics.arrays import Floats
from ...reporting.table import Table
from ...tables.encoding import as_numbers

_GAP_MARKERS = (-99, -99.9, -200, -999, -999.9, -9999, -99999, 9999, 99999, 9.9e37, 9.91e37)
_ROWS_NAMED, _COLUMNS_NAMED, _COLUMNS_LISTED = 5, 8, 30


class Outliers(NamedTuple):
    """A column's cells that lie far from the rest."""

    cells: pd.Series
    low: float
    high: float
    """The range of the column's other values."""


@dataclass(frozen=True, eq=False)
class DataCheck:
    """It holds cells of the table, so no model file keeps it. Its `notes` only say where."""

    n_rows: int
    gaps: dict[str, int]
    """For every column."""
    outliers: dict[str, Outliers]

    @classmethod
    def of(cls, *tables: pd.DataFrame, real: float | Sequence[float] = ()) -> Self:
        """The tables share their rows. A value that is `real` is neither refused nor named."""
        trusted = [check_number("a real value", value) for value in np.ravel(real).tolist()]
        gaps, outliers = {}, {}
        for name, column in (item for table in tables for item in table.items()):
            gaps[name] = int(column.isna().sum())
            if is_numeric_dtype(column) and gaps[name] < len(column):
                values = as_numbers(column)
                _refuse_gap_markers(name, values, trusted)
                low, high = usual_range(values[~np.isnan(values)])
                far = np.flatnonzero((values < low) | (values > high))
                far = far[~np.isin(values[far], trusted)]
                if len(far):
                    outliers[name] = Outliers(pd.Series(values[far], column.index[far]), low, high)
        return cls(len(tables[0]), gaps, outliers)

    def notes(self) -> list[str]:
        """A warning that says where the outliers are, if there are any."""
        if not self.outliers:
            return []
        places = (
            f"{name!r} in row{'s' if len(cells) > 1 else ''} {_first(cells.index, _ROWS_NAMED)}"
            for name, (cells, *_) in self.outliers.items()
        )
        return [
            WarningNote(
                "suspect cells in the training table, far from the rest of their column: "
                f"{_first(places, _COLUMNS_NAMED, '; ')}. They were used as they are. Correct "
                "them, or pass `missing=` for a value that marks a gap, or `real=` for one that "
                "is right"
            )
        ]

    def table(self) -> Table | str:
        """A line for each column that has suspect cells or gaps."""
        size = f"{self.n_rows:,} rows of {len(self.gaps):,} columns"
        names = list(
            dict.fromkeys([*self.outliers, *(n for n, count in self.gaps.items() if count)])
        )
        if not names:
            return f"Data check: the {size} have no gaps, and no value far from the rest."
        rows = [[name, *self._cells(name), f"{self.gaps[name]:,}"] for name in names]
        note = f"In {size}."
        if self.outliers:
            note += " Suspect cells were trained on, but do not widen the range that is covered."
        if len(rows) > _COLUMNS_LISTED:
            note += f" {len(rows) - _COLUMNS_LISTED} more columns are not shown."
        header = ["column", "suspect cells", "the other values", "gaps"]
        return Table("Data check", header, rows[:_COLUMNS_LISTED], note, labels=3)

    def _cells(self, name: str) -> tuple[str, str]:
        if name not in self.outliers:
            return "", ""
        cells, low, high = self.outliers[name]
        named = (f"{value:.15g} in row {row}" for row, value in cells.items())
        return _first(named, _ROWS_NAMED), f"{low:g} to {high:g}"


def _refuse_gap_markers(name: str, values: Floats, trusted: list[float]) -> None:
    """A value such as −999 that stands far from the rest, until the user says what it is."""
    ends = {np.fmin.reduce(values), np.fmax.reduce(values)}
    for marker in ends.intersection(_GAP_MARKERS).difference(trusted):
        if not ((values / marker > 0.25) & (values != marker)).any():
            raise ValueError(
                f"column {name!r} holds {marker:g} in {(values == marker).sum()} row(s), "
                f"far from its other values. If that marks a gap, pass `missing={marker:g}`; "
                f"if it is a real value, `real={marker:g}`"
            )


def _first(items: Iterable[object], most: int, separator: str = ", ") -> str:
    texts = list(map(str, items))
    shown = separator.join(texts[:most])
    return f"{shown} and {len(texts) - most:,} more" if len(texts) > most else shown

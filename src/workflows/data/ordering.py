"""The order in which a table's rows happened, which decides how they are held out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...models.shared.folds import forward_folds, time_ranks
from ...numerics.arrays import Ints
from ...tables.columns import Names, find_columns
from ...tables.times.stamps import are_dates, find_time_columns, read_times
from .clusters import by_shared_inputs
from .serial import serial_correlation

_FEWEST_TIMES = 4  # for a column that the user has not named to be a history's clock
# Runs that share inputs are series of trials, or districts. The next is often a little alike, as
# it comes from the same laboratory or city, so only a strong correlation is taken for drift.
_LEAST_DRIFT = 0.4


@dataclass(frozen=True, eq=False)
class Order:
    """The rows' order in time."""

    times: pd.Series
    """A rank for each row, from the earliest."""
    name: str
    """What the rows are ordered by."""
    inferred: bool = False
    """Whether all that is known is that neighbouring rows are alike."""

    @classmethod
    def of(cls, times: pd.Series) -> Self:
        """The order of a column of dates or numbers."""
        return cls(pd.Series(time_ranks(times, len(times)), times.index), str(times.name))

    def take(self, rows: Ints) -> Self:
        """The order of the rows at these positions."""
        return replace(self, times=self.times.iloc[rows])


def time_columns(table: pd.DataFrame, time: Names | None) -> list[str]:
    """Those that the user has named."""
    return [] if time in (None, "rows", "none") else find_columns(table, time or ())


def stated_order(table: pd.DataFrame, time: Names | None, notes: list[str]) -> Order | None:
    """The order that `time` gives or, by default, a column of times."""
    if time == "none":
        return None
    if time == "rows":
        return Order(pd.Series(np.arange(len(table)), table.index), "row")
    if columns := time_columns(table, time):
        order = Order.of(_read_times(table[columns], notes))
        if not forward_folds(order.times.to_numpy(), 1):
            raise ValueError(f"{order.name!r} has too few different times to test on later rows")
        return order
    if not (columns := find_time_columns(table)):
        return None
    remarks: list[str] = []
    try:
        times = _read_times(table[columns], remarks)
    except ValueError as error:
        lead = table[columns[0]]
        if are_dates(lead) and lead.nunique() >= _FEWEST_TIMES:  # a history must not be shuffled
            raise ValueError(f'{error}; `time="none"` if their order means nothing') from None
        notes.append(f"could not order the rows by {', '.join(columns)}: {error}")
        return None
    # Small numbers that often recur are a setting that the table was sorted by: a curing time, say.
    is_setting = is_numeric_dtype(times) and times.max() < 1e6 and times.nunique() < len(times) / 2
    if is_setting or times.nunique() < _FEWEST_TIMES:
        return None
    order = Order.of(times)
    notes += remarks
    notes.append(
        f"took the time from {order.name}, so models are tuned and scored on later rows than "
        'they learn from; `time="none"` shuffles the rows'
    )
    return order


def inferred_order(
    inputs: pd.DataFrame,
    targets: pd.DataFrame,
    units: Ints,
    named: pd.Series | None,
    notes: list[str],
) -> tuple[Order | None, pd.Series | None]:
    """The table's own order, if its rows drift; or else any clusters that they lie in.

    `named` are the clusters that an identifier gives. Dependence that ends with them is no drift.
    """
    if named is not None and inputs.shape[1] > 1:
        inputs = inputs.drop(columns=named.name, errors="ignore")
    if not (correlation := serial_correlation(inputs, targets, units)):
        return None, named
    runs = by_shared_inputs(inputs, units)
    if (clusters := runs if named is None else named) is not None:
        between = serial_correlation(inputs, targets, units, clusters.to_numpy())
        if not between or (runs is not None and between < _LEAST_DRIFT):
            return None, clusters
    notes.append(
        f"neighbouring rows are alike beyond what their inputs explain (correlation "
        f"{correlation:.2f}), so models are tuned and scored on contiguous blocks, each from the "
        "rows above it; see `time=`"
    )
    return Order(pd.Series(np.arange(len(inputs)), inputs.index), "row", inferred=True), None


def _read_times(columns: pd.DataFrame, notes: list[str]) -> pd.Series:
    name = ", ".join(columns)
    if columns.isna().all().any():
        raise ValueError(f"no row has a time in {name}")
    if gaps := columns.isna().any(axis=1).sum():  # as where a date is written once a day
        notes.append(f"gave {gaps} row(s) with no {name} that of the row above")
    return read_times(columns.ffill().bfill(), None)[0].rename(name)

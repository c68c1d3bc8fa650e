"""Leaving out the rows that lie outside a specification's limits."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ...notes import WarningNote, first_few
from ...numerics.arrays import Flags
from ...tables.columns import find_column, folded
from ...tables.encoding import as_labels, as_numbers, match_labels

Limits: TypeAlias = Mapping[str, tuple[float, float]] | pd.DataFrame

_HEADER = ["column", "lower", "upper"]


def as_table(limits: Limits) -> pd.DataFrame:
    """Its columns are `column`, `lower` and `upper`, then any that say which rows a line is for."""
    if isinstance(limits, pd.DataFrame):
        known = {name: limits[find_column(limits, name)] for name in _HEADER}
        others = {name: own for name, own in limits.items() if folded(name) not in _HEADER}
        ends = {name: as_numbers(known[name]) for name in _HEADER[1:]}
        return pd.DataFrame(known | ends | others)
    for name, given in limits.items():
        if np.shape(given) != (2,) or not given[0] <= given[1]:
            raise ValueError(_disordered(name, given))
    table = pd.DataFrame([(name, *given) for name, given in limits.items()], columns=_HEADER)
    return table.replace({"lower": -np.inf, "upper": np.inf}, np.nan)


def within(table: pd.DataFrame, limits: Limits, notes: list[str]) -> pd.DataFrame:
    """The rows that keep every limit that is for them. A gap is not outside."""
    if not len(limits):
        return table
    lines = as_table(limits).reset_index(drop=True).fillna({"lower": -np.inf, "upper": np.inf})
    applies, kept = _rows_of_lines(table, lines, notes), np.ones(len(table), bool)
    for name, own in lines.groupby(as_labels(lines["column"]), sort=False):
        values, outside = as_numbers(table[find_column(table, name)]), np.zeros(len(table), bool)
        for line, low, high in own[["lower", "upper"]].itertuples():
            if not low <= high:
                raise ValueError(_disordered(name, (low, high)))
            outside |= applies[line] & ((values < low) | (values > high))
        span = f"{name} outside " + (f"{low:g} to {high:g}" if len(own) == 1 else "their limits")
        notes.append(f"left out {(outside & kept).sum()} row(s) with {span}")
        kept &= ~outside
        if not kept.any():
            raise ValueError(f"every row has {span}")
    return table[kept]


def _rows_of_lines(table: pd.DataFrame, lines: pd.DataFrame, notes: list[str]) -> list[Flags]:
    """A line is for the rows that match each of its further cells. An empty cell matches all."""
    applies = [np.ones(len(table), bool) for _ in lines.index]
    for key in lines.columns[len(_HEADER) :]:
        if folded(key) not in map(folded, table):
            raise ValueError(
                f"the limits have a column {key!r}, and the table does not. Beside column, lower "
                "and upper, they may have only columns that say which rows a limit is for"
            )
        codes, labels = pd.factorize(as_labels(table[find_column(table, key)]))
        wanted = as_labels(lines[key]).tolist()
        places = match_labels(wanted, list(labels))
        for rows, label, place in zip(applies, wanted, places, strict=True):
            rows &= (codes == place) | (label == "")
        if unknown := sorted(
            {w for w, place in zip(wanted, places, strict=True) if w and place < 0}
        ):
            notes.append(
                WarningNote(f"the limits name {key} {first_few(unknown, 8)}, which no row has")
            )
        if any(wanted) and len(others := np.delete(labels, places[places >= 0])):
            notes.append(f"{key} {first_few(others, 8)} has no limits of its own")
    return applies


def _disordered(name: Any, ends: Any) -> str:
    return f"the limits of {name} need a low and then a high end, not {ends!r}"

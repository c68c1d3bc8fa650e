"""Giving a selector what it needs from a table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.base import clone

from .. import models
from ..models.decisions import class_ranks
from .cells import label_text
from .columns import find_column
from .inputs import as_labels, as_numbers

if TYPE_CHECKING:
    from ..models import GreyMICSelector


def read_ranges(table: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """From the columns `column`, `lower` and `upper`. An empty end is no limit."""
    names, lower, upper = (table[find_column(table, n)] for n in ("column", "lower", "upper"))
    ends = pd.DataFrame({"low": as_numbers(lower), "high": as_numbers(upper)}, as_labels(names))
    ends = ends.fillna({"low": -float("inf"), "high": float("inf")})
    return {name: (low, high) for name, low, high in ends.itertuples()}


def class_numbers(labels: pd.Series, classes: Sequence[Any] | None) -> pd.DataFrame:
    """What to rank inputs against: each class's place in the order, or else a 0/1 column each."""
    codes, distinct = pd.factorize(labels, sort=True)
    if (ranks := class_ranks(distinct.to_numpy(), classes)) is not None:
        return pd.DataFrame({labels.name: ranks[codes]}, labels.index)
    return pd.DataFrame({f"{labels.name}={label_text(c)}": 1.0 * (labels == c) for c in distinct})


def clipped(X: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(models.SigmaClipper().fit_transform(X), X.index, X.columns)


def fit_selector(
    selector: "GreyMICSelector", X: pd.DataFrame, Y: pd.DataFrame
) -> "GreyMICSelector":
    """A table of ranges may cover more columns than this run takes in."""
    selector, known = clone(selector), Y.notna().all(axis=1).to_numpy()
    if selector.ranges:
        selector.ranges = {name: ends for name, ends in selector.ranges.items() if name in X}
        if not selector.ranges:
            raise ValueError("none of the columns that have a range is an input")
    return selector.fit(clipped(X[known]), Y[known])

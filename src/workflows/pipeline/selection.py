"""Giving a selector what it needs from a table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ... import models
from ...models.selection.labels import text_columns
from ...models.shared.decisions import class_ranks
from ...tables.columns import find_column
from ...tables.encoding import Input, as_labels, as_numbers

if TYPE_CHECKING:
    from ...models import GreyMICSelector


def read_ranges(table: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """From the columns `column`, `lower` and `upper`. An empty end is no limit."""
    names, lower, upper = (table[find_column(table, n)] for n in ("column", "lower", "upper"))
    ends = pd.DataFrame({"low": as_numbers(lower), "high": as_numbers(upper)}, as_labels(names))
    ends = ends.fillna({"low": -float("inf"), "high": float("inf")})
    return {name: (low, high) for name, low, high in ends.itertuples()}


def class_target(
    selector: "GreyMICSelector", labels: pd.Series, classes: Sequence[Any] | None
) -> pd.DataFrame:
    """The classes as such, except that the paper's grade follows their order if they have one."""
    codes, distinct = pd.factorize(labels, sort=True)
    ranks = class_ranks(distinct.to_numpy(), classes)
    if selector.variant == "paper" and ranks is not None:
        return pd.DataFrame({labels.name: ranks[codes]}, labels.index)
    return pd.DataFrame({labels.name: pd.Categorical(as_labels(labels))}, labels.index)


def selector_inputs(
    selector: "GreyMICSelector", encoded: pd.DataFrame, raw: pd.DataFrame
) -> pd.DataFrame:
    """Clipped at 3σ. A text column is one input, but the paper takes a 0/1 column a category."""
    X = pd.DataFrame(models.SigmaClipper().fit_transform(encoded), encoded.index, encoded.columns)
    if selector.variant == "paper":
        return X
    sources = _text_sources(raw)
    names = dict.fromkeys(sources.get(name, name) for name in X)
    labels = {name: pd.Categorical(as_labels(raw[name])) for name in names if name not in X}
    return pd.concat([X, pd.DataFrame(labels, X.index)], axis=1)[list(names)]


def fit_selector(
    selector: "GreyMICSelector",
    encoded: pd.DataFrame,
    raw: pd.DataFrame,
    Y: pd.DataFrame,
    groups: Any = None,
    times: Any = None,
) -> tuple["GreyMICSelector", list[str]]:
    """A fitted copy, and which of the `encoded` columns it chose."""
    selector, known = clone(selector), Y.notna().all(axis=1).to_numpy()
    X = selector_inputs(selector, encoded[known], raw[known])
    if selector.ranges:  # a table of ranges may cover more columns than this run takes in
        selector.ranges = {name: ends for name, ends in selector.ranges.items() if name in X}
        if not selector.ranges:
            raise ValueError("none of the columns that have a range is an input")
    groups, times = (None if one is None else np.asarray(one)[known] for one in (groups, times))
    selector.fit(X, Y[known], groups, times)
    kept, sources = set(selector.get_feature_names_out()), _text_sources(raw)
    return selector, [name for name in encoded if name in kept or sources.get(name) in kept]


def _text_sources(raw: pd.DataFrame) -> dict[str, str]:
    """The text column that each 0/1 column comes from."""
    inputs = [Input.learn(raw.iloc[:, j]) for j in text_columns(raw)]
    return {name: one.name for one in inputs if one.categories for name in one.features}

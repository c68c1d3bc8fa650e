"""Clusters: rows that belong together without being replicates, such as one recipe at each age."""

import re

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...numerics.arrays import Ints
from .screening import IDENTIFIER

_FEWEST_CLUSTERS = 20  # fewer are machines or sites, which new rows will come from again
_LEAST_AGREEMENT = 0.3  # Cohen's κ, between the inputs of one row and the next
_LOT = re.compile(r"(lot|batch)([\W_]*(no\.?|number))?|批[次号]", re.IGNORECASE)


def by_identifier(table: pd.DataFrame, rows: pd.Index, units: Ints) -> pd.Series | None:
    """The groups of the first identifier or lot number that has many values, which repeat."""
    for name, column in table.items():
        if IDENTIFIER.search(name) or _LOT.fullmatch(name):
            codes = pd.factorize(column.loc[rows])[0]
            codes = np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes)
            if (groups := _joined(codes, units)) is not None:
                return pd.Series(groups, rows, name=name)
    return None


def by_shared_inputs(inputs: pd.DataFrame, units: Ints) -> pd.Series | None:
    """Runs of rows that share most inputs, if neighbours do so far more often than by chance."""
    firsts = np.unique(units, return_index=True)[1]
    codes = [pd.factorize(c, use_na_sentinel=False)[0][firsts] for _, c in inputs.items()]
    shared = np.mean([np.diff(own) == 0 for own in codes], axis=0)
    chance = np.mean([((np.bincount(own) / len(own)) ** 2).sum() for own in codes])
    if shared.mean() - chance < _LEAST_AGREEMENT * (1 - chance):
        return None
    groups = _joined(np.append(0, (shared < 0.5).cumsum())[units], units)
    if groups is None:
        return None
    return pd.Series(groups, inputs.index, name="runs of rows that share most inputs")


def _joined(clusters: Ints, units: Ints) -> Ints | None:
    """Groups that part no cluster and no unit; None if they are few, uneven or mere units."""
    n_units = units.max() + 1
    if clusters.max() + 1 == len(clusters):  # as most identifiers do, quickly
        return None
    size = n_units + clusters.max() + 1
    links = coo_array((np.ones(len(units)), (units, n_units + clusters)), (size, size))
    groups = pd.factorize(connected_components(links, directed=False)[1][units])[0]
    counts = np.bincount(groups)
    is_usable = _FEWEST_CLUSTERS <= len(counts) <= 0.8 * n_units and counts.max() <= len(units) / 5
    return groups if is_usable else None

"""Replicates: rows whose inputs are identical."""

import math
import re

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...numerics.arrays import Flags, Ints

_FEW_COMBINATIONS = 20
_MANY_ROWS = 10
_REPLICATE_NUMBER = re.compile(
    r"(rep(eat|licate|lication|etition)?|重复|平行样?)[\W_]*(no\.?|number|号)?", re.IGNORECASE
)


def distinct_rows(inputs: pd.DataFrame) -> Ints:
    """A number for each distinct row of inputs, in order of appearance.

    A column that only numbers the replicates, such as `rep`, makes no row distinct.
    """
    settings = [name for name in inputs if not _REPLICATE_NUMBER.fullmatch(name)]
    distinct = inputs[settings] if settings else inputs
    return pd.factorize(pd.util.hash_pandas_object(distinct, index=False))[0]


def replicates(inputs: pd.DataFrame) -> Ints:
    """`distinct_rows`, but for common categories. No split parts the rows of one number."""
    codes = distinct_rows(inputs)
    if not _are_categories(inputs, codes):
        return codes
    common = np.bincount(codes)[codes] >= _MANY_ROWS
    return pd.factorize(np.where(common, len(codes) + np.arange(len(codes)), codes))[0]


def split_notes(inputs: pd.DataFrame) -> list[str]:
    """What a run says of a table that is mostly replicates."""
    codes = distinct_rows(inputs)
    count = codes.max() + 1
    if _are_categories(inputs, codes):
        return [
            f"the inputs are {count} combinations of categories, each met many times, so they are "
            "split by row: the scores hold for these combinations only"
        ]
    if count <= len(codes) / 2:
        return [f"the rows hold {count} different sets of inputs; each is held out as a whole"]
    return []


def _are_categories(inputs: pd.DataFrame, codes: Ints) -> bool:
    """Whether a new row will be one of these few combinations again.

    It need not be in a fractional design such as an L9, which tries a few of many.
    """
    counts = np.bincount(codes)
    if len(counts) > _FEW_COMBINATIONS or counts[counts >= _MANY_ROWS].sum() < 0.9 * len(codes):
        return False
    columns = [column.dropna() for _, column in inputs.items()]
    if any(is_numeric_dtype(column) and not column.isin([0, 1]).all() for column in columns):
        return False
    levels = [column.nunique() for column in columns]
    return len(counts) > math.prod(levels) / 2 or len(counts) == max(levels)


def outliers(targets: pd.DataFrame, codes: Ints, sigmas: float) -> Flags:
    """Rows with a target more than this many sample deviations from the mean of its repeats."""
    if np.bincount(codes).max() < 3:  # two readings are equally far from their mean
        return np.zeros(len(codes), bool)
    by_inputs = targets.groupby(codes)
    distances, spread = (targets - by_inputs.transform("mean")).abs(), by_inputs.transform("std")
    return ((distances > sigmas * spread) & (spread > 0)).any(axis=1).to_numpy()

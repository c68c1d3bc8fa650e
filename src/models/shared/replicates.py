"""Replicates: rows whose inputs are identical, and which are held out together."""

import math
import re

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...numerics.arrays import Ints

_FEW_COMBINATIONS = 20
_MANY_ROWS = 10
_USUAL_READINGS, _MOST_READINGS = 5, 20  # of one setting, in an experiment
REPLICATE_NUMBER = re.compile(
    r"(rep(eat|licate|lication|etition)?|重复|平行样?)[\W_]*(no\.?|number|号)?", re.IGNORECASE
)


def distinct_rows(inputs: pd.DataFrame) -> Ints:
    """A number for each distinct row of inputs, in order of appearance.

    A column that only numbers the replicates, such as `rep`, makes no row distinct.
    """
    settings = [name for name in inputs if not REPLICATE_NUMBER.fullmatch(name)]
    distinct = inputs[settings] if settings else inputs
    return pd.factorize(pd.util.hash_pandas_object(distinct, index=False))[0]


def replicates(inputs: pd.DataFrame, times: pd.Series | None = None) -> Ints:
    """Rows of one number must stay on one side of a split.

    They are `distinct_rows`, but for common categories, and for setpoints that a log returns to.
    """
    codes = distinct_rows(inputs)
    if not are_categories(inputs, codes):
        return codes if times is None else visits(codes, times.to_numpy())
    common = np.bincount(codes)[codes] >= _MANY_ROWS
    return pd.factorize(np.where(common, len(codes) + np.arange(len(codes)), codes))[0]


def is_balanced(codes: Ints) -> bool:
    """Whether most settings have the same few readings, as in an experiment."""
    rows_by_count = np.bincount(np.bincount(codes)[codes])
    return bool(rows_by_count[2 : _MOST_READINGS + 1].max(initial=0) >= 2 / 3 * len(codes))


def visits(codes: Ints, times: Ints) -> Ints:
    """A number for each unbroken stay at a setpoint. An experiment's replicates keep one number,
    since they may be made in any order."""
    counts = np.bincount(codes)[codes]
    is_setpoint = (np.median(counts) > _USUAL_READINGS) | (counts > _MOST_READINGS)
    if is_balanced(codes) or not is_setpoint.any():
        return codes
    order, stays = np.argsort(times, kind="stable"), np.empty_like(codes)
    stays[order] = (np.diff(codes[order], prepend=-1) != 0).cumsum()
    return pd.factorize(np.where(is_setpoint, len(codes) + stays, codes))[0]


def are_categories(inputs: pd.DataFrame, codes: Ints) -> bool:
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

"""Replicates: rows whose inputs are identical."""

import math
import re

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...numerics.arrays import Flags, Ints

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
    if not _are_categories(inputs, codes):
        return codes if times is None else _visits(codes, times.to_numpy())
    common = np.bincount(codes)[codes] >= _MANY_ROWS
    return pd.factorize(np.where(common, len(codes) + np.arange(len(codes)), codes))[0]


def is_balanced(codes: Ints) -> bool:
    """Whether most settings have the same few readings, as in an experiment."""
    rows_by_count = np.bincount(np.bincount(codes)[codes])
    return bool(rows_by_count[2 : _MOST_READINGS + 1].max(initial=0) >= 2 / 3 * len(codes))


def _visits(codes: Ints, times: Ints) -> Ints:
    """A number for each unbroken stay at a setpoint. An experiment's replicates keep one number,
    since they may be made in any order."""
    counts = np.bincount(codes)[codes]
    is_setpoint = (np.median(counts) > _USUAL_READINGS) | (counts > _MOST_READINGS)
    if is_balanced(codes) or not is_setpoint.any():
        return codes
    order, visits = np.argsort(times, kind="stable"), np.empty_like(codes)
    visits[order] = (np.diff(codes[order], prepend=-1) != 0).cumsum()
    return pd.factorize(np.where(is_setpoint, len(codes) + visits, codes))[0]


def split_notes(inputs: pd.DataFrame, times: pd.Series | None) -> list[str]:
    """What a run says of a table that is mostly replicates."""
    codes = distinct_rows(inputs)
    count = codes.max() + 1
    if _are_categories(inputs, codes):
        return [
            f"the inputs are {count} combinations of categories, each met many times, so they are "
            "split by row: the scores hold for these combinations only"
        ]
    if count > len(codes) / 2:
        return []
    if times is not None and _visits(codes, times.to_numpy()).max() >= count:
        return [
            f"the rows return to {count} different sets of inputs, and earlier visits are trained "
            "on: a setting that was never tried may be predicted less well than the scores say"
        ]
    return [f"the rows hold {count} different sets of inputs; each is held out as a whole"]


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

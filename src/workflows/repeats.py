"""Repeated measurements: rows whose inputs are identical."""

import numpy as np
import pandas as pd

from ..numerics.arrays import Flags, Ints

_FEWEST_RECIPES = 20  # with fewer distinct rows the inputs are a few codes, and twins are the norm


def recipes(inputs: pd.DataFrame) -> Ints:
    """A number for each distinct row of inputs, in order of appearance."""
    return pd.factorize(pd.util.hash_pandas_object(inputs, index=False))[0]


def repeats(inputs: pd.DataFrame) -> Ints:
    """`recipes`, unless they are so few that rows are alike only by chance."""
    codes = recipes(inputs)
    return codes if codes.max() >= _FEWEST_RECIPES else np.arange(len(codes))


def outliers(targets: pd.DataFrame, codes: Ints, sigmas: float) -> Flags:
    """Rows with a target more than this many sample deviations from the mean of its repeats."""
    if np.bincount(codes).max() < 3:  # two readings are equally far from their mean
        return np.zeros(len(codes), bool)
    by_recipe = targets.groupby(codes)
    distances, spread = (targets - by_recipe.transform("mean")).abs(), by_recipe.transform("std")
    return ((distances > sigmas * spread) & (spread > 0)).any(axis=1).to_numpy()

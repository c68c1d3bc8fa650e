"""What a run says of repeated readings, and which of them it drops."""

import numpy as np
import pandas as pd

from ...models.shared.replicates import are_categories, distinct_rows, visits
from ...numerics.arrays import Flags, Ints


def split_notes(inputs: pd.DataFrame, times: pd.Series | None) -> list[str]:
    """What a run says of a table that is mostly replicates."""
    codes = distinct_rows(inputs)
    count = codes.max() + 1
    if are_categories(inputs, codes):
        return [
            f"the inputs are {count} combinations of categories, each met many times, so they are "
            "split by row: the scores hold for these combinations only"
        ]
    if count > len(codes) / 2:
        return []
    if times is not None and visits(codes, times.to_numpy()).max() >= count:
        return [
            f"the rows return to {count} different sets of inputs, and earlier visits are trained "
            "on: a setting that was never tried may be predicted less well than the scores say"
        ]
    return [f"the rows hold {count} different sets of inputs; each is held out as a whole"]


def outliers(targets: pd.DataFrame, codes: Ints, sigmas: float) -> Flags:
    """Rows with a target more than this many sample deviations from the mean of its repeats."""
    if np.bincount(codes).max() < 3:  # two readings are equally far from their mean
        return np.zeros(len(codes), bool)
    by_inputs = targets.groupby(codes)
    distances, spread = (targets - by_inputs.transform("mean")).abs(), by_inputs.transform("std")
    return ((distances > sigmas * spread) & (spread > 0)).any(axis=1).to_numpy()

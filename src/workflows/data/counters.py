"""Inputs that tell replicates apart and say little else: a run order, or a trial's number.

`trial` = 1, 2, 3 looks just like a factor coded 1, 2, 3. Only the targets differ: rows that differ
in nothing but a counter are alike. Finding one only ever keeps more rows out of training.
"""

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...models.shared.replicates import REPLICATE_NUMBER, is_balanced
from ...numerics.arrays import Floats, Ints
from .serial import as_design, centred

_MOST_CELLS = 200_000  # a larger table is no experiment
_FEWEST_SETS = 6
_MOST_WITHIN = 0.6  # of the targets' variance, that may lie within sets of replicates
_MOST_EXPLAINED = 0.05  # of it, that a counter may explain


def find_counters(inputs: pd.DataFrame, targets: pd.DataFrame) -> list[str]:
    """Any that vary from row to row, with at most one that counts 1, 2, 3 within each set."""
    if inputs.size > _MOST_CELLS:
        return []
    varied = [name for name, column in inputs.items() if column.nunique() > len(column) / 2]
    hashes = {
        name: _hashes(column)
        for name, column in inputs.items()
        if name not in varied and not REPLICATE_NUMBER.fullmatch(name)
    }
    # A measurement, such as the room's temperature, is passed over only beside a design's factors.
    measured = [name for name in varied if not _is_whole(inputs[name], unique=True)]
    if len(hashes) <= len(measured):
        return []
    total, Y = sum(hashes.values()), as_design(targets).to_numpy()
    Y = (Y - Y.mean(axis=0)) / Y.std(axis=0)
    is_numbered = any(map(REPLICATE_NUMBER.fullmatch, inputs))  # so the rest are factors
    choices = []
    for name, own in hashes.items():
        sets = pd.factorize(total - own)[0]
        if not is_numbered and _counts_within(inputs[name], sets):
            choices.append(([*varied, name], sets))
    choices.sort(key=lambda choice: _variance_within(Y, choice[1]))
    if varied:
        choices.append((varied, pd.factorize(total)[0]))
    for names, sets in choices:
        if (not measured or is_balanced(sets)) and _are_replicates(sets, inputs[names], Y):
            return names
    return []


def numbers_the_rows(column: pd.Series) -> bool:
    """Whether it holds consecutive whole numbers once each, in any order, but for a few lost."""
    return _is_whole(column, unique=True) and column.max() - column.min() < 1.25 * len(column)


def _hashes(column: pd.Series) -> np.ndarray:
    """Their sum over some columns tells rows apart, so one column is left out by subtracting it."""
    salt = pd.util.hash_array(np.array([column.name], object))
    return pd.util.hash_array(pd.factorize(column)[0].astype(np.uint64) + salt)


def _is_whole(column: pd.Series, unique: bool = False) -> bool:
    if not is_numeric_dtype(column) or (unique and not column.is_unique):
        return False
    return bool((column.to_numpy(float) % 1 == 0).all())


def _counts_within(column: pd.Series, sets: Ints) -> bool:
    """Whether nearly every set has the first few of the column's values: 1, 2, 3 or A, B, C."""
    if not is_numeric_dtype(column):
        numbers = pd.factorize(column.astype("string"), sort=True)[0]
    elif _is_whole(column) and column.max() > 1 and column.min() in (0, 1):
        numbers = column.to_numpy() - column.min()
    else:
        return False
    by_set = pd.Series(numbers).groupby(sets)
    counts = by_set.nunique()
    return bool((counts == by_set.max() + 1).mean() >= 0.8 and (counts > 1).mean() > 0.5)


def _are_replicates(sets: Ints, counters: pd.DataFrame, Y: Floats) -> bool:
    if not _FEWEST_SETS <= sets.max() + 1 <= 0.6 * len(sets):
        return False
    if (within := _variance_within(Y, sets)) > _MOST_WITHIN:
        return False
    X, residuals = centred(as_design(counters).to_numpy(), sets), centred(Y, sets)
    solution, _, rank, _ = np.linalg.lstsq(X, residuals)
    if (freedom := len(sets) - sets.max() - 1 - rank) < _FEWEST_SETS / 2:
        return False
    unexplained = ((residuals - X @ solution) ** 2).mean(axis=1).sum() / freedom
    return bool(within - unexplained < _MOST_EXPLAINED)


def _variance_within(Y: Floats, sets: Ints) -> float:
    return (centred(Y, sets) ** 2).mean(axis=1).sum() / (len(sets) - sets.max() - 1)

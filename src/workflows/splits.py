"""Splitting rows into those that train and those that test.

Splits are stratified by class, or by the size of a numeric target, within each of the user's
strata. Rows with identical inputs stay on one side, since a model that has seen a row's twin has
not predicted it. So do the rows of each of the user's groups.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..numerics.arrays import Flags, Ints
from ..optim.checks import check_count
from .dataset import Dataset
from .repeats import repeats as twins_of


class Split(NamedTuple):
    train: Dataset
    test: Dataset
    run: int
    """The splits of one run test each row at most once."""


class Splits(Sequence[Split]):
    """A split's rows are copied only when it is read, or thirty runs would hold thirty tables."""

    def __init__(self, data: Dataset, tests: list[tuple[Flags, int]]) -> None:
        """`tests` holds each split's tested rows and its run."""
        self._data, self._tests = data, tests
        self._barred = [tested for tested, _ in tests]
        if data.groups is not None:  # a tested row can have twins in other groups
            twins = twins_of(data.inputs)
            self._barred = [np.isin(twins, twins[tested]) for tested, _ in tests]
        if any(barred.all() for barred in self._barred):
            raise ValueError("the groups repeat each other's inputs, so none is left to train on")

    def __len__(self) -> int:
        return len(self._tests)

    def __getitem__(self, index: Any) -> Any:
        (tested, run), trained = self._tests[index], ~self._barred[index]
        train, test = (self._data.take(np.flatnonzero(rows)) for rows in (trained, tested))
        return Split(train, test, run)


def cross_validation(data: Dataset, folds: int, repeats: int, seed: int) -> Splits:
    check_count("repeats", repeats, 1)
    rng, groups, tests = np.random.default_rng(seed), _groups(data), []
    folds = min(check_count("folds", folds, 2), groups.max() + 1)
    for run in range(repeats):
        places = _places(data, groups, rng)
        tests += [(places % folds == fold, run) for fold in range(folds)]
    return Splits(data, tests)


def hold_out(data: Dataset, test_size: float, runs: int, seed: int) -> Splits:
    """A fresh draw for each run, of this many rows or, below 1, this share of them."""
    count = (
        round(test_size * len(data)) if test_size < 1 else check_count("test size", test_size, 1)
    )
    if not 1 <= count <= len(data) - 4:
        raise ValueError(f"a test size of {test_size:g} does not suit a table of {len(data)} rows")
    rng, groups, tests = np.random.default_rng(seed), _groups(data), []
    n_groups = groups.max() + 1
    count = min(max(round(count * n_groups / len(data)), 1), n_groups - 1)
    for run in range(runs):
        chosen = ((np.arange(count) + rng.random()) * n_groups / count).astype(int)
        tests.append((np.isin(_places(data, groups, rng), chosen), run))
    return Splits(data, tests)


def against(data: Dataset, test: Dataset) -> Split:
    """For a test table of the user's, which may well repeat rows of the other."""
    if not len(test):
        raise ValueError("the test table has no row with a target")
    twins = twins_of(pd.concat([data.inputs, test.inputs]))
    unseen = np.flatnonzero(~np.isin(twins[: len(data)], twins[len(data) :]))
    if len(unseen) < 4:
        raise ValueError("the test table repeats the other's rows, so too few are left to train on")
    return Split(data.take(unseen), test, 0)


def _groups(data: Dataset) -> Ints:
    return twins_of(data.inputs) if data.groups is None else pd.factorize(data.groups)[0]


def _places(data: Dataset, groups: Ints, rng: np.random.Generator) -> Ints:
    """Each row's group's place in a line that is sorted by stratum and shuffled within each."""
    firsts = np.unique(groups, return_index=True)[1]
    target = data.targets.iloc[firsts, 0]
    if data.task == "classify":
        strata = pd.factorize(target)[0]
    else:
        strata = (4 * target.rank(pct=True)).to_numpy().round()
    keys = [rng.random(len(target)), strata]
    if data.side is not None and data.steps.stratify:
        keys.append(pd.factorize(data.side[data.steps.stratify].iloc[firsts])[0])
    return np.lexsort(keys).argsort()[groups]

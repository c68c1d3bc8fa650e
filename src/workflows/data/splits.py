"""Splitting rows into those that train and those that test.

Rows that have an order are tested in contiguous blocks, each after training on the rows before it.
Others are shuffled, and stratified by class, or by the size of a numeric target, within each of
the user's strata. Replicates stay on one side, since a model that has seen a row's replicate has
not predicted it. So do the rows of each group.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...checks import check_count
from ...models.shared.folds import forward_folds
from ...models.shared.replicates import distinct_rows, replicates
from ...numerics.arrays import Flags, Ints
from .dataset import Dataset
from .ordering import Order

_PARTS = 4  # of a block that repeats most of the other rows


class Split(NamedTuple):
    """Rows to train on, and others to test on."""

    train: Dataset
    test: Dataset
    run: int
    """The splits of one run test each row at most once."""


class _Masks(NamedTuple):
    trained: Flags
    tested: Flags


class Splits(Sequence[Split]):
    """A split's rows are copied only when it is read, or thirty runs would hold thirty tables."""

    def __init__(self, data: Dataset, runs: list[list[_Masks]], method: str) -> None:
        """`method` says how the rows were split, to follow "scores on"."""
        self._data, self.method = data, method + data.grouping
        self._folds = [(fold, run) for run, folds in enumerate(runs) for fold in folds]

    def __len__(self) -> int:
        return len(self._folds)

    def __getitem__(self, index: Any) -> Any:
        fold, run = self._folds[index]
        train, test = (self._data.take(np.flatnonzero(rows)) for rows in fold)
        return Split(train.for_training(), test, run)


@dataclass(frozen=True)
class OnReadings(Sequence[Split]):
    """Splits of means, with each training row replaced by the readings that it is the mean of."""

    splits: Sequence[Split]
    readings: Dataset

    def __len__(self) -> int:
        return len(self.splits)

    def __getitem__(self, index: Any) -> Any:
        means, test, run = self.splits[index]
        codes = distinct_rows(pd.concat([means.inputs, self.readings.inputs]))
        behind = np.isin(codes[len(means) :], codes[: len(means)])
        return Split(self.readings.take(np.flatnonzero(behind)), test, run)


def cross_validation(data: Dataset, folds: int, repeats: int, seed: int) -> Splits:
    """Where the rows have an order, every run has the same folds."""
    check_count("folds", folds, 2)
    check_count("repeats", repeats, 1)
    if data.order is None:
        rng, units = np.random.default_rng(seed), data.units
        folds = min(folds, units.max() + 1)
        draws = (_stratified_ranks(data, units, rng) % folds for _ in range(repeats))
        runs = _shuffled(data, ([draw == fold for fold in range(folds)] for draw in draws))
        return Splits(data, runs, f"{folds}-fold cross-validation of {len(data)} rows")
    blocks = _in_order(data, forward_folds(_times(data, data.order), folds))
    tested = sum(block.tested.sum() for block in blocks)
    how = "in contiguous blocks" if data.order.inferred else f"by {data.order.name}"
    method = f"forward validation of the last {tested} of {len(data)} rows {how}"
    return Splits(data, [blocks] * repeats, method)


def hold_out(data: Dataset, test_size: float, runs: int, seed: int) -> Splits:
    """This many rows or, below 1, this share: a fresh draw for each run, or the last in order."""
    count = (
        round(test_size * len(data)) if test_size < 1 else check_count("test size", test_size, 1)
    )
    if not 1 <= count <= len(data) - 4:
        raise ValueError(f"a test size of {test_size:g} does not suit a table of {len(data)} rows")
    if data.order is not None:
        times = _times(data, data.order)
        last = times >= np.sort(times)[-count]
        method = f"the last {last.sum()} of {len(data)} rows by {data.order.name}"
        return Splits(data, [_in_order(data, [(~last, last)])] * runs, method)
    n_units = data.units.max() + 1
    tests = _draws(data, min(max(round(count * n_units / len(data)), 1), n_units - 1), runs, seed)
    return Splits(data, _shuffled(data, tests), f"{tests[0][0].sum()} held-out rows")


def fresh_hold_out(data: Dataset, size: float, runs: int, seed: int) -> Splits:
    """This many or, below 1, this share: of the groups, or else of the sets of replicates."""
    if data.order is not None:
        raise ValueError(
            f"the rows are in order, by {data.order.name}, so `hold_out=` cannot draw them at "
            'random; pass `test_size=` for the latest, or `time="none"` if the order means nothing'
        )
    n_units = data.units.max() + 1
    kind = "rows" if n_units == len(data) else "sets of inputs" if data.groups is None else "groups"
    count = round(size * n_units) if size < 1 else check_count("`hold_out=`", size, 1)
    if not 1 <= count <= n_units - (4 if kind == "rows" else 1):
        raise ValueError(f"a hold-out of {size:g} does not suit a table of {n_units} {kind}")
    method = f"a fresh {count} of the {n_units} {kind} in each run"
    return Splits(data, _shuffled(data, _draws(data, count, runs, seed)), method)


def _draws(data: Dataset, count: int, runs: int, seed: int) -> list[list[Flags]]:
    """For each run, the rows of this many units, which are spread evenly over the strata."""
    rng, units, tests = np.random.default_rng(seed), data.units, []
    for _ in range(runs):
        chosen = ((np.arange(count) + rng.random()) * (units.max() + 1) / count).astype(int)
        tests.append([np.isin(_stratified_ranks(data, units, rng), chosen)])
    return tests


def against(data: Dataset, test: Dataset) -> Split:
    """For a test table of the user's, which may well repeat rows of the other."""
    if not len(test):
        raise ValueError("the test table has no row with a target")
    times = data.times
    if times is not None:  # its rows are taken to come later
        times = pd.Series(np.append(times, np.full(len(test), times.max() + 1)))
    codes = replicates(pd.concat([data.settings, test.settings]), times)
    unseen = np.flatnonzero(~np.isin(codes[: len(data)], codes[len(data) :]))
    if len(unseen) < 4:
        raise ValueError("the test table repeats the other's rows, so too few are left to train on")
    return Split(data.take(unseen).for_training(), test, 0)


def _shuffled(data: Dataset, runs: Iterable[list[Flags]]) -> list[list[_Masks]]:
    """Each run's folds, from their tested rows, which can have replicates in other groups."""
    links = [] if data.groups is None else [data.replicates]
    folds = [[_purged(~tested, tested, links) for tested in run] for run in runs]
    if not all(fold.trained.any() for run in folds for fold in run):
        raise ValueError("the groups repeat each other's inputs, so none is left to train on")
    return folds


def _in_order(data: Dataset, blocks: list[tuple[Flags, Flags]]) -> list[_Masks]:
    """Folds from each block's allowed and tested rows, less any with too little to learn from."""
    links = [data.units] if data.groups is None else [data.units, data.replicates]
    folds = [
        fold
        for allowed, tested in blocks
        for fold in _parts(allowed, tested, links)
        if len(data.targets[fold.trained].drop_duplicates()) > 1
    ]
    if not folds:
        raise ValueError(
            "too few different rows come before the tested ones to train on; "
            'pass `time="none"` if their order means nothing'
        )
    return folds


def _parts(allowed: Flags, tested: Flags, links: list[Ints]) -> Iterator[_Masks]:
    """The block as one fold; or, if that would bar most rows from training, a few units a fold."""
    whole = _purged(allowed, tested, links)
    if whole.trained.sum() >= allowed.sum() / 2:
        yield whole
        return
    parts = np.full(len(tested), -1)
    parts[tested] = pd.factorize(links[0][tested])[0] % _PARTS
    for part in range(parts.max() + 1):
        yield _purged(allowed, parts == part, links)


def _purged(allowed: Flags, tested: Flags, links: list[Ints]) -> _Masks:
    """No row is trained on that shares a number with a tested one, in any of `links`."""
    for codes in links:
        allowed = allowed & ~np.isin(codes, codes[tested])
    return _Masks(allowed, tested)


def _times(data: Dataset, order: Order) -> Ints:
    """With no clock to relate them, each of the user's strata is a history of its own."""
    if not (order.inferred and data.side is not None and data.steps.stratify):
        return order.times.to_numpy()
    shares = order.times.groupby(pd.factorize(data.side[data.steps.stratify])[0]).rank(pct=True)
    return pd.factorize(shares, sort=True)[0]


def _stratified_ranks(data: Dataset, units: Ints, rng: np.random.Generator) -> Ints:
    """Each row's unit's place in a line that is sorted by stratum and shuffled within each."""
    firsts = np.unique(units, return_index=True)[1]
    target = data.targets.iloc[firsts, 0]
    if data.task == "classify":
        strata = pd.factorize(target)[0]
    else:
        strata = (4 * target.rank(pct=True)).to_numpy().round()
    keys = [rng.random(len(target)), strata]
    if data.side is not None and data.steps.stratify:
        keys.append(pd.factorize(data.side[data.steps.stratify].iloc[firsts])[0])
    return np.lexsort(keys).argsort()[units]

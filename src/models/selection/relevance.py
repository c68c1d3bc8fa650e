"""Which columns are relevant: by permutation importance, and by t-tests."""

import warnings
from collections.abc import Iterator
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from ...numerics.jit import Flags, Floats, Ints
from ..threads import in_threads
from .columns import unit_range
from .extra_trees import out_of_bag
from .linear import correlated, discoveries, group_sums, leave_one_out, stepwise, unit_length
from .sieve import Sieve

_MAX_ROWS = 10_000
_MIN_GROUPS = 8  # with fewer, no test across groups could pass
_TREES, _MIN_TREES, _TREE_ROWS = 192, 24, 100_000
_FOLDS = 3  # each tree leaves out one
_PARTS = 8  # of a forest, each with its own random numbers
_CLEAR_LEAD = 0.7  # least squares' error over the trees', below which no more trees are grown
_NULL_SPREAD = 1.2  # of t for noise columns: over 1, as the rows predict each other
_LINEAR_SHARE = 0.3


class Relevance(NamedTuple):
    """For each column."""

    passed: Flags
    """It is significant in a model with the other columns."""
    related: Flags
    """It is significant on its own."""
    importances: Floats
    """How much shuffling it raises the squared error, as a share of the target's variance."""


class Predictors:
    """Extra trees and least squares for one target, on any choice of the columns.

    X holds the features, of which `columns` names each one's column in rising order: a column of
    classes has a 0/1 feature for each. So has Y. The rows of a group are held out together.
    """

    def __init__(self, X: Floats, columns: Ints, Y: Floats, groups: Ints, seed: int) -> None:
        rng = np.random.default_rng(seed)
        rows = rng.permutation(len(X))[:_MAX_ROWS]
        groups = np.unique(groups[rows], return_inverse=True)[1]
        if groups.max() + 1 < _MIN_GROUPS:
            groups = np.arange(len(rows))
        rows, self._groups = rows[np.argsort(groups, kind="stable")], np.sort(groups)
        self._columns, self._seed = columns, seed
        X, self._Y = unit_range(X[rows]), unit_range(winsorised(Y[rows]))
        ranks = pd.DataFrame(X).rank().to_numpy()
        self._ranks = (ranks - (len(rows) + 1) / 2).astype(np.float32, "C")
        self._X = unit_length(X - X.mean(axis=0))
        self._Y -= self._Y.mean(axis=0)
        self._Y /= np.sqrt(self._Y.var(axis=0).sum()) + 1e-300
        n_trees = np.clip(_TREE_ROWS // len(rows), _MIN_TREES, _TREES)
        folds = [rng.permutation(groups.max() + 1) % _FOLDS for _ in range(n_trees // _FOLDS)]
        bags = np.array([[f[self._groups] != k for k in range(_FOLDS)] for f in folds])
        self._parts = [part.reshape(-1, len(rows)) for part in np.array_split(bags, _PARTS)]
        self._n_tests = len(folds)  # of each row

    def relevance(self, candidates: Ints, alpha: float) -> Relevance:
        """`alpha` is the trees' false discovery rate. Each linear test has a share of it."""
        passed, importances = self._by_trees(candidates, alpha)
        related = np.zeros_like(passed)
        features = np.flatnonzero(np.isin(self._columns, candidates))
        X, columns = self._X[:, features], self._columns[features]
        ranks = self._ranks[:, features].astype(np.float64)
        shapes = np.hstack([ranks, ranks**2 - (ranks**2).mean(axis=0)])  # linear, and quadratic
        outputs = self._Y.T[:1] if self._Y.shape[1] == 2 else self._Y.T  # two classes mirror
        rate = _LINEAR_SHARE * alpha / len(outputs)
        for y in unit_length(outputs.T).T:
            for f, rise in stepwise(X, y, self._groups, rate).items():
                # Shuffling a term costs twice what leaving it out does.
                j, importance = columns[f], 2 * rise / len(outputs)
                passed[j], importances[j] = True, max(importances[j], importance)
            related[np.tile(columns, 2)[correlated(shapes, y, self._groups, rate)]] = True
        return Relevance(passed, related, importances)

    def losses(self, chosen: Ints) -> Floats:
        """Each group's held-out squared error by the better model, over the target's variance."""
        linear = np.full(len(self._Y), np.inf)
        if (X := self._X[:, np.isin(self._columns, chosen)]).shape[1] < len(X) / 2:
            linear = (leave_one_out(X, self._Y) ** 2).sum(axis=1)
        squares = min(self._tree_squares(chosen, linear.sum()), linear, key=np.sum)
        totals = group_sums(squares, self._groups)
        return totals * len(totals) / len(X)

    def _tree_squares(self, chosen: Ints, rival: float) -> Floats:
        """Each row's squared error; or inf, as soon as the trees are sure to lose to the rival."""
        sums = [predicted for predicted, _ in self._forest(chosen, range(2), shuffle=False)]
        a, b = (self._Y - sums[k] * _FOLDS / len(self._parts[k]) for k in range(2))
        # Two independent parts share only the error that no number of trees would remove.
        if rival < _CLEAR_LEAD * (a * b).sum():
            return np.full(len(self._Y), np.inf)
        sums += [
            predicted for predicted, _ in self._forest(chosen, range(2, _PARTS), shuffle=False)
        ]
        return ((self._Y - np.sum(sums, axis=0) / self._n_tests) ** 2).sum(axis=1)

    def _by_trees(self, candidates: Ints, alpha: float) -> tuple[Flags, Floats]:
        """Drops the worst in rounds: interactions show once there is less noise to split on."""
        left, importances = candidates, np.zeros(self._columns[-1] + 1)
        while len(left):
            each = (own for _, own in self._forest(left, range(_PARTS), shuffle=True))
            rises = reduce(iadd, each) / self._n_tests
            importances[left], p_values = rises.mean(axis=0), self._p_values(rises)
            # The columns that have gone still count as tests.
            failing = np.flatnonzero(~discoveries(p_values, len(candidates), alpha))
            if not len(failing):
                break
            worst = failing[np.argsort(-p_values[failing], kind="stable")]
            left = np.delete(left, worst[: (len(worst) + 1) // 2])
        return np.isin(np.arange(len(importances)), left), importances

    def _forest(self, chosen: Ints, parts: range, shuffle: bool) -> Iterator[tuple[Floats, Floats]]:
        """What `out_of_bag` gives for each of these parts."""
        used = np.isin(self._columns, chosen)
        Z, columns = self._ranks.compress(used, axis=1), chosen.searchsorted(self._columns[used])

        def grow(k: int) -> tuple[Floats, Floats]:
            rng = np.random.default_rng([self._seed, k])
            return out_of_bag(Z, self._Y, columns, self._parts[k], shuffle, rng)

        return in_threads(grow, parts)

    def _p_values(self, rises: np.ndarray) -> Floats:
        """By a one-sided t-test that the groups' mean rise is over 0."""
        totals = group_sums(rises, self._groups)
        errors = totals.std(axis=0, ddof=1, dtype=np.float64) / np.sqrt(len(totals))
        return stdtr(len(totals) - 1, -totals.mean(axis=0) / (_NULL_SPREAD * errors + 1e-300))


def winsorised(Y: Floats) -> Floats:
    """So that one extreme value cannot dominate. A rare class or event is left alone."""
    low, high = np.quantile(Y, 0.01, 0, method="higher"), np.quantile(Y, 0.99, 0, method="lower")
    margin = np.where(high > low, (high - low) / 2, np.inf)
    return Y.clip(low - margin, high + margin)


def drop_noise(
    sieve: Sieve, models: list[Predictors], alpha: float, n_rows: int
) -> tuple[Flags, Floats]:
    """Returns which columns helped a model, and the importances as [column, target]."""
    candidates = np.flatnonzero(sieve.kept)
    found = [model.relevance(candidates, alpha) for model in models]
    passed, related, importances = (np.column_stack(each) for each in zip(*found, strict=True))
    relevant = (passed | related).any(axis=1) | sieve.protected
    for j in np.flatnonzero(relevant & ~sieve.protected).tolist():
        sieve.reasons[j] = "predicts better than its shuffled copy"
    if not relevant.any():
        best = candidates[importances[candidates].max(axis=1).argmax()]
        relevant[best], sieve.reasons[best] = True, "is the best, but may well be noise"
        message = f"on these {n_rows} rows no column is significant; only the best is kept"
        warnings.warn(message, stacklevel=4)
    for j in np.flatnonzero(~relevant).tolist():
        sieve.drop(j, "shuffling", "predicts no better than its shuffled copy")
    return np.asarray(passed.any(axis=1)), importances

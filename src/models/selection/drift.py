"""Dropping the columns of a history that only drift along with the target.

Two slow series go together by chance (a spurious regression), and trees read any slow column as a
clock. So a slow column is tested again after prewhitening: each series loses its recent level, and
what remains of a real input must still go with what remains of the target.
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander

from ...numerics.jit import Flags, Floats, Ints
from .columns import unit_range
from .linear import correlated, stepwise, unit_length
from .relevance import winsorised
from .sieve import Sieve

_BLOCKS = 20  # of neighbouring rows, which are too alike to count as separate evidence
_SLOW = 0.25  # the share of a column's variance that lies between those blocks
_MAX_ROWS = 5_000
_PERIODS = 60  # whose means are tested too
_CLUSTERS = 50  # of neighbouring changes, for the standard errors
_GAINS = (1e-6, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1.0)  # how fast the recent level follows
_DEGREE = 4  # of a column's curve
_PARTNERS = 3  # the most important features, whose effects a slow one may scale
_TEST_SHARE = 0.3  # of alpha, for each test


class History(NamedTuple):
    """`X`, `columns` and each target are as in `Predictors`, and the times are ranks."""

    X: Floats
    columns: Ints
    targets: list[Floats]
    times: Ints


def time_blocks(ranks: Ints, count: int = _BLOCKS) -> Ints:
    """Each row's block. Rows of one time share a block."""
    return np.searchsorted(np.sort(ranks), ranks) * count // len(ranks)


def drop_drifting(sieve: Sieve, history: History, order: Ints, alpha: float) -> None:
    """`order` has the most important columns first."""
    ranked = order[sieve.kept[order]]
    drifting = ranked[np.isin(ranked, _drifting(history, ranked, _TEST_SHARE * alpha))].tolist()
    if len(drifting) == len(ranked) and not sieve.protected.any():
        sieve.reasons[drifting.pop(0)] = "is the best, but may only drift with the target"
        warnings.warn("no column's changes go with the target's; the best is kept", stacklevel=4)
    for j in drifting:
        sieve.drop(j, "drift", "drifts, and its changes do not go with the target's")


def _drifting(history: History, ranked: Ints, rate: float) -> Ints:
    """Those of the `ranked` columns that are slow, and have no part in a significant term."""
    stride = int(np.ceil(len(history.times) / _MAX_ROWS))
    rows = np.argsort(history.times, kind="stable")[::stride]
    features = np.concatenate([np.flatnonzero(history.columns == j) for j in ranked])
    X, columns = unit_range(history.X[np.ix_(rows, features)]), history.columns[features]
    times = history.times[rows]
    if not len(slow := _slow(X, times)):
        return slow
    terms, factors = _terms(X, slow)
    passed = np.zeros(len(factors), bool)
    for Y in history.targets:
        outputs = unit_range(winsorised(Y[rows])).T
        for y in outputs[:1] if len(outputs) == 2 else outputs:  # two classes mirror
            series = pd.DataFrame(np.column_stack([terms, y]))
            passed |= _significant(series, len(features), rate)
            if len(series) >= 2 * _PERIODS:  # a delayed effect shows only over longer periods
                means = series.groupby(time_blocks(times, _PERIODS)).mean()
                passed |= _significant(means, len(features), rate)
    return np.setdiff1d(columns[slow], columns[factors[passed]])


def _slow(X: Floats, times: Ints) -> Ints:
    """The features whose level differs between blocks. Too short a history shows none."""
    if len(np.unique(times)) < _BLOCKS or len(times) < 2 * _BLOCKS:
        return np.empty(0, np.int64)
    blocks = pd.DataFrame(X).groupby(time_blocks(times))
    squares = ((X - blocks.transform("mean").to_numpy()) ** 2).sum(axis=0)
    return np.flatnonzero(squares / (len(X) - blocks.ngroups) < (1 - _SLOW) * X.var(axis=0, ddof=1))


def _terms(X: Floats, slow: Ints) -> tuple[Floats, Ints]:
    """The features, then curves and products of some; and each term's two factors.

    X has the most important features first.
    """
    ranks, centred = 2 * (pd.DataFrame(X).rank().to_numpy() - 0.5) / len(X) - 1, X - X.mean(axis=0)
    terms, factors = [X], [(f, f) for f in range(X.shape[1])]
    partners = range(min(_PARTNERS, X.shape[1]))
    for f in np.union1d(slow, partners):
        degree = min(_DEGREE, len(np.unique(X[:, f])) - 1)
        curves = legvander(ranks[:, f], degree)[:, 2:]
        terms += [curves, centred[:, [f]] * centred[:, partners[:f]]]
        factors += [(f, f)] * curves.shape[1] + [(f, k) for k in partners[:f]]
    return np.hstack(terms), np.array(factors)


def _significant(series: pd.DataFrame, n_features: int, rate: float) -> Flags:
    """The terms whose changes go with those of the target, which is the last column."""
    n_changes = len(series) - 1
    clusters = time_blocks(np.arange(n_changes), min(_CLUSTERS, n_changes))
    passed = np.zeros(series.shape[1] - 1, bool)

    gain = _best_gain(series.iloc[:, [*range(min(n_features, len(series) // 4)), -1]])
    Z = unit_length(_changes(series, gain))
    passed[list(stepwise(Z[:, :-1], Z[:, -1], clusters, rate))] = True

    # That model needs only one of several related inputs, so each is also tested alone.
    gain = _best_gain(series.iloc[:, -1:])
    Z = unit_length(_changes(series.iloc[:, [*range(n_features), -1]], gain))
    passed[:n_features] |= correlated(Z[:, :-1], Z[:, -1], clusters, rate)
    return passed


def _best_gain(series: pd.DataFrame) -> float:
    """With which the other columns best predict the last: near 0 if what they leave is steady."""

    def error(gain: float) -> float:
        Z = _changes(series, gain)
        X, y = Z[:, :-1], Z[:, -1]
        return float(np.sum((y - X @ np.linalg.lstsq(X, y)[0]) ** 2))

    return min(_GAINS, key=error)


def _changes(series: pd.DataFrame, gain: float) -> Floats:
    """Each row less an exponentially weighted mean of those before it."""
    return series.to_numpy()[1:] - series.ewm(alpha=gain).mean().to_numpy()[:-1]

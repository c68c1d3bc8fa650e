"""Who did better. Scores are (functions, optimisers, runs) arrays, and lower is better."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from ...numerics.jit import Floats, Ints

SOLVED = 1e-8
ALPHA = 0.05
TARGETS = np.logspace(2, -8, 51)


class RankSums(NamedTuple):
    """Each optimiser against the reference, as (functions, optimisers)."""

    verdicts: Ints  # 1 for a win, 0 for a tie and −1 for a loss
    p_values: Floats  # after Holm's correction; NaN for the reference itself


def rank_sums(scores: Floats, reference: int) -> RankSums:
    """Two-sided Wilcoxon rank-sum tests. The tests on one function are Holm's family."""
    rivals, runs = np.delete(np.arange(scores.shape[1]), reference), scores.shape[2]
    leads, p_values = np.zeros(scores.shape[:2], np.int64), np.full(scores.shape[:2], np.nan)
    for i, samples in enumerate(scores):
        for j in rivals:
            test = stats.mannwhitneyu(samples[j], samples[reference])
            leads[i, j], p_values[i, j] = np.sign(runs**2 / 2 - test.statistic), test.pvalue
        p_values[i, rivals] = holm(np.nan_to_num(p_values[i, rivals], nan=1.0))  # NaN: all equal
    return RankSums(np.where(p_values < ALPHA, leads, 0), p_values)


def holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)[np.argsort(order)]


def enough_runs(runs: int, optimizers: int) -> bool:
    """Whether the test could find a win, if all of one optimiser's runs beat all of another's."""
    return (optimizers - 1) * 2 / math.comb(2 * runs, runs) < ALPHA


def friedman(scores: Floats) -> tuple[Floats, float]:
    """Mean ranks by median score, and the p-value of their differing; NaN if there is no test."""
    medians = np.median(scores, axis=2)
    ranks = stats.rankdata(medians, axis=1)
    if len(ranks) < 2 or ranks.shape[1] < 3 or np.ptp(ranks) == 0:
        return ranks.mean(axis=0), math.nan
    return ranks.mean(axis=0), float(stats.friedmanchisquare(*ranks.T).pvalue)


def targets_reached(errors: Floats) -> Floats:
    """The share of the 51 errors from 1e2 to 1e-8 that each of these has reached."""
    return np.searchsorted(-TARGETS, -errors, side="right") / len(TARGETS)

"""Who did better. Scores are (functions, optimisers, runs) arrays, and lower is better.

The tests give scipy.stats's values. Importing that would take longer than many a study's runs.
"""

import math
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ...numerics.arrays import Floats, Ints

SOLVED = 1e-8
ALPHA = 0.05
TARGETS = np.logspace(2, -8, 51)
_MOST_EXACT_RUNS = 8
_normal_cdf = np.vectorize(NormalDist().cdf)


class RankSums(NamedTuple):
    """Each optimiser against the reference, as (functions, optimisers)."""

    verdicts: Ints  # 1 if it is better than the reference, 0 for a tie and −1 if it is worse
    p_values: Floats  # after Holm's correction; NaN for the reference itself
    uncorrected: Floats


def rank_sums(scores: Floats, reference: int) -> RankSums:
    """Two-sided Wilcoxon rank-sum tests. The tests on one function are Holm's family."""
    rivals = np.delete(np.arange(scores.shape[1]), reference)
    leads = np.zeros(scores.shape[:2], np.int64)
    uncorrected, p_values = np.full((2, *scores.shape[:2]), np.nan)
    for i, samples in enumerate(scores):
        for j in rivals:
            leads[i, j], uncorrected[i, j] = _rank_sum(samples[j], samples[reference])
        p_values[i, rivals] = holm(uncorrected[i, rivals])
    return RankSums(np.where(p_values < ALPHA, leads, 0), p_values, uncorrected)


def _rank_sum(first: Floats, second: Floats) -> tuple[int, float]:
    """Whether the first tends to be lower (1) or higher (−1), and the p-value."""
    n = len(first)
    ranks, ties = _ranks(np.concatenate([first, second]))
    u = ranks[:n].sum() - n * (n + 1) / 2
    lead, lesser = int(np.sign(n**2 / 2 - u)), min(u, n**2 - u)
    if lead == 0:
        return 0, 1.0
    if n <= _MOST_EXACT_RUNS and not ties:
        return lead, min(2 * _u_probabilities(n)[: int(lesser) + 1].sum(), 1.0)
    variance = n**2 / 12 * (2 * n + 1 - ties / (2 * n * (2 * n - 1)))
    return lead, math.erfc((n**2 / 2 - lesser - 0.5) / math.sqrt(2 * variance))


def _ranks(values: Floats) -> tuple[Floats, float]:
    """Equal values share their mean rank. Also the sum of t³ − t over each t that are equal."""
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (sizes.cumsum() - (sizes - 1) / 2)[groups], np.sum(sizes**3.0 - sizes)


@cache
def _u_probabilities(n: int) -> Floats:
    """Of each U for two samples of n, by counting the sets of n ranks that have each sum."""
    counts = np.zeros((n + 1, n * (2 * n + 1) + 1))
    counts[0, 0] = 1
    for rank in range(1, 2 * n + 1):
        counts[1:, rank:] += counts[:-1, :-rank].copy()
    return counts[n, n * (n + 1) // 2 :] / math.comb(2 * n, n)


def holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)[np.argsort(order)]


def enough_runs(runs: int, optimizers: int) -> bool:
    """Whether the test could find a win, if all of one optimiser's runs beat all of another's."""
    return (optimizers - 1) * 2 / math.comb(2 * runs, runs) < ALPHA


def friedman(scores: Floats) -> tuple[Floats, float]:
    """Mean ranks by median score, and the p-value of their differing; NaN if there is no test."""
    n, k, _ = scores.shape
    ranks, ties = zip(*map(_ranks, np.median(scores, axis=2)), strict=True)
    means, untied = np.mean(ranks, axis=0), 1 - sum(ties) / max(n * (k**3 - k), 1)
    if n < 2 or k < 3 or untied == 0:
        return means, math.nan
    chi_squared = 12 * n / (k * (k + 1)) * np.sum((means - (k + 1) / 2) ** 2) / untied
    return means, _chi_squared_tail(chi_squared, k - 1)


def _chi_squared_tail(x: float, freedom: int) -> float:
    """Abramowitz and Stegun, 26.4.4 and 26.4.5."""
    if x == 0:
        return 1.0
    powers = np.arange(freedom % 2 / 2, freedom / 2)
    terms = (math.exp(a * math.log(x / 2) - x / 2 - math.lgamma(a + 1)) for a in powers)
    return sum(terms) + (math.erfc(math.sqrt(x / 2)) if freedom % 2 else 0.0)


def critical_difference(functions: int, optimizers: int) -> float:
    """By Nemenyi's test, two mean ranks differ if they are this far apart (Demšar, 2006)."""
    return _range_quantile(optimizers) * math.sqrt(optimizers * (optimizers + 1) / (12 * functions))


@cache
def _range_quantile(k: int) -> float:
    """The range of k standard normal values exceeds this with probability `ALPHA`."""
    step = 0.02
    z = np.arange(-8, 16, step)
    cdf, density = _normal_cdf(z), np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    gaps = np.arange(100, 400)
    below = [k * step * density[:-g] @ (cdf[g:] - cdf[:-g]) ** (k - 1) for g in gaps]
    return float(np.interp(1 - ALPHA, below, step * gaps))


def indistinct_groups(ranks: Floats, difference: float) -> list[tuple[int, int]]:
    """The first and last of each longest run of sorted ranks that span less than `difference`."""
    lasts = np.searchsorted(ranks, ranks + difference) - 1
    return [
        (first, int(last))
        for first, last in enumerate(lasts)
        if last > first and (first == 0 or last > lasts[first - 1])
    ]


def targets_reached(errors: Floats) -> Floats:
    """The share of the 51 errors from 1e2 to 1e-8 that each of these has reached."""
    return np.searchsorted(-TARGETS, -errors, side="right") / len(TARGETS)

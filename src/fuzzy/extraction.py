"""Three ways to place rules on standardised rows: by coverage, by clustering, or on a grid."""

import itertools
import math

import numpy as np

from ..numerics.jit import Floats, Ints, allocating_kernel
from .inference import GAUSSIAN
from .k_means import k_means
from .system import Premises

MAX_RULES = 512
_MIN_ROWS = 3
HALF_HEIGHT = math.sqrt(2 * math.log(2))  # a Gaussian is ½ this many widths from its centre


def by_threshold(Z: Floats, threshold: float) -> Premises:
    """The paper's method: a row whose summed firing is below the threshold becomes a rule."""
    rows = _uncovered_rows(Z, math.log(threshold), MAX_RULES + 1)
    if len(rows) > MAX_RULES:
        raise ValueError(f"coverage={threshold:g} makes over {MAX_RULES} rules; lower it")
    return _gaussians(Z[rows], 1.0)


def by_coverage(Z: Floats, n_rules: int) -> tuple[Premises, float]:
    """The paper's method at the threshold that gives this many rules, and that threshold."""
    low, high = -1e4, math.log(n_rules) + 1  # logs: at `high` every row makes a rule
    while high - low > 1e-3:
        middle = (low + high) / 2
        if len(_uncovered_rows(Z, middle, n_rules)) < n_rules:
            low = middle
        else:
            high = middle
    return _gaussians(Z[_uncovered_rows(Z, high, n_rules)], 1.0), math.exp(high)


@allocating_kernel
def _uncovered_rows(Z: Floats, log_threshold: float, most: int) -> Ints:
    rows, count = np.zeros(most, np.int64), 1
    for i in range(1, len(Z)):
        if count == most:
            break
        share = 0.0  # of the threshold
        for r in range(count):
            squared = 0.0
            for j in range(Z.shape[1]):
                squared += (Z[i, j] - Z[rows[r], j]) ** 2
            share += math.exp(-0.5 * squared - log_threshold)
            if share >= 1.0:
                break
        if share < 1.0:
            rows[count] = i
            count += 1
    return rows[:count]


def by_clustering(Z: Floats, n_rules: int, seed: int) -> Premises:
    """A rule at each k-means centre, wide enough to overlap its neighbours.

    The centre of a tiny cluster is drawn toward the rows nearby, or it would give its rows away.
    """
    distinct, firsts = np.unique(Z, axis=0, return_index=True)
    n_rules = min(n_rules, len(distinct))
    centres, labels = k_means(Z, n_rules, seed)
    spread = math.sqrt(np.mean((Z - centres[labels]) ** 2)) * Z.shape[1] ** 0.25
    sizes = np.bincount(labels[firsts], minlength=n_rules)
    for rule in np.flatnonzero(sizes < _MIN_ROWS):
        nearest = np.argsort(np.linalg.norm(distinct - centres[rule], axis=1))[:_MIN_ROWS]
        centres[rule] = (centres[rule] + distinct[nearest].mean(axis=0)) / 2
    return _gaussians(centres, max(spread, 0.5 / n_rules ** (1 / Z.shape[1])))


def on_grid(Z: Floats, size: int) -> Premises:
    """Jang's partition: `size` memberships an input, crossing at ½, in every combination."""
    n_inputs = Z.shape[1]
    if size**n_inputs > MAX_RULES:
        raise ValueError(
            f"a grid of {size} memberships on each of {n_inputs} inputs has {size}^{n_inputs} "
            f"rules, and the limit is {MAX_RULES}; use rules='cluster'"
        )
    low, span = Z.min(axis=0), np.ptp(Z, axis=0)
    step = np.where(span > 0, span, 1.0) / (size - 1)
    places = np.array(list(itertools.product(range(size), repeat=n_inputs)))
    return _gaussians(low + step * places, step / 2 / HALF_HEIGHT)


def as_bells(gaussians: Premises, slope: float) -> Premises:
    """Bells that fall to ½ where these Gaussians do."""
    slopes = np.full(gaussians.slopes.shape, slope)
    return Premises(gaussians.centres, gaussians.widths * HALF_HEIGHT, slopes)


def _gaussians(centres: Floats, widths: float | Floats) -> Premises:
    return Premises(centres, np.full(centres.shape, widths), np.full(centres.shape, GAUSSIAN))

"""The rule bases from which training may start, each with its error on unseen rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..models.shared.examples import Examples
from ..models.shared.scaling import Scaler
from ..models.shared.training import TrainingProblem
from ..models.threads import in_threads
from ..numerics.jit import Floats
from . import extraction
from .consequents import MAX_COEFFICIENTS, uniform_penalties
from .smoothness import penalty_factors, smoothness_problem, with_cost
from .system import Premises
from .validation import unseen_outputs

CHEAP = 1e7  # multiplications in one evaluation of an error, up to which no short cut is taken
_NEAR_BEST = 1.02  # a factor on the error
_LARGE = 5000  # rows, from which more rules are worth their time
_SMALL = 1000  # rows, below which many rules that share their slopes are tried too
_MANY_RULES_DEVIANCE = 5.0  # what those rules must gain, as they are harder to read
LEAST_SQUARES = 1e-6  # the penalty that only settles what the rows leave open
_JANG_SLOPE, _HEAVY_TAILED_SLOPE = 2.0, 0.6


@dataclass(frozen=True)
class Settings:
    """An estimator's options, checked, with each "auto" that the training decides resolved."""

    training: str
    rules: str
    n_rules: int | None
    coverage: float | None
    grid_size: int
    membership: str
    order: int
    scaling: str
    optimizer: Any
    max_evals: int | None
    refine: bool | str
    epochs: int
    seed: int
    class_scores: bool


class Trial(NamedTuple):
    """A rule base that training considered."""

    n_rules: int
    coverage: float
    """Its threshold; NaN unless the rules came from coverage."""
    membership: str
    scaling: str
    error: float
    """MSE on unseen rows, in standard units for a regression; or the regularised search's score."""


class Start(NamedTuple):
    trial: Trial
    scaler: Scaler
    premises: Premises
    penalties: Floats
    """As they are, or as factors for the search to scale."""
    problem: TrainingProblem | None

    def work(self, n_rows: int) -> float:
        """The multiplications in one evaluation of its error."""
        sizes = int(np.isfinite(self.penalties).sum()), n_rows
        return min(sizes) ** 2 * max(sizes)


def list_starts(raw: Examples, sample: Examples, settings: Settings) -> list[Start]:
    """The rule bases that the settings leave open: the fewer rules and the plainer kinds first.

    Once they are costly, a scaling and membership go on to more rules only while near the best.
    """
    kinds = ["gaussian", "bell"] if settings.membership == "auto" else [settings.membership]
    scalers, n_terms = _scalers(raw.X, settings.scaling), 1 + settings.order * raw.X.shape[1]
    scaled = [sample._replace(X=scaler.transform(sample.X)) for scaler in scalers]
    starts, promising = list[Start](), list(product(range(len(scalers)), kinds))
    for place, own_slopes in _placements(len(raw.X), n_terms, settings):
        # Rules that share their slopes do best as bells, so only the last kind is tried.
        tried = promising if own_slopes else list(product(range(len(scalers)), kinds[-1:]))
        placed = {k: place(scaled[k].X) for k in dict(tried)}
        jobs = [(*placed[k], kind, own_slopes, scalers[k], scaled[k]) for k, kind in tried]
        found = list(in_threads(lambda job: _start(job, n_terms, settings), jobs))
        starts += found
        if settings.training == "regularized" and found and found[0].work(len(sample.X)) > CHEAP:
            limit = _NEAR_BEST * min(start.trial.error for start in starts)
            promising = [f for f, one in zip(tried, found, strict=True) if one.trial.error <= limit]
    return sorted(starts, key=lambda start: start.trial.n_rules)


def _start(
    job: tuple[Premises, float, str, bool, Scaler, Examples], n_terms: int, settings: Settings
) -> Start:
    gaussians, threshold, kind, own_slopes, scaler, rows = job
    premises, problem, regularized = gaussians, None, settings.training == "regularized"
    if kind == "bell":
        slope = _HEAVY_TAILED_SLOPE if regularized else _JANG_SLOPE
        premises = extraction.as_bells(gaussians, slope)
    if regularized:
        penalties = penalty_factors(len(premises), n_terms, own_slopes)
        problem, error = smoothness_problem(premises, rows, penalties, settings.class_scores)
        if not own_slopes:
            error = with_cost(error, _MANY_RULES_DEVIANCE / len(rows.X), settings.class_scores)
    else:
        penalties = uniform_penalties(len(premises), n_terms, LEAST_SQUARES)
        error = _least_squares_error(premises, rows, penalties)
    trial = Trial(len(premises), threshold, kind, "standard" if scaler.affine else "robust", error)
    return Start(trial, scaler, premises, penalties, problem)


def _least_squares_error(premises: Premises, rows: Examples, penalties: Floats) -> float:
    """On unseen rows, and clipped, or one far row's extreme output would make the choice alone."""
    tested, outputs = unseen_outputs(premises, rows, penalties)
    outputs = outputs.clip(rows.Y.min(0), rows.Y.max(0))
    return float(np.average(((outputs - tested.Y) ** 2).mean(axis=1), weights=tested.weights))


def _scalers(X: Floats, scaling: str) -> list[Scaler]:
    if scaling == "standard":
        return [Scaler.standard(X)]
    robust = Scaler.robust(X)
    return [robust] if scaling == "robust" or robust.affine else [Scaler.standard(X), robust]


def _placements(
    n_rows: int, n_terms: int, settings: Settings
) -> Iterator[tuple[Callable[[Floats], tuple[Premises, float]], bool]]:
    """What gives Gaussian rules and their threshold, and whether each has slopes of its own."""

    def clustered(Z: Floats, n_rules: int) -> tuple[Premises, float]:
        return extraction.by_clustering(Z, n_rules, settings.seed), math.nan

    if settings.rules == "grid":
        yield lambda Z: (extraction.on_grid(Z, settings.grid_size), math.nan), True
    elif (coverage := settings.coverage) is not None:
        yield lambda Z: (extraction.by_threshold(Z, coverage), coverage), True
    else:
        place = extraction.by_coverage if settings.rules == "coverage" else clustered
        counts = _rule_counts(n_rows, n_terms, settings)
        yield from ((partial(place, n_rules=count), True) for count in counts)
        # A rule that adds only a constant is cheap, so many can follow what a few would miss.
        many = min(n_rows // 3, 64, MAX_COEFFICIENTS // n_terms)
        default = settings.training == "regularized" and settings.rules == "cluster"
        if default and settings.n_rules is None and n_rows < _SMALL and many > counts[-1]:
            yield partial(clustered, n_rules=many), False


def _rule_counts(n_rows: int, n_terms: int, settings: Settings) -> list[int]:
    if settings.n_rules is not None:
        return [settings.n_rules]
    if settings.training == "regularized":
        counts, most = [2, 4, 8, 16, 32, 64], min(n_rows / 4, 32 if n_rows < _LARGE else 64)
    else:  # nothing is penalised, so the rows must outnumber the coefficients
        counts, most = list(range(2, 13)), n_rows / n_terms
    most = min(most, (480 if n_rows < _LARGE else 800) / n_terms)
    return [count for count in counts if count <= most] or [min(2, n_rows)]

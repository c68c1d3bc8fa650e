"""The three ways to train: qevo's regularised default, the paper's search, and Jang's hybrid."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..checks import check_count
from ..models.shared.decisions import log_losses
from ..models.shared.examples import Examples
from ..models.shared.scaling import Scaler
from ..models.shared.training import TrainingProblem, stop_early
from ..numerics.blocked import in_blocks
from ..numerics.jit import Floats
from ..optim.result import Result
from . import extraction
from .consequents import MAX_COEFFICIENTS, Ridge, squared_errors, uniform_penalties
from .gradient import Projected, descend, descent, hybrid_learning
from .inference import population_mse
from .smoothness import apply_smoothness, penalty_factors, smoothness_problem, with_cost
from .system import Premises, SugenoSystem
from .validation import unseen_outputs

PAPER_EVALS = 820  # a population of 20, and 40 generations after the first
_DEFAULT_EVALS = (50, 300)
_WORK = 2.5e7  # multiplications that a stage may spend on each of its rows
_SEARCH_ROWS, _REFINE_ROWS = 3000, 20_000  # a larger table is sampled for these stages
_LARGE = 5000  # rows, from which more rules are worth their time
_SMALL = 1000  # rows, below which many rules that share their slopes are tried too
_MANY_RULES_DEVIANCE = 5.0  # what those rules must gain, as they are harder to read
_PATIENCE = 4  # steps
_LEAST_SQUARES = 1e-6  # the penalty that only settles what the rows leave open
_JANG_SLOPE, _HEAVY_TAILED_SLOPE = 2.0, 0.6
_TOLERANCE = 1.01  # a simpler model wins unless another's error is lower by this factor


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


class Trained(NamedTuple):
    scaler: Scaler
    system: SugenoSystem
    """Over scaled inputs."""
    trials: list[Trial]
    search: Result | None
    refine_steps: int
    unseen: tuple[Examples, Floats]
    """Some training rows, and outputs for them that were not fitted to them."""


class _Start(NamedTuple):
    trial: Trial
    scaler: Scaler
    premises: Premises
    penalties: Floats
    """As they are, or as factors for the search to scale."""
    problem: TrainingProblem | None


def train(raw: Examples, settings: Settings) -> Trained:
    """Fit a system to rows whose inputs are still in their own units."""
    rng = np.random.default_rng(settings.seed)
    sample = raw.sample_in_order(_SEARCH_ROWS, rng)
    n_terms = 1 + settings.order * raw.X.shape[1]
    starts = sorted(_starts(raw, sample, n_terms, settings), key=lambda start: start.trial.n_rules)
    least = min(start.trial.error for start in starts)
    chosen = next(start for start in starts if start.trial.error <= least * _TOLERANCE)
    _, scaler, premises, penalties, problem = chosen
    rows, sample = (part._replace(X=scaler.transform(part.X)) for part in (raw, sample))

    search = None
    if problem is not None:
        sizes = np.isfinite(penalties).sum(), len(sample.X)
        affordable = _WORK * len(sample.X) / (min(sizes) ** 2 * max(sizes))
        x, search = _search(problem, settings, int(np.clip(affordable, *_DEFAULT_EVALS)))
        premises, penalties = apply_smoothness(x, premises, penalties)
    unseen, steps = unseen_outputs(premises, sample, penalties), 0

    if settings.training == "hybrid":
        premises = hybrid_learning(premises, rows, penalties, settings.epochs)
    elif settings.training == "regularized" and settings.refine:
        premises, steps, held_out = _refine(premises, rows, penalties, settings, rng)
        unseen = held_out or unseen
    system = Ridge(premises, rows, penalties).system

    if settings.training == "paper":
        x, search = _search(_around(system, rows), settings, PAPER_EVALS)
        consequents = x[-system.consequents.size :].reshape(system.consequents.shape)
        system = SugenoSystem(premises.unpack(x), consequents)
    return Trained(scaler, system, [start.trial for start in starts], search, steps, unseen)


def _search(
    problem: TrainingProblem, settings: Settings, budget: int
) -> tuple[Floats, Result | None]:
    if settings.optimizer is None:
        return problem.x0, None
    result = problem.search(settings.optimizer, settings.max_evals or budget, settings.seed)
    return result.x, result


def paper_problem(X: ArrayLike, y: ArrayLike, n_rules: int = 7) -> TrainingProblem:
    """Training ANFIS as the paper does, as a problem for any optimiser.

    Returns `(kernel, args, bounds, x0)`, for `minimize(kernel, bounds, args=args, x0=x0,
    vectorized=True)`. The value is the training MSE against `y`: class numbers, or a quantity with
    a spread of about 1. With 5 inputs and 7 rules there are 112 parameters.
    """
    X, y = np.asarray(X, np.float64), np.asarray(y, np.float64)
    if X.ndim != 2 or y.shape != X.shape[:1] or not (np.isfinite(X).all() and np.isfinite(y).all()):
        raise ValueError("X must be a table of finite numbers, and y a finite number for each row")
    rows = Examples(Scaler.standard(X).transform(X), y[:, None], np.ones(len(y)))
    premises = extraction.by_coverage(rows.X, check_count("n_rules", n_rules, 1))[0]
    penalties = uniform_penalties(len(premises), 1 + X.shape[1], _LEAST_SQUARES)
    return _around(Ridge(premises, rows, penalties).system, rows)


def _around(system: SugenoSystem, rows: Examples) -> TrainingProblem:
    """Every parameter is searched: centres and coefficients ±0.5, widths and slopes ×/÷ 2."""
    premises = system.premises.pack()
    x0 = np.concatenate([premises, system.consequents], axis=None)
    half_range = np.full(len(x0), 0.5)
    half_range[system.premises.centres.size : len(premises)] = math.log(2)
    shares = rows.weights[:, None] / rows.weights.sum()
    args = (*map(in_blocks, (rows.X, rows.Y, shares)), *system.consequents.shape[1:])
    bounds = np.column_stack([x0 - half_range, x0 + half_range])
    return TrainingProblem(population_mse, args, bounds, x0)


def _starts(raw: Examples, sample: Examples, n_terms: int, settings: Settings) -> Iterator[_Start]:
    """Every rule base that the settings leave open, the plainer kinds first."""
    regularized = settings.training == "regularized"
    kinds = ["gaussian", "bell"] if settings.membership == "auto" else [settings.membership]
    for scaler in _scalers(raw.X, settings.scaling):
        rows = sample._replace(X=scaler.transform(sample.X))
        for gaussians, threshold, own_slopes in _placements(rows.X, len(raw.X), n_terms, settings):
            # Rules that share their slopes do best as bells, so only the last kind is tried.
            for kind in kinds if own_slopes else kinds[-1:]:
                premises, problem = gaussians, None
                if kind == "bell":
                    slope = _HEAVY_TAILED_SLOPE if regularized else _JANG_SLOPE
                    premises = extraction.as_bells(gaussians, slope)
                if regularized:
                    penalties = penalty_factors(len(premises), n_terms, own_slopes)
                    problem, error = smoothness_problem(
                        premises, rows, penalties, settings.class_scores
                    )
                    if not own_slopes:
                        cost = _MANY_RULES_DEVIANCE / len(rows.X)
                        error = with_cost(error, cost, settings.class_scores)
                else:
                    penalties = uniform_penalties(len(premises), n_terms, _LEAST_SQUARES)
                    error = _least_squares_error(premises, rows, penalties)
                scaling = "standard" if scaler.affine else "robust"
                trial = Trial(len(premises), threshold, kind, scaling, error)
                yield _Start(trial, scaler, premises, penalties, problem)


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
    Z: Floats, n_rows: int, n_terms: int, settings: Settings
) -> Iterator[tuple[Premises, float, bool]]:
    """Gaussian rules, their coverage threshold, and whether each has slopes of its own."""
    if settings.rules == "grid":
        yield extraction.on_grid(Z, settings.grid_size), math.nan, True
    elif settings.coverage is not None:
        yield extraction.by_threshold(Z, settings.coverage), settings.coverage, True
    else:
        counts = _rule_counts(n_rows, n_terms, settings)
        for count in counts:
            if settings.rules == "coverage":
                yield *extraction.by_coverage(Z, count), True
            else:
                yield extraction.by_clustering(Z, count, settings.seed), math.nan, True
        # A rule that adds only a constant is cheap, so many can follow what a few would miss.
        many = min(n_rows // 3, 64, MAX_COEFFICIENTS // n_terms)
        default = settings.training == "regularized" and settings.rules == "cluster"
        if default and settings.n_rules is None and n_rows < _SMALL and many > counts[-1]:
            yield extraction.by_clustering(Z, many, settings.seed), math.nan, False


def _rule_counts(n_rows: int, n_terms: int, settings: Settings) -> list[int]:
    if settings.n_rules is not None:
        return [settings.n_rules]
    if settings.training == "regularized":
        counts, most = [2, 4, 8, 16, 32, 64], min(n_rows / 4, 32 if n_rows < _LARGE else 64)
    else:  # nothing is penalised, so the rows must outnumber the coefficients
        counts, most = list(range(2, 13)), n_rows / n_terms
    most = min(most, (480 if n_rows < _LARGE else 800) / n_terms)
    return [count for count in counts if count <= most] or [min(2, n_rows)]


def _refine(
    premises: Premises,
    rows: Examples,
    penalties: Floats,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Premises, int, tuple[Examples, Floats] | None]:
    """The premises after gradient steps, how many, and the held-out rows that confirmed them."""
    rows = rows.sample_in_order(_REFINE_ROWS, rng)
    size = len(premises.pack()) + penalties.size
    steps = min(settings.epochs, int(_WORK * len(rows.X) / (size**2 * (rows.Y.size + size))))
    if settings.refine is True:
        return descend(premises, rows, penalties, steps), steps, None
    if len(rows.X) < (500 if settings.class_scores else 50):  # too few to hold out and judge by
        return premises, 0, None
    if np.isinf(penalties).any():  # the many rules that share slopes have too many premises to move
        return premises, 0, None
    order = rng.permutation(len(rows.X)) if rows.times is None else np.argsort(-rows.times)
    held_out, fitted = map(rows.take, np.split(order, [len(rows.X) // 5]))

    def losses(point: Projected) -> Floats:
        if settings.class_scores:
            return log_losses(point.system.predict(held_out.X), held_out.Y, held_out.weights)
        return squared_errors(point.system, held_out)

    best, steps = stop_early(descent(premises, fitted, penalties), losses, steps, _PATIENCE)
    if not steps:
        return premises, 0, None
    premises = descend(best.system.premises, rows, penalties, steps // 2)
    return premises, steps + steps // 2, (held_out, best.system.predict(held_out.X))

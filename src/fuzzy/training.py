"""The three ways to train: qevo's regularised default, the paper's search, and Jang's hybrid."""

import math
from typing import NamedTuple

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
from .consequents import Ridge, squared_errors, uniform_penalties
from .gradient import Projected, descend, descent, hybrid_learning
from .inference import population_mse
from .smoothness import apply_smoothness, carry_over
from .starts import CHEAP, LEAST_SQUARES, Settings, Start, Trial, list_starts
from .system import Premises, SugenoSystem
from .validation import unseen_outputs

PAPER_EVALS = 820  # a population of 20, and 40 generations after the first
_DEFAULT_EVALS = (50, 300)
_PILOT_EVALS, _PILOT_RULES = 200, 8  # the most, and the fewest, when fewer rules are searched
_WORK = 2.5e7  # multiplications that a stage may spend on each of its rows
_SEARCH_ROWS, _REFINE_ROWS = 3000, 20_000  # a larger table is sampled for these stages
_PATIENCE = 4  # steps
_TOLERANCE = 1.01  # a simpler model wins unless another's error is lower by this factor


class Trained(NamedTuple):
    scaler: Scaler
    system: SugenoSystem
    """Over scaled inputs."""
    trials: list[Trial]
    search: Result | None
    refine_steps: int
    unseen: tuple[Examples, Floats]
    """Some training rows, and outputs for them that were not fitted to them."""


def train(raw: Examples, settings: Settings) -> Trained:
    """Fit a system to rows whose inputs are still in their own units."""
    rng = np.random.default_rng(settings.seed)
    sample = raw.sample_in_order(_SEARCH_ROWS, rng)
    starts = list_starts(raw, sample, settings)
    least = min(start.trial.error for start in starts)
    chosen = next(start for start in starts if start.trial.error <= least * _TOLERANCE)
    _, scaler, premises, penalties, problem = chosen
    rows, sample = (part._replace(X=scaler.transform(part.X)) for part in (raw, sample))

    search = None
    if problem is not None:
        x, search = _tune(chosen, starts, len(sample.X), settings)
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


def _tune(
    chosen: Start, starts: list[Start], n_rows: int, settings: Settings
) -> tuple[Floats, Result | None]:
    """Search the smoothness. Fewer rules find much the same, at a fraction of the cost."""

    def problem_of(start: Start) -> TrainingProblem:
        assert start.problem is not None
        return start.problem.threaded() if start.work(n_rows) > CHEAP / 10 else start.problem

    is_default = settings.max_evals is None and settings.optimizer is not None
    pilot = _pilot(chosen, starts, n_rows) if is_default else chosen
    budget = int(np.clip(_WORK * n_rows / pilot.work(n_rows), *_DEFAULT_EVALS))
    if pilot is chosen:
        return _search(problem_of(chosen), settings, budget)
    x, search = _search(problem := problem_of(pilot), settings, min(budget, _PILOT_EVALS))
    return carry_over(x - problem.x0, problem_of(chosen)), search


def _pilot(chosen: Start, starts: list[Start], n_rows: int) -> Start:
    """The largest rule base of the chosen kind that is cheap to search, or else the smallest."""
    pilot = chosen
    for start in reversed(starts):
        alike = start.scaler is chosen.scaler and start.trial.membership == chosen.trial.membership
        fewer = _PILOT_RULES <= start.trial.n_rules < pilot.trial.n_rules
        if alike and fewer and pilot.work(n_rows) > CHEAP:
            pilot = start
    return (
        pilot if np.isfinite(chosen.penalties).all() else chosen
    )  # shared slopes are unlike these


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
    penalties = uniform_penalties(len(premises), 1 + X.shape[1], LEAST_SQUARES)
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

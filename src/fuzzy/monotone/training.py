"""Fitting one monotone score: choose how detailed its rules may be, grow them, and tune them."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ...models.shared.decisions import brier_scores
from ...models.shared.examples import Examples
from ...models.shared.likelihood import Likelihood, Ordinal, informative_sample
from ...models.shared.ordinal import class_probabilities
from ...models.threads import in_threads
from ...numerics.jit import Floats, Ints
from ...optim.optimizer import Optimizer
from ...optim.result import Result
from .ramps import tidied
from .rules import CLASS_FAMILIES, NUMBER_FAMILIES, READABLE_RULES, Family, Rules, grow_rules
from .system import UNUSED, RampSystem
from .tuning import Fold, apply_tuning, tuning_problem

_FOLDS = 4
_TOO_MANY = 1.08  # a family with more rules than can be read must lower the loss by this factor
_WORK, _EVALS = 1e7, (40, 200)  # the search's rows times squared rules, and its default budget


class Settings(NamedTuple):
    directions: Ints
    ends: Floats
    """The ramps start within these, as [end, input]."""
    n_rules: int | None
    optimizer: Optimizer | None
    max_evals: int | None
    seed: int


class Trained(NamedTuple):
    rules: Rules
    search: Result | None
    folds: Sequence[Fold]
    """The cross-validation of the chosen family, before tuning."""


def train(rows: Examples, likelihood: Likelihood, settings: Settings) -> Trained:
    rng = np.random.default_rng(settings.seed)
    sample = informative_sample(rows, likelihood, rng)
    family, folds = _choose_family(sample, likelihood, settings, rng)
    rules = grow_rules(sample, likelihood, family, settings.directions, settings.ends)
    knots, penalty, search = rules.knots, family.penalty, None
    if settings.optimizer is not None and folds and len(rules.signs):
        tuned = np.unique(rules.inputs[rules.inputs != UNUSED])
        affordable = _WORK / (len(sample.X) * len(rules.signs) ** 2)
        budget = settings.max_evals or int(np.clip(affordable, *_EVALS))
        problem = tuning_problem(folds, likelihood, penalty, tuned).threaded()
        search = problem.search(settings.optimizer, budget, settings.seed)
        knots, penalty = apply_tuning(search.x, rules.inputs, knots, tuned, penalty)

    rules, fit = rules._replace(knots=tidied(rules.inputs, knots, rows.X)), rules.fit
    columns = rules.columns(rows.X)
    if sample is not rows:
        fit = likelihood.start(rows)._replace(weights=np.zeros(len(columns)))
        fit = likelihood.refit(fit, columns, rows, penalty)
    return Trained(rules._replace(fit=likelihood.refit(fit, columns, rows, penalty)), search, folds)


def as_system(trained: Sequence[Trained], X: Floats, scales: Floats, offsets: Floats) -> RampSystem:
    """Output k is `scales[k]` times score k, plus `offsets[k]`.

    Each output's most influential rules come first. A rule of one condition always adds: "high"
    with a negative amount becomes "low" with a positive one.
    """
    inputs, knots, consequents, intercepts = [], [], [], offsets.copy()
    for k, (rules, _, _) in enumerate(trained):
        influences = rules.fit.weights * rules.columns(X[:: 1 + len(X) // 10_000]).std(axis=1)
        kept = np.argsort(-influences, kind="stable")
        kept = kept[rules.fit.weights[kept] > 0]
        own, amounts = rules.knots[kept], scales[k] * (rules.signs * rules.fit.weights)[kept]
        flipped = (rules.inputs[kept, 1] == UNUSED) & (amounts < 0)
        intercepts[k] += amounts[flipped].sum()
        own[flipped], amounts[flipped] = own[flipped, :, ::-1], -amounts[flipped]
        inputs.append(rules.inputs[kept])
        knots.append(own)
        consequents.append(np.outer(np.arange(len(trained)) == k, amounts) + 0.0)
    return RampSystem(np.vstack(inputs), np.vstack(knots), np.hstack(consequents), intercepts)


def held_out_brier_score(folds: Sequence[Fold]) -> tuple[float, float]:
    """Of the folds of ordered classes, with its standard error."""
    chances = [class_probabilities(r.scores(tested.X), r.fit.offsets) for r, _, tested in folds]
    ranks = np.vstack([fold.tested.Y for fold in folds])
    weights = np.concatenate([fold.tested.weights for fold in folds])
    errors = brier_scores(np.vstack(chances), ranks == np.arange(chances[0].shape[1]))
    mean = np.average(errors, weights=weights)
    return float(mean), float(np.sqrt((errors - mean) ** 2 @ weights) / weights.sum())


def _choose_family(
    rows: Examples, likelihood: Likelihood, settings: Settings, rng: np.random.Generator
) -> tuple[Family, list[Fold]]:
    """That of least held-out loss, and its folds."""
    known = CLASS_FAMILIES if isinstance(likelihood, Ordinal) else NUMBER_FAMILIES
    families = [
        family._replace(most_rules=settings.n_rules or family.most_rules)
        for family in known
        if len(rows.X) >= family.fewest_rows
    ]
    if not (splits := list(rows.folds(_FOLDS, rng))):
        return families[0], []

    def grown(job: tuple[Family, tuple[Examples, Examples]]) -> Fold:
        family, (fitted, tested) = job
        rules = grow_rules(fitted, likelihood, family, settings.directions, settings.ends)
        return Fold(rules, fitted, tested)

    each = list(in_threads(grown, list(product(families, splits))))
    folds = [each[first : first + len(splits)] for first in range(0, len(each), len(splits))]
    losses = np.array([_held_out_loss(own, likelihood) for own in folds])
    readable = settings.n_rules or READABLE_RULES
    losses *= [_TOO_MANY if family.most_rules > readable else 1.0 for family in families]
    chosen = losses.argmin()
    return families[chosen], folds[chosen]


def _held_out_loss(folds: Sequence[Fold], likelihood: Likelihood) -> float:
    return sum(
        float(likelihood.losses(rules.scores(tested.X), rules.fit.offsets, tested) @ tested.weights)
        for rules, _, tested in folds
    )

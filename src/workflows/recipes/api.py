"""`recommend`: the cheapest inputs for which models predict the wanted outputs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...checks import check_name, check_number
from ...notes import WarningNote
from ...numerics.arrays import Floats
from ...optim.optimizer import Optimizer
from ...tables.columns import find_columns, folded
from ..pipeline.table_model import TableModel
from ..storage.file import load_for_tables
from .result import Output, Recommendation
from .search import RecipeSearch, remoteness
from .space import Limits, RecipeSpace

_EVALS_PER_INPUT = 100
_MARGINS = (2.0, 1.0, 0.0)  # with none, most recipes miss: docs/measurements.md has the figures
_MOST_INSET = 0.4  # of a range, for a margin that nobody asked for


def recommend(
    models: Any,
    *,
    prices: Mapping[str, float],
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
    between: Mapping[str, tuple[float, float]] | None = None,
    fixed: Mapping[str, Any] | None = None,
    total: float | None = None,
    total_of: str | Iterable[str] = (),
    margin: float | None = None,
    extrapolate: bool = False,
    optimizer: str | Optimizer = "auto",
    max_evals: int | None = None,
    seed: int = 0,
) -> Recommendation:
    """Find the inputs that reach the wanted outputs at the least cost.

    Parameters
    ----------
    models
        A regression model or its file, or a list of them. Inputs of one name are one input.
    prices
        For a unit of each input. An input with no price is free.
    at_least, at_most, between
        Targets for outputs, and limits for inputs, by name.
    fixed
        The value of each input that is not to be chosen. Every text input needs one.
    total, total_of
        What some inputs must add up to; by default, those with a price.
    margin
        Aim inside each target by this many of its model's held-out RMSEs. By default 2, or
        less if that is out of reach. A search tends to find where a model is too optimistic.
    extrapolate
        Allow recipes unlike any training row, and limits past the training ranges.
    optimizer, max_evals
        For the final search, which starts from the best of many short local searches.

    Examples
    --------
    >>> import numpy as np, pandas as pd, qevo
    >>> from qevo.workflows import fit_table, prepare
    >>> amounts = np.random.default_rng(0).uniform(0, 10, (80, 2))
    >>> table = pd.DataFrame(amounts, columns=["cement", "ash"])
    >>> table["strength"] = 3 * table.cement + table.ash + np.sin(np.arange(80))
    >>> model = fit_table(prepare(table, "strength"), "mars", repeats=1)
    >>> found = qevo.recommend(model, prices={"cement": 2, "ash": 1}, at_least={"strength": 20})
    >>> found.success, found.recipe["cement"] > found.recipe["ash"]
    (True, True)
    """
    models = list(map(load_for_tables, models if isinstance(models, list | tuple) else [models]))
    inputs = {one.name: one for model in models for one in model.inputs_}
    errors = _held_out_errors(models, inputs)
    amounts = [name for name, one in inputs.items() if not one.categories]
    costs = {
        n: check_number(f"the price of {n}", p, -1e300, 1e300) for n, p in _named(prices, amounts)
    }
    limits = _limits([*errors, *inputs], at_least, at_most, between)
    if not costs or not limits.keys() & errors.keys():
        raise ValueError(f"give a price for some inputs, and a target for {' or '.join(errors)}")
    parts: Iterable[str] = find_columns(pd.DataFrame(columns=amounts), total_of)
    if parts and total is None:
        raise ValueError("`total_of=` needs `total=`")
    if total is not None:
        parts, total = parts or costs, check_number("total", total, -1e300, 1e300)
    chosen = dict(_named(fixed, inputs))
    space = RecipeSpace.of(models, limits, chosen, extrapolate, parts, total or 0.0)

    price_list = np.array([costs.get(name, 0.0) for name in space.names])
    budget = _EVALS_PER_INPUT * len(space.names) if max_evals is None else max_evals
    unscored = [name for name in errors if name in limits and errors[name] is None]
    margins = _MARGINS if any(errors.get(name) for name in limits) else [0.0]
    for used in margins if margin is None else [check_number("margin", margin, 0, 100)]:
        if margin and unscored:
            raise ValueError(
                f"a margin needs held-out scores of {unscored[0]}, which `fit_table` makes"
            )
        aims = _targets_with_margin(errors, limits, used, strict=margin is not None)
        problem = RecipeSearch(models, space, price_list, aims, extrapolate)
        best = problem.solve(optimizer, budget, seed)
        if (best.misses <= 0).all():
            break

    table = space.table(best.recipes)
    met = dict(zip(errors, best.misses.reshape(2, -1).max(axis=0) <= 0, strict=True))
    outputs = {}
    for name, predicted in zip(errors, best.outputs[0].tolist(), strict=True):
        low, high = (x if math.isfinite(x) else None for x in limits.get(name, [math.inf] * 2))
        outputs[name] = Output(predicted, low, high, bool(met[name]), errors[name])
    allowed = dict(
        zip(space.names, zip(space.low.tolist(), space.high.tolist(), strict=True), strict=True)
    )
    covered = bool((best.violations <= 0).all())
    return Recommendation(
        success=covered and all(met.values()),
        message=_verdict(covered, [name for name in met if not met[name]], extrapolate, used),
        recipe=table[list(inputs)].to_dict("records")[0],
        cost=float(best.costs[0]),
        outputs=outputs,
        prices=costs,
        allowed=allowed,
        notes=_notes(models, table, allowed, costs) + _margin_notes(outputs),
        seed=seed,
        models=models,
    )


def _held_out_errors(models: Sequence[TableModel], inputs: Iterable[str]) -> dict[str, Any]:
    """Every output's RMSE, or None."""
    errors: dict[str, Any] = {}
    for model in models:
        if model.labels is not None:
            raise ValueError(
                f"the model of {model.targets_[0]!r} classifies; recommend needs a regression"
            )
        scores = next(iter(model.held_out_.get("models", {}).values()), None)
        for name in model.targets_:
            if name in errors or name in inputs:
                raise ValueError(
                    f"one model predicts {name!r}, and another predicts it or takes it in"
                )
            errors[name] = scores and scores["metrics"][name]["RMSE"]["mean"]
    return errors


def _named(given: Mapping[str, Any] | None, known: Iterable[str]) -> Iterable[tuple[str, Any]]:
    """With each name as the models spell it."""
    spellings = {folded(name): name for name in known}
    for name, value in (given or {}).items():
        name = name if name in known else spellings.get(folded(name), name)
        check_name("name", name, known)
        yield name, value


def _limits(names: list[str], at_least: Any, at_most: Any, between: Any) -> Limits:
    asked = [(name, (low, math.inf)) for name, low in _named(at_least, names)]
    asked += [(name, (-math.inf, high)) for name, high in _named(at_most, names)]
    limits: dict[str, tuple[float, float]] = {}
    for name, ends in [*asked, *_named(between, names)]:
        if np.shape(ends) != (2,):
            raise ValueError(f"the range of {name} needs a low and a high end, not {ends!r}")
        low, high = (check_number(f"a limit of {name}", end) for end in ends)
        before = limits.get(name, (low, high))
        limits[name] = low, high = max(low, before[0]), min(high, before[1])
        if low > high or math.inf in (low, -high):
            raise ValueError(f"{name} cannot be at least {low:g} and at most {high:g}")
    return limits


def _targets_with_margin(
    errors: dict[str, Any], limits: Limits, margin: float, strict: bool
) -> Floats:
    aims = np.array([limits.get(name, (-math.inf, math.inf)) for name in errors])
    for name, aim in zip(errors, aims, strict=True):
        inset, width = margin * (errors[name] or 0.0), aim[1] - aim[0]
        if strict and 2 * inset > width:
            raise ValueError(f"the range of {name} has no room for a margin of {inset:.3g}")
        aim += np.array([1, -1]) * (inset if strict else min(inset, _MOST_INSET * width))
    return aims.T


def _verdict(covered: bool, missed: list[str], extrapolate: bool, margin: float) -> str:
    if not covered:
        return "No recipe within these limits is like the training rows; see `extrapolate=True`."
    if not missed:
        return "The model expects this recipe to meet every target."
    where = (
        "the limits" if extrapolate else "the limits and the region that the training rows cover"
    )
    where += ", with that margin" if margin else ""
    return f"The target for {' and '.join(missed)} cannot be reached within {where}."


def _notes(
    models: list[TableModel],
    recipe: pd.DataFrame,
    allowed: Limits,
    prices: Mapping[str, float],
) -> list[str]:
    notes = []
    if free := [name for name, (low, high) in allowed.items() if low < high and name not in prices]:
        notes.append(f"Chosen freely, with no price and not in `fixed=`: {', '.join(free)}.")
    for model in models:
        far, targets = remoteness(model, model.encode(recipe)), ", ".join(model.targets_)
        if far is None:
            notes.append(f"The model of {targets} knows only each input's training range.")
        if model.outside(recipe)[0] or (far is not None and far[0] > 1 + 1e-6):
            notes.append(
                WarningNote(f"the model of {targets} saw nothing like this, so it may be wrong.")
            )
    return notes


def _margin_notes(outputs: Mapping[str, Output]) -> list[str]:
    """How far inside its target each prediction lies, in held-out RMSEs."""
    notes: list[str] = []
    for name, one in outputs.items():
        ends = [end for end in (one.at_least, one.at_most) if end is not None]
        if not (ends and one.met):
            continue
        if one.rmse is None:
            notes.append(
                WarningNote(
                    f"{name} has no margin, which needs the held-out scores that `fit_table` "
                    "makes. A recipe that only just meets a target usually misses it."
                )
            )
        elif one.rmse:
            room = min(abs(one.predicted - end) for end in ends) / one.rmse
            notes.append(f"{name} is predicted {room:.1f} held-out RMSEs inside its target.")
            if round(room, 1) < _MARGINS[0]:
                notes[-1] = WarningNote(f"{notes[-1]} With so small a margin it may miss.")
    if notes:
        notes.append("A search finds where a model is too optimistic, so try the recipe first.")
    return notes

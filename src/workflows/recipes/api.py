"""`recommend`: the cheapest inputs for which models predict the wanted outputs."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...checks import check_name, check_number
from ...models.coverage import OutsideCoverageWarning
from ...models.shared.conformal import check_level
from ...notes import WarningNote
from ...numerics.arrays import Floats
from ...optim.optimizer import Optimizer
from ...tables.columns import find_columns
from ..pipeline.table_model import TableModel
from ..storage.file import load_for_tables
from ..views.intervals import DEFAULT_LEVEL, why_no_intervals
from . import margins, past_rows
from .derived import Derived
from .names import Limits, merged_limits, named, spelling
from .prices import as_table, read_prices
from .result import Alternative, Derivation, Output, Recommendation, TradeOff
from .search import Candidates, RecipeSearch, is_allowed, remoteness
from .space import RecipeSpace
from .trade_off import search_trade_off

_EVALS_PER_INPUT = 100


def recommend(
    models: Any,
    *,
    prices: Any,
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
    between: Mapping[str, tuple[float, float]] | None = None,
    fixed: Mapping[str, Any] | None = None,
    derive: Mapping[str, str] | None = None,
    total: float | None = None,
    total_of: str | Iterable[str] = (),
    margin: float | None = None,
    extrapolate: bool = False,
    trade_off: str | None = None,
    level: float = DEFAULT_LEVEL,
    table: Any = None,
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
        For a unit of each input. An input with no price is free. A mapping; or a price list, as a
        DataFrame or a file; or a list of those, where a later price replaces an earlier one.
    at_least, at_most, between
        Targets for outputs, and limits for inputs and derived columns, by name.
    fixed
        The value of each input that is not to be chosen. Every text input needs one.
    derive
        Formulas of the inputs, by name, such as `{"ratio": "water / cement"}`.
    total, total_of
        What some inputs must add up to; by default, those with a price.
    margin
        Aim inside each target by this many of its model's held-out RMSEs. By default 2, or
        1 if that is out of reach. A search tends to find where a model is too optimistic.
    extrapolate
        Allow recipes unlike any training row, and limits past the training ranges.
    trade_off
        The output to show against the cost, or "none". By default, the one nearest to missing.
    level
        Of the prediction intervals.
    table
        Measured recipes, such as the training table, as a DataFrame or a file. The result is
        compared with the cheapest row that met the targets.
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
    chosen, level = dict(named(fixed, inputs)), check_level(level)
    costs, notes = read_prices(prices, amounts, chosen)
    derived = Derived.of(models, derive or {}, amounts, [*errors, *inputs])
    limits = merged_limits([*errors, *inputs, *derived.formulas], at_least, at_most, between)
    targeted = [name for name in errors if name in limits]
    if not costs or not targeted:
        raise ValueError(f"give a price for some inputs, and a target for {' or '.join(errors)}")
    if trade_off is not None and trade_off != "none":
        check_name("output with a target:", trade_off := spelling(trade_off, errors), targeted)
    parts: Iterable[str] = find_columns(pd.DataFrame(columns=amounts), total_of)
    if parts and total is None:
        raise ValueError("`total_of=` needs `total=`")
    if total is not None:
        parts, total = parts or costs, check_number("total", total, -1e300, 1e300)
    space = RecipeSpace.of(models, limits, chosen, extrapolate, parts, total or 0.0)
    if table is not None:
        gaps = [marker for model in models for marker in model.missing]
        columns = [*amounts, *targeted]
        table = past_rows.measured_rows(as_table(table, "table"), columns, space.categories, gaps)

    price_list = np.array([costs.get(name, 0.0) for name in amounts])
    aims, derived_limits = _ends(errors, limits), _ends(derived.formulas, limits)
    search = RecipeSearch(
        models, space, price_list, aims, derived, derived_limits, extrapolate, seed
    )
    budget = _EVALS_PER_INPUT * len(amounts) if max_evals is None else max_evals
    best, is_short = margins.solve(search, errors, margin, optimizer, budget)
    shown = None
    if is_allowed(best)[0] and trade_off != "none":
        best, shown = _trade_off(
            search, best, _measured_ranges(models, table), trade_off, level, is_short
        )

    recipe, values = space.table(best.recipes), derived.of_recipe(best.recipes[0])
    met = dict(zip(errors, best.misses.reshape(2, -1).max(axis=0) <= 0, strict=True))
    intervals = _intervals(models, recipe, level)
    outputs = {
        name: Output(y, *_finite(limits, name), bool(met[name]), errors[name], intervals[name][0])
        for name, y in zip(errors, best.outputs[0].tolist(), strict=True)
    }
    ranges = zip(space.low.tolist(), space.high.tolist(), strict=True)
    allowed, missed = dict(zip(amounts, ranges, strict=True)), [n for n in met if not met[n]]
    notes += _notes(models, recipe, allowed, costs, level) + margins.notes(outputs)
    past = None
    if table is not None:
        exact = {name: allowed[name] for name in chosen if name in allowed}
        past = past_rows.cheapest_row(table, search, {**limits, **exact})
        notes.append(past_rows.comparison(past, float(best.costs[0])))
    return Recommendation(
        success=bool(is_allowed(best)[0]) and not missed and not is_short,
        message=_verdict(search, best, missed, is_short, bool(margin)),
        recipe=recipe[list(inputs)].to_dict("records")[0],
        cost=float(best.costs[0]),
        outputs=outputs,
        prices=costs,
        allowed=allowed,
        derived={name: Derivation(value, *_finite(limits, name)) for name, value in values.items()},
        trade_off=shown,
        cheapest_row=past,
        level=level,
        notes=notes,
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


def _measured_ranges(models: Sequence[TableModel], table: pd.DataFrame | None) -> Limits:
    """Of every output: as its model recorded it, or else as in the table."""
    ranges = {}
    for model in models:
        for name in model.targets_:
            ends = -math.inf, math.inf
            if table is not None and name in table and table[name].notna().any():
                ends = table[name].min(), table[name].max()
            ranges[name] = tuple(model.held_out_.get("ranges", {}).get(name, ends))
    return ranges


def _ends(names: Iterable[str], limits: Limits) -> Floats:
    """The least value of each, then the most."""
    return np.reshape([limits.get(name, (-math.inf, math.inf)) for name in names], (-1, 2)).T


def _finite(limits: Limits, name: str) -> tuple[float | None, float | None]:
    low, high = (x if math.isfinite(x) else None for x in limits.get(name, [math.inf] * 2))
    return low, high


def _intervals(models: list[TableModel], recipes: pd.DataFrame, level: float) -> dict[str, Any]:
    """For each output, each recipe's (low, high) or None."""
    found = {}
    for model in models:
        ends = np.full((2, len(recipes), len(model.targets_)), np.inf)
        if not why_no_intervals(model, level):
            with warnings.catch_warnings(action="ignore", category=OutsideCoverageWarning):
                ends = np.reshape(model.predict_interval(recipes, level), ends.shape)
        for name, pairs in zip(model.targets_, ends.T.tolist(), strict=True):
            found[name] = [(low, high) if high < math.inf else None for low, high in pairs]
    return found


def _trade_off(
    search: RecipeSearch,
    best: Candidates,
    ranges: Limits,
    name: str | None,
    level: float,
    is_short: bool,
) -> tuple[Candidates, TradeOff | None]:
    """The best recipe, and its trade-off unless no other recipe is worth showing."""
    outputs = list(ranges)
    j = int(best.misses[0].argmax()) % len(outputs) if name is None else outputs.index(name)
    best, found = search_trade_off(
        search, best, j, np.array(ranges[outputs[j]]), may_cheapen=not is_short
    )
    recipes = search.space.table(found.recipes)
    columns = (
        found.costs.tolist(),
        found.outputs[:, j].tolist(),
        _intervals(search.models, recipes, level)[outputs[j]],
        recipes.to_dict("records"),
        (found.points == best.points).all(axis=1).tolist(),
    )
    rows = [Alternative(*row) for row in zip(*columns, strict=True)]
    return best, TradeOff(outputs[j], rows) if len(rows) > 1 else None


def _verdict(
    search: RecipeSearch, best: Candidates, missed: list[str], is_short: bool, has_margin: bool
) -> str:
    limited = np.isfinite(search.derived_limits)
    names = np.array([*search.derived.formulas] * 2)[limited.ravel()].tolist()
    broken = [name for name, over in zip(names, best.violations[0], strict=False) if over > 0]
    where = "the limits"
    if not search.extrapolate:
        where += " and the region that the training rows cover"
    if not is_allowed(best)[0] and broken:
        return f"No recipe within {where} keeps to the limit on {' and '.join(broken)}."
    if not is_allowed(best)[0]:
        return "No recipe within these limits is like the training rows; see `extrapolate=True`."
    if missed:
        where += ", with that margin" if has_margin else ""
        return f"The target for {' and '.join(missed)} cannot be reached within {where}."
    if is_short:
        return (
            "No recipe is predicted even one held-out RMSE inside every target, so this one may "
            "well miss. To accept that, pass `margin=0`."
        )
    return "The model expects this recipe to meet every target."


def _notes(
    models: list[TableModel],
    recipe: pd.DataFrame,
    allowed: Limits,
    prices: Mapping[str, float],
    level: float,
) -> list[str]:
    notes = []
    if free := [name for name, (low, high) in allowed.items() if low < high and name not in prices]:
        notes.append(f"Chosen freely, with no price and not in `fixed=`: {', '.join(free)}.")
    for model in models:
        far, targets = remoteness(model, model.encode(recipe)), ", ".join(model.targets_)
        if reason := why_no_intervals(model, level):
            notes.append(f"There is no interval for {targets}: {reason}.")
        if far is None:
            notes.append(f"The model of {targets} knows only each input's training range.")
        if model.outside(recipe)[0] or (far is not None and far[0] > 1 + 1e-6):
            notes.append(
                WarningNote(f"the model of {targets} saw nothing like this, so it may be wrong.")
            )
    return notes

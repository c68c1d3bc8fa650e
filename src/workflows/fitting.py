"""`qevo fit` and `qevo predict`."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import pandas as pd

from ..models.selection.selector import GreyMICSelector
from ..reporting.table import Table
from .columns import folded
from .dataset import Dataset, read_targets
from .evaluation import baseline, evaluate
from .forecasting.model import SeriesModel
from .forecasting.scores import forecast_tables
from .inputs import column_of
from .kinds import new_estimator
from .model import TableModel
from .model_file import is_forecaster, load_for_tables
from .scores import Scores, class_table, metrics_table, relative_error_tables, score
from .selecting import clipped
from .splits import cross_validation
from .tolerances import beside_tolerances, check_tolerances, tolerance_table
from .writing import beside


def new_model(
    data: Dataset, kind: str, settings: Mapping[str, Any], miss_cost: float = 1.0
) -> TableModel:
    if miss_cost != 1 and data.task != "classify":
        raise ValueError("a miss cost is for classes, and this is a regression")
    if taken := settings.keys() & {"classes", "miss_cost", "random_state"}:
        raise ValueError(
            f"{taken.pop()} has an option of its own: --classes, --miss-cost or --seed"
        )
    estimator = new_estimator(kind, data.task, settings)
    return TableModel(estimator, data.classes, miss_cost, data.missing, data.steps)


def fit_table(
    data: Dataset,
    kind: str = "anfis",
    settings: Mapping[str, Any] | None = None,
    *,
    miss_cost: float = 1.0,
    tolerances: Mapping[str, float] | None = None,
    folds: int = 5,
    repeats: int | None = None,
    seed: int = 0,
    workers: int = 1,
    progress: bool = False,
) -> TableModel:
    """Cross-validate a model beside the baseline, then fit it to every row.

    The scores are in `held_out_`. A small table is by default split several times over.
    """
    model = new_model(data, kind, settings or {}, miss_cost)
    tolerances = check_tolerances(data, tolerances or {})
    repeats = min(max(600 // len(data), 1), 10) if repeats is None else repeats
    splits = cross_validation(data, folds, repeats, seed)
    found = evaluate({kind: model} | baseline(data), data, splits, seed, workers, progress)
    model.reseeded(seed).fit(data.inputs, data.y, data.groups, data.side)
    method = f"{len(splits) // repeats}-fold cross-validation of {len(data)} rows"
    model.held_out_ = {
        "method": method + data.grouping,
        "models": {name: evaluation.scores for name, evaluation in found.items()},
    }
    if tolerances:
        model.held_out_["tolerances"] = beside_tolerances(found[kind].runs, tolerances)
    return model


def select_inputs(data: Dataset) -> tuple[GreyMICSelector, pd.DataFrame]:
    """The steps' selector, or a default one, fitted to every row; and the inputs as it saw them."""
    steps = replace(data.steps, selector=data.steps.selector or GreyMICSelector())
    model = new_model(replace(data, steps=steps), "forest", {})
    every = model.learn_columns(data.inputs, data.y, data.side)
    return model.selector_, clipped(every[model.selector_.feature_names_in_])


def predict_table(
    model: Any, table: pd.DataFrame, miss_cost: float | None = None
) -> tuple[pd.DataFrame, Scores, list[str]]:
    """The table with each row's assessment; scores, if it holds the targets; and notes."""
    if is_forecaster(model):
        series = model if isinstance(model, SeriesModel) else SeriesModel.around(model, table)
        return series.predict_table(table)
    model = load_for_tables(model)
    if miss_cost is not None:
        model = copy(model).set_params(miss_cost=miss_cost)
    assessed, scores, notes = model.assess(table), {}, list(table.attrs.get("notes", []))
    if {folded(name) for name in model.targets_} <= {folded(name) for name in table}:
        try:
            scores = _score_against(table, assessed, model)
        except ValueError as error:  # the predictions stand, whatever the target column holds
            notes.append(f"no scores: {error}")
    if count := assessed["outside"].sum():
        notes.append(
            f"WARNING: {count} of {len(table)} row(s) lie outside what the model covers, so their "
            "predictions are guesses; see the columns 'outside' and 'why'"
        )
    shown = assessed.round({name: 4 for name in assessed if name.startswith("P(")})
    return beside(table, shown), scores, notes


def _score_against(table: pd.DataFrame, assessed: pd.DataFrame, model: TableModel) -> Scores:
    labels = model.labels and list(model.classes or model.labels)
    known = {name: column_of(table, name, model.missing) for name in model.targets_}
    truth = read_targets(pd.DataFrame(known), model.targets_, labels)
    if not len(truth):
        return {}
    ordered = model.classes is not None or not (labels and isinstance(labels[0], str))
    found = score([truth.join(assessed)], model.targets_, labels, ordered)
    return {"method": f"the {len(truth)} row(s) with a target", "models": {"model": found}}


def score_tables(found: Scores) -> list[Table]:
    """A model's `held_out_`, or the scores from `predict_table`, to read."""
    if not found:
        return []
    if "steps" in found:
        return forecast_tables(found)
    name, scores = next(iter(found["models"].items()))
    tables = [metrics_table(f"Scores on {found['method']}", found["models"])]
    tables += [tolerance_table(found["tolerances"])] if "tolerances" in found else []
    return (
        [*tables, class_table(name, scores)]
        if "labels" in scores
        else tables + relative_error_tables(found["models"])
    )

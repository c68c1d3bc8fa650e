"""What the outburst paper reports of its ANFIS models, beyond the scores that any model gets."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..numerics.arrays import Floats
from ..optim.result import Result
from ..reporting.table import Table
from .contenders import POPULATION
from .data.dataset import Dataset
from .data.splits import Split
from .pipeline.table_model import TableModel
from .scoring.cross_validation import Examine, SplitResult

_MOST_POINTS = 100  # on a curve
_ROUNDED = "Accuracy is of the nearest class, with no miss cost and no rule for rows out of range."
_BY_COVERAGE = ["training accuracy", "training MSE", "test accuracy", "test MSE"]
_UNROUNDED = ["training accuracy", "training MSE", "test accuracy"]
_UNROUNDED += ["test MAE", "test MSE", "test RMSE"]


def examiners(models: Mapping[str, TableModel], data: Dataset) -> dict[str, Examine]:
    """For the models that round one output to a class. Each gives its errors by the rule count,
    with the fitted model's under None."""
    trainings = {name: getattr(model.estimator, "training", "") for name, model in models.items()}
    first = next((name for name, training in trainings.items() if training == "paper"), None)
    return {
        name: partial(_examine, labels=data.classes or data.labels, every_trial=name == first)
        for name, training in trainings.items()
        if training in ("paper", "hybrid") and data.task == "classify"
    }


def _examine(
    model: TableModel, split: Split, labels: list[Any], every_trial: bool
) -> dict[int | None, dict[str, float]]:
    fitted, (train, test, _) = model.estimator_, split
    X, y = model.encode(pd.concat([train.inputs, test.inputs])), pd.concat([train.y, test.y])
    estimators: dict[int | None, Any] = {None: fitted}
    if every_trial and len(fitted.trials_) > 1:
        for trial in fitted.trials_:
            start = clone(fitted).set_params(n_rules=trial.n_rules, optimizer=None)
            estimators[trial.n_rules] = start.fit(X[: len(train)], train.y)
    # A class that the training rows lack has a place among the labels, but no level in the model.
    places = pd.Index(labels).get_indexer(fitted.classes_)
    shifts = np.sort(fitted.levels_), np.sort(places - fitted.levels_)
    truth, found = pd.Index(labels).get_indexer(y), {}
    for key, estimator in estimators.items():
        outputs = estimator.unrounded(X)
        outputs += np.interp(outputs, *shifts)
        named = places[np.abs(outputs[:, None] - places).argmin(axis=1)]
        sides = np.split(outputs - truth, [len(train)]), np.split(named == truth, [len(train)])
        found[key] = {
            f"{side} {metric}": value
            for side, errors, right in zip(["training", "test"], *sides, strict=True)
            for metric, value in _metrics(errors, right).items()
        }
    return found


def _metrics(errors: Floats, right: Any) -> dict[str, float]:
    squared = np.mean(errors**2)
    sizes = {"MAE": np.abs(errors).mean(), "MSE": squared, "RMSE": squared**0.5}
    return {"accuracy": right.mean(), **sizes}


def unrounded(fits: Mapping[str, Sequence[SplitResult]]) -> pd.DataFrame:
    """Each examined model's means over its fits."""
    means = {
        name: pd.DataFrame([fit.examined[None] for fit in own]).mean() for name, own in fits.items()
    }
    return pd.DataFrame(means, _UNROUNDED).T.rename_axis("model")


def coverage(fits: Sequence[SplitResult]) -> pd.DataFrame:
    """For each rule count, the medians over the fits; and how it classifies, before any search."""
    rows = [
        {"rules": trial.n_rules, "threshold": trial.coverage, "error": trial.error}
        | (fit.examined or {}).get(trial.n_rules, {})
        for fit in fits
        for trial in fit.trials
    ]
    table = pd.DataFrame(rows, columns=["rules", "threshold", "error", *_BY_COVERAGE])
    medians = table.dropna(subset="threshold").groupby("rules").median()
    return medians.drop(columns=[name for name in _BY_COVERAGE if medians[name].isna().all()])


def mean_curves(searches: Mapping[str, Sequence[Result]]) -> pd.DataFrame:
    """The mean best value at the start, and at the ends of iterations, by the evaluations made."""
    if not searches:
        return pd.DataFrame()
    budgets = [own[0].nfev for own in searches.values()]
    step = POPULATION * math.ceil(max(budgets) / POPULATION / _MOST_POINTS)
    counts = np.unique([1, *range(POPULATION, max(budgets), step), *budgets])
    curves = {
        name: np.where(counts <= own[0].nfev, _mean_best(own, counts), np.nan)
        for name, own in searches.items()
    }
    return pd.DataFrame(curves, pd.Index(counts, name="evaluations"))


def iterations_to_reach(searches: Mapping[str, Sequence[Result]]) -> pd.DataFrame:
    """NaN where a search never does. The first population is iteration 0."""
    finals = [_mean_best(own, max(one.nfev for one in own)) for own in searches.values()]
    found = {}
    for name, own in searches.items():
        counts = np.unique(np.concatenate([one.history.nfev for one in own]))
        above = (_mean_best(own, counts)[:, None] > finals).sum(axis=0)
        found[name] = np.append((counts - 1) // POPULATION, np.nan)[above]
    return pd.DataFrame(found, list(searches)).T.rename_axis("model")


def _mean_best(searches: Sequence[Result], counts: Any) -> Floats:
    total: Any = sum(search.history.at(counts) for search in searches)
    return total / len(searches)


def tables(iterations: pd.DataFrame, errors: pd.DataFrame, by_rules: pd.DataFrame) -> list[Table]:
    """Those of `iterations_to_reach`, `unrounded` and `coverage` that have something to show."""
    found = []
    if len(iterations) > 1:
        rows = [
            [name, *("never" if math.isnan(count) else f"{count:.0f}" for count in counts)]
            for name, *counts in iterations.itertuples()
        ]
        title = "Iterations to reach each search's final training MSE"
        note = "When each line's mean curve reaches the end of each column's. "
        note += f"An iteration is {POPULATION} evaluations."
        found.append(Table(title, ["model", *iterations], rows, note))
    if len(errors):
        rows = [[name, *(f"{v:.4f}" for v in own)] for name, *own in errors.itertuples()]
        note = f"Means over the runs, with the classes as 0, 1, 2 and so on.\n{_ROUNDED}"
        found.append(Table("Errors of the unrounded output", ["model", *errors], rows, note))
    if len(by_rules) > 1:
        rows = [
            [str(count), f"{threshold:.3g}", *(f"{v:.4f}" for v in own)]
            for count, threshold, *own in by_rules.itertuples()
        ]
        header = ["rules", "coverage threshold", "validation MSE", *by_rules.columns[2:]]
        note = "Medians over the runs, before any search. Each run chooses by the validation MSE, "
        note += "inside its training rows."
        found.append(Table("Rules by coverage", header, rows, note, labels=0))
    return found

"""Fitting models on some rows and scoring them on others."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby
from statistics import median
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor

from ...models.shared.decisions import mistake_costs
from ...reporting.progress import new_progress_bar
from ..data.dataset import Dataset
from ..data.splits import Split
from ..pipeline.table_model import TableModel
from .parallel import run_jobs
from .scores import Scores, score


class SplitResult(NamedTuple):
    """One model, fitted and tested on one split."""

    run: int
    rows: pd.DataFrame
    """The tested rows' targets and assessments."""
    seconds: float
    """Processor time, which does not depend on how many threads or other fits were running."""
    search: Any
    trials: Any
    warned: list[Any]
    """Kept for the caller, whose filters and display a worker does not share."""
    columns: list[str]
    """Those that the estimator took."""
    examined: Any = None
    """What the caller's `examine` made of the fitted model."""


Examine = Callable[[TableModel, Split], Any]


@dataclass(frozen=True, eq=False)
class HeldOutResults:
    """One model's scores, its predictions in each run, and its fit to each split."""

    scores: Scores
    runs: list[pd.DataFrame]
    fits: list[SplitResult]


class CheapestClass(DummyClassifier):
    """Gives every row the first of these classes that the training rows hold."""

    def __init__(self, by_cost: list[Any]) -> None:
        super().__init__(strategy="constant")
        self.by_cost = by_cost

    def fit(self, X: Any, y: pd.Series) -> Self:
        present = set(y)
        self.constant = [next(label for label in self.by_cost if label in present)]
        return super().fit(X, y)


def classes_by_cost(y: pd.Series, labels: list[Any], miss_cost: float) -> list[Any]:
    """The labels, given from the safest, sorted by the cost of giving every row that one."""
    counts = y.value_counts().reindex(labels, fill_value=0).to_numpy()
    costs = counts @ mistake_costs(np.arange(len(labels)), miss_cost)
    return [labels[k] for k in costs.argsort(kind="stable")]


def baseline(data: Dataset, miss_cost: float = 1.0) -> dict[str, TableModel]:
    """The trivial model that a useful one must beat."""
    if data.task == "classify" and miss_cost != 1:
        # Chosen once: near a tie, each fold's own choice is wrong for its held-out rows, and so
        # costs more than any one class would.
        by_cost = classes_by_cost(data.targets.iloc[:, 0], data.labels, miss_cost)
        return {"cheapest class": TableModel(CheapestClass(by_cost))}
    if data.task == "classify":
        return {"majority class": TableModel(DummyClassifier(strategy="most_frequent"))}
    return {"training mean": TableModel(DummyRegressor())}


def evaluate(
    models: Mapping[str, TableModel],
    data: Dataset,
    splits: Sequence[Split],
    seed: int = 0,
    workers: int = -1,
    progress: bool = False,
    examine: Mapping[str, Examine] | None = None,
    meanwhile: Callable[[], Any] = lambda: None,
) -> dict[str, HeldOutResults]:
    """Fit every model afresh on every split. Each run has its own seed, which all models share.

    All are judged by the first one's miss cost. Fitted models are not kept, so `examine` has, by a
    model's name, a function that takes what else is wanted from each fit. This process runs
    `meanwhile` first, as any workers begin the fits.
    """
    names, split_at = list(models), lru_cache(2)(lambda index: splits[index])

    def job_at(index: int) -> Callable[[], SplitResult]:
        split, name = split_at(index // len(names)), names[index % len(names)]
        examiner = (examine or {}).get(name)
        return partial(_fit_and_test, models[name], split, seed + split.run, examiner)

    bar, n_fits = new_progress_bar(), len(splits) * len(models)
    task = bar.add_task("fitting", total=n_fits)
    with bar if progress else nullcontext():
        results = run_jobs(job_at, n_fits, workers, partial(bar.advance, task), meanwhile)
    for fitted in results:
        for message in fitted.warned:
            warnings.warn(message, stacklevel=2)
    fits = {name: results[k :: len(models)] for k, name in enumerate(models)}
    miss_cost = next(iter(models.values())).miss_cost
    return {name: _gather(own, data, miss_cost) for name, own in fits.items()}


def _fit_and_test(
    model: TableModel, split: Split, seed: int, examine: Examine | None
) -> SplitResult:
    model = clone(model).reseeded(seed)
    started = time.process_time()
    train = split.train
    with warnings.catch_warnings(record=True) as caught:
        model.fit(train.inputs, train.y, train.groups, train.side, train.times)
    seconds = time.process_time() - started
    rows = pd.concat([split.test.targets, model.assess(split.test.inputs)], axis=1)
    search, trials = (getattr(model.estimator_, name, None) for name in ("search_", "trials_"))
    warned, examined = [one.message for one in caught], examine and examine(model, split)
    return SplitResult(split.run, rows, seconds, search, trials, warned, model.columns_, examined)


def _gather(fits: list[SplitResult], data: Dataset, miss_cost: float) -> HeldOutResults:
    by_run = groupby(fits, lambda fit: fit.run)
    runs = [pd.concat([fit.rows for fit in own]).sort_index() for _, own in by_run]
    labels = (data.classes or data.labels) if data.task == "classify" else None
    scores = score(runs, list(data.targets), labels, data.ordered, miss_cost)
    return HeldOutResults(scores | {"seconds": median(fit.seconds for fit in fits)}, runs, fits)

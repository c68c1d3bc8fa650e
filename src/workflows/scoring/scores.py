"""Held-out scores, as plain dicts that go into JSON and model files."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from ...models.shared.decisions import mistake_costs
from ...tables.cells import label_text
from .alarms import alarms_by_cost
from .curves import ClassRows, curves, events, mean_auc

Scores = dict[str, Any]

RELATIVE, COST = "relative error", "cost"
_Z = NormalDist().inv_cdf(0.975)


def score(
    runs: Sequence[pd.DataFrame],
    targets: list[str],
    labels: list[Any] | None,
    ordered: bool,
    miss_cost: float = 1.0,
) -> Scores:
    """Each metric's mean and deviation over runs; for classes, also what each was called.

    A run holds each tested row's targets beside what `TableModel.assess` gave.
    """
    every = pd.concat(runs)
    found: Scores = {"rows": every.index.nunique(), "runs": len(runs)}
    if labels is None:
        metrics = {name: [_regression_metrics(run, name) for run in runs] for name in targets}
    else:
        pooled, *each = (ClassRows.of(rows, targets[0], labels) for rows in (every, *runs))
        wanted = events(pooled.counts, ordered)
        metrics = {targets[0]: [_class_metrics(run, wanted, ordered, miss_cost) for run in each]}
        found |= _class_scores(pooled, len(runs), labels, ordered, miss_cost)
    found["metrics"] = {name: _mean_and_deviation(each) for name, each in metrics.items()}
    return found | {"outside": float(every["outside"].mean())}


def _class_scores(
    rows: ClassRows, n_runs: int, labels: list[Any], ordered: bool, miss_cost: float
) -> Scores:
    confusion, names = rows.confusion(), [label_text(label) for label in labels]
    firsts = np.unique(rows.ids, return_index=True)[1]
    distinct = np.bincount(rows.true[firsts], minlength=len(labels)).tolist()
    found = {
        "labels": names,
        "ordered": ordered,
        "miss cost": float(miss_cost),
        "confusion": (confusion / n_runs).tolist(),
        "recall": [_recall(row[k], row.sum(), distinct[k]) for k, row in enumerate(confusion)],
    }
    if np.isin(rows.probabilities, [0, 1]).all() and len(np.unique(rows.named)) == 1:
        return found  # a baseline ranks nothing
    found["curves"] = curves(rows, names, ordered)
    if alarms := alarms_by_cost(rows, n_runs, ordered, miss_cost):
        found["alarms"] = alarms
    return found


def _mean_and_deviation(runs: list[dict[str, float]]) -> dict[str, Any]:
    """Of the metrics that every run has; and of precision, over the runs that raised an alarm."""
    table = pd.DataFrame(runs)
    known = {name: own.dropna() if name == "precision" else own for name, own in table.items()}
    return {
        name: {
            "mean": float(values.mean()),
            "sd": float(values.std()) if len(values) > 1 else None,
            "range": float(np.ptp(values)) if len(values) > 1 else None,
        }
        for name, values in known.items()
        if len(values) and values.notna().all()
    }


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """The 95% interval for a proportion seen in this many rows."""
    z2_n = _Z**2 / count
    middle = (share + z2_n / 2) / (1 + z2_n)
    half = np.sqrt(share * (1 - share) * z2_n + z2_n**2 / 4) / (1 + z2_n)
    return max(float(middle - half), 0.0), min(float(middle + half), 1.0)


def _recall(right: int, tested: int, rows: int) -> dict[str, Any]:
    """Testing a row again adds no evidence, so the interval counts distinct rows."""
    if not rows:
        return {"rows": 0}
    low, high = wilson_interval(right / tested, rows)
    return {"rows": rows, "recall": float(right / tested), "low": low, "high": high}


def _class_metrics(
    rows: ClassRows, wanted: list[list[int]], ordered: bool, miss_cost: float
) -> dict[str, float]:
    shares, metrics = rows.confusion() / len(rows.true), {}
    if miss_cost != 1:
        metrics[COST] = (shares * mistake_costs(np.arange(len(shares)), miss_cost)).sum()
    metrics |= {"accuracy": np.trace(shares), "AUC": mean_auc(rows, wanted)}
    if len(shares) == 2:
        [[k]], totals = wanted, [shares.sum(axis=0), shares.sum(axis=1)]
        for name, total in zip(["precision", "recall"], totals, strict=True):
            metrics[name] = shares[k, k] / total[k] if total[k] else np.nan
    if ordered:  # an error counts the classes between the true one and the predicted one
        ranks = np.arange(len(shares))
        steps = np.subtract.outer(ranks, ranks)
        squared = (shares * steps**2).sum()
        metrics |= {"MAE": (shares * abs(steps)).sum(), "MSE": squared, "RMSE": squared**0.5}
        metrics["called too low"] = shares[steps > 0].sum()
    return metrics


def _regression_metrics(run: pd.DataFrame, target: str) -> dict[str, float]:
    errors, variance = run[f"predicted {target}"] - run[target], run[target].var(ddof=0)
    squared = (errors**2).mean()
    explained = 1 - squared / variance if variance else np.nan
    one_sign = abs(np.sign(run[target]).sum()) == len(run)  # or there is nothing to be relative to
    relative = (errors / run[target]).abs().mean() if one_sign else np.nan
    sizes = {"MAE": errors.abs().mean(), "MSE": squared, "RMSE": squared**0.5}
    return {"R²": explained, "NMSE": 1 - explained, **sizes, RELATIVE: relative}

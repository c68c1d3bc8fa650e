"""Held-out scores, as plain dicts that go into JSON and model files."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from ...tables.cells import label_text

Scores = dict[str, Any]

RELATIVE = "relative error"
_Z = NormalDist().inv_cdf(0.975)


def score(
    runs: Sequence[pd.DataFrame], targets: list[str], labels: list[Any] | None, ordered: bool
) -> Scores:
    """Each metric's mean and deviation over runs; for classes, recalls and the confusion matrix.

    A run holds each tested row's targets beside what `TableModel.assess` gave.
    """
    every = pd.concat(runs)
    found: Scores = {"rows": every.index.nunique(), "runs": len(runs)}
    if labels is None:
        metrics = {name: [_regression_metrics(run, name) for run in runs] for name in targets}
    else:
        confusions = [_confusion(run, targets[0], labels) for run in runs]
        metrics = {targets[0]: [_class_metrics(each, ordered) for each in confusions]}
        confusion = np.sum(confusions, axis=0)
        distinct = every.loc[~every.index.duplicated(), targets[0]].value_counts()
        found["labels"] = [label_text(label) for label in labels]
        found["confusion"] = (confusion / len(runs)).tolist()
        found["recall"] = [
            _recall(row[k], row.sum(), int(distinct.get(label, 0)))
            for k, (label, row) in enumerate(zip(labels, confusion, strict=True))
        ]
    found["metrics"] = {name: _mean_and_deviation(each) for name, each in metrics.items()}
    return found | {"outside": float(every["outside"].mean())}


def _mean_and_deviation(runs: list[dict[str, float]]) -> dict[str, Any]:
    return {
        name: {
            "mean": float(values.mean()),
            "sd": float(values.std()) if len(runs) > 1 else None,
            "range": float(np.ptp(values)) if len(runs) > 1 else None,
        }
        for name, values in pd.DataFrame(runs).dropna(axis=1).items()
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


def _confusion(run: pd.DataFrame, target: str, labels: list[Any]) -> np.ndarray:
    true, predicted = (
        pd.Index(labels).get_indexer(run[c]) for c in (target, f"predicted {target}")
    )
    return np.bincount(true * len(labels) + predicted, minlength=len(labels) ** 2).reshape(
        len(labels), -1
    )


def _class_metrics(confusion: np.ndarray, ordered: bool) -> dict[str, float]:
    shares = confusion / confusion.sum()
    metrics = {"accuracy": np.trace(shares)}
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

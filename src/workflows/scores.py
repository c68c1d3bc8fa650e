"""Held-out scores, as plain dicts that go into JSON and model files, and as tables to read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..reporting.table import Table
from .inputs import label_text

Scores = dict[str, Any]

_RELATIVE = "relative error"
_Z = float(ndtri(0.975))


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
    pull = _Z**2 / count
    middle = (share + pull / 2) / (1 + pull)
    half = np.sqrt(share * (1 - share) * pull + pull**2 / 4) / (1 + pull)
    return max(float(middle - half), 0.0), min(float(middle + half), 1.0)


def _recall(right: int, tested: int, rows: int) -> dict[str, Any]:
    """Testing a row again adds no evidence, so the interval counts distinct rows."""
    if not rows:
        return {"rows": 0}
    low, high = wilson_interval(right / tested, rows)
    return {"rows": rows, "recall": float(right / tested), "low": low, "high": high}


def _confusion(run: pd.DataFrame, target: str, labels: list[Any]) -> np.ndarray:
    true, named = (pd.Index(labels).get_indexer(run[c]) for c in (target, f"predicted {target}"))
    return np.bincount(true * len(labels) + named, minlength=len(labels) ** 2).reshape(
        len(labels), -1
    )


def _class_metrics(confusion: np.ndarray, ordered: bool) -> dict[str, float]:
    shares = confusion / confusion.sum()
    metrics = {"accuracy": np.trace(shares)}
    if ordered:  # an error counts the classes between the true one and the one named
        steps = np.subtract.outer(*[np.arange(len(shares))] * 2)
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
    return {"R²": explained, "NMSE": 1 - explained, **sizes, _RELATIVE: relative}


def _lines(models: Mapping[str, Scores]) -> Iterator[tuple[str, dict[str, Any], Scores]]:
    for model, scores in models.items():
        for target, metrics in scores["metrics"].items():
            yield f"{model}: {target}" if len(scores["metrics"]) > 1 else model, metrics, scores


def relative_error_tables(models: Mapping[str, Scores]) -> list[Table]:
    """One table, if the targets have relative errors."""
    rows = [
        [
            key,
            f"{error['mean']:.2%}",
            "" if error["range"] is None else f"{error['range']:.2%}",
            f"{scores['seconds']:.3f}" if "seconds" in scores else "",
        ]
        for key, metrics, scores in _lines(models)
        if (error := metrics.get(_RELATIVE))
    ]
    header = ["model", "mean", "range over runs", "seconds a fit"]
    return [Table("Relative error", header, rows)] if rows else []


def metrics_table(title: str, models: Mapping[str, Scores]) -> Table:
    lines = {key: metrics for key, metrics, _ in _lines(models)}
    names = list(
        dict.fromkeys(name for metrics in lines.values() for name in metrics if name != _RELATIVE)
    )
    rows = [[key, *(_with_spread(own, name) for name in names)] for key, own in lines.items()]
    first, notes = next(iter(models.values())), []
    if first["runs"] > 1:
        notes.append(f"Mean ± standard deviation of {first['runs']} runs.")
    if "labels" in first and "MAE" in names:
        notes.append("MAE, MSE and RMSE count classes.")
    return Table(title, ["model", *names], rows, " ".join(notes))


def class_table(name: str, scores: Scores) -> Table:
    """The confusion matrix, with each class's recall."""
    header = ["true class", *(f"→ {label}" for label in scores["labels"])]
    rows = [
        [label, *(f"{count:.{int(scores['runs'] > 1)}f}" for count in counts), str(recall["rows"])]
        + (
            [f"{recall['recall']:.2f}", f"{recall['low']:.2f} to {recall['high']:.2f}"]
            if recall["rows"]
            else ["", ""]
        )
        for label, counts, recall in zip(
            scores["labels"], scores["confusion"], scores["recall"], strict=True
        )
    ]
    title = f"{name}: what each class was called" + (", in a mean run" * (scores["runs"] > 1))
    return Table(title, [*header, "rows", "recall", "95% interval"], rows)


def _with_spread(metrics: dict[str, Any], name: str) -> str:
    if (metric := metrics.get(name)) is None:
        return ""
    size = abs(metric["mean"])
    style = f".{max(4 - len(str(int(size))), 0)}f"
    has_units = "accuracy" not in metrics and name not in ("R²", "NMSE")
    if size >= 1e7 or (has_units and size < 0.01):
        style = ".2e"
    return " ± ".join(
        format(metric[key], style) for key in ("mean", "sd") if metric[key] is not None
    )

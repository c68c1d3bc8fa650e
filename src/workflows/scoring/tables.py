"""Scores as tables. Under `models`, the last is the baseline."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...reporting.table import Table
from .alarms import alarm_tables, missed_classes
from .curves import events
from .scores import COST, RELATIVE, Scores
from .tolerances import tolerance_table

_STEPS_SHOWN = 8
_CLASS_STEPS = ("MAE", "MSE", "RMSE", "called too low")
_MEANINGS = {
    COST: "The cost is the mean over the rows, where a right class costs 0.",
    "AUC": "AUC is the chance that a row of a class gets a higher probability of it than another "
    "row does; guessing gives 0.5.",
    "precision": "Precision is the share of the rows called a class that are of it.",
    "recall": "Recall is the share of a class's rows that are caught.",
    "accuracy": "Accuracy is the share of rows given the right class.",
    "called too low": "“Called too low” is the share given a safer class than their own.",
    "R²": "R² is 1 for perfect predictions, and 0 for ones as good as the mean.",
    "NMSE": "NMSE is 1 − R².",
    "MAE": "MAE is the mean size of an error; RMSE gives large errors more weight.",
}


def score_tables(found: Scores) -> list[Table]:
    """Lay out a model's `held_out_`, or the scores from `predict_table`, as tables."""
    if not found:
        return []
    name, scores = next(iter(found["models"].items()))
    tables = [metrics_table(f"Scores on {found['method']}", found["models"])]
    if "steps" in found:
        return tables + _step_tables(found["steps"]["ahead"], found["steps"]["RMSE"])
    if "tolerances" in found:
        tables.append(tolerance_table(found["tolerances"]))
    if "labels" in scores:
        by_class = [class_table(name, scores), *alarm_tables(name, scores)]
        # Accuracy would hide a class that is missed.
        tables = by_class + tables if missed_classes(scores) else tables + by_class
    else:
        tables += relative_error_tables(found["models"])
    if "shuffled" in found:
        title = "Scores on a shuffled fifth, which hold only for rows that lie between these"
        tables.append(metrics_table(title, found["shuffled"]))
    return tables


def glossary(found: Scores) -> str:
    """What the metrics in these scores mean."""
    used = _metrics_shown(found["models"])
    return " ".join(meaning for metric, meaning in _MEANINGS.items() if metric in used)


def _step_tables(steps: list[int], errors: Mapping[str, list[float]]) -> list[Table]:
    shown = np.unique(np.linspace(0, len(steps) - 1, _STEPS_SHOWN).round().astype(int))
    rows = [[name, *(f"{own[k]:.4g}" for k in shown)] for name, own in errors.items()]
    header = ["model", *(f"+{steps[k]}" for k in shown)]
    return [Table("RMSE by steps ahead", header, rows)] if len(steps) > 1 else []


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
        if (error := metrics.get(RELATIVE))
    ]
    header = ["model", "mean", "range over runs", "seconds per fit"]
    filled = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    lines = list(zip(*filled, strict=True))
    return [Table("Relative error", lines[0], lines[1:])] if rows else []


def _metrics_shown(models: Mapping[str, Scores]) -> list[str]:
    """Steps between two classes tell nothing new. Where a class is missed, accuracy goes last."""
    first = next(iter(models.values()))
    hidden = (RELATIVE, *_CLASS_STEPS) if len(first.get("labels", ())) == 2 else (RELATIVE,)
    used = {name: None for _, own, _ in _lines(models) for name in own if name not in hidden}
    if "labels" not in first:
        return list(used)
    places = [COST, "accuracy", "AUC", "precision", "recall"]
    if missed_classes(first):
        places.append(places.pop(1))
    return [name for name in dict.fromkeys([*places, *used]) if name in used]


def metrics_table(title: str, models: Mapping[str, Scores]) -> Table:
    """A row for each model and target, and a column for each metric."""
    lines = {key: metrics for key, metrics, _ in _lines(models)}
    names = _metrics_shown(models)
    rows = [[key, *(_with_spread(own, name) for name in names)] for key, own in lines.items()]
    first, notes = next(iter(models.values())), []
    if first["runs"] > 1:
        notes.append(f"Mean ± standard deviation of {first['runs']} runs.")
    if "labels" in first and "MAE" in names:
        notes.append("MAE, MSE and RMSE count classes.")
    if "recall" in names and "ordered" in first:
        [[k]] = events(np.sum(first["confusion"], axis=1), first["ordered"])
        notes.append(f"Precision and recall are of class {first['labels'][k]}.")
    if COST in names:
        notes.append(f"A miss costs {first.get('miss cost', 1):g}, and any other mistake 1.")
    return Table(title, ["model", *names], rows, " ".join(notes))


def class_table(name: str, scores: Scores) -> Table:
    """The confusion matrix, with each class's precision and recall."""
    confusion, decimals = np.array(scores["confusion"]), 1 if scores["runs"] > 1 else 0
    header, rows = ["true class", *(f"→ {label}" for label in scores["labels"])], []
    for k, (label, own) in enumerate(zip(scores["labels"], scores["recall"], strict=True)):
        counts = [f"{count:.{decimals}f}" for count in confusion[k]]
        named = confusion[:, k].sum()
        precision, recall = f"{confusion[k, k] / named:.2f}" if named else "", ["", ""]
        if own["rows"]:
            recall = [f"{own['recall']:.2f}", f"{own['low']:.2f} to {own['high']:.2f}"]
        rows.append([label, *counts, str(own["rows"]), precision, *recall])
    title = f"{name}: confusion matrix"
    if scores["runs"] > 1:
        title += ", as the mean of the runs"
    return Table(title, [*header, "rows", "precision", "recall", "95% interval"], rows)


def _with_spread(metrics: dict[str, Any], name: str) -> str:
    if (metric := metrics.get(name)) is None:
        return ""
    size = abs(metric["mean"])
    style = f"z.{max(4 - len(str(int(size))), 0)}f" if size < 1e7 else ".2e"
    has_units = "accuracy" not in metrics and name not in ("R²", "NMSE")
    if has_units and size < 0.01:
        style = ".2e"
    return " ± ".join(
        format(metric[key], style) for key in ("mean", "sd") if metric[key] is not None
    )

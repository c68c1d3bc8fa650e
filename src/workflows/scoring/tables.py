"""Scores as tables and sentences. Under `models`, the last is the baseline."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...notes import WarningNote
from ...reporting.table import Table
from ...reporting.text import number_text
from .scores import RELATIVE, Scores
from .tolerances import tolerance_table

UNSELECTED = " without selection"
_NOTABLE_LOSS = 0.01  # of R² or accuracy
_STEPS_SHOWN = 8
_MEANINGS = {
    "accuracy": "Accuracy is the share of rows given the right class.",
    "called too low": "“Called too low” is the share given a safer class than their own.",
    "R²": "R² is 1 for perfect predictions, and 0 for ones as good as the mean.",
    "NMSE": "NMSE is 1 − R².",
    "MAE": "MAE is the mean size of an error; RMSE gives large errors more weight.",
}


def score_tables(found: Scores) -> list[Table]:
    """A model's `held_out_`, or the scores from `predict_table`, to read."""
    if not found:
        return []
    name, scores = next(iter(found["models"].items()))
    tables = [metrics_table(f"Scores on {found['method']}", found["models"])]
    if "steps" in found:
        return tables + _step_tables(found["steps"]["ahead"], found["steps"]["RMSE"])
    if "tolerances" in found:
        tables.append(tolerance_table(found["tolerances"]))
    if "labels" in scores:
        tables.append(class_table(name, scores))
    else:
        tables += relative_error_tables(found["models"])
    if "shuffled" in found:
        title = "Scores on a shuffled fifth, which hold only for rows that lie between these"
        tables.append(metrics_table(title, found["shuffled"]))
    return tables


def main_metric(scores: Scores) -> str:
    """The metric by which models are ranked."""
    return "accuracy" if "labels" in scores else "RMSE"


def losses(models: Mapping[str, Scores], target: str) -> dict[str, float]:
    """Each model's main metric, with the sign that makes less better."""
    metric = main_metric(next(iter(models.values())))
    sign = -1 if metric == "accuracy" else 1
    return {name: sign * own["metrics"][target][metric]["mean"] for name, own in models.items()}


def verdict(found: Scores, name: str | None = None, opening: str = "On") -> str:
    """How this model, or else the best, did beside the baseline."""
    *candidates, baseline = models = found["models"]
    metric, clauses = main_metric(models[baseline]), []
    for target in models[baseline]["metrics"]:
        loss = losses(models, target)
        best = name or min(candidates, key=loss.__getitem__)
        own, trivial = (
            f"{-loss[one]:.1%}" if metric == "accuracy" else number_text(loss[one], 4)
            for one in (best, baseline)
        )
        which = f" with {best}" if len(candidates) > 1 else ""
        clauses.append(
            f"the {metric} for {target} is {own}{which}, "
            f"against {trivial} for the baseline ({baseline})"
        )
    return f"{opening} {found['method']}, {'; '.join(clauses)}."


def baseline_warnings(found: Scores) -> list[str]:
    """One for each target that the first model predicts no better than the baseline."""
    name, *_, baseline = models = found["models"]
    return [
        WarningNote(f"{name} predicted {target!r} no better than the baseline ({baseline})")
        for target in models[name]["metrics"]
        if (loss := losses(models, target))[name] >= loss[baseline]
    ]


def selection_warnings(found: Scores) -> list[str]:
    """One for each target whose score is clearly lower with input selection than without."""
    name, *_ = models = found["models"]
    metric = "accuracy" if "labels" in models[name] else "R²"
    warnings: list[str] = []
    for target, unselected in models.get(name + UNSELECTED, {}).get("metrics", {}).items():
        if metric in unselected:
            own, other = models[name]["metrics"][target][metric]["mean"], unselected[metric]["mean"]
            if own < other - _NOTABLE_LOSS:
                warnings.append(
                    WarningNote(
                        f"selection lowered the {metric} for {target!r} "
                        f"from {other:.3f} to {own:.3f}"
                    )
                )
    return warnings


def glossary(found: Scores) -> str:
    """What the metrics in these scores mean."""
    first = next(iter(found["models"].values()))
    used = {metric for own in first["metrics"].values() for metric in own}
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


def metrics_table(title: str, models: Mapping[str, Scores]) -> Table:
    """A row for each model and target, and a column for each metric."""
    lines = {key: metrics for key, metrics, _ in _lines(models)}
    names = list(
        dict.fromkeys(name for metrics in lines.values() for name in metrics if name != RELATIVE)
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
    decimals = 1 if scores["runs"] > 1 else 0
    rows = [
        [label, *(f"{count:.{decimals}f}" for count in counts), str(recall["rows"])]
        + (
            [f"{recall['recall']:.2f}", f"{recall['low']:.2f} to {recall['high']:.2f}"]
            if recall["rows"]
            else ["", ""]
        )
        for label, counts, recall in zip(
            scores["labels"], scores["confusion"], scores["recall"], strict=True
        )
    ]
    title = f"{name}: confusion matrix"
    if scores["runs"] > 1:
        title += ", as the mean of the runs"
    return Table(title, [*header, "rows", "recall", "95% interval"], rows)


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

"""Scores as sentences: how a model did beside the baseline, which is the last of `models`."""

from collections.abc import Mapping

from ...notes import WarningNote
from ...reporting.text import number_text
from .alarms import caught_and_tested, missed_classes
from .scores import COST, Scores

UNSELECTED = " without selection"
_NOTABLE_LOSS = 0.01  # of R² or accuracy


def main_metric(scores: Scores) -> str:
    """The metric by which a model is judged."""
    if "labels" not in scores:
        return "RMSE"
    return "accuracy" if scores.get("miss cost", 1) == 1 else COST


def ranking_metric(models: Mapping[str, Scores], target: str) -> str:
    """The main metric; but AUC, where even the most accurate model misses a class."""
    *candidates, _ = models
    if (metric := main_metric(models[candidates[0]])) != "accuracy":
        return metric
    best = min(candidates, key=losses(models, target, metric).__getitem__)
    have_auc = all("AUC" in own["metrics"][target] for own in models.values())
    return "AUC" if have_auc and missed_classes(models[best]) else metric


def losses(models: Mapping[str, Scores], target: str, metric: str) -> dict[str, float]:
    """Each model's metric, with the sign that makes less better."""
    sign = -1 if metric in ("accuracy", "AUC") else 1
    return {name: sign * own["metrics"][target][metric]["mean"] for name, own in models.items()}


def best_model(models: Mapping[str, Scores], target: str) -> str:
    """Of those other than the baseline."""
    *candidates, _ = models
    return min(candidates, key=losses(models, target, ranking_metric(models, target)).__getitem__)


def verdict(found: Scores, name: str | None = None, opening: str = "On") -> str:
    """How this model, or else the best, did beside the baseline."""
    *candidates, baseline = models = found["models"]
    metric, clauses = main_metric(models[baseline]), []
    for target in models[baseline]["metrics"]:
        loss = losses(models, target, metric)
        best = name or best_model(models, target)
        if metric != COST and (missed := missed_classes(models[best])):
            clauses.append(_catch_clause(best, models[best], missed[0]))
            continue
        own, trivial = (
            f"{-loss[one]:.1%}" if metric == "accuracy" else number_text(loss[one], 4)
            for one in (best, baseline)
        )
        which = f" with {best}" if len(candidates) > 1 else ""
        clauses.append(
            f"the {metric} for {target} is {own}{which}, "
            f"against {trivial} for the baseline ({baseline})"
        )
        if alarms := models[best].get("alarms"):
            clauses.append(_catch_clause("it", models[best], alarms["order"][-1]))
    cost = f" A miss costs {models[baseline]['miss cost']:g}." if metric == COST else ""
    return f"{opening} {found['method']}, {'; '.join(clauses)}.{cost}"


def _catch_clause(name: str, scores: Scores, k: int) -> str:
    (caught, tested), [metrics] = caught_and_tested(scores, k), scores["metrics"].values()
    clause = (
        f"{name} catches {caught:,.0f} of the {tested:,.0f} rows of class {scores['labels'][k]}"
    )
    if "AUC" not in metrics:
        return clause
    return f"{clause}; its AUC is {metrics['AUC']['mean']:.2f}, where guessing gives 0.5"


def baseline_warnings(found: Scores) -> list[str]:
    """One for each target that the first model predicts no better than the baseline."""
    name, *_, baseline = models = found["models"]
    return [
        WarningNote(f"{name} predicted {target!r} no better than the baseline ({baseline})")
        for target in models[name]["metrics"]
        if (loss := losses(models, target, main_metric(models[name])))[name] >= loss[baseline]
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

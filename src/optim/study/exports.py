"""A study as tidy rows, for programs."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import statistics
from .journal import curve_counts
from .results import Results

_VERDICTS = {1: "win", 0: "tie", -1: "loss"}
_UNLISTED = ("curve", "row", "constraints", "fronts")
_INDICATORS = ("hypervolume", "igd_plus")
Rows = Iterator[dict[str, Any]]


def run_rows(study: Results) -> Rows:
    unlisted = _UNLISTED + (_INDICATORS if study.measure == "error" else ("x", "optimum", "value"))
    for i, j, pair in _pairs(study):
        for seed, record in zip(study.seeds, study.records[i][j], strict=True):
            fields = {key: value for key, value in record._asdict().items() if key not in unlisted}
            error = record.value - record.optimum if record.status == "ok" else math.nan
            yield (
                pair
                | {"seed": seed, "max_evals": study.cases[i].max_evals, "error": error}
                | fields
            )


def summary_rows(study: Results) -> Rows:
    for view in study.views:
        measure = {} if view.measure == "error" else {"measure": view.measure}
        for i, j, pair in _pairs(view):
            row = pair | measure | {name: table[i, j] for name, table in view.descriptives.items()}
            verdict, p_holm, p_value = (table[i, j] for table in view.rank_sums)
            word = "" if pair["optimizer"] == view.reference else _VERDICTS[verdict]
            yield row | {"verdict": word, "p_holm": p_holm, "p_value": p_value}


def curve_rows(study: Results) -> Rows:
    lower, median, upper = study.quartiles
    reached = statistics.targets_reached(study.curves).mean(axis=2)
    for i, j, pair in _pairs(study):
        counts, positions = np.unique(curve_counts(study.cases[i].max_evals), return_index=True)
        for count, k in zip(counts, positions, strict=True):
            has_targets = study.cases[i].optimum_known and study.measure == "error"
            yield pair | {
                "evaluations": count,
                "lower_quartile": lower[i, j, k],
                "median": median[i, j, k],
                "upper_quartile": upper[i, j, k],
                "targets_reached": reached[i, j, k] if has_targets else math.nan,
            }


def _pairs(study: Results) -> Iterator[tuple[int, int, dict[str, Any]]]:
    for i, case in enumerate(study.cases):
        for j, name in enumerate(study.optimizers):
            yield i, j, {"function": case.name, "dim": case.dim, "optimizer": name}

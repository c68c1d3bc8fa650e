"""`qevo select`, and the selection inside `qevo fit --select`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from sklearn.base import clone

from ..models.decisions import class_ranks
from ..models.selection.clipping import SigmaClipper
from ..models.selection.selector import STEPS, GreyMICSelector
from ..reporting.table import Table
from .columns import find_column
from .inputs import as_labels, as_numbers, label_text


def read_ranges(table: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """From the columns `column`, `lower` and `upper`. An empty end is no limit."""
    names, lower, upper = (table[find_column(table, n)] for n in ("column", "lower", "upper"))
    ends = pd.DataFrame({"low": as_numbers(lower), "high": as_numbers(upper)}, as_labels(names))
    ends = ends.fillna({"low": -float("inf"), "high": float("inf")})
    return {name: (low, high) for name, low, high in ends.itertuples()}


def class_numbers(labels: pd.Series, classes: Sequence[Any] | None) -> pd.DataFrame:
    """What to rank inputs against: each class's place in the order, or else a 0/1 column each."""
    codes, distinct = pd.factorize(labels, sort=True)
    if (ranks := class_ranks(distinct.to_numpy(), classes)) is not None:
        return pd.DataFrame({labels.name: ranks[codes]}, labels.index)
    return pd.DataFrame({f"{labels.name}={label_text(c)}": 1.0 * (labels == c) for c in distinct})


def clipped(X: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(SigmaClipper().fit_transform(X), X.index, X.columns)


def fit_selector(selector: GreyMICSelector, X: pd.DataFrame, Y: pd.DataFrame) -> GreyMICSelector:
    """A table of ranges may cover more columns than this run takes in."""
    selector, known = clone(selector), Y.notna().all(axis=1).to_numpy()
    if selector.ranges:
        selector.ranges = {name: ends for name, ends in selector.ranges.items() if name in X}
        if not selector.ranges:
            raise ValueError("none of the columns that have a range is an input")
    return selector.fit(clipped(X[known]), Y[known])


def selection_tables(selector: GreyMICSelector) -> list[Table]:
    """How many columns each step dropped; and the ranking, of those that made their quota."""
    report = selector.report_
    counts = pd.crosstab(report["step"], report["group"])
    labels = {step: f"dropped for {step}" for step in STEPS} | {"": "kept"}
    funnel = [["all", *map(str, counts.sum())]]
    funnel += [[text, *map(str, counts.loc[s])] for s, text in labels.items() if s in counts.index]
    shown = selector.candidates_
    grades = shown.filter(like="grade for ")
    rows = [
        [name, group, "kept" if kept else "dropped", why, *(f"{g:.3f}" * (g == g) for g in own)]
        for (name, group, kept, why), own in zip(
            shown[["group", "kept", "why"]].itertuples(), grades.to_numpy().tolist(), strict=True
        )
    ]
    return [
        Table("Columns by group", ["", *counts], funnel),
        Table("Ranking", ["column", "group", "verdict", "as it", *grades], rows, labels=4),
    ]


def selection_dict(selector: GreyMICSelector) -> dict[str, Any]:
    """For JSON, where a column that was dropped before grading has null grades."""
    report = selector.report_.astype(object).where(selector.report_.notna(), None)
    return {
        "kept": list(report.index[selector.report_["kept"]]),
        "columns": report.to_dict("index"),
    }

"""Scores on a table that was given for prediction, and that holds the targets too."""

from typing import Any

import pandas as pd

from ...tables.encoding import column_of
from ..data.targets import read_targets
from ..pipeline.table_model import TableModel
from .cross_validation import classes_by_cost
from .scores import Scores, score


def score_against(
    table: pd.DataFrame, assessed: pd.DataFrame, model: TableModel
) -> tuple[Scores, pd.DataFrame | None]:
    if not table.index.is_unique:
        table, assessed = table.reset_index(drop=True), assessed.reset_index(drop=True)
    labels = list(model.classes or model.labels) if model.labels else None
    known = {name: column_of(table, name, model.missing) for name in model.targets_}
    truth = read_targets(pd.DataFrame(known), model.targets_, labels)
    if not len(truth):
        return {}, None
    ordered = model.classes is not None or not (labels and isinstance(labels[0], str))
    rows = truth.join(assessed)
    runs = {"model": rows} | _guess(rows, model, labels)
    found = {
        name: score([run], model.targets_, labels, ordered, model.miss_cost)
        for name, run in runs.items()
    }
    return {"method": f"the {len(truth)} row(s) with a target", "models": found}, rows


def _guess(
    rows: pd.DataFrame, model: TableModel, labels: list[Any] | None
) -> dict[str, pd.DataFrame]:
    """The baseline: the one answer that suits these rows best."""
    if labels is None:
        means = rows[model.targets_].mean().add_prefix("predicted ")
        return {"mean of these rows": rows.assign(**means)}
    [target] = model.targets_
    columns = {f"predicted {target}": classes_by_cost(rows[target], labels, model.miss_cost)[0]}
    name = "majority class" if model.miss_cost == 1 else "cheapest class"
    return {f"{name} of these rows": rows[[target, "outside"]].assign(**columns)}

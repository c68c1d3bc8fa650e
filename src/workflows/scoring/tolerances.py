"""Held-out errors beside what a product's specification allows."""

from collections.abc import Mapping, Sequence

import pandas as pd

from ...checks import check_number
from ...reporting.table import Table
from ...tables.columns import find_column
from ..data.dataset import Dataset
from .scores import Scores


def check_tolerances(data: Dataset, tolerances: Mapping[str, float]) -> dict[str, float]:
    """With each target as the table spells it."""
    if tolerances and data.task != "regress":
        raise ValueError("a tolerance is for a regression; see `task=`")
    return {
        find_column(data.targets, name): check_number(f"the tolerance of {name}", limit, 1e-300)
        for name, limit in tolerances.items()
    }


def tolerance_scores(runs: Sequence[pd.DataFrame], tolerances: Mapping[str, float]) -> Scores:
    """For each target, the size of its held-out errors and the share within its tolerance."""
    rows, found = pd.concat(runs), {}
    for name, limit in tolerances.items():
        errors = (rows[f"predicted {name}"] - rows[name]).abs()
        found[name] = {
            "tolerance": limit,
            "MAE": float(errors.mean()),
            "95th percentile": float(errors.quantile(0.95)),
            "within": float((errors <= limit).mean()),
        }
    return found


def tolerance_table(found: Scores) -> Table:
    """`tolerance_scores`, to read."""
    rows = []
    for name, own in found.items():
        errors = f"{own['MAE']:.4g}", f"{own['95th percentile']:.4g}"
        rows.append([name, f"± {own['tolerance']:g}", *errors, f"{own['within']:.1%}"])
    header = ["target", "tolerance", "mean error", "95% are under", "rows within"]
    return Table("Held-out errors beside the tolerance", header, rows)

"""The cheapest recipe that has already been made and measured, to compare with."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...tables.cells import label_text
from ...tables.columns import match_columns
from ...tables.encoding import as_numbers, masked
from .derived import Derived
from .names import Limits
from .result import PastRow
from .search import RecipeSearch

_NEAR = 0.01  # of an input's spread, or of the total: rows seldom have an exact value


def measured_rows(
    table: pd.DataFrame, numbers: list[str], categories: dict[str, str], missing: Sequence[str]
) -> pd.DataFrame:
    """The rows of these categories that have all of these numbers, under the models' names."""
    columns = iter(match_columns(table, [*numbers, *categories]))
    values = {name: as_numbers(masked(table[next(columns)], missing)) for name in numbers}
    alike = np.ones(len(table), bool)
    for category, column in zip(categories.values(), columns, strict=True):
        alike &= (table[column].map(label_text) == category).to_numpy(bool)
    return pd.DataFrame(values, table.index)[alike].dropna()


def cheapest_row(rows: pd.DataFrame, search: RecipeSearch, limits: Limits) -> PastRow | None:
    """Of those within every limit. A recipe that was measured several times goes by its mean."""
    space, derived = search.space, search.derived
    outputs = [name for name in rows if name not in space.names]
    means = rows.groupby(space.names)[outputs].transform("mean")
    recipes = rows[space.names].to_numpy()
    allowed = _within(rows.assign(**means), derived, limits)
    if space.parts:
        allowed &= abs(recipes[:, space.parts].sum(axis=1) - space.total) <= _NEAR * abs(
            space.total
        )
    if not allowed.any():
        return None
    costs = np.where(allowed, recipes @ search.prices, np.inf)
    best = int(costs.argmin())
    return PastRow(
        row=rows.index.tolist()[best],
        cost=float(costs[best]),
        recipe=dict(zip(space.names, recipes[best].tolist(), strict=True)) | space.categories,
        derived=derived.of_recipe(recipes[best]),
        outputs=means.iloc[best].to_dict(),
    )


def _within(rows: pd.DataFrame, derived: Derived, limits: Limits) -> np.ndarray:
    values = derived.values(rows[derived.amounts].to_numpy())
    rows = rows.assign(**dict(zip(derived.formulas, values.T, strict=True)))
    allowed = np.ones(len(rows), bool)
    for name, (low, high) in limits.items():
        slack = _NEAR * rows[name].std(ddof=0) + 1e-9 * abs(low) if low == high else 0.0
        allowed &= rows[name].between(low - slack, high + slack).to_numpy()
    return allowed


def comparison(past: PastRow | None, cost: float) -> str:
    if past is None:
        return "No row of the table met the targets within the limits, so none is compared."
    measured = ", ".join(f"{name} {value:.5g}" for name, value in past.outputs.items())
    gap = f"{abs(cost / past.cost - 1):.1%}" if past.cost > 0 else f"{abs(cost - past.cost):.5g}"
    text = (
        f"The table's cheapest row that met the targets is row {past.row} ({measured}), at "
        f"{past.cost:.5g}. This recipe costs {gap} {'more' if cost > past.cost else 'less'}"
    )
    if cost > past.cost:
        return f"{text}, so consider that row; but its measurement has no margin for error."
    return f"{text}."

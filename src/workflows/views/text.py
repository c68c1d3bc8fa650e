"""A model's selected inputs, rules, formula and importances, in words and tables."""

import pandas as pd

from ...models.base import Storable
from ...models.shared.names import quoted
from ...reporting.report import Listing
from ...reporting.table import Table
from ...reporting.text import number_text
from ..pipeline.table_model import TableModel


def formula(model: TableModel, digits: int = 12) -> str | None:
    """The model's formula, if it has one, from the table's own columns to every output."""
    indicators = [name for one in model.inputs_ if one.categories for name in one.features]
    if (own := model.estimator_.report_formula(indicators, digits)) is None:
        return None
    lines = _derivations(model)
    if indicators:
        lines.append("# `A=b` is 1 where column A holds b, and otherwise 0")
    lines.append(own)
    if (total := model.steps.sum_as) is not None:
        parts = model.steps.summed(model.targets_)
        lines.append(f"{quoted(total)} = {' + '.join(map(quoted, parts))}")
    return "\n".join(lines)


def _derivations(model: TableModel) -> list[str]:
    return [f"{quoted(one.name)} = {one.formula}" for one in model.derived_]


def rules(model: TableModel) -> list[Listing]:
    """The model's rules, if it has any."""
    text = model.estimator_.report_rules()
    return [] if text is None else [Listing("Rules", text)]


def model_sections(model: TableModel) -> list[Listing | Table]:
    """All that describes the model in text: its `main_sections`, then its `rules`."""
    return [*main_sections(model), *rules(model)]


def main_sections(model: TableModel) -> list[Listing | Table]:
    """The selected inputs, the formulas and the estimator's own sections, where there are any."""
    found: list[Listing | Table] = []
    if hasattr(model, "selector_"):
        kept = model.selector_.report_.query("kept").index
        listed = f"Selected {len(kept)} of {len(model.selector_.report_)}: {', '.join(kept)}"
        found.append(Listing("Selected inputs", listed))
    if (text := formula(model)) is not None:
        found.append(Listing("Formula", text))
    elif model.derived_:
        found.append(Listing("Derived inputs", "\n".join(_derivations(model))))
    return [*found, *model.estimator_.report_sections()]


def miss_cost_text(model: TableModel) -> str:
    return (
        f"the miss cost is {model.miss_cost:g}: naming too safe a class costs that much, "
        "and any other mistake costs 1"
    )


def importances(estimator: Storable) -> pd.Series | None:
    """The estimator's own measure, if it has one, which names the series. The greatest is first."""
    found = estimator.input_importances()
    return None if found is None else found.sort_values(ascending=False, kind="stable")


def cell_text(value: object, digits: int = 6) -> str:
    """A value as a table shows it. A gap is empty."""
    if pd.isna(value):
        return ""
    return number_text(value, digits) if isinstance(value, float) else str(value)

"""`qevo explain`."""

import pandas as pd

from ..fuzzy.estimator import ANFIS
from ..fuzzy.explanation import describe_rules, explain_row, number_text
from ..reporting.table import Table
from .columns import find_column
from .describing import findings
from .model import TableModel

_LEAST_SHARE = 0.01


def describe(model: TableModel) -> str:
    is_fuzzy = isinstance(model.estimator_, ANFIS)
    body = describe_rules(model) if is_fuzzy else model.estimator_.summary()
    return "\n\n".join([body, *findings(model)])


def row_tables(model: TableModel, table: pd.DataFrame, number: int | None) -> list[Table]:
    """The row's inputs and prediction, and the rules behind it."""
    if number is None and len(table) == 1:
        number = table.index[0]
    if number not in table.index:
        raise ValueError(
            f"choose a row of data with --row, from {table.index[0]} to {table.index[-1]}"
        )
    row = table.loc[[number]]
    inputs = row[[find_column(row, one.name) for one in model.inputs_]]
    assessed = model.assess(row)
    why = assessed.pop("why").iloc[0]
    shown = pd.concat([inputs, assessed.drop(columns="outside").round(4)], axis=1)
    values = [[str(name), _cell(column.iloc[0], 8)] for name, column in shown.items()]
    caution = f"OUTSIDE what the model covers: {why}." if why else ""
    prediction = Table(f"Row {number}", ["column", "value"], values, caution)
    if not isinstance(model.estimator_, ANFIS):
        return [prediction]

    rules = explain_row(model, row).round({"share": 3, "membership": 3}).reset_index()
    strong = rules[rules["share"] >= min(_LEAST_SHARE, rules["share"].max())]
    note = "The model's output is the rules' conclusions, weighted by their shares."
    if weak := len(rules) - len(strong):
        note += f" {weak} rule(s) under 1% are not shown."
    cells = [[_cell(value, 4) for value in rule] for rule in strong.itertuples(index=False)]
    return [
        prediction,
        Table("The rules that fired", list(rules), cells, note, labels=0),
    ]


def _cell(value: object, digits: int) -> str:
    return number_text(value, digits) if isinstance(value, float) else str(value)

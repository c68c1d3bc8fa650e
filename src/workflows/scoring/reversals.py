"""What any model says of real rows as one input moves, and where it calls a worse row safer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...models.shared.directions import Evidence
from ...models.shared.examples import Examples
from ...models.shared.likelihood import Gaussian, Likelihood, Ordinal
from ...models.shared.scaling import Scaler
from ...numerics.arrays import Floats, Ints
from ...tables.columns import match_columns
from ...tables.encoding import Input, as_labels, as_numbers, column_of, encode, learn_inputs, masked
from ..data.dataset import Dataset
from ..pipeline.table_model import TableModel

MOST_ROWS, _FEWEST_ROWS = 200, 10
_STEPS = 9  # from a row's own value to the worst in training
_PREDICTIONS, _CELLS = 20_000, 500_000  # that a count may take, and that each step may
TOLERANCE = 0.01
"""A smaller fall is not counted: of a probability, or as a share of the predictions' range."""


def sample_rows(table: pd.DataFrame, most: int = MOST_ROWS) -> pd.DataFrame:
    """At most this many, and the same each time."""
    return table if len(table) <= most else table.sample(most, random_state=0)


def varied(
    model: TableModel, rows: pd.DataFrame, changes: Mapping[str, np.ndarray]
) -> dict[str, pd.DataFrame]:
    """For each input in turn, the assessments of each row at each of its values, row by row.

    `changes` has an input's values as [row, value].
    """
    places = [np.arange(len(rows)).repeat(values.shape[1]) for values in changes.values()]
    ends, repeated = np.cumsum([len(own) for own in places]), np.concatenate(places)
    blocks = {n: slice(end - changes[n].size, end) for n, end in zip(changes, ends, strict=True)}
    found, columns = match_columns(rows, [one.name for one in model.inputs_]), {}
    for one, name in zip(model.inputs_, found, strict=True):
        column = masked(rows[name], model.missing)
        columns[one.name] = (as_labels(column) if one.categories else as_numbers(column))[repeated]
        if one.name in changes:
            columns[one.name][blocks[one.name]] = changes[one.name].ravel()
    assessed = model.assess(pd.DataFrame(columns))
    return {name: assessed.iloc[block] for name, block in blocks.items()}


def levels(model: TableModel, assessed: pd.DataFrame) -> Floats:
    """As [row, level]: the outputs, or the probability of reaching each class but the safest."""
    results = assessed.drop(columns=["outside", "why"])
    if model.labels is None:
        return results.to_numpy()
    return results.iloc[:, :1:-1].to_numpy().cumsum(axis=1)[:, ::-1]


def ranks(model: TableModel, assessed: pd.DataFrame) -> Ints:
    """Of each row's predicted class, from the safest."""
    return pd.Index(model.labels).get_indexer(assessed.iloc[:, 0])


def own_values(model: TableModel, rows: pd.DataFrame, one: Input) -> Floats:
    """With NaN for gaps."""
    return as_numbers(column_of(rows, one.name, model.missing))


def kept_directions(model: TableModel) -> dict[str, int]:
    """Those that the fitted model keeps by its form."""
    found = getattr(model.estimator_, "directions_", None)
    pairs = [] if found is None else zip(model.columns_, found.tolist(), strict=True)
    return {name: direction for name, direction in pairs if direction}


def supported_directions(data: Dataset) -> dict[str, int]:
    """Those that the table's rows show for its columns of numbers, and for every target alike."""
    if data.task == "classify" and not data.ordered:
        return {}
    inputs = learn_inputs(data.inputs)
    X = encode(inputs, data.inputs, data.missing)[0]
    likelihood: Likelihood
    if data.task == "classify":
        Y = pd.Index(data.labels).get_indexer(data.y)[:, None].astype(np.float64)
        likelihood = Ordinal(len(data.labels))
    else:
        Y, likelihood = data.targets.to_numpy(np.float64), Gaussian()
        Y = Scaler.standard(Y).transform(Y)
    targets = [Examples(X.to_numpy(), y[:, None], np.ones(len(y))) for y in Y.T]
    agreed = np.mean([Evidence.of(rows, likelihood).supported() for rows in targets], axis=0)
    numbers = {one.name for one in inputs if not one.categories}
    pairs = zip(X, agreed.tolist(), strict=True)
    return {name: int(own) for name, own in pairs if abs(own) == 1 and name in numbers}


def count_reversals(
    model: TableModel, rows: pd.DataFrame, directions: Mapping[str, int]
) -> dict[str, Any] | None:
    """Make each directed input of each row worse, in steps up to the end of its training range.

    A row is reversed if some step lowers an output, or the probability of reaching some class, or
    the class itself. Returns the counts, or None if no column of the model has a direction.
    """
    if not (inputs := [one for one in model.inputs_ if one.name in directions]):
        return None
    most = min(_PREDICTIONS // (_STEPS * len(inputs)), _CELLS // (len(inputs) * rows.shape[1]))
    rows = sample_rows(rows, int(np.clip(most, _FEWEST_ROWS, MOST_ROWS)))
    steps = {}
    for one in inputs:  # the first step is the row itself; a gap stays a gap
        own, rising = own_values(model, rows, one), directions[one.name] > 0
        worst = np.maximum(own, one.high) if rising else np.minimum(own, one.low)
        steps[one.name] = np.linspace(own, worst, _STEPS, axis=1)
    by_input, any_reversed = {}, np.zeros(len(rows), bool)
    for name, assessed in varied(model, rows, steps).items():
        values = levels(model, assessed).reshape(len(rows), _STEPS, -1)
        falls, safer = values[:, 0] - values.min(axis=1), np.zeros(len(rows), bool)
        if model.labels:
            classes = ranks(model, assessed).reshape(len(rows), _STEPS)
            safer = classes.min(axis=1) < classes[:, 0]
        least = TOLERANCE * (1.0 if model.labels else np.ptp(values[:, 0], axis=0))
        counted = safer | (falls > least).any(axis=1)
        any_reversed |= counted
        by_input[name] = {
            "direction": directions[name],
            "reversed": int(counted.sum()),
            "safer": int(safer.sum()),
            "greatest_fall": float(falls[counted].max(initial=0.0)),
        }
    return {"rows": len(rows), "reversed": int(any_reversed.sum()), "inputs": by_input}


def directions_to_check(model: TableModel, data: Dataset) -> Mapping[str, int]:
    """The user's; or else the model's own; or else those that the rows support."""
    return data.directions or kept_directions(model) or supported_directions(data)


def is_hazard(data: Dataset) -> bool:
    """Whether the user has said which way is worse, so that reversals are always counted."""
    return data.classes is not None or bool(data.directions)

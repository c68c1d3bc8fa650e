"""The inputs that the user declares to be rising or falling."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...numerics.arrays import Floats
from ...tables.columns import Names, find_columns
from ...tables.encoding import encode, learn_inputs
from ...tables.expressions import Expression

_NUDGE = 0.01  # of an input's standard deviation


def declared_directions(
    table: pd.DataFrame,
    inputs: pd.DataFrame,
    derive: Mapping[str, str],
    rising: Names,
    falling: Names,
) -> dict[str, int]:
    """1 for each rising input, and −1 for each falling one. `table` holds every column."""
    up, down = find_columns(table, rising), find_columns(table, falling)
    directions = dict.fromkeys(up, 1) | dict.fromkeys(down, -1)
    for name in directions:
        if name in up and name in down:
            raise ValueError(f"{name!r} is in both `rising=` and `falling=`")
        if name not in inputs and name not in derive:
            raise ValueError(f"{name!r} has a direction, but is not among the inputs")
        if name in inputs and not is_numeric_dtype(inputs[name]):
            raise ValueError(
                f"{name!r} holds text, which has no order to rise in; write its grades as numbers"
            )
    if directions and derive:
        _check_derived(inputs, derive, directions)
    return directions


def _check_derived(
    inputs: pd.DataFrame, derive: Mapping[str, str], directions: Mapping[str, int]
) -> None:
    """An input that is computed from a directed one must not work against it."""
    columns = dict(encode(learn_inputs(inputs), inputs, ())[0].items())
    before = _derived_values(columns, derive)
    for source in [name for name in directions if name in columns]:
        worse = columns[source] + directions[source] * _NUDGE * columns[source].std()
        for name, values in _derived_values(columns | {source: worse}, derive).items():
            moves = np.sign(np.nan_to_num(values - before[name]))
            if ((moves != 0) & (moves != directions.get(name, 0))).any():
                advice = "drop one of the two"
                if abs(moves.sum()) == abs(moves).sum():
                    advice = f"put it in `{'rising' if moves.sum() > 0 else 'falling'}=`"
                raise ValueError(
                    f"{name!r} is derived from {source!r}, and could undo its direction; {advice}"
                )


def _derived_values(
    columns: Mapping[str, pd.Series], derive: Mapping[str, str]
) -> dict[str, Floats]:
    known = {name: column.to_numpy() for name, column in columns.items()}
    for name, text in derive.items():
        known[name] = Expression(text)(known.__getitem__)
    return {name: known[name] for name in derive}

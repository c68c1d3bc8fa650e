"""Rows in which some inputs vary while the others keep typical values."""

from typing import Any

import numpy as np

from ...numerics.arrays import Floats


def sweep(typical: Floats, columns: int | list[int], values: Floats) -> Floats:
    """A copy of the `typical` row for each of the `values`, which replace these columns."""
    rows = np.tile(typical, (len(values), 1))
    rows[:, columns] = values
    return rows


def sweep_input(estimator: Any, column: int, n_points: int) -> Floats:
    """One input crosses its usual training range, with the others at their medians."""
    low, high = estimator.usual_range_[:, column]
    return sweep(estimator.input_spread_[1], column, np.linspace(low, high, n_points))

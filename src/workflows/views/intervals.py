"""A regression's intervals as columns, in no more digits than they warrant, and as a table."""

import warnings

import numpy as np
import pandas as pd

from ...models.coverage import OutsideCoverageWarning
from ...models.shared.conformal import check_level
from ...numerics.arrays import Floats
from ...reporting.table import Table
from ...reporting.text import number_text
from ..pipeline.table_model import TableModel

DEFAULT_LEVEL = 0.9
_LEVELS_SHOWN = (0.5, 0.8, 0.9, 0.95, 0.99)
_DIGITS = 2  # of a half-width, as the Guide to the Expression of Uncertainty in Measurement advises


def with_intervals(
    assessed: pd.DataFrame, model: TableModel, table: pd.DataFrame, level: float
) -> pd.DataFrame:
    """What `assess` gave, with the ends of its interval after each prediction, and rounded.

    A row whose interval has no ends gets gaps, and is rounded as for the widest interval.
    """
    with warnings.catch_warnings(action="ignore", category=OutsideCoverageWarning):
        lows, highs = (
            ends.reshape(len(table), -1) for ends in model.predict_interval(table, level)
        )
    columns = {}
    each = zip(model.targets_, model.error_models(), lows.T, highs.T, strict=True)
    for target, errors, low, high in each:
        name = f"predicted {target}"
        predicted, names = assessed[name].to_numpy(), [name, *end_names(target, model.targets_)]
        far = np.isinf(high)
        margins = np.where(far, errors.margin_range(level)[-1], high - predicted)
        for key, values in zip(
            names, (predicted, *np.where(far, np.nan, [low, high])), strict=True
        ):
            columns[key] = rounded(values, margins)
    return pd.DataFrame(columns, assessed.index).assign(**assessed[["outside", "why"]])


def end_names(target: str, targets: list[str]) -> list[str]:
    return [f"low {target}", f"high {target}"] if len(targets) > 1 else ["low", "high"]


def why_no_intervals(model: TableModel, level: float) -> str:
    check_level(level)
    if not (errors := model.error_models()):
        return "this model holds no held-out errors, as no file of qevo 0.1.0 does; fit it again"
    if level > (highest := errors[0].highest_level):
        return f"the held-out errors are too few; `level={int(100 * highest) / 100}` is the most"
    return ""


def rounded(values: Floats, margins: Floats) -> np.ndarray:
    """Each value to the place of its margin's last useful digit. A margin of 0 keeps them all."""
    useful = margins > 1e-12 * np.abs(values)
    places = (_DIGITS - 1 - np.floor(np.log10(np.where(useful, margins, 1.0)))).astype(int)
    found = values.copy()
    for place in np.unique(places[useful]):
        rows = useful & (places == place)
        found[rows] = values[rows].round(place) + 0.0  # never -0
    whole = useful.all() and places.max() <= 0 and np.abs(found).max() < 2**53
    return found.astype(np.int64) if whole else found


def interval_parts(model: TableModel) -> list[Table | str]:
    """How wide a regression's intervals are."""
    if model.labels is not None:
        return []
    if not (levels := [level for level in _LEVELS_SHOWN if not why_no_intervals(model, level)]):
        return [f"It gives no prediction intervals: {why_no_intervals(model, _LEVELS_SHOWN[0])}."]
    rows = [
        [target, *(_span(errors.margin_range(level)) for level in levels)]
        for target, errors in zip(model.targets_, model.error_models(), strict=True)
    ]
    note = "From the row whose error is expected to be least to the one where it is greatest."
    header = ["target", *(f"{level:.0%}" for level in levels)]
    return [Table("Half-widths of the prediction intervals", header, rows, note)]


def _span(margins: Floats) -> str:
    return " to ".join(dict.fromkeys(number_text(margin, _DIGITS) for margin in margins))

"""The picture of a forecast."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from ...reporting.figures import COLOURS, INK, add_legend, drawing
from ...reporting.text import wrapped
from .series_model import SeriesModel

_MOST_DRAWN = 2000  # as shapes; more go into an SVG as a picture


def plot_forecast(
    model: SeriesModel,
    measured: pd.Series,
    held_out: pd.DataFrame,
    next_values: pd.DataFrame | None,
) -> Figure:
    """The held-out rows; the newest of them, with the next values; and each model's error."""
    name, steps = model.estimator_.variant, model.held_out_["steps"]
    horizon = steps["ahead"][-1]
    with drawing(10, 6) as figure:
        axes = figure.subplot_mosaic("AAA;BBC")
        for key, rows in ("A", held_out), ("B", held_out.iloc[-max(72, 3 * horizon) :]):
            label = f"{name}, {horizon} ahead"
            _draw_series(axes[key], measured[rows.index], rows[name].rename(label))
        if next_values is not None:
            times, (middle, low, high) = next_values.index, next_values.to_numpy().T
            label = f"next values, with {model.level:.0%} intervals"
            axes["B"].vlines(times, low, high, color=COLOURS[1], alpha=0.35, lw=2)
            axes["B"].plot(times, middle, ".-", color=COLOURS[1], label=label)
        for label, errors in steps["RMSE"].items():
            if horizon > 1:
                axes["C"].plot(steps["ahead"], errors, ".-", label=label)
            else:
                axes["C"].barh(label, errors[0])
        if horizon > 1:
            axes["C"].set(xlabel="steps ahead", ylim=(0, None))
            axes["C"].locator_params("x", integer=True)
            axes["C"].legend()
        else:
            axes["C"].invert_yaxis()
        titles = "The last 30%, held out from training", "The newest rows", "Held-out RMSE"
        for panel, title in zip(axes.values(), titles, strict=True):
            panel.set_title(title, loc="left")
        figure.legend(*axes["B"].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


def plot_predictions(measured: pd.Series, predicted: pd.Series) -> Figure:
    """One series of forecasts beside the measurements."""
    with drawing(10, 3.2) as figure:
        lines = _draw_series(figure.subplots(), measured, predicted)
        add_legend(figure, lines, loc="outside upper right", ncols=2)
    return figure


def _draw_series(axes: Axes, measured: pd.Series, predicted: pd.Series) -> list[Any]:
    style: dict[str, Any] = {"rasterized": len(measured) > _MOST_DRAWN, "ms": 1.5}
    lines = axes.plot(measured, ".-", color=INK, lw=0.7, label="measured", **style)
    lines += axes.plot(predicted, color=COLOURS[0], lw=0.9, label=predicted.name, **style)
    axes.set_ylabel(wrapped(measured.name))
    if isinstance(measured.index, pd.DatetimeIndex):
        ticks = AutoDateLocator()
        axes.xaxis.set_major_locator(ticks)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks))
    else:
        axes.set_xlabel(str(measured.index.name or "row"))
    return lines

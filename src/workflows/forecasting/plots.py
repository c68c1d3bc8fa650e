"""The picture of a forecast."""

from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from ...reporting.figures import COLOURS, house_style

if TYPE_CHECKING:
    from .study import Forecast

_INK = "#222222"


def plot_forecast(found: "Forecast") -> Figure:
    """The held-out rows; the newest of them, with the next values; and each model's error."""
    model, measured = found.model, found.measured
    name, steps = model.estimator_.variant, model.held_out_["steps"]
    horizon = steps["ahead"][-1]
    with house_style():
        figure = Figure((10, 6), layout="constrained")
        axes = figure.subplot_mosaic("AAA;BBC")
        for key, rows in ("A", found.held_out), ("B", found.held_out.iloc[-max(72, 3 * horizon) :]):
            truth = measured[rows.index]
            axes[key].plot(truth, ".-", color=_INK, lw=0.7, ms=1.5, label="measured")
            axes[key].plot(rows[name], color=COLOURS[0], lw=0.9, label=f"{name}, {horizon} ahead")
            axes[key].set_ylabel(model.target.name)
            if isinstance(rows.index, pd.DatetimeIndex):
                axes[key].xaxis.set_major_locator(ticks := AutoDateLocator())
                axes[key].xaxis.set_major_formatter(ConciseDateFormatter(ticks))
            else:
                axes[key].set_xlabel(rows.index.name)
        if found.next_values is not None:
            times, (middle, low, high) = found.next_values.index, found.next_values.to_numpy().T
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

"""What each input does to any model's prediction, while the others keep typical values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..models.names import input_names
from ..reporting.figures import COLOURS, add_legend, panels
from ..reporting.report import Plot
from ..reporting.text import shortened, wrapped
from .describing import importances
from .inputs import Input
from .model import TableModel
from .plots import MOST_TARGETS, plot_importances

_POINTS, _MOST_PANELS = 41, 12
_NOTE = (
    "One input crosses its training range while the others stay at their medians. Where inputs "
    "rise and fall together, this passes through rows that never occur; dots mark those that the "
    "model itself flags. It shows what the model does, and not what causes what."
)


def sweeps(model: TableModel) -> dict[str, pd.DataFrame]:
    """For each input, the model's assessments, indexed by that input's value."""
    medians = dict(
        zip(input_names(model.estimator_), model.estimator_.input_spread_[1], strict=True)
    )
    typical = {one.name: _typical(one, medians) for one in model.inputs_}
    values = {o.name: o.categories or np.linspace(o.low, o.high, _POINTS) for o in model.inputs_}
    swept = np.repeat(np.arange(len(values)), [len(own) for own in values.values()])
    columns = {}
    for j, (name, own) in enumerate(values.items()):
        columns[name] = np.full(
            len(swept), typical[name], object if isinstance(own, list) else float
        )
        columns[name][swept == j] = own
    assessed = model.assess(pd.DataFrame(columns))
    return {
        name: assessed[swept == j].set_axis(own) for j, (name, own) in enumerate(values.items())
    }


def _typical(one: Input, medians: dict[str, float]) -> Any:
    """For text, a category that most rows have, or else the first."""
    if not one.categories:
        return one.median
    return one.categories[np.argmax([medians.get(name, 0) for name in one.features])]


def effect_plots(model: TableModel) -> Iterator[Plot]:
    if not model.inputs_:
        return
    found = sweeps(model)
    results = list(next(iter(found.values())))[:-2]
    outputs = [results[1:]] if model.labels else [[name] for name in results[:MOST_TARGETS]]
    if (own := importances(model.estimator_)) is not None and own.any():
        yield Plot("What matters most", plot_importances(own))
    for columns in outputs:
        label = "probability" if model.labels else columns[0]
        swings = {name: np.ptp(sweep[columns], axis=0).max() for name, sweep in found.items()}
        ranked = pd.Series(swings, name=f"how far it moves the {label}").sort_values(
            ascending=False
        )
        if own is None and len(outputs) == 1:
            yield Plot("What matters most", plot_importances(ranked))
        if moving := {name: found[name] for name in ranked[ranked > 0].index[:_MOST_PANELS]}:
            title = "Each input's effect" + f" on the {label}" * (len(outputs) > 1)
            yield Plot(title, _plot_sweeps(moving, columns, label), _NOTE)


def _plot_sweeps(found: dict[str, pd.DataFrame], columns: list[str], label: str) -> Figure:
    with panels(len(found), 2.4, 2.2) as (figure, grid):
        for axes, (name, sweep) in zip(grid, found.items(), strict=True):
            axes.sharey(grid[0])
            axes.set_xlabel(wrapped(name, 28))
            for k, column in enumerate(columns):
                _draw_sweep(axes, sweep[column], sweep["outside"], COLOURS[k % len(COLOURS)])
        figure.supylabel(shortened(label, 36), fontsize="medium")
        if len(columns) > 1:
            keys = [
                Line2D([], [], color=COLOURS[k % len(COLOURS)], label=column)
                for k, column in enumerate(columns)
            ]
            add_legend(figure, keys, loc="outside upper right", ncols=min(len(keys), 4))
    return figure


def _draw_sweep(axes: Axes, values: pd.Series, outside: pd.Series, colour: str) -> None:
    if values.index.dtype.kind == "f":
        axes.plot(values, ":", color=colour)
        axes.plot(values.mask(outside), color=colour)
        axes.locator_params("x", nbins=4)
    else:
        axes.plot(values.to_numpy(), "o", color=colour, markersize=4)
        names = [shortened(name, 12) for name in values.index]
        upright = len(names) * max(map(len, names)) > 20
        axes.set_xticks(range(len(names)), names, rotation=90 * upright, fontsize=7)
        axes.set_xlim(-0.5, len(names) - 0.5)

"""What each input does to any model's prediction, while the others keep typical values."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from rich.cells import cell_len

from ...models.shared.names import input_names
from ...models.shared.sweeps import sweep
from ...reporting.figures import COLOURS, add_legend, panels
from ...reporting.report import Plot
from ...reporting.text import shortened, wrapped
from ..pipeline.table_model import TableModel
from .plots import MOST_TARGETS, plot_importances
from .text import importances

_POINTS, _MOST_PANELS = 41, 12
_NOTE = (
    "One input crosses its training range while the others stay at their medians{texts}. Where "
    "inputs rise and fall together, this passes through rows that never occur; the line is dotted "
    "where the model itself flags them. It shows what the model does, and not what causes what."
)


def effect_plots(model: TableModel) -> Iterator[Plot]:
    """The inputs' importances, and the prediction as each input crosses its range."""
    typical = typical_row(model)
    found = sweeps(model, typical)
    texts = "".join(
        f", and {one.name} at {typical[one.name]}" for one in model.inputs_ if one.categories
    )
    results = list(next(iter(found.values())).drop(columns=["outside", "why"]))
    outputs = [results[1:]] if model.labels else [[name] for name in results[:MOST_TARGETS]]
    if (own := importances(model.estimator_)) is not None and (own > 0).sum() > 1:
        yield Plot("What matters most", plot_importances(own))
    for columns in outputs:
        label = "probability" if model.labels else columns[0]
        ranges = pd.Series(
            {name: np.ptp(one[columns], axis=0).max() for name, one in found.items()}
        )
        ranges = ranges.sort_values(ascending=False).rename(f"how far it moves the {label}")
        if moving := {name: found[name] for name in ranges[ranges > 0].index[:_MOST_PANELS]}:
            if own is None and len(outputs) == 1 and len(moving) > 1:
                yield Plot("What matters most", plot_importances(ranges))
            if len(columns) > len(COLOURS):  # so many classes' lines could not be told apart
                return
            title = "Each input's effect"
            if len(outputs) > 1:
                title += f" on the {label}"
            figure = _plot_sweeps(moving, _colours(model, columns), label)
            yield Plot(title, figure, _NOTE.format(texts=texts))


def typical_row(model: TableModel) -> dict[str, Any]:
    """Medians. For text, a category that most rows have, or else the first."""
    estimator = model.estimator_
    medians = dict(zip(input_names(estimator), estimator.input_spread_[1], strict=True))
    return {
        one.name: one.categories[np.argmax([medians.get(name, 0) for name in one.features])]
        if one.categories
        else one.median
        for one in model.inputs_
    }


def sweeps(model: TableModel, typical: dict[str, Any]) -> dict[str, pd.DataFrame]:
    """For each input, the model's assessments, indexed by that input's value."""
    inputs, centre, grids = model.inputs_, list[float](), list[np.ndarray]()
    for one in inputs:
        if one.categories:  # each stands as its index until the rows are made
            centre.append(one.categories.index(typical[one.name]))
            grids.append(np.arange(len(one.categories)))
        else:
            centre.append(typical[one.name])
            grids.append(np.linspace(one.low, one.high, _POINTS))
    typical_values = np.array(centre, np.float64)
    rows = np.vstack([sweep(typical_values, j, grid) for j, grid in enumerate(grids)])
    table = pd.DataFrame(rows, columns=[one.name for one in inputs], copy=False)
    for one in inputs:
        if one.categories:
            table[one.name] = np.array(one.categories, object)[table[one.name].astype(int)]
    assessed = model.assess(table)
    swept = np.repeat(np.arange(len(grids)), [len(grid) for grid in grids])
    return {
        one.name: assessed[swept == j].set_axis(one.categories or grids[j])
        for j, one in enumerate(inputs)
    }


def _colours(model: TableModel, columns: list[str]) -> dict[str, Any]:
    """Ordered classes run from blue to red, so that the worst never looks safe."""
    if model.labels and (model.classes or not isinstance(model.labels[0], str)):
        scale = LinearSegmentedColormap.from_list("", [COLOURS[0], "#e6b800", "#c00020"])
        return dict(zip(columns, scale(np.linspace(0, 1, len(columns))), strict=True))
    return dict(zip(columns, cycle(COLOURS), strict=False))


def _plot_sweeps(found: dict[str, pd.DataFrame], colours: dict[str, Any], label: str) -> Figure:
    with panels(len(found), 2.4, 2.2) as (figure, grid):
        for axes, (name, assessed) in zip(grid, found.items(), strict=True):
            axes.sharey(grid[0])
            axes.set_xlabel(wrapped(name, 28))
            for column, colour in colours.items():
                _draw_sweep(axes, assessed[column], assessed["outside"], colour)
        figure.supylabel(shortened(label, 36), fontsize="medium")
        if len(colours) > 1:
            keys = [Line2D([], [], color=colour, label=name) for name, colour in colours.items()]
            across = min(len(keys), len(grid), 4)
            figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(keys) // across))
            add_legend(figure, keys, loc="outside upper right", ncols=across)
    return figure


def _draw_sweep(axes: Axes, values: pd.Series, outside: pd.Series, colour: Any) -> None:
    if values.index.dtype.kind == "f":
        axes.plot(values, ":", color=colour)
        axes.plot(values.mask(outside), color=colour)
        axes.locator_params("x", nbins=4)
    else:
        axes.plot(values.to_numpy(), "o", color=colour, markersize=4)
        names = [shortened(name, 12) for name in values.index]
        upright = len(names) * max(map(cell_len, names)) > 30
        axes.set_xticks(range(len(names)), names, rotation=90 if upright else 0, fontsize=7)
        axes.set_xlim(-0.5, len(names) - 0.5)

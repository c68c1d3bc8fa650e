"""What each input does to any model's predictions: for each of some real rows, and in the mean."""

from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from rich.cells import cell_len

from ...models.shared.names import input_names
from ...numerics.arrays import Flags, Floats
from ...reporting.figures import COLOURS, add_legend, panels
from ...reporting.report import Plot
from ...reporting.text import shortened, wrapped
from ...tables.cells import label_text
from ..pipeline.table_model import TableModel
from ..scoring.reversals import levels, sample_rows, varied
from .plots import MOST_TARGETS, plot_importances
from .text import importances

_POINTS, _MOST_PANELS = 41, 12
_MOST_ROWS, _CELLS = 40, 4e6  # of the rows that are predicted, which a wide table has fewer of
_FROM_ROWS = (
    "One input crosses its training range. Each thin line is one of {count} real rows, whose other "
    "inputs stay as they are, and the thick line is their mean."
)
_FROM_MEDIANS = (
    "One input crosses its training range while the others stay at their medians{texts}. A model "
    "file holds no rows, so their own curves are only in the report of the fit, or of a row."
)
_CAUTION = (
    " Where inputs rise and fall together, this passes through rows that never occur; the line is "
    "dotted where the model flags most of them. It shows what the model does, and not what causes "
    "what."
)


class Curves(NamedTuple):
    """Individual conditional expectations (Goldstein and others, 2015), for one input."""

    grid: np.ndarray
    values: Floats
    """[row, point, output]"""
    outside: Flags
    """Whether most rows are, at each point."""


class Effects(NamedTuple):
    """What the inputs do to one target, or to a classifier's probabilities."""

    label: str
    outputs: list[int]
    ranges: pd.Series
    """How far each input moves them, the largest first."""
    curves: dict[str, Curves]
    """Of the inputs that move them most."""


def effect_plots(model: TableModel, rows: pd.DataFrame | None = None) -> Iterator[Plot]:
    """Which inputs matter most, and how each moves each output. Without `rows`, at the medians."""
    rows, note = _rows_to_vary(model, rows)
    every = list(_effects(model, rows))
    if (own := importances(model.estimator_)) is not None and (own > 0).sum() > 1:
        yield Plot("What matters most", plot_importances(own))
    for effects in every:
        if own is None and len(every) == 1 and len(effects.curves) > 1:
            yield Plot("What matters most", plot_importances(effects.ranges))
        if _can_be_drawn(effects):
            title = "Each input's effect" + (f" on the {effects.label}" if len(every) > 1 else "")
            yield Plot(title, _plot_curves(model, [effects]), note + _CAUTION)


def plot_all_effects(model: TableModel, rows: pd.DataFrame | None = None) -> Figure:
    """The curves of `effect_plots`, in one figure."""
    every = _effects(model, _rows_to_vary(model, rows)[0])
    if not (drawn := list(filter(_can_be_drawn, every))):
        raise ValueError(
            f"a constant model, or one of over {len(COLOURS)} classes, has no such plot"
        )
    return _plot_curves(model, drawn)


def _rows_to_vary(model: TableModel, rows: pd.DataFrame | None) -> tuple[pd.DataFrame, str]:
    """Some of these rows, or else a typical one; and a caption that says which."""
    if rows is None:
        typical = typical_row(model)
        texts = [f", and {o.name} at {typical[o.name]}" for o in model.inputs_ if o.categories]
        return pd.DataFrame([typical]), _FROM_MEDIANS.format(texts="".join(texts))
    most = int(np.clip(_CELLS / (_POINTS * len(model.inputs_) ** 2), 1, _MOST_ROWS))
    rows = sample_rows(rows, most)
    return rows, _FROM_ROWS.format(count=len(rows))


def _effects(model: TableModel, rows: pd.DataFrame) -> Iterator[Effects]:
    found, names = row_curves(model, rows), _output_names(model)
    outputs = [list(range(len(names)))]
    if model.labels is None:
        outputs = [[k] for k in outputs[0][:MOST_TARGETS]]
    for shown in outputs:
        label = "probability" if model.labels else names[shown[0]]
        ranges = pd.Series(
            {n: np.ptp(c.values[..., shown], axis=1).max(axis=1).mean() for n, c in found.items()}
        )
        ranges = ranges.sort_values(ascending=False).rename(f"how far it moves the {label}")
        moving = {name: found[name] for name in ranges[ranges > 0].index[:_MOST_PANELS]}
        yield Effects(label, shown, ranges, moving)


def _can_be_drawn(effects: Effects) -> bool:
    """More classes than colours could not be told apart."""
    return bool(effects.curves) and len(effects.outputs) <= len(COLOURS)


def typical_row(model: TableModel) -> dict[str, Any]:
    """Each input's median. For text, the category that most rows have, or else the first."""
    estimator = model.estimator_
    medians = dict(zip(input_names(estimator), estimator.input_spread_[1], strict=True))
    return {
        one.name: one.categories[np.argmax([medians.get(name, 0) for name in one.features])]
        if one.categories
        else one.median
        for one in model.inputs_
    }


def row_curves(model: TableModel, rows: pd.DataFrame) -> dict[str, Curves]:
    """For each input. Ordered classes give the probability of reaching each but the safest."""
    grids = {
        one.name: np.array(one.categories, object)
        if one.categories
        else np.linspace(one.low, one.high, _POINTS)
        for one in model.inputs_
    }
    found = varied(model, rows, {name: np.tile(x, (len(rows), 1)) for name, x in grids.items()})
    curves = {}
    for name, assessed in found.items():
        shape, nominal = (len(rows), len(grids[name])), _is_nominal(model)
        values = assessed.iloc[:, 1:-2].to_numpy() if nominal else levels(model, assessed)
        outside = assessed["outside"].to_numpy().reshape(shape).mean(axis=0) > 0.5
        curves[name] = Curves(grids[name], values.reshape(*shape, -1), outside)
    return curves


def _is_nominal(model: TableModel) -> bool:
    return bool(model.labels and model.classes is None and isinstance(model.labels[0], str))


def _output_names(model: TableModel) -> list[str]:
    if model.labels is None:
        return [f"predicted {name}" for name in model.targets_]
    labels = [label_text(label) for label in model.labels]
    if _is_nominal(model):
        return [f"P({label})" for label in labels]
    return [*(f"P({label} or worse)" for label in labels[1:-1]), f"P({labels[-1]})"]


def _colours(model: TableModel, count: int) -> Any:
    """Ordered classes run toward red, so that the worst never looks safe."""
    if model.labels is None or _is_nominal(model):
        return cycle(COLOURS)
    scale = LinearSegmentedColormap.from_list("", ["#c00020", "#e6b800", COLOURS[0]])
    return scale(np.linspace(0, 1, count))[::-1]


def _plot_curves(model: TableModel, every: list[Effects]) -> Figure:
    """A panel for each input of each. Several are targets, so all have the same colour."""
    colours = list(islice(_colours(model, len(every[0].outputs)), len(every[0].outputs)))
    with panels(sum(len(effects.curves) for effects in every), 2.4, 2.2) as (figure, grid):
        unused = iter(grid)
        for effects in every:
            own = list(islice(unused, len(effects.curves)))
            for axes, (name, curves) in zip(own, effects.curves.items(), strict=True):
                axes.sharey(own[0])
                axes.set_xlabel(wrapped(name, 28))
                if len(every) > 1:
                    axes.set_ylabel(wrapped(effects.label, 28))
                for k, colour in zip(effects.outputs, colours, strict=True):
                    _draw_curves(axes, curves, k, colour)
        if len(every) == 1:
            figure.supylabel(shortened(every[0].label, 36), fontsize="medium")
        if model.labels:
            named = zip(_output_names(model), colours, strict=True)
            keys = [Line2D([], [], color=colour, label=name) for name, colour in named]
            across = min(len(keys), len(grid), 4)
            figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(keys) // across))
            add_legend(figure, keys, loc="outside upper right", ncols=across)
    return figure


def _draw_curves(axes: Axes, curves: Curves, output: int, colour: Any) -> None:
    values, numbers = curves.values[..., output], curves.grid.dtype.kind == "f"
    x, mean = curves.grid if numbers else np.arange(len(curves.grid)), values.mean(axis=0)
    if len(values) > 1:  # as one line with gaps, which keeps the page small and quick to draw
        broken = np.column_stack([values, np.full(len(values), np.nan)]).ravel()
        axes.plot(np.tile(np.append(x, np.nan), len(values)), broken, c=colour, lw=0.5, alpha=0.25)
    if numbers:
        axes.plot(x, mean, ":", color=colour, lw=2, zorder=3)
        axes.plot(x, np.where(curves.outside, np.nan, mean), color=colour, lw=2, zorder=3)
        axes.locator_params("x", nbins=4)
    else:
        axes.plot(x, mean, "o", color=colour, markersize=5, zorder=3)
        names = [shortened(name, 12) for name in curves.grid]
        upright = len(names) * max(map(cell_len, names)) > 30
        axes.set_xticks(x, names, rotation=90 if upright else 0, fontsize=7)
        axes.set_xlim(-0.5, len(names) - 0.5)

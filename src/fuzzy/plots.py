"""A fitted ANFIS in pictures, in the user's column names and units."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from sklearn.base import is_classifier

from ..checks import check_name
from ..models.shared.decisions import class_ranks, decide
from ..models.shared.sweeps import sweep, sweep_input
from ..numerics.jit import Floats
from ..reporting.figures import COLOURS, add_legend, panels
from ..reporting.text import shortened, wrapped
from .explanation import as_anfis

_MAX_PANELS = 24
_POINTS = 200
_GREY_LINE: dict[str, Any] = {"color": "#cccccc", "lw": 0.7}


def plot_memberships(model: Any) -> Figure:
    """Plot the memberships of up to 24 inputs, with the most used rules in colour."""
    anfis = as_anfis(model)
    if anfis.monotone_:
        return _plot_ramps(anfis)
    low, high = anfis.usual_range_
    shown = np.sort(np.argsort(-_effects(anfis), kind="stable")[:_MAX_PANELS])
    values = np.linspace(low, high, _POINTS)
    heights = anfis.system_.premises.memberships(anfis.scaler_.transform(values))
    coloured, others = np.split(np.argsort(-anfis.rule_shares_, kind="stable"), [len(COLOURS)])
    with panels(len(shown), 2.4, 2) as (figure, grid):
        for axes, j in zip(grid, shown, strict=True):
            axes.set(xlabel=wrapped(anfis.input_names_[j], 28), ylim=(0, 1.03))
            axes.locator_params("x", nbins=4)
            keys = axes.plot(values[:, j], heights[:, coloured, j], zorder=3)
            if len(others):
                keys += axes.plot(values[:, j], heights[:, others, j], **_GREY_LINE)[:1]
        labels = [f"rule {r + 1}" for r in coloured]
        if len(others):
            labels.append(f"{len(others)} more")
        figure.legend(keys, labels, loc="outside right upper")
        figure.supylabel("membership", fontsize="medium")
        if len(shown) < len(low):
            figure.suptitle(f"The {len(shown)} of {len(low)} inputs that move the output most")
    return figure


def _plot_ramps(anfis: Any) -> Figure:
    """A panel for each input that a rule uses, in the order of the rules."""
    system, ramps = anfis.system_, dict[int, list[tuple[int, float, float]]]()
    for r in range(len(system)):
        for j, foot, shoulder in system.conditions(r):
            ramps.setdefault(j, []).append((r, foot, shoulder))
    shown = list(ramps)[:_MAX_PANELS] or [0]
    with panels(len(shown), 2.4, 2) as (figure, grid):
        for axes, j in zip(grid, shown, strict=True):
            axes.set(xlabel=wrapped(anfis.input_names_[j], 28), ylim=(-0.03, 1.03))
            axes.locator_params("x", nbins=4)
            for r, foot, shoulder in ramps.get(j, []):
                values = np.sort([*anfis.usual_range_[:, j], foot, shoulder])
                heights = ((values - foot) / (shoulder - foot)).clip(0, 1)
                style = {"color": COLOURS[r], "zorder": 3} if r < len(COLOURS) else _GREY_LINE
                axes.plot(values, heights, **style)
        keys = [
            Line2D([], [], color=colour, label=f"rule {r + 1}")
            for r, colour in enumerate(COLOURS[: len(system)])
        ]
        if len(system) > len(COLOURS):
            keys.append(Line2D([], [], label=f"{len(system) - len(COLOURS)} more", **_GREY_LINE))
        add_legend(figure, keys, loc="outside right upper")
        figure.supylabel("membership", fontsize="medium")
        if len(shown) < len(ramps):
            figure.suptitle(f"The {len(shown)} of {len(ramps)} inputs in the strongest rules")
    return figure


def plot_surface(model: Any, x: str | None = None, y: str | None = None) -> Figure:
    """Plot the prediction over two inputs, with the others at their medians.

    By default they are the two that move it most. Rows that are `outside` are hatched.
    """
    anfis = as_anfis(model)
    names, (low, high), medians = anfis.input_names_, anfis.usual_range_, anfis.input_spread_[1]
    for name in filter(None, (x, y)):
        check_name("input", name, names)
    if len(names) < 2 or (x and x == y):
        raise ValueError("a surface needs two different inputs")
    others = (names[j] for j in np.argsort(-_effects(anfis)) if names[j] not in (x, y))
    chosen = [x or next(others), y or next(others)]
    across, up = map(names.index, chosen)
    side = _POINTS if len(names) <= _MAX_PANELS else _POINTS // 4  # each point is a whole row
    mesh = np.meshgrid(*(np.linspace(low[j], high[j], side) for j in (across, up)))
    rows = sweep(medians, [across, up], np.column_stack([axis.ravel() for axis in mesh]))
    X = pd.DataFrame(rows, columns=names) if hasattr(anfis, "feature_names_in_") else rows
    outside, titles = anfis.outside(X), anfis.target_names_

    with panels(len(titles), 5.8 if len(titles) == 1 else 4.4, 3.9) as (figure, grid):
        for k, (axes, title) in enumerate(zip(grid, titles, strict=True)):
            axes.set(xlabel=wrapped(chosen[0], 48), ylabel=wrapped(chosen[1], 40))
            rest = "\nwith the other inputs at their medians" if len(names) > 2 else ""
            axes.set_title(shortened(title, 52) + rest)
            axes.grid(False)
            keys = []
            if is_classifier(anfis):
                keys = _paint_classes(axes, mesh, anfis, X)
            else:
                outputs = anfis._infer(rows)[0]
                values = outputs.reshape(side, side, -1)[..., k]
                figure.colorbar(axes.contourf(*mesh, values, 14), ax=axes)
            if outside.any():
                axes.contourf(
                    *mesh, outside.reshape(side, -1), [0.5, 2], colors="none", hatches=["//"]
                )
                keys.append(Patch(fill=False, hatch="//", label="outside what the model covers"))
        if keys:
            add_legend(figure, keys, loc="outside right upper")
    return figure


def _paint_classes(axes: Any, mesh: Any, anfis: Any, X: Any) -> list[Patch]:
    labels = anfis.classes_
    unsafe = anfis.may_be_worse(X)
    decided = decide(anfis.predict_proba(X), labels, anfis.classes, anfis.miss_cost, unsafe)
    ranks = class_ranks(labels, anfis.classes)
    if ranks is None:  # no red, which would mark some class as the dangerous one
        order = np.arange(len(labels))
        colours = colormaps["cividis"](np.linspace(0.15, 0.95, len(labels)))
    else:
        order = np.argsort(ranks)
        colours = colormaps["YlOrRd"](np.linspace(0.05, 0.85, len(labels)))[order.argsort()]
    image = colours[np.searchsorted(labels, decided)].reshape(*mesh[0].shape, 4)
    axes.pcolormesh(*mesh, image, rasterized=True)
    return [Patch(color=colours[k], label=str(labels[k])) for k in order]


def _effects(anfis: Any) -> Floats:
    """How much the outputs vary as each input alone crosses its range."""
    effects = []
    for j in range(anfis.n_features_in_):
        rows = sweep_input(anfis, j, 20)
        effects.append(anfis._infer(rows)[0].var(axis=0).sum())
    return np.array(effects)

"""Plots of a run's evaluations."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from ...numerics.arrays import Floats
from ...reporting.figures import COLOURS, GREY, INK, add_legend, house_style
from ...reporting.text import shortened
from ..variables import Choice, Integer, Real
from .importance import Importances, early_and_even, usual_range
from .table import Record, variable_names

MOST_PANELS, MOST_BARS, MOST_POINTS = 12, 20, 2_000
_MOST_DECADES, _MOST_OPTIONS = 8, 12
_EARLY_TO_LATE = LinearSegmentedColormap.from_list("order", ["#b5dcf2", COLOURS[0], "#00233a"])
_FAILED: dict[str, Any] = {"label": "failed", "marker": "|", "color": COLOURS[1], "lw": 0.9}


def plotted_columns(record: Record, ranking: Importances | None) -> list[int]:
    """The free variables outside permutations; of too many, those that matter most."""
    space, names = record.space, variable_names(record.space)
    in_orders = {j for one in space.permutations.values() for j in range(one.start, one.stop)}
    columns = [j for j in space.box.column.tolist() if j not in in_orders]
    shares = {} if ranking is None else dict(zip(ranking.names, ranking.shares, strict=True))
    return sorted(sorted(columns, key=lambda j: -shares.get(names[j], 0.0))[:MOST_PANELS])


def draw_variables(figure: Figure, record: Record, objective: int, columns: list[int]) -> Figure:
    found, names = record.evaluations, variable_names(record.space)
    is_finite = np.isfinite(found.outputs[:, objective])
    worked, failed = np.flatnonzero(is_finite), np.flatnonzero(~is_finite)[:MOST_POINTS]
    if not columns or not len(worked):
        raise ValueError("there is nothing to plot: no finite value, or no variable but an order")
    values = found.outputs[:, objective]
    feasible = np.all(found.outputs[:, len(record.signs) :] <= 0, axis=1)
    best = worked[np.lexsort([record.signs[objective] * values[worked], ~feasible[worked]])[:1]]
    shown = worked[early_and_even(len(worked), MOST_POINTS)]
    # A penalty, or a value that has converged to 0, would squeeze all the others together.
    low, high = usual_range(record.space, found.rows, values)
    is_log = low >= 0 and values[values > 0].min(initial=high) < high / 100
    low = max(values[values > 0].min(), high / 10**_MOST_DECADES) if is_log else low
    heights = values.clip(low, high)
    good, norm = shown[feasible[shown]], PowerNorm(0.5, 1, max(len(found), 2))
    kinds: list[tuple[Any, dict[str, Any]]] = [
        (
            shown[~feasible[shown]],
            {"label": "infeasible", "marker": "x", "color": GREY, "lw": 0.7, "s": 14},
        ),
        (good, {"c": good + 1, "cmap": _EARLY_TO_LATE, "norm": norm, "lw": 0, "s": 14}),
        (best[feasible[best]], {"label": "best", "marker": "*", "color": COLOURS[1], "s": 110}),
    ]

    across = min(len(columns), 4 if len(columns) == 4 or len(columns) > 6 else 3)
    down = math.ceil(len(columns) / across)
    figure.set_size_inches(max(2.3 * across, 4) + 1.4, 2.1 * down + 0.6)
    with house_style():
        axes: list[Axes] = []
        for k, j in enumerate(columns):
            axes.append(
                ax := figure.add_subplot(down, across, k + 1, sharey=axes[0] if k else None)
            )
            places = _lay_out(ax, record.space.variables[j], found.rows[:, j])
            marks = [
                ax.scatter(places[rows], heights[rows], rasterized=True, **style)
                for rows, style in kinds
            ]
            top = dict[str, Any](_FAILED, transform=ax.get_xaxis_transform(), clip_on=False)
            marks.append(ax.scatter(places[failed], np.ones(len(failed)), rasterized=True, **top))
            ax.update_datalim(np.column_stack([places[failed]] * 2), updatey=False)
            ax.set_xlabel(shortened(names[j], 28))
            ax.set_ylabel("" if k % across else shortened(record.objective_names[objective], 24))
            ax.tick_params(labelleft=k % across == 0)
        if is_log:
            axes[0].set_yscale("log")
            _label_plainly(axes[0].yaxis)
        if np.any(heights[worked] != values[worked]):
            note = f"Values outside {low:.3g} to {high:.3g} are drawn at the edge."
            figure.supxlabel(note, fontsize=8, color="#59636e")
        ticks = MaxNLocator(5, integer=True)
        figure.colorbar(marks[1], ax=axes, label="evaluation", aspect=18 * down, ticks=ticks)
        keyed = [marks[k] for k in (2, 0) if len(kinds[k][0])]
        keyed += marks[3:] if len(failed) else []
        add_legend(figure, keyed, loc="outside upper right", ncols=3)
    return figure


def _lay_out(ax: Axes, variable: Real | Choice, column: Floats) -> Floats:
    """Sets the horizontal axis, and returns each point's place on it."""
    if isinstance(variable, Choice):
        labels = [shortened(getattr(one, "__name__", one), 14) for one in variable.options]
        step, is_wide = math.ceil(len(labels) / _MOST_OPTIONS), sum(map(len, labels)) > 22
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_wide else {}
        ax.set_xticks(range(len(labels))[::step], labels[::step], **slant)  # type: ignore[arg-type]
        ax.set_xlim(-0.5, len(labels) - 0.5)
        return column + np.random.default_rng(0).uniform(-0.18, 0.18, len(column))
    if variable.log:
        ax.set_xscale("log")
        _label_plainly(ax.xaxis)
        if variable.high < 10 * variable.low:  # it may hold no power of ten
            ax.xaxis.set_major_locator(MaxNLocator(4))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=isinstance(variable, Integer)))
    return column


def _label_plainly(axis: Any) -> None:
    """The house style turns mathtext off."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def draw_importances(figure: Figure, ranking: Importances) -> Figure:
    order = np.argsort(-ranking.shares, kind="stable")[:MOST_BARS]
    figure.set_size_inches(6, 1.3 + 0.26 * len(order))
    with house_style():
        ax = figure.add_subplot()
        bars = ax.barh(range(len(order)), ranking.shares[order], 0.65)
        ax.bar_label(bars, fmt="{:.0%}", padding=3, color=INK)
        ax.set_yticks(range(len(order)), [shortened(ranking.names[k]) for k in order])
        ax.set(xlim=(0, 1.12 * (ranking.shares.max() or 1)), ylim=(len(order) - 0.4, -0.6))
        ax.set_xlabel("share of the variation, over the ranges that were tried")
        ax.set_title(ranking.verdict, loc="left", fontsize=9)
        ax.xaxis.set_major_formatter("{x:.0%}")
        ax.grid(False, axis="y")
    return figure

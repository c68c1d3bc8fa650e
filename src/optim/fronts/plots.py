"""Drawing a front. `F` has the user's signs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from ...numerics.arrays import Floats
from ...reporting.figures import COLOURS, GREY, INK, add_legend, drawing, panels
from ...reporting.text import number_text, shortened, wrapped
from .goals import Goals

_AS_TEXT: dict[str, Any] = {"parse_math": False}  # on the user's axes too, a $ is a dollar
_MOST_PANELS = 12
_WIDE = 30  # the greatest value over the least, from which an axis may be logarithmic


def draw_front(ax: Axes, F: Floats, goals: Goals, marked: int, label: str) -> None:
    """A scatter plot, with colour for a third objective; past three, parallel coordinates."""
    (_scatter if len(goals.names) <= 3 else _parallel_coordinates)(ax, F, goals, marked, label)


def front_figure(F: Floats, goals: Goals, marked: int, label: str) -> Figure:
    with drawing(max(6.4, 1.15 * len(goals.names)), 4.4) as figure:
        draw_front(figure.subplots(), F, goals, marked, label)
    return figure


def variables_figure(columns: dict[str, list], along: Floats, name: str, marked: int) -> Figure:
    """How each of the first few variables changes with one objective."""
    shown = list(columns.items())[:_MOST_PANELS]
    with panels(len(shown), 2.6, 2.0) as (figure, axes):
        for ax, (title, values) in zip(axes, shown, strict=True):
            is_numeric = all(type(value) in (int, float) for value in values)
            heights = values if is_numeric else [shortened(value, 14) for value in values]
            ax.plot(along, heights, ".", markersize=4)
            ax.plot(along[marked], heights[marked], "o", color=COLOURS[1])
            ax.set_title(shortened(title))
            if _is_logarithmic(along):
                ax.set_xscale("log")
                _label_plainly(ax.xaxis)
            else:
                ax.locator_params(axis="x", nbins=4)
        figure.supxlabel(shortened(name, 60), size="medium")
    return figure


def _is_logarithmic(values: Floats) -> bool:
    """Whether they span decades and crowd the low end; but not from near 0, as a square does."""
    low, lower, middle, high = np.quantile(values, [0, 0.1, 0.5, 1])
    return bool(low > 0 and _WIDE * low < high and middle < high / 5 and lower < _WIDE * low)


def _label_plainly(axis: Axis) -> None:
    """A log axis's own labels are formulas, which qevo's figures show as text."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def _scatter(ax: Axes, F: Floats, goals: Goals, marked: int, label: str) -> None:
    titles = [
        f"{shortened(name, 40)} ({'lower' if sign > 0 else 'higher'} is better)"
        for name, sign in zip(goals.names, goals.signs, strict=True)
    ]
    size = 28 if len(F) < 100 else 10
    if len(titles) == 2:
        ax.scatter(F[:, 0], F[:, 1], size, COLOURS[0], linewidths=0)
    else:
        norm = LogNorm() if _is_logarithmic(F[:, 2]) else None
        points = ax.scatter(
            F[:, 0], F[:, 1], size, F[:, 2], cmap="viridis", norm=norm, linewidths=0
        )
        bar = ax.figure.colorbar(points, ax=ax)
        bar.set_label(titles[2], **_AS_TEXT)
        if norm is not None:
            _label_plainly(bar.ax.yaxis)
    for values, name, axis in zip(F.T, "xy", (ax.xaxis, ax.yaxis), strict=False):
        if _is_logarithmic(values):
            ax.set(**{f"{name}scale": "log"})
            _label_plainly(axis)
    ring = ax.plot(*F[marked, :2], "o", color=COLOURS[1], ms=11, mfc="none", mew=2, label=label)
    add_legend(ax, ring)
    ax.set_xlabel(titles[0], **_AS_TEXT)
    ax.set_ylabel(titles[1], **_AS_TEXT)


def _parallel_coordinates(ax: Axes, F: Floats, goals: Goals, marked: int, label: str) -> None:
    """Each axis has its best value at the bottom."""
    is_log, places = [_is_logarithmic(values) for values in F.T], np.arange(F.shape[1])
    minimised = np.log(F, out=F.copy(), where=is_log) * goals.signs
    best, worst = minimised.min(axis=0), minimised.max(axis=0)
    heights = (minimised - best) / np.where(worst > best, worst - best, 1.0)
    lines = [np.column_stack([places, row]) for row in heights]
    opacity = float(np.clip(2.5 / np.sqrt(len(F)), 0.05, 0.8))
    ax.add_collection(LineCollection(lines, colors=COLOURS[0], linewidths=0.7, alpha=opacity))
    ax.vlines(places, 0, 1, GREY)
    line = ax.plot(places, heights[marked], "o-", color=COLOURS[1], linewidth=2, label=label)
    ends = F[minimised.argmin(axis=0), places], F[minimised.argmax(axis=0), places]
    for place, (low, high) in enumerate(zip(*ends, strict=True)):
        ax.text(place, -0.02, number_text(low, 4), ha="center", va="top", color=INK)
        ax.text(place, 1.02, number_text(high, 4), ha="center", va="bottom", color=INK)
    notes = np.where(is_log, "\n(log scale)", "")
    titles = [wrapped(name, 14) + note for name, note in zip(goals.names, notes, strict=True)]
    ax.set_xticks(places, titles, **_AS_TEXT)
    ax.set_yticks([0, 1], ["best", "worst"])
    ax.set(xlim=(-0.35, places[-1] + 0.35), ylim=(-0.08, 1.08))
    ax.tick_params(length=0)
    ax.grid(False)
    ax.spines[:].set_visible(False)
    add_legend(ax, line, loc="lower right", bbox_to_anchor=(1, 1), frameon=False)

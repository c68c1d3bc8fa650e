"""A study's figures. Call these inside `house_style`."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from ...numerics.jit import Floats
from ...reporting.figures import COLOURS, HouseFigure
from ...reporting.text import one_line, shortened
from .cases import Case
from .journal import curve_counts
from .results import Results
from .statistics import SOLVED
from .tables import bands

_COLUMNS = 4
_WIDTH, _PANEL_HEIGHT, _LEGEND_LINE = 11.0, 2.1, 0.22  # inches
_LEGEND_CHARACTERS = 130  # that fit across a figure


def convergence(study: Results) -> Figure:
    figure, quartiles = _grid(study), np.array(bands(study))
    for i, (case, ax) in enumerate(zip(study.cases, figure.axes, strict=True)):
        counts = curve_counts(case.max_evals)
        lower, median, upper = _heights(ax, case, quartiles[:, i])
        for j in range(len(study.entrants)):
            style = line_style(j)
            ax.fill_between(counts, lower[j], upper[j], color=style["color"], alpha=0.15, lw=0)
            ax.plot(counts, median[j], **style)
        ax.set_xlim(0, case.max_evals)
        ax.xaxis.set(
            major_locator=MaxNLocator(3, steps=[1, 2, 5], integer=True),
            major_formatter=EngFormatter(sep=""),
        )
    figure.supxlabel("evaluations", y=0.1 / figure.get_figheight(), size="medium")
    return figure


def boxes(study: Results) -> Figure:
    figure = _grid(study)
    for i, (case, ax) in enumerate(zip(study.cases, figure.axes, strict=True)):
        samples = [row[~np.isnan(row)] for row in _heights(ax, case, study.errors[i])]
        parts = ax.boxplot(
            samples, widths=0.6, patch_artist=True, showcaps=False, manage_ticks=False, sym="k."
        )
        for j, sample in enumerate(samples):
            colour = line_style(j)["color"]
            parts["boxes"][j].set(facecolor=(colour, 0.35), edgecolor=colour)
            parts["medians"][j].set(color=colour, linewidth=2)
            if missing := len(study.seeds) - len(sample):
                top = ax.get_xaxis_transform()
                ax.text(j + 1, 1, f"{missing}×", color=colour, ha="center", va="top", transform=top)
        ax.set(xlim=(0.4, len(samples) + 0.6), xticks=[])
    return figure


def targets(study: Results) -> Figure:
    figure = HouseFigure(figsize=(8, 3.8), layout="constrained")
    draw_targets(study, figure.add_subplot())
    _legend(figure, study, loc="outside right upper")
    return figure


def draw_targets(study: Results, ax: Axes) -> None:
    assert study.targets_reached is not None
    budget, *others = {case.max_evals for case in study.cases if case.optimum_known}
    counts = curve_counts(10**6) / 10**6 if others else curve_counts(budget)
    for j, shares in enumerate(study.targets_reached):
        ax.plot(counts, shares, **line_style(j))
    ax.set(xscale="log", xlim=(counts[0] * 0.99, counts[-1]), ylim=(0, None))
    ax.set(xlabel="share of the budget" if others else "evaluations", ylabel="targets reached")
    ax.xaxis.set_major_formatter(PercentFormatter(1, 0) if others else EngFormatter(sep=""))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.minorticks_off()


def line_style(position: int) -> dict[str, Any]:
    lap, colour = divmod(position, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": ["-", "--", ":", "-."][lap % 4]}


def _grid(study: Results) -> Figure:
    """Laid out by hand: matplotlib's own layout would take longer than a compiled study's runs."""
    columns = min(len(study.cases), _COLUMNS)
    rows, fit = math.ceil(len(study.cases) / columns), max(map(len, study.optimizers)) + 8
    across = max(1, min(len(study.entrants), _LEGEND_CHARACTERS // fit))
    above = 0.45 + _LEGEND_LINE * math.ceil(len(study.entrants) / across)
    height = above + _PANEL_HEIGHT * (rows if columns > 2 else 1.6)
    figure = HouseFigure(figsize=(_WIDTH, height))
    margins = {"left": 0.075, "right": 0.98, "top": 1 - above / height, "bottom": 0.55 / height}
    grid = figure.add_gridspec(rows, columns, wspace=0.3, hspace=0.4, **margins)
    for position in range(len(study.cases)):
        figure.add_subplot(grid[position])
    known = {case.optimum_known for case in study.cases}
    label = " or ".join(study.measure if k else "best value" for k in sorted(known, reverse=True))
    figure.supylabel(label, x=0.005, size="medium")
    _legend(figure, study, loc="upper center", ncols=across)
    return figure


def _legend(figure: Figure, study: Results, **placement: Any) -> None:
    lines = [Line2D([], [], lw=2.5, **line_style(j)) for j in range(len(study.entrants))]
    figure.legend(lines, [*map(one_line, study.optimizers)], **placement)


def _heights(ax: Axes, case: Case, errors: Floats) -> Floats:
    """Where to draw `errors`, on a panel that this titles and scales.

    Powers of ten on a linear axis look like a log axis, and are drawn far sooner.
    """
    ax.set_title(shortened(case.name, 30), y=1.0)  # a fixed y saves measuring the whole panel
    errors = np.maximum(errors, SOLVED) if case.optimum_known else errors
    errors = np.where(np.isfinite(errors), errors, np.nan)
    finite = errors[~np.isnan(errors)]
    in_decades = len(finite) > 0 and 0 < 100 * finite.min() < finite.max()
    ax.yaxis.set_major_locator(MaxNLocator(4, integer=bool(in_decades)))
    ax.yaxis.set_major_formatter(lambda y, _: f"1e{round(y)}" if in_decades else f"{y:.6g}")
    return np.log10(errors) if in_decades else errors

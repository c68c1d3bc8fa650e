"""A study's figures, at a journal's text width. Call these inside `house_style`.

None needs colour to be read. They are laid out by hand, since matplotlib's own layout would take
longer than a compiled study's runs.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, PercentFormatter
from matplotlib.transforms import Bbox
from rich.cells import cell_len

from ...numerics.arrays import Floats, Ints
from ...reporting.figures import COLOURS, INK, HouseFigure
from ...reporting.panel import Panel, Scale
from ...reporting.report import Plot
from ...reporting.text import shortened
from . import statistics
from .cases import Case
from .journal import curve_counts
from .results import Results
from .scales import count_scale, value_scale
from .tables import titled

_WIDTH, _MOST_HEIGHT, _LINE, _CHARACTER = 7.0, 8.5, 0.15, 0.066  # inches
_POINTS = 7.5  # the size of the type
_COLUMNS, _MOST_BANDS = 4, 4
_MARKERS = "os^Dvx*P<+>hXdp"
_DASHES = ["-", "--", "-.", ":"]

_CONVERGENCE = (
    "The median over the runs{bands}. Each panel shows the range in which the optimisers end, "
    "so a curve may enter from above."
)
_BOXES = "Each run's final result. Whiskers reach up to 1.5 times the length of the box."
_NO_RESULT = " A count such as 3× is of runs that gave none."
_TARGETS = (
    "The share of 51 target errors, from 1e2 to 1e-8, that the runs have reached, "
    "over the functions whose optimum is known."
)
_RANKS = (
    "Friedman ranks, with the best on the left. A bar joins optimisers that Nemenyi's test does "
    f"not tell apart at {statistics.ALPHA}: they are less than the critical difference (CD) apart."
)


def plots(study: Results) -> list[Plot]:
    """Every figure, with its title and caption."""
    drawn = []
    if study.targets_reached is not None:
        drawn.append(Plot("Targets reached", targets(study), _TARGETS))
    bands = ", in a band between the quartiles" if len(study.entrants) <= _MOST_BANDS else ""
    caption = _CONVERGENCE.format(bands=bands)
    for words, page in _pages(study, _COLUMNS, 5):
        drawn.append(
            Plot(f"Convergence{words}", convergence(study, page), caption + _floor(study, page))
        )
    rows = max(1, int((_MOST_HEIGHT - 0.3) / _box_panel_height(study)))
    for view in study.views:
        for words, page in _pages(view, _box_columns(study), rows):
            caption = _BOXES + _floor(view, page)
            if np.isinf(view.errors[page]).any():
                caption += _NO_RESULT
            drawn.append(Plot(titled("Box plots", view) + words, boxes(view, page), caption))
    for view in study.views:
        for words, positions in view.by_dimension.items():
            if len(positions) > 1 and len(study.entrants) > 1:
                figure = critical_difference(view, positions, titled("Ranks", view) + words)
                drawn.append(Plot(titled("Critical difference", view) + words, figure, _RANKS))
    return drawn


def _floor(study: Results, positions: list[int]) -> str:
    is_solved = any(study.cases[i].optimum_known and 0 in study.errors[i] for i in positions)
    return " An error of 0 is drawn at 1e-8." if is_solved else ""


def _pages(study: Results, columns: int, most_rows: int) -> Iterator[tuple[str, list[int]]]:
    """Words for each page's title, and the positions of its functions."""
    for words, positions in study.by_dimension.items():
        count = math.ceil(len(positions) / (columns * most_rows))
        most = columns * math.ceil(len(positions) / (columns * count))  # so that pages are even
        for number in range(count):
            part = f" ({number + 1} of {count})" if count > 1 else ""
            yield words + part, positions[number * most : (number + 1) * most]


def convergence(study: Results, positions: Sequence[int]) -> Figure:
    columns = min(len(positions), _COLUMNS)
    above, height = _legend_height(study), 1.45 if columns > 2 else 2.4
    figure, cells = _grid(len(positions), columns, height, above, left=0.2, gap=0.55)
    for i, box in zip(positions, cells, strict=True):
        case, counts = study.cases[i], curve_counts(study.cases[i].max_evals)
        quartiles = _shown(case, study.quartiles[:, i])
        end = _end_of_change(counts, quartiles[1])
        limits = _range_that_differs(quartiles[:, :, -1], quartiles[1], counts / end)
        scale, (lower, median, upper) = value_scale(limits, quartiles, most_ticks=4)
        panel = _panel(figure, box, count_scale(end, counts[-1]), scale, study.functions[i])
        for j in range(len(study.entrants)):
            # Each curve's markers are at other places, so that none hides another's.
            places = end * (np.arange(3) + (j + 0.5) / len(study.entrants)) / 3
            x = np.union1d(counts, places)
            marked = np.searchsorted(x, places).tolist()
            style = _curve_style(study, j)
            panel.add(Line2D(x, np.interp(x, counts, median[j]), markevery=marked, **style))
            if len(study.entrants) <= _MOST_BANDS:
                known = ~np.isnan(upper[j])
                below, over = (np.c_[counts, edge[j]][known] for edge in (lower, upper))
                band = np.vstack([below, over[::-1]])
                panel.add(PolyCollection([band], facecolors=line_style(j)["color"], alpha=0.12))
    figure.supxlabel("evaluations", y=0.04 / figure.get_figheight(), size=_POINTS + 1)
    figure.supylabel(_measure(study, positions), x=0.003, size=_POINTS + 1)
    _legend(figure, study)
    return figure


def _end_of_change(counts: Ints, medians: Floats) -> float:
    """A little past the last count at which any curve still falls."""
    is_final = np.isclose(medians, medians[:, -1:], rtol=1e-9, atol=0, equal_nan=True).all(axis=0)
    return counts[-1] if is_final.all() else min(1.2 * counts[np.argmax(is_final)], counts[-1])


def _range_that_differs(finals: Floats, medians: Floats, shares: Floats) -> Floats:
    """From the least final quartile up to where the curves are early on. But if the final medians
    differ, only so far that their differences fill a quarter of the panel. Curves that fall
    steeply to the end would leave that empty, so the lowest is shown from a third of the way."""
    if np.isnan(finals[1]).all():
        return np.array([0.0, 1.0])
    low, best, worst = np.nanmin(finals), np.nanmin(finals[1]), np.nanmax(finals[1])

    def values_from(share: float) -> list[float]:
        curves = medians[~np.isnan(finals[1])][:, shares >= share]
        return [curve[~np.isnan(curve)][0] for curve in curves]

    early, leading = np.median(values_from(1 / 20)), min(values_from(1 / 3))
    if np.isclose(best, worst, rtol=1e-6, atol=0):
        return np.array([low, max(early, worst)])
    with np.errstate(over="ignore"):
        highest = low * (worst / low) ** 4 if low > 0 else low + 4 * (worst - low)
    is_steep = leading > 10 * worst > 0
    return np.array([low, max(leading if is_steep else worst, min(early, highest))])


def boxes(study: Results, positions: Sequence[int]) -> Figure:
    labels, columns = _labels(study), min(len(positions), _box_columns(study))
    left = _CHARACTER * max(map(cell_len, labels))
    figure, cells = _grid(len(positions), columns, _box_panel_height(study), 0.0, left, 0.3)
    rows = Scale(len(labels) - 0.4, -0.6, {})
    for place, (i, box) in enumerate(zip(positions, cells, strict=True)):
        errors = _shown(study.cases[i], study.errors[i])
        found = errors[~np.isnan(errors)]
        limits = np.array([found.min(), found.max()] if len(found) else [0.0, 1.0])
        scale, samples = value_scale(limits, errors, most_ticks=3)
        if study.cases[i].optimum_known and limits[1] == statistics.SOLVED:
            scale = scale._replace(ticks={statistics.SOLVED: "0"})
        panel = _panel(figure, box, scale, rows, study.functions[i])
        _draw_boxes(panel, scale, samples)
        if place % columns == 0:
            for j, label in enumerate(labels):
                panel.label(j, label)
    figure.supxlabel(_measure(study, positions), y=0.04 / figure.get_figheight(), size=_POINTS + 1)
    return figure


def _draw_boxes(panel: Panel, scale: Scale, samples: Floats) -> None:
    """Tukey's boxes, a row each, as a few collections: `Axes.boxplot` makes six artists a box."""
    stripes = [_rectangle(scale.low, scale.high, j, 0.5) for j in range(0, len(samples), 2)]
    panel.add(PolyCollection(stripes, facecolors="#f0f0f0", zorder=0))
    bodies, colours, whiskers, medians, outliers = [], [], [], [], []
    for j, sample in enumerate(samples):
        if missing := np.isnan(sample).sum():
            panel.label(j, f"{missing}×", "right")
        if missing < len(sample):
            [box] = boxplot_stats(sample[~np.isnan(sample)])
            bodies.append(_rectangle(box["q1"], box["q3"], j, 0.3))
            colours.append((line_style(j)["color"], 0.4))
            whiskers += [
                [(box[a], j), (box[b], j)] for a, b in [("whislo", "q1"), ("q3", "whishi")]
            ]
            medians.append([(box["med"], j - 0.36), (box["med"], j + 0.36)])
            outliers += [(value, j) for value in box["fliers"]]
    panel.add(PolyCollection(bodies, facecolors=colours, edgecolors=INK, linewidths=0.5))
    widths = [0.6] * len(whiskers) + [1.3] * len(medians)
    panel.add(LineCollection(whiskers + medians, colors=INK, linewidths=widths))
    panel.add(Line2D(*np.reshape(outliers, (-1, 2)).T, ls="", marker=".", ms=2, color=INK))


def _rectangle(left: float, right: float, y: float, half: float) -> list[tuple[float, float]]:
    return [(left, y - half), (right, y - half), (right, y + half), (left, y + half)]


def _box_columns(study: Results) -> int:
    return _COLUMNS if max(map(cell_len, _labels(study))) <= 16 else _COLUMNS - 1


def _box_panel_height(study: Results) -> float:
    return 0.5 + 0.125 * max(len(study.entrants), 3)


def critical_difference(study: Results, positions: list[int], title: str) -> Figure:
    """Demšar's diagram. Its vertical unit is a line of text."""
    means, labels = statistics.friedman(study.errors[positions])[0], _labels(study)
    order, k = np.argsort(means, kind="stable"), len(means)
    ranks, difference = means[order], statistics.critical_difference(len(positions), k)
    groups = statistics.indistinct_groups(ranks, difference)
    first_line, half = 1.0 + 0.45 * len(groups), math.ceil(k / 2)
    top, bottom = -3.2, first_line + half
    figure = HouseFigure(figsize=(_WIDTH, 1.1 * _LINE * (bottom - top)))
    left, right = (
        (_CHARACTER * (max(cell_len(labels[j]) for j in side) + 6) + 0.2) / _WIDTH
        for side in (order[:half], order[half:])
    )
    ax = figure.add_axes((left, 0, 1 - left - right, 1))
    ax.set(xlim=(1, k), ylim=(bottom, top))
    ax.set_axis_off()

    def line(x: Any, y: Any, width: float = 0.7, colour: str = INK) -> None:
        ax.add_line(Line2D(x, y, lw=width, color=colour, clip_on=False))

    line([1, k], [0, 0])
    for rank in range(1, k + 1, math.ceil(k / 15)):
        line([rank, rank], [0, -0.3])
        ax.text(rank, -0.5, str(rank), size=_POINTS, ha="center")
    end = min(1 + difference, k)
    line([1, 1, 1, end, end, end], [-2, -1.6, -1.8, -1.8, -1.6, -2])
    beyond = ", more than the whole scale" if end < 1 + difference else ""
    ax.text(1, -2.3, f"{title}: CD = {difference:.2f}{beyond}", size=_POINTS)
    for place, (j, rank) in enumerate(zip(order, ranks, strict=True)):
        is_left = place < half
        y = first_line + (place if is_left else k - 1 - place)
        edge = 1 - 0.02 * (k - 1) if is_left else k + 0.02 * (k - 1)
        line([rank, rank, edge], [0, y, y], colour="#666666")
        text = f"{labels[j]}  {rank:.2f} " if is_left else f" {rank:.2f}  {labels[j]}"
        ax.text(edge, y, text, size=_POINTS, ha="right" if is_left else "left", va="center")
    for level, (first, last) in enumerate(groups):
        overhang = 0.008 * (k - 1)
        line([ranks[first] - overhang, ranks[last] + overhang], [0.5 + 0.45 * level] * 2, 2.4)
    return figure


def targets(study: Results) -> Figure:
    height = 3.2 + _legend_height(study)
    figure = HouseFigure(figsize=(_WIDTH, height))
    ax = figure.add_axes((0.09, 0.45 / height, 0.88, 2.65 / height))
    draw_targets(study, ax)
    for j, line in enumerate(ax.lines):
        line.set_markevery((j % 10, 10))
    _legend(figure, study)
    return figure


def draw_targets(study: Results, ax: Axes) -> None:
    assert study.targets_reached is not None
    budget, *others = {case.max_evals for case in study.cases if case.optimum_known}
    counts = curve_counts(10**6) / 10**6 if others else curve_counts(budget)
    for j, shares in enumerate(study.targets_reached):
        ax.plot(counts, shares, **_curve_style(study, j))
    ax.set(xscale="log", xlim=(counts[0] * 0.99, counts[-1]), ylim=(0, None))
    ax.set(xlabel="share of the budget" if others else "evaluations", ylabel="targets reached")
    ax.xaxis.set_major_formatter(PercentFormatter(1, 0) if others else EngFormatter(sep=""))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.minorticks_off()


def line_style(position: int) -> dict[str, Any]:
    return {
        "color": COLOURS[position % len(COLOURS)],
        "linestyle": _DASHES[position % len(_DASHES)],
        "linewidth": 1.0,
        "marker": _MARKERS[position % len(_MARKERS)],
        "markersize": 4,
        "markeredgewidth": 0.8,
        "markerfacecolor": "white" if position % 2 else COLOURS[position % len(COLOURS)],
    }


def _curve_style(study: Results, position: int) -> dict[str, Any]:
    """The proposed method is bold and in front, so that it can be found among many."""
    is_proposed = study.optimizers[position] == study.reference
    return line_style(position) | ({"linewidth": 1.7, "zorder": 2.2} if is_proposed else {})


def _grid(
    count: int, columns: int, pitch: float, above: float, left: float, gap: float
) -> tuple[Figure, list[Bbox]]:
    """A figure and its panels' places, in inches. `gap` is the room on each panel's left."""
    height = above + pitch * math.ceil(count / columns) + 0.22
    width, cells = (_WIDTH - left - 0.25) / columns, []
    for place in range(count):
        row, column = divmod(place, columns)
        x, y = left + column * width + gap, height - above - (row + 1) * pitch + 0.24
        cells.append(Bbox.from_bounds(x, y, width - gap, pitch - 0.46))
    return HouseFigure(figsize=(_WIDTH, height)), cells


def _panel(figure: Figure, box: Bbox, x: Scale, y: Scale, title: str) -> Panel:
    panel = Panel(figure, box, x, y, _POINTS)
    panel.title(shortened(title, int((box.width + 0.3) / _CHARACTER)))
    return panel


def _labels(study: Results) -> list[str]:
    """Short names, which are numbered if shortening makes two alike."""
    short = [shortened(name, 28) for name in study.optimizers]
    return short if len(set(short)) == len(short) else [f"{j}: {s}" for j, s in enumerate(short, 1)]


def _legend_columns(study: Results) -> int:
    widest = _CHARACTER * max(map(cell_len, _labels(study))) + 0.5
    return min(len(study.entrants), int(_WIDTH / widest))


def _legend_height(study: Results) -> float:
    return 0.1 + 1.05 * _LINE * math.ceil(len(study.entrants) / _legend_columns(study))


def _legend(figure: Figure, study: Results) -> None:
    lines = [Line2D([], [], **_curve_style(study, j)) for j in range(len(study.entrants))]
    layout = {"ncols": _legend_columns(study), "handlelength": 3, "columnspacing": 1}
    figure.legend(lines, _labels(study), loc="upper center", fontsize=_POINTS, **layout)


def _measure(study: Results, positions: Sequence[int]) -> str:
    known = {study.cases[i].optimum_known for i in positions}
    return " or ".join(study.measure if k else "best value" for k in sorted(known, reverse=True))


def _shown(case: Case, errors: Floats) -> Floats:
    errors = np.maximum(errors, statistics.SOLVED) if case.optimum_known else errors
    return np.where(np.isfinite(errors), errors, np.nan)

"""Several models' predictions beside the measured values, sample by sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...reporting.figures import COLOURS, INK, add_legend, drawing
from ...reporting.text import shortened, wrapped
from ...tables.cells import label_text
from ..scoring.scores import Scores
from ..scoring.verdicts import losses, ranking_metric
from .plots import MOST_TARGETS

_MARKERS = "s^vD"  # one for each model that is drawn, so that print needs no colour
_MOST_SAMPLES = 120
_CLASS_SPACING = 0.09  # between the models' marks on one class


def plot_samples(runs: Mapping[str, pd.DataFrame], models: Mapping[str, Scores]) -> Figure:
    """`runs` has each model's assessment of the same rows. The last model is the baseline."""
    *candidates, baseline = models
    targets, labels = (
        list(models[baseline]["metrics"])[:MOST_TARGETS],
        models[baseline].get("labels"),
    )
    loss = losses(models, targets[0], ranking_metric(models, targets[0]))
    best = sorted(candidates, key=loss.__getitem__)[: len(_MARKERS)]
    total = len(runs[baseline])
    shown = np.unique(np.linspace(0, total - 1, _MOST_SAMPLES).round().astype(int))
    layout: dict[str, Any] = {"width_ratios": [1] if labels else [2.4, 1], "squeeze": False}
    with drawing(10, 0.5 + 3 * len(targets)) as figure:
        grid = figure.subplots(len(targets), 1 if labels else 2, **layout)
        for panels, target in zip(grid, targets, strict=True):
            values = {name: runs[name][f"predicted {target}"].to_numpy() for name in best}
            table = pd.DataFrame({"measured": runs[baseline][target].to_numpy(), **values})
            table = table.iloc[shown].set_axis(shown + 1)
            if labels:
                _draw_classes(panels[0], table, labels)
            else:
                _draw_by_sample(panels[0], table)
                _draw_parity(panels[1], table)
            some = f" ({len(shown)} of {total:,}, evenly spaced)" if len(shown) < total else ""
            panels[0].set(xlabel=f"held-out sample{some}", ylabel=wrapped(target, 36))
            panels[0].xaxis.set_major_locator(MaxNLocator(integer=True))
        add_legend(figure, grid[0, 0].lines, loc="outside upper center", ncols=len(best) + 1)
    return figure


def _style(place: int, name: Any) -> dict[str, Any]:
    return {
        "marker": _MARKERS[place],
        "color": COLOURS[place],
        "mfc": "none",
        "ms": 4,
        "label": name,
    }


def _draw_by_sample(axes: Axes, table: pd.DataFrame) -> None:
    axes.plot(table["measured"], "o-", color=INK, ms=3.5, lw=1, label="measured", zorder=3)
    for place, name in enumerate(table.columns[1:]):
        axes.plot(table[name], lw=0.6, **_style(place, name))


def _draw_parity(axes: Axes, table: pd.DataFrame) -> None:
    for place, name in enumerate(table.columns[1:]):
        axes.plot(table["measured"], table[name], lw=0, **_style(place, name))
    ends = min(*axes.get_xlim(), *axes.get_ylim()), max(*axes.get_xlim(), *axes.get_ylim())
    axes.plot(ends, ends, color=INK, lw=0.8)
    axes.set(xlim=ends, ylim=ends, xlabel="measured", ylabel="predicted")
    axes.locator_params(nbins=5)


def _draw_classes(axes: Axes, table: pd.DataFrame, labels: list[str]) -> None:
    places = table.map(lambda label: labels.index(label_text(label)))
    axes.plot(places["measured"], "o", color=INK, ms=5, label="measured")
    for place, name in enumerate(table.columns[1:]):
        axes.plot(places[name] + _CLASS_SPACING * (place + 1), lw=0, **_style(place, name))
    axes.set_yticks(range(len(labels)), [shortened(label, 20) for label in labels])

"""A selection in pictures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike
from rich.cells import cell_len
from sklearn.utils.validation import check_is_fitted, validate_data

from ...reporting.figures import COLOURS, add_legend, drawing
from ...reporting.text import shortened
from ..shared.names import input_names
from .information import mic_matrix
from .labels import coded
from .selector import GreyMICSelector
from .sieve import mic_sample

_MAX_SHOWN = 80


def plot_selection(selector: GreyMICSelector, X: ArrayLike) -> Figure:
    """Plot up to 80 `candidates_`: their importances or grades, and MIC before and after pruning.

    X is what the selector was fitted to.
    """
    check_is_fitted(selector)
    values = validate_data(selector, coded(X), dtype=np.float64, reset=False)
    shown = selector.candidates_.head(_MAX_SHOWN)
    names, kept = input_names(selector), shown["kept"].to_numpy()
    matrix = mic_matrix(mic_sample(values[:, [names.index(name) for name in shown.index]]))
    labels = np.array([shortened(name, 30) for name in shown.index])
    margin = 0.6 + 0.062 * max(map(cell_len, labels))  # inches, for the labels
    side, kept_side = (max(0.125 * count, 2.4) for count in (len(shown), kept.sum()))
    with drawing(margin + side + 3, 2 * margin + side + kept_side + 0.4) as figure:
        heights = [margin + side, margin + kept_side]
        upper, lower = figure.subfigures(2, squeeze=False, height_ratios=heights)[:, 0]
        ranking, before = upper.subplots(1, 2, sharey=True, width_ratios=[2.6, side])
        add_legend(
            figure,
            _draw_scores(ranking, shown, selector.ranked_by),
            loc="outside upper left",
            ncols=2,
        )
        after = lower.add_subplot(box_aspect=1)
        for axes, rows, when in ((before, np.ones_like(kept), "before"), (after, kept, "after")):
            image = axes.imshow(
                matrix[np.ix_(rows, rows)],
                "YlOrRd",
                vmin=0,
                vmax=1,
                aspect="auto",
                interpolation="none",
            )
            axes.set_xticks(range(rows.sum()), labels[rows], rotation=90)
            axes.set_yticks(range(rows.sum()), labels[rows])
            axes.set_title(f"MIC {when} pruning: {rows.sum()} columns")
            axes.tick_params(labelsize=7)
            axes.grid(False)
        lower.colorbar(image, after.inset_axes((1.05, 0, 0.15 / kept_side, 1)), label="MIC")
    return figure


def _draw_scores(axes: Axes, shown: pd.DataFrame, score: str) -> list[Line2D]:
    kept, places, keys = shown["kept"].to_numpy(), np.arange(len(shown)), []
    for k, (label, own) in enumerate(shown.filter(regex=f"^{score} for ").items()):
        style: dict[str, Any] = {
            "color": COLOURS[k % len(COLOURS)],
            "marker": "o",
            "ms": 4,
            "ls": "",
        }
        keys += axes.plot(own[kept], places[kept], label=label, **style)
        axes.plot(own[~kept], places[~kept], mfc="none", **style)
    axes.set_title(f"{score.capitalize()} (hollow: pruned)")
    axes.locator_params("x", nbins=4)
    axes.tick_params("y", labelsize=7)
    return keys

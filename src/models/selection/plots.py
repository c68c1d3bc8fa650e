"""A selection in pictures."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from ...reporting.figures import COLOURS, house_style
from ..names import input_names
from .information import mic_matrix
from .selector import GreyMICSelector, mic_sample

_MOST_SHOWN = 80


def plot_selection(selector: GreyMICSelector, X: ArrayLike) -> Figure:
    """The columns that made their quota, up to 80: their grades, and MIC before and after pruning.

    X is what the selector was fitted to.
    """
    check_is_fitted(selector)
    values = validate_data(selector, X, dtype=np.float64, reset=False)
    shown = selector.candidates_.head(_MOST_SHOWN)
    names, kept = input_names(selector), shown["kept"].to_numpy()
    matrix = mic_matrix(mic_sample(values[:, [names.index(name) for name in shown.index]]))
    side = 2.6 + 0.11 * len(shown)
    with house_style():
        figure = Figure(figsize=(2.5 * side + 1, side + 0.4), layout="constrained")
        ranking, before, after = figure.subplots(1, 3, width_ratios=[0.45, 1, 0.85])
        grades = shown.filter(like="grade for ")
        for k, (label, own) in enumerate(grades.items()):
            colour, places = COLOURS[k % len(COLOURS)], np.arange(len(shown))
            ranking.plot(own[kept], places[kept], "o", color=colour, markersize=4, label=label)
            ranking.plot(own[~kept], places[~kept], "o", color=colour, markersize=4, mfc="none")
        ranking.set_yticks(range(len(shown)), shown.index, fontsize=7)
        ranking.set(ylim=(len(shown) - 0.5, -0.5), title="Grey relational grade (hollow: pruned)")
        figure.legend(loc="outside lower left", ncols=4)
        for axes, rows, when in ((before, np.ones_like(kept), "before"), (after, kept, "after")):
            image = axes.imshow(matrix[np.ix_(rows, rows)], "YlOrRd", vmin=0, vmax=1)
            axes.set_xticks(range(rows.sum()), shown.index[rows], rotation=90, fontsize=7)
            axes.set_yticks(range(rows.sum()), shown.index[rows], fontsize=7)
            axes.set_title(f"MIC {when} pruning: {rows.sum()} columns")
            axes.grid(False)
        figure.colorbar(image, ax=after, shrink=0.6, label="MIC")
    return figure

"""A fitted MARS model in pictures, in the user's column names and units."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from ...reporting.figures import COLOURS, add_legend, drawing
from ...reporting.text import shortened, wrapped
from ..shared.names import input_names
from ..shared.sweeps import sweep_input

_MAX_PANELS = 24
_POINTS = 200


def plot_gcv(model: Any) -> Figure:
    """Plot GCV against the number of terms, with the size that pruning chose."""
    model = _as_mars(model)
    scores, size = model.pruning_.gcv, model.pruning_.best + 1
    with drawing(5, 3.4) as figure:
        axes = figure.add_subplot(xlabel="terms", ylabel="GCV")
        axes.plot(np.arange(len(scores)) + 1, scores, marker="o", markersize=3)
        axes.plot(size, model.gcv_, "o", label=f"chosen: {size} terms, GCV {model.gcv_:.4g}")
        if scores[0] > 10 * model.gcv_ > 0:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")  # the default needs mathtext, which is off
            axes.yaxis.set_minor_formatter("")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    return figure


def plot_effects(model: Any) -> Figure:
    """Plot each used input's effect, most important first, with the others at their medians.

    Where an input multiplies another, dashed lines put that other at its least and its greatest.
    """
    model = _as_mars(model)
    names, (low, high) = input_names(model), model.usual_range_
    ranked = [names.index(name) for name in model.importances_.query("used").index]
    if not ranked:
        raise ValueError("this model is a constant, so no input has an effect")
    ranked = ranked[: max(_MAX_PANELS // len(model.target_names_), 1)]
    n_columns = min(len(ranked), 3 if len(ranked) < 10 else 4)
    n_rows = -(-len(ranked) // n_columns)
    with drawing(3 * n_columns + 0.4, 2.3 * n_rows * len(model.target_names_)) as figure:
        parts = figure.subfigures(len(model.target_names_), squeeze=False)[:, 0]
        for k, (part, output) in enumerate(zip(parts, model.target_names_, strict=True)):
            panels = part.subplots(n_rows, n_columns, sharey=True, squeeze=False)
            part.supylabel(wrapped(output, 30), fontsize="medium")
            for axes in panels.flat[len(ranked) :]:
                axes.remove()
            for axes, j in zip(panels.flat, ranked, strict=False):
                rows = sweep_input(model, j, _POINTS)
                axes.plot(rows[:, j], model.outputs(rows)[:, k], zorder=3)
                axes.set_xlabel(wrapped(names[j], 34))
                axes.locator_params("x", nbins=4)
                together = {f.input for t in model.terms_ for f in t if j in [g.input for g in t]}
                for other in [i for i in ranked if i in together - {j}][:1]:
                    for end, colour in zip((low, high), COLOURS[1:], strict=False):
                        rows[:, other] = end[other]
                        style = {
                            "color": colour,
                            "label": f"{shortened(names[other], 22)} = {end[other]:.4g}",
                        }
                        axes.plot(rows[:, j], model.outputs(rows)[:, k], "--", lw=0.9, **style)
                    add_legend(axes, axes.lines[1:], fontsize=7)
    return figure


def _as_mars(model: Any) -> Any:
    """The `MARSRegressor` itself, from it or from the model that `qevo fit` saved."""
    inner = getattr(model, "estimator_", model)
    check_is_fitted(inner)
    if not hasattr(inner, "pruning_"):
        raise ValueError(f"only MARS has these plots, not a {type(inner).__name__}")
    return inner

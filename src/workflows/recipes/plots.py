"""The pictures on a recipe's page."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...reporting.figures import COLOURS, GREY, INK, drawing
from ...reporting.text import shortened
from ..views.text import cell_text


def plot_recipe(recipe: Mapping[str, Any], ranges: Mapping[str, tuple[float, float]]) -> Figure:
    """Each amount within its allowed range."""
    with drawing(7.5, 0.5 + 0.36 * len(ranges)) as figure:
        axes = figure.add_subplot(xlim=(-0.15, 1.15), ylim=(len(ranges) - 0.5, -0.8), xticks=[])
        for place, (name, (low, high)) in enumerate(ranges.items()):
            where = (recipe[name] - low) / (high - low)
            axes.plot([0, 1], [place, place], color="#dde2e7", lw=5, solid_capstyle="butt")
            axes.plot(where, place, "o", color=COLOURS[0])
            amount = cell_text(recipe[name] if where > 1e-6 else low, 4)  # not 9e-12 for none
            axes.text(where, place - 0.2, amount, color=COLOURS[0], ha="center")
            axes.text(-0.025, place, f"{low:.5g}", ha="right", va="center", color="#59636e")
            axes.text(1.025, place, f"{high:.5g}", va="center", color="#59636e")
        axes.set_yticks(range(len(ranges)), [shortened(name, 40) for name in ranges])
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        axes.grid(False)
    return figure


def plot_trade_off(
    output: str,
    recipes: Sequence[tuple[float, ...]],
    recommended: tuple[float, float],
    targets: Sequence[float],
    past_row: tuple[float, float] | None,
) -> Figure:
    """Each recipe is a cost, a prediction, and the ends of its interval."""
    costs, predicted, low, high = np.transpose(recipes)
    with drawing(7.5, 4.2) as figure:
        axes = figure.add_subplot(xlabel="cost", ylabel=shortened(output, 40))
        axes.vlines(costs, low, high, color=COLOURS[0], alpha=0.35, lw=3)
        axes.plot(costs, predicted, "o-", color=COLOURS[0], label="predicted")
        for place, target in enumerate(targets):
            axes.axhline(target, color=GREY, linestyle="--", label=None if place else "target")
        axes.plot(*recommended, "*", color=COLOURS[1], markersize=16, label="recommended")
        if past_row is not None:
            axes.plot(*past_row, "s", color=INK, label="your cheapest row, as measured")
        figure.legend(loc="outside upper center", ncols=4)
    return figure

"""Pictures of scores, predictions and searches, for any kind of model."""

from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...reporting.figures import COLOURS, GREY, INK, drawing, panels
from ...reporting.report import Plot
from ...reporting.text import shortened, wrapped
from ...tables.cells import label_text
from ..pipeline.table_model import TableModel
from ..scoring.scores import Scores
from ..scoring.verdicts import losses, ranking_metric
from .curves import curve_plots

MOST_TARGETS = 6
_MOST_DOTS = 1200  # as shapes; more go into an SVG as a picture, so that a page stays small
_MOST_BARS = 20
_MOST_NUMBERED_CLASSES = 15


def score_plots(found: Scores, rows: pd.DataFrame | None) -> Iterator[Plot]:
    """Of the first model. `rows` hold the targets beside its predictions, if they are known."""
    scores = next(iter(found["models"].values()))
    if "labels" in scores:
        note = "Each line is a true class, and adds up to 100%. The diagonal is right."
        yield Plot("Confusion matrix", plot_confusion(scores), note)
        yield from curve_plots(scores)
    elif rows is not None:
        for target in list(scores["metrics"])[:MOST_TARGETS]:
            note = "A dot is a scored row. On the line, its prediction is exact."
            yield Plot(f"Predicted against actual {target}", plot_errors(rows, target), note)


def plot_errors(rows: pd.DataFrame, target: str) -> Figure:
    """Predicted against actual values, and a histogram of the errors."""
    actual, predicted, outside = rows[target], rows[f"predicted {target}"], rows["outside"]
    many = len(rows) > _MOST_DOTS
    style: dict[str, Any] = {"ms": 2 if many else 5, "mew": 0, "rasterized": many}
    style["alpha"] = np.clip(5000 / len(rows), 0.1, 0.6)
    with drawing(9, 4) as figure:
        left, right = figure.subplots(1, 2)
        left.plot(actual[~outside], predicted[~outside], "o", **style)
        if outside.any():
            label = f"outside what the model covers ({outside.sum():,})"
            left.plot(
                actual[outside], predicted[outside], "o", label=label, **style | {"alpha": 0.8}
            )
            left.legend(loc="upper left", handletextpad=0, markerscale=5 / style["ms"])
        ends = min(*left.get_xlim(), *left.get_ylim()), max(*left.get_xlim(), *left.get_ylim())
        left.plot(ends, ends, color=INK, lw=0.8)
        left.set(xlim=ends, ylim=ends)
        left.set(xlabel=wrapped(f"actual {target}", 48), ylabel=wrapped(f"predicted {target}", 48))
        _histogram(right, predicted - actual)
        right.axvline(0, color=INK, lw=0.8)
        right.set_xlabel("error: predicted minus actual")
    return figure


def plot_confusion(scores: Scores) -> Figure:
    """The confusion matrix, as shares of each true class."""
    counts, labels = np.array(scores["confusion"]), [shortened(n, 20) for n in scores["labels"]]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    side = min(2 + 0.45 * len(labels), 7.5) + 0.06 * max(map(len, labels))
    with drawing(side + 0.4, side) as figure:
        axes = figure.add_subplot(xlabel="predicted class", ylabel="true class")
        axes.imshow(shares, "Blues", vmin=0, vmax=1, interpolation="none")
        slanted: dict[str, Any] = (
            {"rotation": 40, "ha": "right"} if max(map(len, labels)) > 4 + 12 // len(labels) else {}
        )
        axes.set_xticks(range(len(labels)), labels, **slanted)
        axes.set_yticks(range(len(labels)), labels)
        axes.grid(False)
        for (i, j), share in np.ndenumerate(shares):
            if counts[i].any() and len(labels) <= _MOST_NUMBERED_CLASSES:
                colour = "white" if share > 0.55 else INK
                axes.text(j, i, f"{share:.0%}", color=colour, ha="center", va="center")
    return figure


def plot_scores(models: Mapping[str, Scores], title: str = "") -> Figure:
    """The last model is the baseline."""
    *_, baseline = models
    targets = list(models[baseline]["metrics"])[:MOST_TARGETS]
    metric = ranking_metric(models, targets[0])
    size = 5.5 if len(targets) == 1 else 3.2, 0.7 + 0.26 * len(models)
    with panels(len(targets), *size) as (figure, grid):
        for axes, target in zip(grid, targets, strict=True):
            names = sorted(models, key=losses(models, target, metric).__getitem__)
            for place, name in enumerate(names):
                own = models[name]["metrics"][target][metric]
                colour = GREY if name == baseline else COLOURS[0]
                axes.errorbar(own["mean"], place, xerr=own["sd"], fmt="o", color=colour)
            axes.set_yticks(range(len(names)), names)
            axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=wrapped(f"{metric} for {target}", 40))
        figure.suptitle(shortened(title, 70))
    return figure


def plot_importances(shares: pd.Series) -> Figure:
    """They come sorted, and named for their measure."""
    shown = shares[shares > 0].head(_MOST_BARS)
    with drawing(7, 0.9 + 0.23 * len(shown)) as figure:
        axes = figure.add_subplot(xlabel=wrapped(shares.name, 56))
        axes.barh(range(len(shown)), shown, height=0.7)
        axes.set_yticks(range(len(shown)), [shortened(name, 44) for name in shown.index])
        axes.set_ylim(len(shown) - 0.4, -0.6)
        axes.grid(False, axis="y")
        if len(shown) < len(shares):
            axes.set_title(f"The top {len(shown)} of {len(shares)}", loc="left")
    return figure


def plot_distributions(table: pd.DataFrame, model: TableModel) -> Figure:
    """Of the columns that `assess` gave."""
    targets = model.targets_[:MOST_TARGETS]
    with panels(len(targets), 5 if len(targets) == 1 else 3, 2.4) as (figure, grid):
        for axes, target in zip(grid, targets, strict=True):
            values = table[f"predicted {target}"]
            if model.labels is None:
                _histogram(axes, values)
                axes.set_xlabel(wrapped(values.name, 36))
                continue
            counts = values.value_counts().reindex(model.labels, fill_value=0)
            figure.set_figheight(1 + 0.3 * len(counts))
            axes.bar_label(axes.barh(range(len(counts)), counts), fmt="{:,.0f}", padding=3)
            axes.set_yticks(range(len(counts)), [shortened(label_text(c)) for c in counts.index])
            axes.set(xlabel="rows", ylim=(len(counts) - 0.4, -0.6))
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            axes.grid(False, axis="y")
    return figure


def plot_curves(curves: pd.DataFrame, population: int, title: str = "") -> Figure:
    """Each search's convergence curve. An iteration is as many evaluations as the population."""
    with drawing(6, 4) as figure:
        axes = figure.add_subplot(xlabel="iteration", ylabel="mean best training MSE")
        shown = curves[curves.index >= min(population, curves.index[-1])]
        for (name, curve), line in zip(
            shown.items(), cycle(["-", "--", "-.", (0, (5, 1, 1, 1, 1, 1))])
        ):
            axes.plot(curve.index / population - 1, curve, label=name, linestyle=line)
        conversions = (lambda t: (t + 1) * population, lambda count: count / population - 1)
        axes.secondary_xaxis("top", functions=conversions).set_xlabel("evaluations")
        axes.axhline(curves.iloc[0, 0], color="grey", linestyle=":", label="untuned start")
        axes.set_title(shortened(title, 64))
        axes.legend()
    return figure


def _histogram(axes: Axes, values: pd.Series) -> None:
    bins = int(np.clip(len(values) ** 0.5, 5, 80))
    alike = np.ptp(values) <= 1e-9 * values.abs().max()  # too close for NumPy to split into bins
    axes.hist(values, 1 if alike else bins, histtype="stepfilled")
    axes.set_ylabel("rows")
    axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))

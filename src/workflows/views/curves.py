"""Pictures of a classifier's ROC, precision-recall and calibration curves."""

from collections.abc import Iterator, Mapping
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...reporting.figures import COLOURS, GREY, add_legend, drawing
from ...reporting.report import Plot
from ..scoring.scores import Scores, wilson_interval

_TITLE = "Ranking and calibration"
_NOTE = (
    "Along the first two curves the threshold for an alarm falls; a dotted line is guessing. "
    "In the third, probabilities that come true lie on the diagonal"
)


def curve_plots(scores: Scores) -> Iterator[Plot]:
    """One model's, with a curve for each event."""
    if curves := {f"class {own['event']}": own for own in scores.get("curves", [])}:
        yield Plot(_TITLE, plot_class_curves(curves), f"{_NOTE}, and a bar is a 95% interval.")


def compared_curve_plots(models: Mapping[str, Scores]) -> Iterator[Plot]:
    """For the rarest or worst event, with a curve for each model. The last is the baseline."""
    candidates = list(models.items())[:-1]
    if curves := {name: own["curves"][0] for name, own in candidates if own.get("curves")}:
        event = next(iter(curves.values()))["event"]
        yield Plot(
            f"{_TITLE}, for class {event}", plot_class_curves(curves, bars=False), f"{_NOTE}."
        )


def plot_class_curves(curves: Mapping[str, Mapping[str, Any]], bars: bool = True) -> Figure:
    guess: dict[str, Any] = {"color": GREY, "ls": ":", "lw": 1.2}
    with drawing(9.6, 3.4 + 0.2 * (len(curves) // 6)) as figure:
        roc, precision, calibration = figure.subplots(1, 3)
        styles, lines = cycle(product(["-", "--"], COLOURS)), []
        for (name, own), (dashes, colour) in zip(curves.items(), styles, strict=False):
            style: dict[str, Any] = {"color": colour, "ls": dashes, "lw": 1.4}
            lines += roc.plot(
                [0, *own["false alarm rate"]], [0, *own["recall"]], label=name, **style
            )
            caught = np.array(own["recall"]) > 0
            precision.plot(*np.array([own["recall"], own["precision"]])[:, caught], **style)
            precision.axhline(own["share"], **guess)
            calibration.plot(own["predicted"], own["observed"], marker="o", ms=3.5, **style)
            if bars:
                ends = np.array(list(map(wilson_interval, own["observed"], own["rows"])))
                calibration.vlines(own["predicted"], *ends.T, color=colour, lw=0.8, alpha=0.5)
        unit, top = (-0.02, 1.02), min(max(*calibration.get_xlim(), *calibration.get_ylim()), 1.02)
        for axes in roc, calibration:
            axes.plot([0, 1], [0, 1], **guess)
        roc.set(title="ROC", xlabel="false alarm rate", ylabel="recall", xlim=unit, ylim=unit)
        precision.set(title="Precision and recall", xlabel="recall", ylabel="precision")
        precision.set(xlim=unit, ylim=unit)
        calibration.set(
            title="Calibration", xlabel="predicted probability", ylabel="share observed"
        )
        calibration.set(xlim=(-0.02 * top, top), ylim=(-0.02 * top, top))
        add_legend(figure, lines, loc="outside lower center", ncols=min(len(lines), 6))
    return figure

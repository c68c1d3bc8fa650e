"""qevo's optimisers against pymoo's at equal evaluations, and the plot in the README.

    python benchmarks/against_pymoo.py

It takes about six minutes, nearly all of them pymoo's, and resumes if it is interrupted.
"""

from pathlib import Path

import numpy as np
import qevo
from matplotlib.figure import Figure
from qevo.optim.study.figures import draw_targets, line_style
from qevo.reporting.figures import as_svg, house_style

OPTIMIZERS = ["auto", "irqga", "qpso", "rqga", "pymoo:ga", "pymoo:de", "pymoo:pso", "pymoo:cmaes"]
PLOT = Path(__file__).parents[1] / "docs" / "against_pymoo.svg"


def plot(study):
    figure = Figure(figsize=(9, 3.7), layout="constrained")
    curves, dots = figure.subplots(1, 2)
    draw_targets(study, curves)
    curves.set_xlim(left=300)
    for j, (name, line) in enumerate(zip(study.optimizers, curves.lines, strict=True)):
        theirs = name.startswith("pymoo")
        marker = {"marker": "x" if theirs else "o", "markersize": 5}
        line.set(label=name, linestyle="--" if theirs else "-", markevery=[-1], **marker)
        medians = np.maximum(study.descriptives["median"][:, j], 1e-8)
        dots.plot(medians, study.functions, **line_style(j) | marker | {"linestyle": ""})
    curves.legend(loc="upper left")
    dots.set(xscale="log", xlabel="median error after 15,000 evaluations (lower is better)")
    dots.xaxis.set_major_formatter(lambda error, _: f"1e{np.log10(error):.0f}")
    dots.invert_yaxis()
    return figure


def main():
    study = qevo.benchmark(OPTIMIZERS, dim=30, runs=10, max_evals=15_000, out=".benchmarks/pymoo")
    print(study)
    with house_style():
        PLOT.write_bytes(as_svg(plot(study)))


if __name__ == "__main__":
    main()

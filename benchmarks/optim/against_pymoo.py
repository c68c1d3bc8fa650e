"""qevo's optimisers against pymoo's at equal evaluations, and the plot in the README.

    python benchmarks/optim/against_pymoo.py

It takes about ten minutes, nearly all of them pymoo's, and resumes if it is interrupted.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import qevo
from qevo.optim.study.figures import draw_targets
from qevo.reporting.figures import as_svg, house_style

OPTIMIZERS = ["auto", "irqga", "qpso", "rqga", "pymoo:ga", "pymoo:de", "pymoo:pso", "pymoo:cmaes"]
PLOT = Path(__file__).parents[2] / "docs" / "images" / "against_pymoo.svg"


def plot(study):
    figure = Figure(figsize=(9, 3.7), layout="constrained")
    curves, dots = figure.subplots(1, 2)
    draw_targets(study, curves)
    curves.set_xlim(100, 17_000)
    for j, (name, line) in enumerate(zip(study.optimizers, curves.lines, strict=True)):
        theirs = name.startswith("pymoo")
        marker = {"marker": "x" if theirs else "o", "markersize": 5, "markerfacecolor": "auto"}
        line.set(label=name, linestyle="--" if theirs else "-", markevery=[-1], **marker)
        medians = np.maximum(study.descriptives["median"][:, j], 1e-8)
        dots.plot(
            medians, study.functions, **{"color": line.get_color()} | marker | {"linestyle": ""}
        )
    figure.legend(loc="outside upper center", ncols=len(OPTIMIZERS), columnspacing=1.2)
    dots.set(xscale="log", xlabel="median error after 15,000 evaluations (lower is better)")
    dots.xaxis.set_major_formatter(lambda error, _: f"1e{np.log10(error):.0f}")
    dots.invert_yaxis()
    return figure


def main():
    study = qevo.benchmark(OPTIMIZERS, dim=30, runs=10, max_evals=15_000, out=".benchmarks/pymoo")
    print(study)
    for reference in OPTIMIZERS[4:]:
        results = replace(study, reference=reference).summary
        print(f"\nAgainst {reference}:")
        for name in OPTIMIZERS[:4]:
            verdicts = results[results["optimizer"] == name].set_index("function")["verdict"]
            tally = "/".join(str(sum(verdicts == kind)) for kind in ("win", "tie", "loss"))
            print(f"  {name:6} {tally:7} loses on {list(verdicts.index[verdicts == 'loss'])}")
    with house_style():
        PLOT.write_bytes(as_svg(plot(study)))


if __name__ == "__main__":
    main()

"""Flags that several commands share, so that each has one meaning."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option


def check_workers(workers: int | None) -> int | None:
    if workers == 0:
        raise BadParameter("it takes 1 or more, or -1 for every core")
    return workers


Optimizer = Annotated[
    str,
    Option(
        help="auto, cmaes, lshade, irqga, irqga-paper, qpso, rqga, kriging, annealing, random or "
        "pymoo:de. Add settings if wanted, as in 'qpso(pop_size=30)'.",
        metavar="NAME",
    ),
]
MaxEvals = Annotated[int | None, Option(help="The budget of objective evaluations.")]
Seed = Annotated[int, Option(help="One seed gives one result.", min=0, metavar="N")]
Workers = Annotated[
    int, Option(help="How many to run in parallel; -1 for every core.", callback=check_workers)
]
Plot = Annotated[Path | None, Option(help="Save the plot here, as .png, .svg or .pdf.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Report = Annotated[
    Path | None, Option(help="Save the result as one page, with plots.", metavar="FILE.html")
]

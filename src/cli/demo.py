"""`qevo demo`."""

import sys
from pathlib import Path

from . import options
from . import table_options as flags

_INTRODUCTION = """\
Coal and gas outburst prediction on a SIMULATED table: 600 made-up rows of 5 inputs and 3 classes.
Three optimisers each tune the same 112 ANFIS parameters with 8,000 evaluations, 10 times over.
"anfis" is qevo's default training. The first run compiles for a while; later runs reuse that."""

_NEXT = """
The plot is in {plot}. These figures describe simulated rows, and no real mine.
For your own table:

  qevo compare TABLE.csv --target COLUMN --classes SAFEST,...,WORST --plot curves.png
  qevo fit TABLE.csv --target COLUMN --classes SAFEST,...,WORST --out model.qevo
  qevo predict model.qevo NEW.csv"""


def demo(plot: options.Plot = Path("qevo-demo.png"), seed: options.Seed = 0) -> None:
    """Compare untuned, RQGA-, QPSO- and IRQGA-ANFIS on a simulated outburst table."""
    print(_INTRODUCTION, flush=True)
    from ..workflows.demo import run_demo
    from ..workflows.writing import PLOT_SUFFIXES, check_outputs, write_plot

    check_outputs([], (plot, PLOT_SUFFIXES))
    found = run_demo(seed=seed, progress=sys.stderr.isatty())
    flags.show(found.tables(by_class=["irqga-anfis"]))
    print(f"\n{found.sketch()}")
    write_plot(found.plot("Convergence on a simulated outburst table"), plot or "")
    print(_NEXT.format(plot=plot))

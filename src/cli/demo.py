"""`qevo demo`."""

import sys
from pathlib import Path

from typer import Context

from . import options, terminal
from .flag_groups import results, taking
from .startup import prepare_for_fits

_INTRODUCTION = """\
Coal and gas outburst prediction on a SIMULATED table: 600 made-up rows of 5 inputs and 3 classes.
Three optimisers each tune the same 112 ANFIS parameters with 8,000 evaluations, 10 times over.
"anfis" is qevo's monotone model, which never calls a worse face safer.
"""

_NEXT = """
For your own table:

  qevo compare TABLE.csv --target COLUMN --classes SAFEST,...,WORST --report models.html
  qevo fit TABLE.csv --target COLUMN --classes SAFEST,...,WORST --rising A,B --falling C \\
      --out model.qevo --report fit.html
  qevo predict model.qevo NEW.csv --out predictions.xlsx"""


@taking(results)
def demo(
    context: Context, plot: options.Plot = Path("qevo-demo.png"), seed: options.Seed = 0
) -> None:
    """Compare optimisers tuning ANFIS on a simulated table.

    The table is of outbursts. RQGA, QPSO and IRQGA stand beside the untuned and the default ANFIS.
    """
    from ..reporting.outputs import PLOT_SUFFIXES, write_plot

    terminal.check_files(context, [], (plot, PLOT_SUFFIXES))
    chatter = sys.stderr if context.params["as_json"] else sys.stdout
    terminal.show(_INTRODUCTION, chatter)
    prepare_for_fits(context, workers=-1)
    from ..workflows.demo import run_demo

    found = run_demo(seed=seed, progress=sys.stderr.isatty())
    title = "Convergence on a simulated outburst table"
    writers = {plot: lambda path: write_plot(found.plot(title), path)}
    terminal.deliver(context, found.report(by_class=["irqga-anfis"]), writers)
    terminal.show(_NEXT, chatter)

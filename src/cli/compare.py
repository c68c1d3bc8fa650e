"""`qevo compare`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from . import options, step_options
from . import table_options as flags
from .flag_groups import columns, reading, selection, taking, training

_MODELS = (
    "By default all of untuned-anfis, plain-anfis, rqga-anfis, qpso-anfis, irqga-paper-anfis, "
    "irqga-anfis, anfis, svr, bp, mars, forest and tree."
)


@taking(columns, training, selection, reading)
def compare(
    context: Context,
    table: flags.TableFile,
    target: flags.Target,
    models: Annotated[str, Option(help=_MODELS, metavar="A,B")] = "",
    runs: Annotated[int, Option(help="Each has its own seed.")] = 30,
    test: Annotated[Path | None, Option(help="Score on this table in every run.")] = None,
    test_size: Annotated[
        float | None, Option(help="Hold out the same rows in every run: this many, or this share.")
    ] = None,
    out: Annotated[Path | None, Option(help="Save each row's predictions, as CSV.")] = None,
    plot: options.Plot = None,
    max_evals: options.MaxEvals = None,
    ranges: step_options.Ranges = None,
    miss_cost: flags.MissCost = None,
    settings: flags.Settings = None,
    seed: options.Seed = 0,
    workers: options.Workers = 1,
    as_json: options.Json = False,
) -> None:
    """Compare ANFIS, SVR, BP, MARS, a forest and a tree on held-out rows of a table."""
    from ..workflows import comparison
    from ..workflows.writing import PLOT_SUFFIXES, check_outputs, write_csv, write_plot

    check_outputs([table, test, ranges], (out, [".csv"]), (plot, PLOT_SUFFIXES))
    found = comparison.compare(
        flags.dataset_from(context, table),
        models.replace(",", " ").split(),
        {"max_evals": max_evals} | flags.parse_settings(settings),
        runs=runs,
        test=None if test is None else flags.table_from(context, test),
        test_size=test_size,
        miss_cost=1.0 if miss_cost is None else miss_cost,
        seed=seed,
        workers=workers,
        progress=sys.stderr.isatty(),
    )
    if as_json:
        flags.show_json(found.to_dict())
    else:
        flags.show(found.tables())
    if out is not None:
        write_csv(found.predictions(), out)
    if plot is not None:
        write_plot(found.plot(table.name), plot)

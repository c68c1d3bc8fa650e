"""`qevo select`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from . import options, step_options, terminal
from . import table_options as flags
from .flag_groups import columns, reading, results, selection, taking
from .startup import import_sklearn_without_stats


@taking(results, columns, selection, reading)
def select(
    context: Context,
    table: flags.TableFile,
    target: flags.Target,
    out: Annotated[
        Path | None, Option(help="Save every column's verdict, as .csv or .xlsx.")
    ] = None,
    plot: options.Plot = None,
    ranges: step_options.Ranges = None,
    workers: options.Workers = -1,
) -> None:
    """Find the inputs that help to predict a target.

    Noise and near-duplicates are dropped.
    """
    from ..reporting.outputs import PLOT_SUFFIXES, TABLE_SUFFIXES, write_plot

    terminal.check_files(context, [table, ranges], (out, TABLE_SUFFIXES), (plot, PLOT_SUFFIXES))
    import_sklearn_without_stats("feature_selection")
    from ..reporting.spreadsheets import write_table
    from ..workflows import select_inputs

    found = select_inputs(flags.dataset_from(context, table), workers=workers)
    writers = {
        out: lambda path: write_table(found.verdicts(), path),
        plot: lambda path: write_plot(found.plot(), path),
    }
    terminal.deliver(context, found.report(), writers)

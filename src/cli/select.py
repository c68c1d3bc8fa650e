"""`qevo select`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from . import options, step_options
from . import table_options as flags
from .flag_groups import columns, reading, selection, taking


@taking(columns, selection, reading)
def select(
    context: Context,
    table: flags.TableFile,
    target: flags.Target,
    out: Annotated[Path | None, Option(help="Save every column's verdict, as CSV.")] = None,
    plot: options.Plot = None,
    ranges: step_options.Ranges = None,
    as_json: options.Json = False,
) -> None:
    """Rank a table's inputs by grey relational grade, and prune them by MIC."""
    from ..models import plot_selection
    from ..workflows.fitting import select_inputs
    from ..workflows.selecting import selection_dict, selection_tables
    from ..workflows.writing import PLOT_SUFFIXES, check_outputs, write_csv, write_plot

    check_outputs([table, ranges], (out, [".csv"]), (plot, PLOT_SUFFIXES))
    selector, inputs = select_inputs(flags.dataset_from(context, table))
    if as_json:
        flags.show_json(selection_dict(selector))
    else:
        flags.show(selection_tables(selector))
    if out is not None:
        write_csv(selector.report_.reset_index(), out)
    if plot is not None:
        write_plot(plot_selection(selector, inputs), plot)
    flags.tell(
        "this choice saw every row, so scores on it would flatter; `qevo fit --select` chooses "
        "inside each split",
        *(f"saved {path}" for path in (out, plot) if path),
    )

"""`qevo predict`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from . import options, terminal
from . import table_options as flags
from .flag_groups import reading, results, taking
from .startup import import_sklearn_without_stats


@taking(results, reading)
def predict(
    context: Context,
    model: flags.ModelFile,
    table: flags.TableFile,
    out: Annotated[
        Path | None, Option(help="A .csv or .xlsx file, in place of standard output.")
    ] = None,
    miss_cost: flags.MissCost = None,
    level: Annotated[
        float | None,
        Option(help="The share of rows that low and high should hold; 0.9 by default."),
    ] = None,
    workers: options.Workers = -1,
) -> None:
    """Predict each row of a table with a saved model.

    If the table has the target, the predictions are scored too.
    """
    from ..reporting.outputs import TABLE_SUFFIXES

    terminal.check_files(context, [model, table], (out, TABLE_SUFFIXES))
    import_sklearn_without_stats()
    from ..reporting.spreadsheets import check_fits, write_table
    from ..workflows.predicting import measured_columns, predict_table
    from ..workflows.scoring.parallel import on_threads
    from ..workflows.storage.file import load

    fitted = load(model)
    rows = flags.table_from(context, table, measured_columns(fitted))
    check_fits(rows, out)
    with on_threads(workers):
        found = predict_table(fitted, rows, miss_cost, level)
    if out is None and not context.params["as_json"]:
        terminal.show_csv(found.table)
    report, writers = found.report(with_rows=out is None), {out: partial(write_table, found.table)}
    terminal.deliver(context, report, writers, sys.stdout if out else sys.stderr)

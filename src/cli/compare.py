"""`qevo compare`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from ..workflows.pipeline.kinds import table_kinds
from . import options, step_options, terminal
from . import table_options as flags
from .flag_groups import columns, reading, results, selection, taking, training
from .pairs import items, read_settings
from .startup import prepare_for_fits

_MODELS = (
    "By default all of untuned-anfis, plain-anfis, rqga-anfis, qpso-anfis, irqga-paper-anfis, "
    f"irqga-anfis, {', '.join(table_kinds())} and tree; rbf-svr only if named."
)
_SETTINGS = "A parameter, such as forest.n_estimators=50; a bare name is for the paper's models."


@taking(results, columns, training, selection, reading)
def compare(
    context: Context,
    table: flags.TableFile,
    target: flags.Target,
    models: Annotated[str, Option(help=_MODELS, metavar="A,B")] = "",
    runs: Annotated[
        int | None, Option(help="Each has its own seed; 30, or fewer past 1,000 rows.")
    ] = None,
    test: Annotated[Path | None, Option(help="Score on this table in every run.")] = None,
    test_size: Annotated[
        float | None,
        Option(help="Hold out the same rows in every run: this many, or this share."),
    ] = None,
    hold_out: Annotated[
        float | None,
        Option(help="Hold out this many, or this share, afresh in each run. Repeats count once."),
    ] = None,
    ablation: Annotated[
        bool, Option("--ablation", help="Also train without averaging, reduction or selection.")
    ] = False,
    out: Annotated[
        Path | None, Option(help="Save each row's predictions, as .csv or .xlsx.")
    ] = None,
    plot: options.Plot = None,
    samples: Annotated[
        Path | None, Option(help="Save a plot of measured and predicted values by sample here.")
    ] = None,
    max_evals: options.MaxEvals = None,
    ranges: step_options.Ranges = None,
    rising: flags.Rising = None,
    falling: flags.Falling = None,
    miss_cost: flags.MissCost = None,
    settings: Annotated[
        list[str] | None, Option("--set", help=_SETTINGS, metavar="[MODEL.]NAME=VALUE")
    ] = None,
    seed: options.Seed = 0,
    workers: options.Workers = -1,
) -> None:
    """Compare models on the same held-out rows of a table."""
    from ..reporting.outputs import PLOT_SUFFIXES, TABLE_SUFFIXES, write_plot

    outputs = (out, TABLE_SUFFIXES), (plot, PLOT_SUFFIXES), (samples, PLOT_SUFFIXES)
    terminal.check_files(context, [table, test, ranges], *outputs)
    prepare_for_fits(context, workers, "ensemble")
    from ..reporting.spreadsheets import write_table
    from ..workflows import comparing as comparison

    data = flags.dataset_from(context, table)
    measured = [*data.inputs.select_dtypes(["number", "bool"]), *data.targets]
    found = comparison.compare(
        data,
        items(models.replace(" ", ",")),
        read_settings(settings, max_evals=max_evals),
        runs=runs,
        test=None if test is None else flags.table_from(context, test, measured),
        test_size=test_size,
        hold_out=hold_out,
        ablation=ablation,
        miss_cost=1.0 if miss_cost is None else miss_cost,
        seed=seed,
        workers=workers,
        progress=sys.stderr.isatty(),
        bound_for=out,
    )
    writers = {
        out: lambda path: write_table(found.predictions(), path),
        plot: lambda path: write_plot(found.plot(table.name), path),
        samples: lambda path: write_plot(found.plot_samples(), path),
    }
    terminal.deliver(context, found.report(), writers)

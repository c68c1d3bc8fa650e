"""`qevo fit`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from ..workflows.pipeline.kinds import table_kinds
from . import options, step_options, terminal
from . import table_options as flags
from .flag_groups import columns, reading, results, selection, taking, training
from .pairs import number, read_pairs, read_settings
from .startup import prepare_for_fits


@taking(results, columns, training, selection, reading)
def fit(
    context: Context,
    table: flags.TableFile,
    target: flags.Target,
    out: Annotated[Path | None, Option(help="Save the model here.", metavar="MODEL.qevo")] = None,
    model: Annotated[
        str, Option(help=f"The kind of model: {', '.join(table_kinds())}.", metavar="KIND")
    ] = "anfis",
    optimizer: options.Optimizer = "",
    max_evals: options.MaxEvals = None,
    tolerance: step_options.Tolerance = None,
    ranges: step_options.Ranges = None,
    rising: flags.Rising = None,
    falling: flags.Falling = None,
    miss_cost: flags.MissCost = None,
    settings: flags.Settings = None,
    folds: Annotated[int, Option(help="How many folds the cross-validation has.")] = 5,
    repeats: Annotated[
        int | None,
        Option(help="How often to cross-validate; by default more often for fewer rows."),
    ] = None,
    seed: options.Seed = 0,
    workers: options.Workers = -1,
) -> None:
    """Fit a model to a table, and save it.

    The model is cross-validated first, and then fitted to every row.
    """
    terminal.check_files(context, [table, ranges], (out, [".qevo"]))
    prepare_for_fits(context, workers)
    chosen = read_settings(settings, optimizer=optimizer, max_evals=max_evals)
    tolerances = read_pairs("--tolerance", tolerance, number)
    from ..workflows import fit_table, model_report
    from ..workflows.storage.file import save

    fitted = fit_table(
        flags.dataset_from(context, table),
        model,
        chosen,
        miss_cost=1.0 if miss_cost is None else miss_cost,
        tolerances=tolerances,
        folds=folds,
        repeats=repeats,
        seed=seed,
        workers=workers,
        progress=sys.stderr.isatty(),
    )
    terminal.deliver(context, model_report(fitted, brief=True), {out: partial(save, fitted)})
    if out is None:
        terminal.tell(context, "the model was not saved; pass --out MODEL.qevo")

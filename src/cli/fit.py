"""`qevo fit`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from . import options, step_options
from . import table_options as flags
from .flag_groups import columns, reading, selection, taking, training


@taking(columns, training, selection, reading)
def fit(
    context: Context,
    table: flags.TableFile,
    target: flags.Target,
    out: Annotated[Path | None, Option(help="Save the model here.", metavar="MODEL.qevo")] = None,
    model: Annotated[
        str, Option(help="The kind of model: anfis, svr, bp, mars or forest.", metavar="KIND")
    ] = "anfis",
    optimizer: options.Optimizer = "",
    max_evals: options.MaxEvals = None,
    sum_as: step_options.SumAs = None,
    tolerance: step_options.Tolerance = None,
    ranges: step_options.Ranges = None,
    miss_cost: flags.MissCost = None,
    settings: flags.Settings = None,
    folds: Annotated[int, Option(help="Of the cross-validation.")] = 5,
    repeats: Annotated[int | None, Option(help="Of it; by default more for fewer rows.")] = None,
    seed: options.Seed = 0,
    workers: options.Workers = 1,
    as_json: options.Json = False,
) -> None:
    """Cross-validate a model on a table, then fit it to every row and save it."""
    from ..workflows.describing import findings
    from ..workflows.fitting import fit_table, score_tables
    from ..workflows.model_file import save
    from ..workflows.writing import check_outputs

    check_outputs([table, ranges], (out, [".qevo"]))
    search = {"optimizer": optimizer or None, "max_evals": max_evals}
    chosen = {k: v for k, v in search.items() if v is not None} | flags.parse_settings(settings)
    fitted = fit_table(
        flags.dataset_from(context, table),
        model,
        chosen,
        miss_cost=1.0 if miss_cost is None else miss_cost,
        tolerances=step_options.pairs("--tolerance", tolerance, float),
        folds=folds,
        repeats=repeats,
        seed=seed,
        workers=workers,
        progress=sys.stderr.isatty(),
    )
    if out is not None:
        save(fitted, out)
    if as_json:
        flags.show_json(fitted.held_out_)
    else:
        flags.show(score_tables(fitted.held_out_))
        print(
            f"\n{fitted.estimator_.summary()}, fitted to every row.", *findings(fitted), sep="\n\n"
        )
    flags.tell(f"saved {out}" if out else "nothing was saved; pass --out MODEL.qevo")

"""`qevo predict`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from . import table_options as flags
from .flag_groups import reading, taking


@taking(reading)
def predict(
    context: Context,
    model: flags.ModelFile,
    table: flags.TableFile,
    out: Annotated[Path | None, Option(help="A CSV file, in place of standard output.")] = None,
    miss_cost: flags.MissCost = None,
) -> None:
    """Predict each row of a table, and score the predictions if it has the target."""
    from ..workflows.fitting import predict_table, score_tables
    from ..workflows.model_file import load
    from ..workflows.writing import as_csv, check_outputs, write_csv

    check_outputs([model, table], (out, [".csv"]))
    fitted = load(model)
    rows = flags.table_from(context, table)
    predictions, scores, notes = predict_table(fitted, rows, miss_cost)
    if out is None:
        sys.stdout.write(as_csv(predictions))
    else:
        write_csv(predictions, out)
    flags.show(score_tables(scores), sys.stdout if out else sys.stderr)
    flags.tell(*notes)

"""`qevo explain`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from . import table_options as flags
from . import terminal
from .flag_groups import reading, results, taking
from .startup import import_sklearn_without_stats


@taking(results, reading)
def explain(
    context: Context,
    model: flags.ModelFile,
    table: Annotated[Path | None, Argument(metavar="[TABLE]", help="Holds the row.")] = None,
    row: Annotated[int | None, Option(help="Its number, as a spreadsheet shows it.")] = None,
    memberships: Annotated[Path | None, Option(help="Save the membership plots here.")] = None,
    surface: Annotated[Path | None, Option(help="Save a response surface here.")] = None,
    x: Annotated[str | None, Option("--x", help="The input across the surface.")] = None,
    y: Annotated[str | None, Option("--y", help="The input up the surface.")] = None,
    fis: Annotated[Path | None, Option(help="Export the rules for MATLAB or Octave.")] = None,
    gcv: Annotated[Path | None, Option(help="Save MARS's GCV against its size here.")] = None,
    effects: Annotated[Path | None, Option(help="Save each input's effect here.")] = None,
) -> None:
    """Print a model's scores, and its rules or formula.

    With a table and --row, give the reasons for that row's prediction.
    """
    from ..reporting.outputs import PLOT_SUFFIXES

    plots = {"memberships": memberships, "surface": surface, "gcv": gcv, "effects": effects}
    pictures = [(path, PLOT_SUFFIXES) for path in plots.values()]
    terminal.check_files(context, [model, table], *pictures, (fis, [".fis"]))
    if table is None and row is not None:
        raise ValueError("--row needs the table that holds the row")
    import_sklearn_without_stats()
    from ..workflows import model_report, row_report
    from ..workflows.explaining import model_files
    from ..workflows.predicting import measured_columns
    from ..workflows.storage.file import load

    fitted = load(model)
    if table is None:
        report = model_report(fitted)
    else:
        report = row_report(fitted, flags.table_from(context, table, measured_columns(fitted)), row)
    writers: dict[Any, Any] = {}
    for name, path in {"fis": fis, **plots}.items():
        if path is not None:
            axes = {"x": x, "y": y} if name == "surface" else {}
            writers |= model_files(fitted, name, path, **axes)
    only_files = table is None and any(writers)
    terminal.deliver(context, report.unprinted() if only_files else report, writers)

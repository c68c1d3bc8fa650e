"""`qevo explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from . import table_options as flags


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
    sheet: flags.Sheet = None,
    header: flags.Header = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    missing: flags.Missing = None,
) -> None:
    """Print a model's rules and held-out scores, or which rules fired for one row of a table."""
    from .. import fuzzy
    from ..workflows.explaining import describe, row_tables
    from ..workflows.fitting import score_tables
    from ..workflows.model_file import load_for_tables
    from ..workflows.writing import PLOT_SUFFIXES, check_outputs, write_plot

    plots = (memberships, PLOT_SUFFIXES), (surface, PLOT_SUFFIXES)
    check_outputs([model, table], *plots, (fis, [".fis"]))
    fitted = load_for_tables(model)
    if table is not None:
        flags.show(row_tables(fitted, flags.table_from(context, table), row))
    elif row is not None:
        raise ValueError("--row needs the table that holds the row")
    elif not (memberships or surface or fis):
        print(describe(fitted))
        flags.show(score_tables(fitted.held_out_))
    if fis is not None:
        fuzzy.write_fis(fitted, fis)
    if memberships is not None:
        write_plot(fuzzy.plot_memberships(fitted), memberships)
    if surface is not None:
        write_plot(fuzzy.plot_surface(fitted, x, y), surface)
    flags.tell(*(f"saved {path}" for path in (memberships, surface, fis) if path))

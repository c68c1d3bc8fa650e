"""`qevo explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from . import table_options as flags
from .flag_groups import reading, taking


@taking(reading)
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
    effects: Annotated[Path | None, Option(help="Save each input's effect in MARS here.")] = None,
) -> None:
    """Print a model's rules or formula and its held-out scores, or explain one row of a table."""
    from .. import fuzzy, models
    from ..workflows.describing import as_mars
    from ..workflows.explaining import describe, row_tables
    from ..workflows.fitting import score_tables
    from ..workflows.model_file import load_for_tables
    from ..workflows.writing import PLOT_SUFFIXES, check_outputs, write_plot

    plots = memberships, surface, gcv, effects
    check_outputs([model, table], *((path, PLOT_SUFFIXES) for path in plots), (fis, [".fis"]))
    fitted = load_for_tables(model)
    if table is not None:
        flags.show(row_tables(fitted, flags.table_from(context, table), row))
    elif row is not None:
        raise ValueError("--row needs the table that holds the row")
    elif not (any(plots) or fis):
        print(describe(fitted))
        flags.show(score_tables(fitted.held_out_))
    if fis is not None:
        fuzzy.write_fis(fitted, fis)
    if memberships is not None:
        write_plot(fuzzy.plot_memberships(fitted), memberships)
    if surface is not None:
        write_plot(fuzzy.plot_surface(fitted, x, y), surface)
    if gcv is not None:
        write_plot(models.plot_gcv(as_mars(fitted)), gcv)
    if effects is not None:
        write_plot(models.plot_effects(as_mars(fitted)), effects)
    flags.tell(*(f"saved {path}" for path in (*plots, fis) if path))

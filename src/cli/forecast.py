"""`qevo forecast`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from . import options, terminal
from . import table_options as flags
from .flag_groups import reading, results, taking
from .pairs import read_settings


@taking(results, reading)
def forecast(
    context: Context,
    table: flags.TableFile,
    target: Annotated[str, Option(help="The column to forecast.", metavar="COLUMN")],
    horizon: Annotated[
        int | None, Option(help="How many steps ahead; by default 1, or 0 for a soft sensor.")
    ] = None,
    out: Annotated[Path | None, Option(help="Save the model here.", metavar="MODEL.qevo")] = None,
    plot: options.Plot = None,
    variants: Annotated[
        str,
        Option(help="rf-lstm, lstm, ae-lstm, cnn-lstm or all. The first is kept.", metavar="A,B"),
    ] = "rf-lstm",
    window: Annotated[
        int | None, Option(help="How many steps a forecast reads; 24 by default.")
    ] = None,
    soft_sensor: Annotated[
        bool, Option("--soft-sensor", help="Never read the target's past.")
    ] = False,
    time: flags.Time = None,
    level: Annotated[float, Option(help="The share of rows that an interval should hold.")] = 0.9,
    compare_widths: Annotated[
        bool, Option("--compare-widths", help="Compare the five widths of gap filling.")
    ] = False,
    optimizer: options.Optimizer = "",
    max_evals: options.MaxEvals = None,
    device: Annotated[str, Option(help="Where to train, such as cuda.")] = "cpu",
    features: flags.Features = None,
    drop: flags.Drop = None,
    real: flags.Real = None,
    settings: flags.Settings = None,
    seed: options.Seed = 0,
) -> None:
    """Forecast a column of a time series.

    The forecasts are scored beside simple baselines.
    """
    from ..reporting.outputs import PLOT_SUFFIXES, write_plot

    terminal.check_files(context, [table], (out, [".qevo"]), (plot, PLOT_SUFFIXES))
    from ..workflows import forecast_table
    from ..workflows.storage.file import save

    own = {"horizon": horizon, "window": window, "soft_sensor": soft_sensor, "device": device}
    own |= {"optimizer": optimizer or ("auto" if max_evals else None), "max_evals": max_evals}
    found = forecast_table(
        flags.table_from(context, table),
        target,
        read_settings(settings, **own),
        variants=variants,
        time=time,
        features=features or (),
        drop=drop or (),
        real=real or (),
        level=level,
        widths=compare_widths,
        seed=seed,
        progress=sys.stderr.isatty(),
    )
    writers = {
        out: lambda path: save(found.model, path),
        plot: lambda path: write_plot(found.plot(), path),
    }
    terminal.deliver(context, found.report(), writers)

"""`qevo forecast`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from . import options
from . import table_options as flags
from .flag_groups import reading, taking


@taking(reading)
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
    window: Annotated[int | None, Option(help="How many steps a forecast reads; 24.")] = None,
    soft_sensor: Annotated[
        bool, Option("--soft-sensor", help="Never read the target's past.")
    ] = False,
    time: Annotated[
        str | None,
        Option(help="The timestamps, found by default; or none.", metavar="COLUMN[,COLUMN]"),
    ] = None,
    level: Annotated[float, Option(help="The intervals' coverage.")] = 0.9,
    compare_widths: Annotated[
        bool, Option("--compare-widths", help="Compare the five widths of gap filling.")
    ] = False,
    optimizer: options.Optimizer = "",
    max_evals: options.MaxEvals = None,
    device: Annotated[str, Option(help="Where to train, such as cuda.")] = "cpu",
    features: flags.Features = None,
    drop: flags.Drop = None,
    settings: flags.Settings = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Forecast a column of a time series, scored beside simple baselines."""
    from ..workflows.forecasting.study import forecast_table
    from ..workflows.model_file import save
    from ..workflows.writing import PLOT_SUFFIXES, check_outputs, write_plot

    check_outputs([table], (out, [".qevo"]), (plot, PLOT_SUFFIXES))
    own = {"horizon": horizon, "window": window, "soft_sensor": soft_sensor, "device": device}
    own |= {"optimizer": optimizer or ("auto" if max_evals else None), "max_evals": max_evals}
    found = forecast_table(
        flags.table_from(context, table),
        target,
        {k: v for k, v in own.items() if v is not None} | flags.parse_settings(settings),
        variants=variants,
        time=time,
        features=features or (),
        drop=drop or (),
        level=level,
        widths=compare_widths,
        seed=seed,
        progress=sys.stderr.isatty(),
    )
    flags.tell(*found.notes)
    if as_json:
        flags.show_json(found.to_json())
    else:
        flags.show(found.tables())
    if out is not None:
        save(found.model, out)
    if plot is not None:
        write_plot(found.plot(), plot)
    flags.tell(*(f"saved {path}" for path in (out, plot) if path))

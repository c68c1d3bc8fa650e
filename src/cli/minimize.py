"""`qevo minimize`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from . import options, terminal
from .flag_groups import results, taking

if TYPE_CHECKING:
    from ..optim.fronts.result import Front
    from ..reporting.report import Report


@taking(results)
def minimize(
    context: Context,
    function: Annotated[str, Argument(metavar="FILE.py:FUNCTION")],
    bounds: Annotated[
        list[str] | None,
        Option(
            help="LOW:HIGH, or LOW:HIGH:int or LOW:HIGH:log, or perm:N for an order of 0 to N-1; "
            "once for each variable. With names, "
            "as in rate=0.001:1:log or kind=a,b,c, the function gets a dict. Given --x0, an end "
            "may be inf, and the bounds may be left out.",
            metavar="RANGE",
        ),
    ] = None,
    dim: Annotated[int | None, Option(help="Use the one range for this many variables.")] = None,
    x0: Annotated[
        str | None, Option(help="A guess: a value for each variable, in order.", metavar="A,B,...")
    ] = None,
    scale: Annotated[
        str | None,
        Option(help="How far the guess may be off: one number, or one each.", metavar="A,B,..."),
    ] = None,
    objectives: Annotated[
        str | None,
        Option(
            help="The function returns this many values: find their Pareto front. Or name them, "
            "with :max where higher is better, as in cost,strength:max. --optimizer then takes "
            "auto, nsga2, irqga or pymoo:nsga3.",
            metavar="N",
        ),
    ] = None,
    optimizer: options.Optimizer = "auto",
    max_evals: options.MaxEvals = None,
    seed: options.Seed = 0,
    maximize: Annotated[bool, Option("--maximize", help="Seek the highest value.")] = False,
    vectorized: Annotated[
        bool, Option("--vectorized", help="The function takes (n, d) and returns n values.")
    ] = False,
    n_constraints: Annotated[
        int, Option(help="The function returns (value, g), with this many g, feasible where <= 0.")
    ] = 0,
    stop_at: Annotated[float | None, Option(help="Stop on reaching this value.")] = None,
    max_time: Annotated[
        float | None, Option(help="Stop after this many seconds. Alone, it is the budget.")
    ] = None,
    patience: Annotated[
        int | None, Option(help="Stop after this many evaluations without a better point.")
    ] = None,
    noisy: Annotated[
        bool | None, Option(help="One point can give different values. By default auto finds out.")
    ] = None,
    workers: options.Workers = 1,
    asynchronous: Annotated[
        bool, Option("--asynchronous", help="Give each worker a new point as soon as it is free.")
    ] = False,
    timeout: Annotated[
        float | None, Option(help="End an evaluation after this many seconds, and rank it last.")
    ] = None,
    on_error: Annotated[
        str, Option(help="raise, or worst to rank a failed point last and go on.")
    ] = "raise",
    log: Annotated[Path | None, Option(help="Append each evaluation to this CSV file.")] = None,
    checkpoint: Annotated[
        Path | None,
        Option(help="Save to, and resume from, this file. A larger --max-evals extends it."),
    ] = None,
    checkpoint_key: Annotated[
        str | None, Option(help="Identify the function to the checkpoint by this, not by its code.")
    ] = None,
    known: Annotated[
        Path | None, Option(help="Start from the evaluations in this log, and repeat none of them.")
    ] = None,
    max_kept: Annotated[
        int | None, Option(help="Keep up to this many evaluations for the report's plots.")
    ] = None,
    plot: options.Plot = None,
    out: Annotated[
        Path | None, Option(help="A .csv or .xlsx file for the front, in place of standard output.")
    ] = None,
) -> None:
    """Minimise a Python function, or find its Pareto front.

    The exit status is 1 if nothing feasible is found.
    """
    from ..optim.fronts.result import Front
    from ..optim.loading import file_of
    from ..reporting.outputs import PLOT_SUFFIXES, TABLE_SUFFIXES, write_plot
    from ..workflows import minimizing

    if out is not None and objectives is None:
        raise ValueError("--out saves a Pareto front, so it needs --objectives")
    outputs = (log, ()), (checkpoint, ()), (plot, PLOT_SUFFIXES), (out, TABLE_SUFFIXES)
    is_also_log = known and log and known.resolve() == log.resolve()
    terminal.check_files(context, [file_of(function), None if is_also_log else known], *outputs)
    try:
        with terminal.users_code(context):
            result = minimizing.minimize_file(
                function,
                bounds,
                dim,
                x0,
                scale,
                objectives,
                optimizer=optimizer,
                max_evals=max_evals,
                seed=seed,
                maximize=maximize,
                vectorized=vectorized,
                n_constraints=n_constraints,
                target=stop_at,
                max_time=max_time,
                patience=patience,
                noisy=noisy,
                workers=workers,
                asynchronous=asynchronous,
                timeout=timeout,
                on_error=on_error,
                log=log,
                checkpoint=checkpoint,
                checkpoint_key=checkpoint_key,
                known=known,
                max_kept=max_kept,
            )
    except BaseException as error:
        if isinstance(so_far := minimizing.best_so_far(error), Front):
            _deliver_front(context, so_far, minimizing.result_report(so_far, function, seed), out)
        elif so_far is not None:
            terminal.show_result(context, minimizing.result_report(so_far, function, seed))
        raise
    report = minimizing.result_report(result, function, seed)
    if isinstance(result, Front):
        _deliver_front(context, result, report, out, plot)
    else:
        writers = {plot: lambda path: write_plot(minimizing.plot_result(result), path)}
        terminal.deliver(context, report, writers)
    raise Exit(0 if result.success else 1)


def _deliver_front(
    context: Context, front: "Front", report: "Report", out: Path | None, plot: Path | None = None
) -> None:
    """An empty front replaces no file."""
    from ..reporting.outputs import write_plot
    from ..reporting.spreadsheets import write_table

    if not len(front):
        terminal.deliver(context, report, stream=sys.stderr)
        return
    if out is None and not context.params["as_json"]:
        terminal.show_csv(front.table())
    writers = {
        out: lambda path: write_table(front.table(), path),
        plot: lambda path: write_plot(front.figure(), path),
    }
    terminal.deliver(context, report, writers, sys.stdout if out else sys.stderr)

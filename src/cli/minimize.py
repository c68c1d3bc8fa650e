"""`qevo minimize`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

from . import options, terminal
from .flag_groups import results, taking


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
    timeout: Annotated[
        float | None, Option(help="End an evaluation after this many seconds, and rank it last.")
    ] = None,
    on_error: Annotated[
        str, Option(help="raise, or worst to rank a failed point last and go on.")
    ] = "raise",
    log: Annotated[Path | None, Option(help="Append each evaluation to this CSV file.")] = None,
    checkpoint: Annotated[Path | None, Option(help="Save to, and resume from, this file.")] = None,
    checkpoint_key: Annotated[
        str | None, Option(help="Identify the function to the checkpoint by this, not by its code.")
    ] = None,
    plot: options.Plot = None,
) -> None:
    """Minimise a function in a Python file. The exit status is 1 if nothing feasible is found."""
    from ..optim.loading import file_of
    from ..reporting.outputs import PLOT_SUFFIXES, write_plot
    from ..workflows import minimizing

    outputs = (log, ()), (checkpoint, ()), (plot, PLOT_SUFFIXES)
    terminal.check_files(context, [file_of(function)], *outputs)
    try:
        with terminal.users_code(context):
            result = minimizing.minimize_file(
                function,
                bounds,
                dim,
                x0,
                scale,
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
                timeout=timeout,
                on_error=on_error,
                log=log,
                checkpoint=checkpoint,
                checkpoint_key=checkpoint_key,
            )
    except BaseException as error:
        if (so_far := minimizing.best_so_far(error)) is not None:
            terminal.show_result(context, minimizing.result_report(so_far, function, seed))
        raise
    writers = {plot: lambda path: write_plot(minimizing.plot_result(result), path)}
    terminal.deliver(context, minimizing.result_report(result, function, seed), writers)
    raise Exit(0 if result.success else 1)

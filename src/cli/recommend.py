"""`qevo recommend`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

from . import options, step_options, terminal
from .flag_groups import reading, results, taking
from .pairs import number, read_pairs, span
from .startup import import_sklearn_without_stats
from .table_options import table_from


def _pairs(text: str, metavar: str = "NAME=VALUE") -> Any:
    return Option(help=f"{text} Repeat it, or list several with commas.", metavar=metavar)


@taking(results, reading)
def recommend(
    context: Context,
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="Files from `qevo fit`.")],
    price: Annotated[list[str] | None, _pairs("What a unit of an input costs.")] = None,
    prices: Annotated[
        Path | None, Option(help="A table of inputs and their prices.", metavar="FILE")
    ] = None,
    at_least: Annotated[
        list[str] | None, _pairs("An output's target, or the limit of an input or a --derive.")
    ] = None,
    at_most: Annotated[list[str] | None, _pairs("The same, from above.")] = None,
    between: Annotated[list[str] | None, _pairs("Both at once.", "NAME=LOW:HIGH")] = None,
    fix: Annotated[list[str] | None, _pairs("An input that is not to be chosen.")] = None,
    derive: step_options.Derive = None,
    total: Annotated[float | None, Option(help="What the priced inputs add up to.")] = None,
    total_of: Annotated[
        list[str] | None, Option(help="The inputs that make the total instead.", metavar="A,B")
    ] = None,
    margin: Annotated[
        float | None, Option(help="Aim this many held-out RMSEs inside each target; 2 if possible.")
    ] = None,
    extrapolate: Annotated[
        bool, Option("--extrapolate", help="Allow recipes unlike the training rows.")
    ] = False,
    trade_off: Annotated[
        str | None, Option(help="The output to show against the cost, or none.", metavar="NAME")
    ] = None,
    level: Annotated[float, Option(help="The share of rows that an interval should hold.")] = 0.9,
    table: Annotated[
        Path | None, Option(help="Compare with this table's cheapest good row.", metavar="FILE")
    ] = None,
    optimizer: options.Optimizer = "auto",
    max_evals: options.MaxEvals = None,
    seed: options.Seed = 0,
) -> None:
    """Find the cheapest inputs that reach a wanted output. Exits with 3 if none has a margin."""
    terminal.check_files(context, [*models, prices, table])
    import_sklearn_without_stats()
    from ..workflows.recipes import api as recommending

    # The reading flags describe one file.
    price_lists = [] if prices is None else [prices if table else table_from(context, prices)]
    found = recommending.recommend(
        models,
        prices=[*price_lists, read_pairs("--price", price, number)],
        at_least=read_pairs("--at-least", at_least, number),
        at_most=read_pairs("--at-most", at_most, number),
        between=read_pairs("--between", between, span),
        fixed=read_pairs("--fix", fix, str),
        derive=read_pairs("--derive", derive, str, commas=True),
        total=total,
        total_of=total_of or (),
        margin=margin,
        extrapolate=extrapolate,
        trade_off=trade_off,
        level=level,
        table=None if table is None else table_from(context, table),
        optimizer=optimizer,
        max_evals=max_evals,
        seed=seed,
    )
    terminal.deliver(context, found.report())
    if not found.success:
        raise Exit(3)

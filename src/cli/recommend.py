"""`qevo recommend`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

from . import options, terminal
from .flag_groups import results, taking
from .pairs import number, read_pairs, span
from .startup import import_sklearn_without_stats


def _pairs(text: str, metavar: str = "NAME=VALUE") -> Any:
    return Option(help=f"{text} Repeat it, or list several with commas.", metavar=metavar)


@taking(results)
def recommend(
    context: Context,
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="Files from `qevo fit`.")],
    price: Annotated[list[str], _pairs("What a unit of an input costs.")],
    at_least: Annotated[
        list[str] | None, _pairs("An output's target, or an input's limit.")
    ] = None,
    at_most: Annotated[list[str] | None, _pairs("The same, from above.")] = None,
    between: Annotated[list[str] | None, _pairs("Both at once.", "NAME=LOW:HIGH")] = None,
    fix: Annotated[list[str] | None, _pairs("An input that is not to be chosen.")] = None,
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
    optimizer: options.Optimizer = "auto",
    max_evals: options.MaxEvals = None,
    seed: options.Seed = 0,
) -> None:
    """Find the cheapest inputs that reach a wanted output. Exits with 3 if none was found."""
    terminal.check_files(context, models)
    import_sklearn_without_stats()
    from ..workflows.recipes import api as recommending

    found = recommending.recommend(
        models,
        prices=read_pairs("--price", price, number),
        at_least=read_pairs("--at-least", at_least, number),
        at_most=read_pairs("--at-most", at_most, number),
        between=read_pairs("--between", between, span),
        fixed=read_pairs("--fix", fix, str),
        total=total,
        total_of=total_of or (),
        margin=margin,
        extrapolate=extrapolate,
        optimizer=optimizer,
        max_evals=max_evals,
        seed=seed,
    )
    terminal.deliver(context, found.report())
    if not found.success:
        raise Exit(3)

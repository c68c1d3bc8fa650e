"""`qevo recommend`."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from . import options
from . import table_options as flags


def _pairs(text: str, metavar: str = "NAME=VALUE") -> Any:
    return Option(help=f"{text} Repeat it, or list several with commas.", metavar=metavar)


def recommend(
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
    margin: Annotated[float, Option(help="Aim this many held-out RMSEs inside each target.")] = 0.0,
    extrapolate: Annotated[
        bool, Option("--extrapolate", help="Allow recipes unlike the training rows.")
    ] = False,
    optimizer: options.Optimizer = "auto",
    max_evals: options.MaxEvals = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Find the cheapest inputs that reach a wanted output. Exits with 3 if none was found."""
    from ..workflows import recommending

    found = recommending.recommend(
        models,
        prices=_parse("--price", price),
        at_least=_parse("--at-least", at_least),
        at_most=_parse("--at-most", at_most),
        between=_parse("--between", between, lambda text: [*map(_number, text.split(":"))]),
        fixed=_parse("--fix", fix, str),
        total=total,
        total_of=total_of or (),
        margin=margin,
        extrapolate=extrapolate,
        optimizer=optimizer,
        max_evals=max_evals,
        seed=seed,
    )
    if as_json:
        flags.show_json(found.to_dict())
    else:
        print(found)
    if not found.success:
        raise Exit(3)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None


def _parse(flag: str, texts: list[str] | None, read: Any = _number) -> dict[str, Any]:
    """A name may hold commas, and a value may not."""
    pairs: dict[str, Any] = {}
    for text in texts or ():
        if not re.fullmatch(r"[^=]+=[^=,，]+([,，][^=]+=[^=,，]+)*", text):
            raise ValueError(f"{flag} takes NAME=VALUE, with a point for decimals, not {text!r}")
        for name, value in re.findall(r"([^=]+)=([^=,，]+)[,，]?", text):
            if name.strip() in pairs:
                raise ValueError(f"{flag} names {name.strip()!r} twice")
            pairs[name.strip()] = read(value.strip())
    return pairs

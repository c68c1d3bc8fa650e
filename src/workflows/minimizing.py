"""Minimising a function that is named, with its bounds, in text."""

import math
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..optim.api import minimize
from ..optim.checks import check_count
from ..optim.loading import load_object
from ..optim.result import Interrupted, Result
from ..optim.space import Choice, Integer, Real
from .writing import PLOT_SUFFIXES, check_outputs, write_plot


def minimize_file(
    reference: str,
    ranges: Sequence[str],
    dim: int | None,
    plot: Path | None,
    show: Callable[[dict[str, Any]], None],
    **options: Any,
) -> Result:
    """`show` gets the best so far even if the run is interrupted or the function raises."""
    bounds = parse_bounds(ranges, dim)
    check_outputs([options.get("log"), options.get("checkpoint")], (plot, PLOT_SUFFIXES))
    try:
        result = minimize(load_object(reference), bounds, **options)
    except Interrupted as stop:
        show(_summary(stop.result))
        raise
    except Exception as error:
        if (so_far := getattr(error, "qevo_result", None)) is None:
            raise
        if so_far.nfev:
            show(_summary(so_far))
        place, cause = _place_of(error, reference), f"{type(error).__name__}: {error}"
        raise ValueError(f"{reference} failed{place}: {cause}") from error
    show(_summary(result))
    if plot is not None:
        _plot_history(result, plot)
    return result


def _plot_history(result: Result, path: Path) -> None:
    from matplotlib.figure import Figure

    from ..reporting.figures import house_style

    with house_style():
        figure = Figure(layout="constrained")
        result.history.plot(figure.subplots())
    write_plot(figure, path)


def parse_bounds(ranges: Sequence[str], dim: int | None) -> list[Any] | dict[str, Any]:
    names, _, texts = zip(*(text.rpartition("=") for text in ranges), strict=True)
    variables = [_variable(text, any(names)) for text in texts]
    if dim is not None and (len(ranges) > 1 or names[0]):
        raise ValueError("--dim repeats one range that has no name, as in --bounds -5:5 --dim 10")
    if not any(names):
        return variables * check_count("--dim", 1 if dim is None else dim, 1)
    if not all(names) or len(set(names)) < len(names):
        raise ValueError("give every --bounds a name of its own, or give none a name")
    return dict(zip(names, variables, strict=True))


def _variable(text: str, named: bool) -> Real | Choice:
    if "," in text and named:
        return Choice([option.strip() for option in text.split(",")])
    try:
        low, high, *flags = text.split(":")
        limits = float(low), float(high)
    except ValueError:
        flags = [text]
    if not set(flags) <= {"int", "log"}:
        raise ValueError(f"--bounds takes LOW:HIGH, with :int or :log if wanted, not {text!r}")
    return (Integer if "int" in flags else Real)(*limits, log="log" in flags)


def _summary(result: Result) -> dict[str, Any]:
    summary = {name: value for name, value in vars(result).items() if name != "history"}
    if hasattr(result.x, "tolist"):
        summary["x"] = result.x.tolist()
    for name in ("fun", "violation"):  # JSON has no NaN or inf
        summary[name] = summary[name] if math.isfinite(summary[name]) else str(summary[name])
    return summary


def _place_of(error: Exception, reference: str) -> str:
    file = Path(reference.rpartition(":")[0]).resolve()
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename) == file]
    return f" at line {lines[-1]}" if lines else ""

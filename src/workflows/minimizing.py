"""Minimising a function that is named, with its bounds, in text."""

import math
import re
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numba.core.errors import NumbaError

from ..checks import check_count
from ..optim.api import minimize, pareto
from ..optim.fronts.result import Front
from ..optim.loading import file_of, load_object
from ..optim.result import Interrupted, Result
from ..optim.variables import Choice, Integer, Permutation, Real, Variable
from ..reporting.report import Listing, Plot, Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def minimize_file(
    reference: str,
    ranges: Sequence[str] | None,
    dim: int | None,
    guess: str | None = None,
    scale: str | None = None,
    objectives: str | None = None,
    **options: Any,
) -> Result | Front:
    """Minimise the function that "FILE.py:NAME" names, within ranges that are given as text."""
    if not ranges and guess is None:
        raise ValueError("give `bounds=`, or a guess as `x0=`")
    bounds = parse_bounds(ranges, dim) if ranges else None
    if guess is not None:
        options["x0"] = _parse_guess(guess, bounds)
    if scale is not None:
        scales = [_number(text, "`scale=`") for text in scale.split(",")]
        options["scale"] = scales if len(scales) > 1 else scales[0]
    if Path(options.get("log") or "").suffix.lower() in (".xlsx", ".xls"):
        raise ValueError("the log grows a line at a time, which a workbook cannot; name a .csv")
    search: Any = minimize
    if objectives is not None:
        search, options = pareto, options | parse_objectives(objectives, options["maximize"])
    with locating_errors([reference]):
        return search(load_object(reference), bounds, **options)


def parse_objectives(text: str, maximize: bool) -> dict[str, Any]:
    """The options of `pareto`, from a count or from names such as "cost,strength:max"."""
    if text.strip().isdecimal():
        return {"n_objectives": int(text), "maximize": maximize}
    entries = [entry.strip().partition(":") for entry in text.split(",")]
    if len(entries) < 2 or any(
        not name or way not in ("", "min", "max") for name, _, way in entries
    ):
        raise ValueError(
            f"`n_objectives=` takes a count, or names as in cost,strength:max; not {text!r}"
        )
    ways = [way == "max" if way else maximize for _, _, way in entries]
    return {"names": [name for name, _, _ in entries], "maximize": ways}


def best_so_far(error: BaseException) -> Result | Front | None:
    """Of the run that `minimize_file` left by this error or interruption."""
    if isinstance(error, Interrupted):
        return error.result
    found = getattr(error.__cause__, "qevo_result", getattr(error, "qevo_result", None))
    return found if found and not math.isnan(getattr(found, "fun", 0.0)) else None


@contextmanager
def locating_errors(references: Iterable[str]) -> Iterator[None]:
    """Says where in the user's files an exception arose, which one line would otherwise lose."""
    try:
        yield
    except Exception as error:
        files = {file_of(one).resolve(): one for one in references if ".py:" in one}
        named, cause = " or ".join(files.values()), f"{type(error).__name__}: {error}"
        # As text, to take in a syntax error's place, numba's, and the traceback from a worker.
        trace = "".join(traceback.format_exception(error))
        for file, line in reversed(
            re.findall(r'File "(.+\.py|<dynamic-code>)", line (\d+)', trace)
        ):
            sent = named if file == "<dynamic-code>" else ""  # cloudpickle's name for sent code
            if reference := sent or files.get(Path(file).resolve()):
                raise ValueError(f"{reference} failed at line {line}: {cause}") from error
        in_a_run = hasattr(error, "qevo_result") and not isinstance(error, OSError)
        if files and (in_a_run or isinstance(error, NumbaError)):
            raise ValueError(f"{named} failed: {cause}") from error
        raise


def result_report(result: Result | Front, reference: str, seed: int) -> Report:
    """The report of `qevo minimize`."""
    if isinstance(result, Front):
        return replace(result.report(f"Optimising {reference}"), seed=seed)
    facts = {
        name: value for name, value in vars(result).items() if name not in ("history", "record")
    }
    facts["x"] = _with_lists(result.x)
    for name in ("fun", "violation", "fun_error"):  # as text, since null would not say which it was
        facts[name] = facts[name] if math.isfinite(facts[name]) else str(facts[name])
    listing = Listing("Result", "\n".join(f"{name:10}{value}" for name, value in facts.items()))
    parts: list[Any] = [listing, partial(_plots, result)]
    return Report(f"Optimising {reference}", result.summary, parts, facts, seed=seed)


def _plots(result: Result) -> Iterator[Plot]:
    from ..optim.record.views import plots_of

    return plots_of(result)


def _with_lists(x: Any) -> Any:
    if isinstance(x, dict):
        return {name: _with_lists(value) for name, value in x.items()}
    return x.tolist() if hasattr(x, "tolist") else x


def plot_result(result: Result) -> "Figure":
    """The run's convergence curve."""
    from ..reporting.figures import plot_history

    return plot_history(result.history)


def parse_bounds(ranges: Sequence[str], dim: int | None) -> list[Any] | dict[str, Any]:
    """A space from texts such as "-5:5", "n=1:9:int" or "kind=a,b". `dim` repeats one range."""
    names, _, texts = zip(*(text.rpartition("=") for text in ranges), strict=True)
    variables = [_variable(text, any(names)) for text in texts]
    if dim is not None and (len(ranges) > 1 or names[0]):
        raise ValueError("`dim=` repeats one range that has no name, such as -5:5")
    if not any(names):
        return variables * check_count("`dim=`", 1 if dim is None else dim, 1)
    if not all(names) or len(set(names)) < len(names):
        raise ValueError("give every range a name of its own, or give none a name")
    return dict(zip(names, variables, strict=True))


def _parse_guess(text: str, bounds: list[Any] | dict[str, Any] | None) -> Any:
    cells = [cell.strip() for cell in text.split(",")]
    if not isinstance(bounds, dict):
        return [_number(cell, "`x0=`") for cell in cells]
    widths = [one.n if isinstance(one, Permutation) else 1 for one in bounds.values()]
    if len(cells) != sum(widths):
        raise ValueError(
            f"`x0=` needs a value for each of {', '.join(bounds)}: {sum(widths)} in all"
        )
    guess: dict[str, Any] = {}
    for (name, variable), width in zip(bounds.items(), widths, strict=True):
        own, cells = cells[:width], cells[width:]
        values = own if isinstance(variable, Choice) else [_number(cell, "`x0=`") for cell in own]
        guess[name] = values if isinstance(variable, Permutation) else values[0]
    return guess


def _number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{option} takes numbers with commas between, not {text!r}") from None


def _variable(text: str, named: bool) -> Variable:
    if counted := re.fullmatch(r"perm:(\d+)", text):
        return Permutation(int(counted[1]))
    if "," in text and named:
        return Choice([option.strip() for option in text.split(",")])
    try:
        low, high, *flags = text.split(":")
        limits = float(low), float(high)
    except ValueError:
        flags = [text]
    if not set(flags) <= {"int", "log"}:
        raise ValueError(
            f"`bounds=` takes LOW:HIGH, with :int or :log if wanted, or perm:N, not {text!r}"
        )
    return (Integer if "int" in flags else Real)(*limits, log="log" in flags)

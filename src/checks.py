"""Checks of users' options, with errors that name the option."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

_MOST_LISTED = 20


def check_count(name: str, value: Any, least: int) -> int:
    """Return `value` as an int. A whole float such as 1e5 will do."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a float, if it is a number from `low` to `high`."""
    if not isinstance(value, Real) or isinstance(value, bool) or not low <= float(value) <= high:
        limits = "" if (low, high) == (-math.inf, math.inf) else f" from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a number{limits}, not {value!r}")
    return float(value)


def check_name(what: str, name: Any, known: Iterable[str]) -> None:
    """Refuse a name that is not `known`, and suggest one that is."""
    known = list(known)
    if name not in known:
        raise ValueError(f"unknown {what} {name!r}; {suggestion(name, known)}")


def suggestion(name: Any, known: Iterable[str]) -> str:
    """The end of a message about a misspelt name."""
    known, typed = list(known), str(name).casefold()
    by_case = {one.casefold(): one for one in known}
    close = difflib.get_close_matches(typed, by_case, n=1)
    longer = [one for one in by_case if typed in one] if len(typed) > 1 else []
    if close or len(longer) == 1:  # such as a column's name without its unit
        return f"did you mean {by_case[(close or longer)[0]]!r}?"
    rest = f" and {len(known) - _MOST_LISTED} more" if len(known) > _MOST_LISTED else ""
    known.sort(key=lambda one: one.casefold() not in longer)
    return f"choose from {', '.join(known[:_MOST_LISTED])}{rest}"

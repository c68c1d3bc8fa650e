"""What the user says about inputs and outputs by name: matching the names, and merging limits."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from ...checks import check_name, check_number
from ...tables.columns import name_key

Limits = Mapping[str, tuple[float, float]]


def spelling(name: str, known: Collection[str]) -> str:
    """The name as the models spell it; or as it is, if they do not know it."""
    if name in known:
        return name
    alike = [one for one in known if name_key(one) == name_key(name)]
    return alike[0] if len(alike) == 1 else name


def named(given: Mapping[str, Any] | None, known: Collection[str]) -> Iterator[tuple[str, Any]]:
    """With each name as the models spell it."""
    for name, value in ({} if given is None else given).items():
        check_name("name", name := spelling(name, known), known)
        yield name, value


def merged_limits(names: list[str], at_least: Any, at_most: Any, between: Any) -> Limits:
    asked = [(name, (low, math.inf)) for name, low in named(at_least, names)]
    asked += [(name, (-math.inf, high)) for name, high in named(at_most, names)]
    limits: dict[str, tuple[float, float]] = {}
    for name, ends in [*asked, *named(between, names)]:
        if np.shape(ends) != (2,):
            raise ValueError(f"the range of {name} needs a low and a high end, not {ends!r}")
        low, high = (check_number(f"a limit of {name}", end) for end in ends)
        before = limits.get(name, (low, high))
        limits[name] = low, high = max(low, before[0]), min(high, before[1])
        if low > high or math.inf in (low, -high):
            raise ValueError(f"{name} cannot be at least {low:g} and at most {high:g}")
    return limits

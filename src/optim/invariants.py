"""What a state declares about itself, so that it can be restored from a checkpoint.

Kernels check no bounds, so every count and index that is read from a file is checked first.
"""

from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

import numpy as np

_Field = TypeVar("_Field")

Constant = Annotated[_Field, "constant"]
"""Marks a field that follows from the settings and never changes. It is rebuilt, not restored."""

Invariants = Iterator[Any]
"""Truth values, or arrays of them. Each may rely on those before it."""


def is_constant(state: Any, field: str) -> bool:
    return "constant" in getattr(type(state).__annotations__.get(field), "__metadata__", ())


def all_hold(invariants: Invariants) -> bool:
    return all(np.all(invariant) for invariant in invariants)


def within(values: Any, low: float, high: float) -> Any:
    return (low <= values) & (values <= high)


def is_permutation(rows: np.ndarray) -> Any:
    return np.sort(rows) == np.arange(len(rows))

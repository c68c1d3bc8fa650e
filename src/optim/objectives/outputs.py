"""Checking what users' functions return, and turning it into arrays of numbers."""

import reprlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..problem import FOR_SEVERAL

PLAIN_NUMBERS = {float, np.float64, np.float32, int, np.int64}


def store_batch(outputs: NDArray, values: Any, constraints: Any, source: str, m: int = 1) -> None:
    """`m` objectives, then the constraints."""
    count, width = outputs.shape
    outputs[:, :m] = as_values(values, count, m, source)
    if width > m:
        outputs[:, m:] = as_residuals(constraints, count, width - m, f"as constraints, {source}")


def as_values(given: Any, count: int, m: int, source: str) -> NDArray:
    try:
        return as_table(given, count, m, source)
    except ValueError as error:
        if m == 1 and as_array(given).size >= 2 * count:
            raise ValueError(f"{error}{FOR_SEVERAL}") from None
        raise
    except TypeError as error:
        if isinstance(given, tuple) and len(given) == 2 and m > 1:
            raise TypeError(f"{error}. To return (values, g), set n_constraints") from None
        raise


def as_residuals(given: Any, count: int, width: int, source: str) -> NDArray:
    table = as_table(given, count, width, source)
    if table.dtype == bool:  # True would count as 1, and so as infeasible
        raise TypeError(
            f"{source} True or False, but a constraint is a number that is feasible where <= 0: "
            "for x >= 1, return 1 - x"
        )
    return table


def as_table(given: Any, count: int, width: int, source: str) -> NDArray:
    """`given` as (count, width) real numbers. An axis of length 1 may be left out."""
    table = as_array(given)
    if table.dtype.kind not in "fiub":
        raise TypeError(f"{source} {reprlib.repr(given)}, but real numbers are needed")
    if table.size != count * width or (min(count, width) > 1 and table.shape != (count, width)):
        needed = "one number" if width == 1 else f"{width} numbers"
        each = f" for each of {count} points" if count > 1 else ""
        raise ValueError(f"{source} shape {table.shape}, but must give {needed}{each}")
    return table.reshape(count, width)


def as_array(given: Any) -> NDArray:
    """Numbers in any usual container. Anything else gives an array of text."""
    try:
        if isinstance(given, np.ma.MaskedArray):
            return np.ma.filled(given.astype(float), np.nan)
        array = np.asarray(_without_tensors(given) if "torch" in sys.modules else given)
        if array.dtype == object:  # Decimal, Fraction, a huge int; or None, which raises
            return np.vectorize(float, otypes=[float])(array)
        return array
    except (TypeError, ValueError):
        return np.array("")


def _without_tensors(given: Any) -> Any:
    """NumPy refuses a tensor that tracks its gradient, or that is on a GPU."""
    if isinstance(given, list | tuple):
        return [item if type(item) in PLAIN_NUMBERS else _without_tensors(item) for item in given]
    return given.tolist() if hasattr(given, "requires_grad") else given


def checked(given: Any, width: int, source: str, convert: Callable[..., NDArray] = as_table) -> Any:
    """One point's numbers, fit to assign to a row. The usual forms are quick to recognise."""
    if (kind := type(given)) is np.ndarray:
        fits = given.shape == (width,) and given.dtype.kind == "f"
    elif kind is list or kind is tuple:
        fits = len(given) == width and PLAIN_NUMBERS.issuperset(map(type, given))
    else:
        fits = width == 1 and kind in PLAIN_NUMBERS
    return given if fits else convert(given, 1, width, source)[0]

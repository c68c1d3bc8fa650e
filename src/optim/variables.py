"""The kinds of variable, and how a user's bounds are read as them."""

import math
import numbers
import reprlib
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..checks import check_count
from .saving.fingerprint import fingerprint


@dataclass(frozen=True)
class Real:
    """A number from `low` to `high`. With `log`, each decade gets equal attention.

    An end may be open, as None or inf, if the search is given `x0`.

    Examples
    --------
    >>> import qevo
    >>> space = {"rate": qevo.Real(1e-6, 1, log=True)}
    >>> result = qevo.minimize(lambda x: abs(x["rate"] - 0.002), space, optimizer="qpso", seed=0)
    >>> round(result.x["rate"], 5)
    0.002
    """

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        for end, infinity in (("low", -math.inf), ("high", math.inf)):
            if getattr(self, end) is None:
                object.__setattr__(self, end, infinity)
        is_open = self.low < self.high and math.inf in (-self.low, self.high)
        if is_open and (self.log or type(self) is not Real):
            raise ValueError(f"{self} needs finite bounds")
        if not math.isfinite(float(self.high) - float(self.low)) and not is_open:
            raise ValueError(f"bounds and their gap must be finite, not ({self.low}, {self.high})")
        if self.low > self.high:
            raise ValueError(f"bounds ({self.low}, {self.high}) are reversed: low is above high")
        if self.log and self.low <= 0:
            raise ValueError(f"a log scale needs positive bounds, not ({self.low}, {self.high})")


@dataclass(frozen=True)
class Integer(Real):
    """A whole number from `low` to `high`, both included.

    Examples
    --------
    >>> import qevo
    >>> space = {"teeth": qevo.Integer(12, 60)}
    >>> qevo.minimize(lambda x: abs(x["teeth"] - 31.3), space, optimizer="qpso", seed=0).x
    {'teeth': 31}
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(bound != int(bound) or abs(bound) > 2**52 for bound in (self.low, self.high)):
            raise ValueError(f"{self} needs whole bounds, no larger than 2**52")


@dataclass(frozen=True)
class Choice:
    """One of several objects of any kind.

    Examples
    --------
    >>> import qevo
    >>> prices = {"brass": 7, "steel": 2, "titanium": 30}
    >>> space = {"metal": qevo.Choice(list(prices))}
    >>> qevo.minimize(lambda x: prices[x["metal"]], space, optimizer="qpso", seed=0).x
    {'metal': 'steel'}
    """

    options: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.options, str | set | frozenset):
            raise TypeError(f"Choice needs a list of options, not {self.options!r}")
        object.__setattr__(self, "options", tuple(self.options))
        if not self.options:
            raise ValueError("Choice needs at least one option")

    @property
    def is_ordered(self) -> bool:
        """Whether the options are numbers in order, so that neighbours are likely to be alike."""
        options = list(self.options)
        are_numbers = all(isinstance(option, numbers.Real) for option in options)
        return are_numbers and sorted(options) in (options, options[::-1])

    def index(self, value: Any) -> int:
        """The position of `value` among the options."""
        for matches in (lambda option: option is value, partial(_equal, value)):
            for position, option in enumerate(self.options):
                if matches(option):
                    return position
        raise ValueError(f"{value!r} is not one of {list(self.options)}")


def _equal(a: Any, b: Any) -> bool:
    try:
        return bool(a == b)
    except ValueError:  # arrays, or things that hold them
        return fingerprint(a) == fingerprint(b)


@dataclass(frozen=True)
class Permutation:
    """An order of the numbers 0 to n − 1, such as a route or a schedule. Its value is an int array.

    It may be the whole space, or one variable among others.

    Examples
    --------
    >>> import numpy as np, qevo
    >>> hours = np.array([5, 1, 8, 3])
    >>> def total_wait(order):
    ...     return hours[order].cumsum().sum()
    >>> qevo.minimize(total_wait, qevo.Permutation(4), seed=0).x
    array([1, 3, 0, 2])
    """

    n: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", check_count("Permutation's n", self.n, 1))

    def checked(self, order: Any, what: str) -> list[int]:
        """`order` as a list, if it is one of this variable's values."""
        items = np.asarray(order)
        if items.shape != (self.n,) or set(items.tolist()) != set(range(self.n)):
            raise ValueError(
                f"{what} must hold each of 0 to {self.n - 1} once, "
                f"not {reprlib.repr(items.tolist())}"
            )
        return items.astype(int).tolist()


Variable = Real | Choice | Permutation


def parse_variables(bounds: Any) -> tuple[list[Any] | None, list[Variable]]:
    """The names, if any, and the variables of: pairs, variables, a dict of either, or `Bounds`."""
    if isinstance(bounds, Permutation):
        return None, [bounds]
    if hasattr(bounds, "lb"):
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub)).tolist()
    if not isinstance(bounds, Iterable) or isinstance(bounds, str):
        raise TypeError(f"bounds must be a list of (low, high) pairs or a dict, not {bounds!r}")
    names = list(bounds) if isinstance(bounds, Mapping) else None
    entries = bounds.items() if isinstance(bounds, Mapping) else enumerate(bounds)
    variables: list[Variable] = []
    previous, is_named = object(), names is not None
    for key, entry in entries:  # [pair] * 1000 is checked once
        variables.append(variables[-1] if entry is previous else _variable(key, entry, is_named))
        previous = entry
    if not variables:
        raise ValueError("bounds are empty: there is nothing to optimise")
    if names is None and any(isinstance(variable, Choice) for variable in variables):
        raise TypeError("a Choice needs a named space: {'name': Choice([...]), ...}")
    return names, variables


def _variable(key: Any, entry: Any, is_named: bool) -> Variable:
    if isinstance(entry, Variable):
        return entry
    if isinstance(entry, range | Set) or (is_named and isinstance(entry, list)):
        advice = f"for options write Choice({reprlib.repr(list(entry))})"
        raise TypeError(
            f"bounds[{key!r}] is {reprlib.repr(entry)}, which could be options or a range: "
            f"{advice}, and for a range (low, high) or Integer(low, high)"
        )
    try:
        low, high = map(_bound, entry)
    except (TypeError, ValueError):
        raise TypeError(
            f"bounds[{key!r}] must be a (low, high) pair, a Real, an Integer, a Choice or a "
            f"Permutation, not {entry!r}; give one for each variable, as in [(-5, 5)] * 10"
        ) from None
    try:
        return Real(low, high)
    except ValueError as error:
        raise ValueError(f"variable {key!r}: {error}") from None


def _bound(given: Any) -> Any:
    if isinstance(given, bool | np.bool_):  # (False, True) is a switch, not all from 0 to 1
        raise TypeError
    return None if given is None else float(given)

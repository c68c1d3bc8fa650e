"""Search spaces: what the user describes, and its map from the unit box that algorithms search.

A point has three forms. Algorithms see its *unit* coordinates, one for each free variable. The
driver decodes those to a *row* of floats, one for each variable, where a `Choice` is its index.
The user gets the row, or for a named space a dict.
"""

import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..checks import check_name
from ..numerics.arrays import Flags, Floats, Ints
from .saving.fingerprint import fingerprint
from .warping import NO_WARP, Warp

_NARROWEST_LOG_RANGE = 1e-9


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


class Box(NamedTuple):
    """The free variables, for decoding: x = origin + unit·span, then exp or warp, then floor."""

    column: Ints
    low: Floats
    high: Floats
    origin: Floats
    span: Floats
    log: Flags
    whole: Flags
    warp: Warp


def parse_variables(bounds: Any) -> tuple[list[Any] | None, list[Real | Choice]]:
    """The names, if any, and the variables of: pairs, variables, a dict of either, or `Bounds`."""
    if hasattr(bounds, "lb"):
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub)).tolist()
    if not isinstance(bounds, Iterable) or isinstance(bounds, str):
        raise TypeError(f"bounds must be a list of (low, high) pairs or a dict, not {bounds!r}")
    names = list(bounds) if isinstance(bounds, Mapping) else None
    entries = bounds.items() if isinstance(bounds, Mapping) else enumerate(bounds)
    variables: list[Real | Choice] = []
    previous, is_named = object(), names is not None
    for key, entry in entries:  # [pair] * 1000 is checked once
        variables.append(variables[-1] if entry is previous else _variable(key, entry, is_named))
        previous = entry
    if not variables:
        raise ValueError("bounds are empty: there is nothing to optimise")
    if names is None and any(isinstance(variable, Choice) for variable in variables):
        raise TypeError("a Choice needs a named space: {'name': Choice([...]), ...}")
    return names, variables


class Space:
    """The variables, with the starting points and scales that decide how they are searched."""

    def __init__(self, bounds: Any, x0: Any = None, scale: Any = None) -> None:
        self.names, self.variables = parse_variables(_unbounded(x0) if bounds is None else bounds)
        ranges = [
            Integer(0, len(v.options) - 1) if isinstance(v, Choice) else v for v in self.variables
        ]
        self.low = np.array([r.low for r in ranges], float)
        self.high = np.array([r.high for r in ranges], float)
        self._whole = np.array([isinstance(r, Integer) for r in ranges]) | (self.low == self.high)
        self.starts = self.rows_of(x0)
        self.scale = self._scale_of(scale)
        """How far each variable's guess may be off; NaN where the user has not said."""
        self.box = box = self._box(np.array([bool(r.log) for r in ranges]))
        self.levels: Floats = np.where(box.whole, np.rint(box.high - box.low) + 1, np.inf)
        """How many values each free variable can take."""
        self.size: float = math.prod(self.levels.tolist())

    def _box(self, log: Flags) -> Box:
        # With every variable fixed, the first stands in as a variable of one level.
        (free,) = (self.low < self.high).nonzero()
        free = free if len(free) else np.array([0])
        low, high, log, whole = self.low[free], self.high[free], log[free], self._whole[free]
        warp = self._warp(free, whole | log)
        # Ends whose logarithms barely differ would leave few points, or none, between them.
        log &= (high + whole) / (1 + _NARROWEST_LOG_RANGE) > low
        is_warped = warp is not NO_WARP
        if is_warped:
            low, high = warp.limits(low, high)
        ends = np.array([low, high + whole])
        np.log(ends, out=ends, where=log)
        if is_warped:
            warp.invert(ends)
        return Box(free.astype(np.int64), low, high, ends[0], ends[1] - ends[0], log, whole, warp)

    def _warp(self, free: Ints, has_own_map: Flags) -> Warp:
        low, high = self.low[free], self.high[free]
        if len(self.starts):
            warp = Warp.around(self.starts[:, free], self.scale[free], low, high)
        elif np.count_nonzero(is_open := np.isinf(high - low)):
            j = free[is_open.argmax()]
            raise ValueError(
                f"variable {self._name_of(j)} has an open end: bounds must be finite without `x0=`"
            )
        else:
            warp = Warp.across(low, high)
        if warp is NO_WARP or not warp.scale[~has_own_map].any():
            return NO_WARP
        warp.scale[has_own_map] = 0.0
        return warp

    def _scale_of(self, scale: Any) -> Floats:
        scales = np.full(len(self.low), np.nan)
        if scale is None:
            return scales
        if not len(self.starts):
            raise ValueError("`scale=` says how far a guess may be off, so it needs `x0=`")
        columns: Any = slice(None)
        if isinstance(scale, Mapping):
            for name in scale:
                check_name("variable in scale:", name, self.names or ())
            columns, scale = [(self.names or []).index(name) for name in scale], [*scale.values()]
        given = np.array(scale, float)
        if given.shape not in ((), scales[columns].shape) or not np.all(
            (given > 0) & (given < np.inf)
        ):
            raise ValueError(f"`scale=` needs a positive number, or one for each variable: {scale}")
        scales[columns] = given
        return scales

    def _name_of(self, column: int) -> str:
        return str(column) if self.names is None else repr(self.names[column])

    def runs_off(self, row: Floats) -> str | None:
        """The name of a variable that has gone as far toward an open end as a search can."""
        box, column = self.box, self.box.column
        if not len(box.warp.scale):
            return None
        x, low, high = (values - box.warp.centre for values in (row[column], box.low, box.high))
        far = np.isinf(self.low[column]) & (x < low / 2) | np.isinf(self.high[column]) & (
            x > high / 2
        )
        return self._name_of(column[far.argmax()]) if far.any() else None

    @property
    def description(self) -> list[Any]:
        """The variables, however their bounds were spelt. Options that may change go by type."""
        plain = (str, int, float, tuple)
        options = [o if isinstance(o, plain) else type(o).__name__ for o in self.options]
        return [self.names, self.low, self.high, self.box.whole, self.box.log, options]

    @property
    def options(self) -> list[Any]:
        return [option for v in self.variables if isinstance(v, Choice) for option in v.options]

    def blank_rows(self, count: int) -> Floats:
        """Rows with the fixed variables filled in."""
        return self.low[None].repeat(count, axis=0)

    def random_rows(self, count: int) -> Floats:
        rows, box = self.blank_rows(count), self.box
        rows[:, box.column] = np.random.default_rng(0).uniform(
            box.low, box.high, (count, len(box.low))
        )
        return self.nearest_rows(rows)

    def nearest_rows(self, rows: Floats) -> Floats:
        """Move each row, in place, to the nearest point of the space."""
        np.minimum(np.maximum(rows, self.low, out=rows), self.high, out=rows)
        if self.box.whole.any():
            whole = self.box.column[self.box.whole & (self.box.low < self.box.high)]
            rows[:, whole] = rows[:, whole].round()
        return rows

    def units_of(self, rows: Floats) -> Floats:
        box = self.box
        if not len(rows):
            return np.empty((0, len(box.column)))
        x = rows[:, box.column] + 0.5 * box.whole
        np.log(x, out=x, where=box.log)
        if len(box.warp.scale):
            box.warp.invert(x)
        # A fixed variable that is too large to add 1 to has no span.
        units = np.divide(x - box.origin, box.span, out=np.zeros(x.shape), where=box.span > 0)
        return units.clip(0.0, 1.0)

    def present(self, rows: Floats) -> Any:
        """Points in the user's form, sharing no memory with `rows`."""
        if self.names is None:
            return rows.copy()
        return [
            dict(zip(self.names, map(_value, self.variables, row), strict=True))
            for row in rows.tolist()
        ]

    def rows_of(self, x0: Any) -> Floats:
        """The inverse of `present`, for one starting point or several."""
        if x0 is None:
            return self.blank_rows(0)
        if self.names is not None:
            x0 = [self._row_of(point) for point in ([x0] if isinstance(x0, Mapping) else x0)]
        rows = np.array(x0, float, ndmin=2, order="C")
        self.check_rows(rows)
        return rows

    def check_rows(self, rows: Floats) -> None:
        if rows.shape[1:] != self.low.shape:
            shape = rows.shape[1:] if len(rows) == 1 else rows.shape
            raise ValueError(f"x0 has shape {shape}, but there are {len(self.low)} bounds")
        inside = (self.low <= rows) & (rows <= self.high) & np.isfinite(rows)
        wrong = np.argwhere(~inside | (self._whole & (rows != self.low) & (rows != rows.round())))
        if len(wrong):
            i, j = wrong[0]
            name = self._name_of(j)
            raise ValueError(f"x0[{name}] is {rows[i, j]}, which is outside {self.variables[j]}")

    def _row_of(self, point: Any) -> list[float]:
        names = self.names or []
        if not isinstance(point, Mapping) or set(point) != set(names):
            raise ValueError(f"x0 must be a dict with the keys {names}, not {point!r}")
        return [
            variable.index(point[name]) if isinstance(variable, Choice) else point[name]
            for name, variable in zip(names, self.variables, strict=True)
        ]


def _unbounded(x0: Any) -> Any:
    if x0 is None:
        raise TypeError("bounds must be given, as (low, high) pairs or a dict, unless x0 is")
    first = x0[0] if isinstance(x0, Sequence) and x0 and isinstance(x0[0], Mapping) else x0
    if isinstance(first, Mapping):
        return dict.fromkeys(first, (None, None))
    return [(None, None)] * np.atleast_1d(x0).shape[-1]


def _variable(key: Any, entry: Any, is_named: bool) -> Real | Choice:
    if isinstance(entry, Real | Choice):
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
            f"bounds[{key!r}] must be a (low, high) pair, a Real, an Integer or a Choice, "
            f"not {entry!r}; give one for each variable, as in [(-5, 5)] * 10"
        ) from None
    try:
        return Real(low, high)
    except ValueError as error:
        raise ValueError(f"variable {key!r}: {error}") from None


def _bound(given: Any) -> Any:
    if isinstance(given, bool | np.bool_):  # (False, True) is a switch, not all from 0 to 1
        raise TypeError
    return None if given is None else float(given)


def _value(variable: Real | Choice, x: float) -> Any:
    if isinstance(variable, Choice):
        return variable.options[int(x)]
    return int(x) if isinstance(variable, Integer) else x

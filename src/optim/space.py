"""Search spaces: what the user describes, and its map from the unit box that algorithms search.

A point has three forms. Algorithms see its *unit* coordinates, one for each free variable. The
driver decodes those to a *row* of floats, one for each variable, where a `Choice` is its index.
The user gets the row, or for a named space a dict.

A `Permutation` of n counts as n variables. In the row they are its items, in order. In the unit
box they are random keys: one for each item, and the items go in the order of their keys.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..checks import check_name
from ..numerics.arrays import Flags, Floats, Ints
from .variables import Choice, Integer, Permutation, Real, Variable, parse_variables
from .warping import NO_WARP, Warp

_NARROWEST_LOG_RANGE = 1e-9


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
    permutations: Ints  # a row each: where its keys start and stop


class Space:
    """The variables, with the starting points and scales that decide how they are searched."""

    def __init__(self, bounds: Any, x0: Any = None, scale: Any = None) -> None:
        names, declared = parse_variables(_unbounded(x0) if bounds is None else bounds)
        self.names: list[Any] | None = None
        """Of a row's columns. Those of a permutation are "route[0]", "route[1]" and so on."""
        self.variables: list[Real | Choice] = []
        """For each column of a row."""
        self.permutations: dict[Any, slice] = {}
        """The columns of each, by its name or its place among the bounds."""
        self._named = None if names is None else dict(zip(names, declared, strict=True))
        self._lay_out(names, declared)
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
        choices = self.levels.copy()
        for start, stop in box.permutations:
            choices[start:stop] = np.arange(stop - start) + 1
        self.size: float = math.prod(choices.tolist())

    def _lay_out(self, names: list[Any] | None, declared: list[Variable]) -> None:
        labels: list[Any] = []
        for key, variable in zip(names or range(len(declared)), declared, strict=True):
            if isinstance(variable, Permutation):
                self.permutations[key] = slice(len(labels), len(labels) + variable.n)
                self.variables += [Integer(0, variable.n - 1)] * variable.n
                labels += [f"{key}[{place}]" for place in range(variable.n)]
            else:
                self.variables.append(variable)
                labels.append(key)
        if names is not None:
            self.names = labels
        self.gives_ints = names is None and len(self.permutations) == len(declared)
        """Whether a point is an int array, as it is if it holds only permutations."""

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
        places = [(one.start, one.stop) for one in self._shuffled]
        keys = free.searchsorted(places).reshape(-1, 2).astype(np.int64)
        origin, span = ends[0], ends[1] - ends[0]
        return Box(free.astype(np.int64), low, high, origin, span, log, whole, warp, keys)

    @property
    def _shuffled(self) -> list[slice]:
        """The columns of each permutation that has more than one order."""
        return [one for one in self.permutations.values() if one.stop - one.start > 1]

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
        ranges = [self.names, self.low, self.high, self.box.whole, self.box.log]
        return [*ranges, options, *self.box.permutations]

    @property
    def options(self) -> list[Any]:
        return [option for v in self.variables if isinstance(v, Choice) for option in v.options]

    def blank_rows(self, count: int) -> Floats:
        """Rows with the fixed variables filled in, and each permutation in rising order."""
        rows = self.low[None].repeat(count, axis=0)
        for columns in self._shuffled:
            rows[:, columns] = np.arange(columns.stop - columns.start)
        return rows

    def random_rows(self, count: int) -> Floats:
        rows, box = self.blank_rows(count), self.box
        rows[:, box.column] = np.random.default_rng(0).uniform(
            box.low, box.high, (count, len(box.low))
        )
        return self.nearest_rows(rows)

    def nearest_rows(self, rows: Floats) -> Floats:
        """Move each row, in place, to the nearest point of the space."""
        for columns in self._shuffled:
            rows[:, columns] = rows[:, columns].argsort(kind="stable").argsort()
        np.minimum(np.maximum(rows, self.low, out=rows), self.high, out=rows)
        if self.box.whole.any():
            whole = self.box.column[self.box.whole & (self.box.low < self.box.high)]
            rows[:, whole] = rows[:, whole].round()
        return rows

    def units_of(self, rows: Floats) -> Floats:
        box = self.box
        if not len(rows):
            return np.empty((0, len(box.column)))
        x = rows[:, box.column]
        for start, stop in box.permutations:
            x[:, start:stop] = x[:, start:stop].argsort()  # each item's place
        x = x + 0.5 * box.whole
        np.log(x, out=x, where=box.log)
        if len(box.warp.scale):
            box.warp.invert(x)
        # A fixed variable that is too large to add 1 to has no span.
        units = np.divide(x - box.origin, box.span, out=np.zeros(x.shape), where=box.span > 0)
        return units.clip(0.0, 1.0)

    def present(self, rows: Floats) -> Any:
        """Points in the user's form, sharing no memory with `rows`."""
        if self._named is None:
            return rows.astype(np.int64) if self.gives_ints else rows.copy()
        column, values = 0, []
        for name, variable in self._named.items():
            if isinstance(variable, Permutation):
                values.append(list(rows[:, self.permutations[name]].astype(np.int64)))
                column += variable.n
            else:
                values.append(_values(variable, rows[:, column].tolist()))
                column += 1
        return [dict(zip(self._named, point, strict=True)) for point in zip(*values, strict=True)]

    def cells(self, rows: Floats) -> list[list[Any]]:
        """For a table: each row's values in the user's form, one for each column."""
        if self.names is None:
            return self.present(rows).tolist()
        columns = map(_values, self.variables, rows.T.tolist())
        return [list(cells) for cells in zip(*columns, strict=True)]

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
        for key, columns in self.permutations.items():
            what = "x0" if self.names is None else f"x0[{key!r}]"
            permutation = Permutation(columns.stop - columns.start)
            for order in rows[~_are_orders(rows[:, columns]), columns]:
                permutation.checked(order, what)
        inside = (self.low <= rows) & (rows <= self.high) & np.isfinite(rows)
        wrong = np.argwhere(~inside | (self._whole & (rows != self.low) & (rows != rows.round())))
        if len(wrong):
            i, j = wrong[0]
            name = self._name_of(j)
            raise ValueError(f"x0[{name}] is {rows[i, j]}, which is outside {self.variables[j]}")

    def holds_orders(self, rows: Floats) -> bool:
        """Whether every permutation in these rows is one."""
        return all(_are_orders(rows[:, columns]).all() for columns in self._shuffled)

    def _row_of(self, point: Any) -> list[float]:
        named = self._named or {}
        if not isinstance(point, Mapping) or set(point) != set(named):
            raise ValueError(f"x0 must be a dict with the keys {list(named)}, not {point!r}")
        row: list[float] = []
        for name, variable in named.items():
            value = point[name]
            if isinstance(variable, Permutation):
                row += variable.checked(value, f"x0[{name!r}]")
            else:
                row.append(variable.index(value) if isinstance(variable, Choice) else value)
        return row


def _are_orders(table: Floats) -> Flags:
    return np.all(np.sort(table) == np.arange(table.shape[1]), axis=1)


def _unbounded(x0: Any) -> Any:
    if x0 is None:
        raise TypeError("bounds must be given, as (low, high) pairs or a dict, unless x0 is")
    first = x0[0] if isinstance(x0, Sequence) and x0 and isinstance(x0[0], Mapping) else x0
    if isinstance(first, Mapping):
        return dict.fromkeys(first, (None, None))
    return [(None, None)] * np.atleast_1d(x0).shape[-1]


def _values(variable: Real | Choice, column: list[float]) -> list[Any]:
    if isinstance(variable, Choice):
        return [variable.options[int(x)] for x in column]
    return list(map(int, column)) if isinstance(variable, Integer) else column
